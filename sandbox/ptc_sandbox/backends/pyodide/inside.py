"""Runs inside Pyodide, never on the host. Whatever runs at import here is frozen into the snapshot."""

import asyncio
import gc
import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

_BYTES_HEADER = bytes.__basicsize__ - 1


class _Transport:
    """Passes addresses, so that Node copies straight between the socket and guest memory."""

    exchange: Callable[[int, int, int, int], int]

    def allocate(self, size: int, prefix: Any) -> bytes:
        return bytes(prefix).ljust(size, b"\0")

    def transfer(self, data: bytes, buffer: Any, start: int, end: int) -> int:
        return self.exchange(
            id(data) + _BYTES_HEADER, len(data), id(buffer) + _BYTES_HEADER + start, end - start
        )


def _start_kernel() -> Any:
    # Pyodide ties asyncio to JavaScript's event loop.
    asyncio.events._set_running_loop(None)
    asyncio.events._set_event_loop_policy(None)  # type: ignore[attr-defined]
    asyncio.run = asyncio.runners.run
    sys.path[:] = [*(path for path in sys.path if path), "/ptc"]
    os.environ.clear()
    del os.get_terminal_size  # The kernel's own fails with Linux's error number.
    from ptc_guest.image import preload

    for name in preload._EVERYDAY:
        importlib.import_module(name)
    preload._bundle_time_zones()
    from ptc_guest.kernel import Kernel

    return Kernel(_transport)


def resume(exchange: Callable[[int, int, int, int], int], packages: str | None) -> Any:
    """Called once in each worker. Returns the function that runs one script."""
    _transport.exchange = exchange
    if packages:
        sys.path.append(packages)
    return _kernel.serve


_transport = _Transport()
_kernel = _start_kernel()
gc.collect()
gc.freeze()
