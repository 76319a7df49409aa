"""The component's entry point. Whatever runs at import here is frozen into the image."""

import gc
from typing import Any

import wit

from ptc_guest.image.preload import preload
from ptc_guest.kernel import Kernel

_BYTES_HEADER = bytes.__basicsize__ - 1
_transfer = wit.transfer


class _Transport:
    """Passes addresses, so that the worker copies straight in and out of guest memory."""

    def allocate(self, size: int, prefix: Any) -> bytes:
        return bytes(prefix).ljust(size, b"\0")

    def transfer(self, data: bytes, buffer: Any, start: int, end: int) -> int:
        return _transfer(  # type: ignore[no-any-return]
            id(data) + _BYTES_HEADER, len(data), id(buffer) + _BYTES_HEADER + start, end - start
        )


preload()
_kernel = Kernel(_Transport())
_marker = b""


@wit.guest
class Guest(wit.WorldExports):  # type: ignore[misc]
    def locate(self, marker: str) -> int:
        global _marker
        _marker = marker.encode()
        return id(_marker) + _BYTES_HEADER

    def serve(self) -> None:
        _kernel.serve()


# The collector would otherwise write to every preloaded object, and each fork would copy those pages.
gc.collect()
gc.freeze()
