"""Runs in the template process: holds the ready WASM instance that each worker inherits."""

import ctypes
import json
import mmap
import os
import resource
import socket
import struct
from typing import Any

from wasmtime import Store, WasiConfig, WasmtimeError
from wasmtime import _ffi as ffi
from wasmtime.component import Component, Linker

from ptc_guest import frames
from ptc_sandbox.backends.wasm.engine import ADDRESS_SPACE, STACK_BYTES, make_engine
from ptc_sandbox.confine.worker import confine_worker
from ptc_sandbox.forkserver import serve_template
from ptc_sandbox.line import Line

_SMALL_HEAP_BYTES = 2 << 20
_VALUE_SIZE = ctypes.sizeof(ffi.wasmtime_component_val_t)
_PAYLOAD_AT = ffi.wasmtime_component_val_t.of.offset
_U32_VALUE = f"{_PAYLOAD_AT}xI{_VALUE_SIZE - _PAYLOAD_AT - 4}x"
_FOUR_U32 = struct.Struct("=" + _U32_VALUE * 4)
_U32_RESULT = struct.Struct(f"=B{_PAYLOAD_AT - 1}xI")
_U32_KIND = ffi.WASMTIME_COMPONENT_U32.value
_RawFunction = ctypes.CFUNCTYPE(*[ctypes.c_size_t] * 8)
_Finalizer = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
# All of this process's addresses as one buffer, which reads a C value without making ctypes objects.
_PROCESS = memoryview((ctypes.c_char * (1 << 62)).from_address(0x1000)).cast("B")


class WasmGuest:
    _line: Line

    def __init__(self, image: str) -> None:
        engine = make_engine()
        linker = Linker(engine)
        linker.add_wasip2()
        # Registered through the C API: the binding's own wrapper looks up every type on every call.
        self._callback = _RawFunction(self._transfer)
        with linker.root() as root:
            ffi.wasmtime_component_linker_instance_add_func(
                root.ptr(),
                b"transfer",
                len(b"transfer"),
                ctypes.cast(self._callback, ffi.wasmtime_component_func_callback_t),
                None,
                _Finalizer(),
            )
        self._store = Store(engine)
        self._store.set_wasi(WasiConfig())
        instance = linker.instantiate(self._store, Component.deserialize_file(engine, image))
        self._serve: Any = instance.get_func(self._store, "serve")
        locate: Any = instance.get_func(self._store, "locate")
        marker = os.urandom(16).hex()
        base, self._initial_bytes = _find_memory(locate(self._store, marker), marker.encode())
        # All of it is reserved for the guest, so an address past its real size can only end this worker.
        self._memory = _PROCESS[base - 0x1000 :][:ADDRESS_SPACE]
        # Big values then cost a few page faults instead of thousands. A small heap keeps small pages.
        small = self._initial_bytes + _SMALL_HEAP_BYTES
        madvise = ctypes.CDLL(None).madvise
        madvise(ctypes.c_size_t(base + small), ctypes.c_size_t(ADDRESS_SPACE - small), mmap.MADV_HUGEPAGE)

    def attach(self, line: Line) -> None:
        self._line = line

    def limit_memory(self, megabytes: int) -> None:
        self._store.set_limits(memory_size=self._initial_bytes + (megabytes << 20))

    def serve(self) -> None:
        try:
            self._serve(self._store)
        except WasmtimeError as trap:
            text = json.dumps({"error": _describe(str(trap))}).encode()
            self._line.connection.sendall(frames.HEADER.pack(frames.DONE, len(text), 0) + text)

    def _transfer(self, _data: int, _store: int, _type: int, args: int, _n: int, result: int, _m: int) -> int:
        try:
            out_at, out_size, in_at, in_size = _FOUR_U32.unpack_from(_PROCESS, args - 0x1000)
            memory = self._memory
            received = self._line.transfer(
                memory[out_at : out_at + out_size], memory[in_at : in_at + in_size]
            )
            _U32_RESULT.pack_into(_PROCESS, result - 0x1000, _U32_KIND, received)
        except BaseException:  # The host has gone, or the guest named memory that it doesn't have.
            os._exit(1)
        return 0


def _find_memory(offset: int, marker: bytes) -> tuple[int, int]:
    """The address and size of guest memory, which the component API doesn't expose."""
    spans: list[list[int]] = []
    with open("/proc/self/maps") as mappings:
        for line in mappings:
            addresses, permissions = line.split()[:2]
            start, end = (int(address, 16) for address in addresses.split("-"))
            if permissions == "rw-p":
                if spans and spans[-1][1] == start:
                    spans[-1][1] = end
                else:
                    spans.append([start, end])
    for start, end in spans:
        if start + offset + len(marker) <= end and ctypes.string_at(start + offset, len(marker)) == marker:
            return start, end - start
    raise RuntimeError("the guest's memory was not found")


def _describe(trap: str) -> dict[str, str]:
    cause = trap.strip().splitlines()[-1].strip()
    if "call stack exhausted" in trap or "out of bounds memory access" in trap:
        return {
            "kind": "crash",
            "message": f"The interpreter crashed, likely from very deep recursion ({cause}).",
        }
    return {"kind": "crash", "message": f"The interpreter crashed ({cause})."}


def raise_stack_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_STACK)
    if 0 <= soft < 2 * STACK_BYTES:
        resource.setrlimit(resource.RLIMIT_STACK, (2 * STACK_BYTES if hard < 0 else hard, hard))


def main(requests: socket.socket, image: str) -> None:
    raise_stack_limit()
    guest = WasmGuest(image)
    confine_worker()
    serve_template(guest, requests)
