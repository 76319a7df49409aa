"""Runs in the template process: the kernel on this very interpreter, behind the wall and the policy."""

import gc
import importlib
import os
import resource
import socket
import sys
import zoneinfo
from types import SimpleNamespace
from typing import Any

import ptc_guest
from ptc_sandbox import forkserver
from ptc_sandbox.backends.memory import footprint, lower_limit
from ptc_sandbox.backends.restricted import guards, policy
from ptc_sandbox.backends.system_files import shared_libraries
from ptc_sandbox.confine import landlock
from ptc_sandbox.confine.worker import confine_worker
from ptc_sandbox.line import Line

# A worker with a second thread can't be forked, and would lose its variables at a timeout.
_SINGLE_THREADED = {
    **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR")},
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
# Address space for libraries' code and for what allocators reserve without using.
_UNUSED_ADDRESSES = 4 << 30
_EVERYDAY = "collections csv dataclasses decimal glob pathlib shutil statistics tempfile"
_exit = os._exit


class _Transport:
    line: Line

    def allocate(self, size: int, prefix: Any) -> bytearray:
        buffer = bytearray(size)
        buffer[: len(prefix)] = prefix
        return buffer

    def transfer(self, data: bytes, buffer: Any, start: int, end: int) -> int:
        try:
            return self.line.transfer(data, memoryview(buffer)[start:end])
        except OSError, EOFError:  # The host has gone.
            _exit(1)


class NativeGuest:
    def __init__(self, readable: list[str]) -> None:
        self._transport = _Transport()
        with open(os.devnull, "wb") as nowhere:
            self._before = footprint()
            confine_worker(readable, required=True)
            silence = os.dup(nowhere.fileno())
        # The kernel is about to send `os` through the gate, and the worker's own life needs the real one.
        real_os = vars(forkserver)["os"] = SimpleNamespace(**vars(os))
        vars(landlock)["os"] = real_os
        self._kernel = _start_kernel(self._transport)
        real_os.dup2(silence, 2)  # Nobody reads it from here on, so a C library could fill it and hang.
        real_os.close(silence)

    def attach(self, line: Line) -> None:
        self._transport.line = line

    def limit_memory(self, megabytes: int) -> None:
        allowed = megabytes << 20
        lower_limit(resource.RLIMIT_DATA, self._before.data + allowed)
        lower_limit(resource.RLIMIT_AS, self._before.addresses + allowed + _UNUSED_ADDRESSES)
        lower_limit(resource.RLIMIT_FSIZE, 0)  # Files in memory count against neither.
        # A wall of its own, which takes away no more files, keeps its signals from other sandboxes.
        landlock.restrict([("/", landlock.READ)])

    def serve(self) -> None:
        self._kernel.serve()


def _start_kernel(transport: _Transport) -> Any:
    from ptc_guest.kernel import Kernel
    from ptc_guest.stdlib.files import library
    from ptc_guest.stdlib.gaps import machine

    for name in _EVERYDAY.split():
        importlib.import_module(name)
    kernel = Kernel(transport)
    machine.install()
    library.add_folders(*_own_code(), *zoneinfo.TZPATH)
    return kernel


def _own_code() -> list[str]:
    return [os.path.dirname(ptc_guest.__file__), os.path.dirname(forkserver.__file__)]


def main(requests: socket.socket, package_folders: str, modules: str, with_policy: str = "yes") -> None:
    """`with_policy` lets a test see what the wall does alone. No setting reaches it."""
    standard = os.path.dirname(os.__file__)
    own = [path for path in sys.path if path == standard or os.path.basename(path) == "lib-dynload"]
    installed = package_folders.splitlines()
    sys.path[:] = [*own, *installed]
    libraries = shared_libraries(sys.base_prefix)
    os.environ._data.clear()  # type: ignore[attr-defined]  # C libraries still see TZ.
    for name, value in _SINGLE_THREADED.items():
        os.putenv(name, value)
    guest = NativeGuest([*sys.path, *_own_code(), *zoneinfo.TZPATH, *libraries])
    if with_policy == "yes":
        guards.install(installed, modules.split())
        policy.install()
    gc.collect()
    forkserver.serve_template(guest, requests)
