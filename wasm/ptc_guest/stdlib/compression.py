"""Supplies `_bz2` and `_lzma`, which the guest lacks, by having the host do their work."""

import itertools
import sys
from types import ModuleType
from typing import Any

from ptc_guest import link
from ptc_guest.stdlib.files.errors import reason_of

_PIECE = 4 << 20
_LZMA_CONSTANTS = {
    "FORMAT_": {"AUTO": 0, "XZ": 1, "ALONE": 2, "RAW": 3},
    "CHECK_": {"NONE": 0, "CRC32": 1, "CRC64": 4, "SHA256": 10, "ID_MAX": 15, "UNKNOWN": 16},
    "FILTER_": {"LZMA1": 0x4000000000000001, "LZMA2": 0x21, "DELTA": 3, "X86": 4, "POWERPC": 5, "IA64": 6}
    | {"ARM": 7, "ARMTHUMB": 8, "SPARC": 9},
    "MF_": {"HC3": 3, "HC4": 4, "BT2": 18, "BT3": 19, "BT4": 20},
    "MODE_": {"FAST": 1, "NORMAL": 2},
    "PRESET_": {"DEFAULT": 6, "EXTREME": 1 << 31},
}

_numbers = itertools.count()
# The host hears of these with the next call, since a finalizer had better not make one.
_abandoned: list[str] = []


class LZMAError(Exception):
    __module__ = "_lzma"


class _Stream:
    _failure: type[Exception] = OSError
    _name = ""

    def __init__(self, **options: Any) -> None:
        self._start: dict[str, Any] | None = {"codec": type(self).__name__, "options": options}
        self._done = False

    def _step(self, data: bytes, finish: bool = False) -> Any:
        request = self._start or {}
        self._name, self._start = self._name or str(next(_numbers)), None
        if _abandoned:
            request["abandoned"] = _abandoned[:]
            _abandoned.clear()
        try:
            return link.call("codec.step", stream=self._name, data=data, finish=finish, **request)
        except link.ToolError as failure:
            raise (ValueError if failure.kind == "bad_arguments" else self._failure)(
                reason_of(failure)
            ) from None

    def __del__(self) -> None:
        if self._name and not self._done:
            _abandoned.append(self._name)


class _Compressor(_Stream):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._input = bytearray()

    def compress(self, data: Any, /) -> bytes:
        if self._done:
            raise ValueError("Compressor has been flushed")
        self._input += memoryview(data)
        output = []
        while len(self._input) >= _PIECE:
            output.append(self._step(bytes(self._input[:_PIECE]))["data"])
            del self._input[:_PIECE]
        return b"".join(output)

    def flush(self) -> bytes:
        if self._done:
            raise ValueError("Repeated call to flush()")
        self._done = True
        output: bytes = self._step(bytes(self._input), finish=True)["data"]
        return output


class _Decompressor(_Stream):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.unused_data = b""
        self.check = _LZMA_CONSTANTS["CHECK_"]["UNKNOWN"]
        self._input = bytearray()
        self._output = bytearray()
        self._host_needs_input = True

    @property
    def eof(self) -> bool:
        return self._done and not self._output

    @property
    def needs_input(self) -> bool:
        return self._host_needs_input and not (self._done or self._input or self._output)

    def decompress(self, data: Any, max_length: int = -1) -> bytes:
        if self.eof:
            raise EOFError("Already at end of stream")
        self._input += memoryview(data)
        while not self._done and (self._input or not self._host_needs_input):
            if 0 <= max_length <= len(self._output):
                break
            piece = bytes(self._input[:_PIECE]) if self._host_needs_input else b""
            del self._input[: len(piece)]
            answer = self._step(piece)
            self._output += answer["data"]
            self._done, self._host_needs_input = answer["eof"], answer["needs_input"]
            self.unused_data, self.check = answer["unused_data"], answer["check"]
        if self._done:
            self.unused_data += self._input
            self._input.clear()
        output = bytes(self._output[: None if max_length < 0 else max_length])
        del self._output[: len(output)]
        return output


class BZ2Compressor(_Compressor):
    def __init__(self, compresslevel: int = 9, /) -> None:
        super().__init__(compresslevel=compresslevel)


class BZ2Decompressor(_Decompressor):
    def __init__(self) -> None:
        super().__init__()


class LZMACompressor(_Compressor):
    _failure = LZMAError

    def __init__(
        self, format: int = 1, check: int = -1, preset: int | None = None, filters: Any = None
    ) -> None:
        super().__init__(format=format, check=check, preset=preset, filters=filters)


class LZMADecompressor(_Decompressor):
    _failure = LZMAError

    def __init__(self, format: int = 0, memlimit: int | None = None, filters: Any = None) -> None:
        super().__init__(format=format, filters=filters)


def is_check_supported(check_id: int, /) -> bool:
    return check_id in (0, 1, 4, 10)


def _encode_filter_properties(filter: dict[str, int], /) -> bytes:
    """For LZMA1 alone, which is what `zipfile` uses."""
    shape = (filter.get("pb", 2) * 5 + filter.get("lp", 0)) * 9 + filter.get("lc", 3)
    return bytes([shape]) + filter.get("dict_size", 1 << 23).to_bytes(4, "little")


def _decode_filter_properties(filter_id: int, encoded: bytes, /) -> dict[str, int]:
    shape, size = encoded[0], int.from_bytes(encoded[1:5], "little")
    return {"id": filter_id, "lc": shape % 9, "lp": shape // 9 % 5, "pb": shape // 45, "dict_size": size}


def _supply(name: str, *members: Any) -> ModuleType:
    module = sys.modules[name] = ModuleType(name)
    vars(module).update((member.__name__, member) for member in members)
    return module


def install() -> None:
    if sys.platform != "wasi":
        return
    _supply("_bz2", BZ2Compressor, BZ2Decompressor)
    helpers = is_check_supported, _encode_filter_properties, _decode_filter_properties
    constants = vars(_supply("_lzma", LZMACompressor, LZMADecompressor, LZMAError, *helpers))
    for prefix, values in _LZMA_CONSTANTS.items():
        constants.update((prefix + name, value) for name, value in values.items())
    _tell_archivers()


def _tell_archivers() -> None:
    """These looked for the two modules when they were imported."""
    import bz2
    import lzma
    import shutil
    import zipfile

    vars(zipfile).update(bz2=bz2, lzma=lzma)
    for name, compress, extensions in (
        ("bztar", "bzip2", (".tar.bz2", ".tbz2")),
        ("xztar", "xz", (".tar.xz", ".txz")),
    ):
        internals: Any = shutil
        shutil.register_archive_format(
            name, internals._make_tarball, [("compress", compress)], f"{compress}'ed tar-file"
        )
        shutil.register_unpack_format(name, list(extensions), internals._unpack_tarfile)
    vars(shutil).update(_BZ2_SUPPORTED=True, _LZMA_SUPPORTED=True)
