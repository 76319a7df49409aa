"""`open()` and `io.FileIO`: CPython's own buffering and decoding, over a handle."""

import _io
import errno
import io
import operator
import os
import sys
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

from ptc_guest.stdlib.files import gate, handles
from ptc_guest.stdlib.files.errors import error
from ptc_guest.stdlib.files.unbuilt import UnbuiltText

# These hand a descriptor to C code if the file has one, and otherwise use its methods.
_NEED_REAL_DESCRIPTORS = ("numpy", "pandas", "PIL", "pyarrow", "scipy")
_CREATION = {
    "r": 0,
    "w": os.O_CREAT | os.O_TRUNC,
    "a": os.O_CREAT | os.O_APPEND,
    "x": os.O_CREAT | os.O_EXCL,
}
_READ_AT_ONCE = (None, "locale", "utf-8", "utf8", "UTF-8")
_CLOSED = "I/O operation on closed file"

Opener = Callable[[Any, int], int]
_modes: dict[str, tuple[int, str, bool]] = {}
# From files that the collector closed, as in `open(path, "w").write(text)`. Nobody could catch these.
unseen_failures: list[OSError] = []


def _parse(mode: str) -> tuple[int, str, bool]:
    """The flags, the raw file's mode, and whether it is binary."""
    if not isinstance(mode, str):
        raise TypeError(f"open() argument 'mode' must be str, not {type(mode).__name__}")
    letters = set(mode)
    if len(letters) < len(mode) or not letters <= set("rwaxbt+"):
        raise ValueError(f"invalid mode: {mode!r}")
    if letters >= {"b", "t"}:
        raise ValueError("can't have text and binary mode at once")
    kinds = letters & _CREATION.keys()
    if len(kinds) > 1:
        raise ValueError("must have exactly one of create/read/write/append mode")
    if not kinds:
        raise ValueError("Must have exactly one of create/read/write/append mode and at most one plus")
    kind, updating = kinds.pop(), "+" in letters
    access = os.O_RDWR if updating else os.O_RDONLY if kind == "r" else os.O_WRONLY
    shown = "r" if updating and kind == "w" and sys.version_info < (3, 15) else kind
    raw_mode = f"{shown}b{'+' * updating}"
    _modes[mode] = access | _CREATION[kind], raw_mode, "b" in letters
    return _modes[mode]


class FileIO(io.RawIOBase):
    # A plain attribute, since the io stack looks at it for every line.
    closed = True
    closefd = True
    _descriptor = -1
    _holds_writes = False
    _is_dropped = False
    _blksize = io.DEFAULT_BUFFER_SIZE

    def __init__(
        self, file: Any, mode: str = "r", closefd: bool = True, opener: Opener | None = None
    ) -> None:
        flags, self.mode, _ = _modes.get(mode) or _parse(mode)
        self.name = file
        if isinstance(file, int):
            if file < 0:
                raise ValueError("negative file descriptor")
            self.closefd = closefd
            self._adopt(file, flags)
        elif not closefd:
            raise ValueError("Cannot use closefd=False with file name")
        elif opener:
            self._adopt(opener(file, flags | os.O_CLOEXEC), flags)
        else:
            path = os.fspath(file)
            self.handle = handles.open_stream(gate.absolute(path), path, flags)
        self._readable = self.mode[0] == "r" or self.mode[-1] == "+"
        self._writable = self.mode != "rb"
        self.closed = False

    def _adopt(self, descriptor: int, flags: int) -> None:
        self.handle = handles.find(descriptor)
        if self.handle.is_folder:
            raise error(errno.EISDIR, self.name)
        if flags & os.O_APPEND and self.handle.content.seekable:
            self.handle.seek(0, os.SEEK_END)
        self._descriptor = descriptor

    def readable(self) -> bool:
        if self.closed:
            raise ValueError(_CLOSED)
        return self._readable

    def writable(self) -> bool:
        if self.closed:
            raise ValueError(_CLOSED)
        return self._writable

    def seekable(self) -> bool:
        if self.closed:
            raise ValueError(_CLOSED)
        return self.handle.content.seekable

    def read(self, size: int | None = -1, /) -> bytes:
        if not self.readable():
            raise io.UnsupportedOperation("File not open for reading")
        return self.handle.read(-1 if size is None else max(-1, operator.index(size)))

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: Any, /) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)

    def write(self, data: Any, /) -> int:
        if not self.writable():
            raise io.UnsupportedOperation("File not open for writing")
        try:
            count = self.handle.write(data)
        except OSError as failure:
            self._note(failure)
            raise
        if not self._holds_writes:
            self.handle.content.save()
        return count

    def flush(self) -> None:
        if self.closed:
            raise ValueError(_CLOSED + ".")
        try:
            if self._writable:
                self.handle.content.save()
        except OSError as failure:
            self._note(failure)
            if not self._is_dropped:
                raise

    def _dealloc_warn(self, stream: object) -> None:
        """`io` calls this before the collector closes a stream above."""
        self._is_dropped = True

    def _note(self, failure: OSError) -> None:
        if self._is_dropped and not unseen_failures:
            unseen_failures.append(OSError(failure.errno, failure.strerror, self.name))

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        if self.closed:
            raise ValueError(_CLOSED)
        return self.handle.seek(offset, whence)

    def tell(self) -> int:
        if not self.seekable():
            raise error(errno.ESPIPE)
        return self.handle.tell()

    def truncate(self, size: int | None = None, /) -> int:
        if not self.writable():
            raise io.UnsupportedOperation("File not open for writing")
        size = self.handle.tell() if size is None else size
        self.handle.truncate(size)
        return size

    def fileno(self) -> int:
        if self.closed:
            raise ValueError(_CLOSED)
        if sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] in _NEED_REAL_DESCRIPTORS:
            raise io.UnsupportedOperation("fileno")
        if self._descriptor < 0:
            self._descriptor = handles.number(self.handle)
        return self._descriptor

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        if not self.closefd:
            self.handle.content.save()
        elif self._descriptor < 0:
            self.handle.release()
        elif handles.descriptors.get(self._descriptor) is self.handle:
            handles.descriptors.pop(self._descriptor).release()
        else:
            raise error(errno.EBADF)

    def __repr__(self) -> str:
        if self.closed:
            return "<_io.FileIO [closed]>"
        return f"<_io.FileIO name={self.name!r} mode={self.mode!r} closefd={self.closefd}>"


# Under these two the raw file collects what overflows the buffer, so that a file is replaced in one piece.
class BufferedWriter(io.BufferedWriter):
    def flush(self) -> None:
        super().flush()
        self.raw.flush()


class BufferedRandom(io.BufferedRandom):
    def flush(self) -> None:
        super().flush()
        self.raw.flush()


def open(
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: Opener | None = None,
) -> Any:
    """Open a file and return a stream. Text is UTF-8 unless `encoding` says otherwise."""
    binary = (_modes.get(mode) or _parse(mode))[2]
    if not isinstance(file, int):
        file = os.fspath(file)
    elif handles.is_real(file):
        return _io.open(file, mode, buffering, encoding, errors, newline, closefd)
    if binary:
        _refuse_text_options(encoding, errors, newline)
    elif not buffering:
        raise ValueError("can't have unbuffered text I/O")
    try:
        raw = FileIO(file, mode, closefd, opener)
    except OSError as failure:
        failure.__traceback__ = None  # As from a built-in, the traceback ends in the caller.
        raise
    if not buffering:
        return raw
    if mode == "r" and encoding in _READ_AT_ONCE and errors is newline is None and buffering < 0:
        return UnbuiltText(raw, partial(_layered, raw, mode, buffering, encoding, errors, newline))
    return _layered(raw, mode, buffering, encoding, errors, newline)


def _layered(
    raw: FileIO, mode: str, buffering: int, encoding: str | None, errors: str | None, newline: str | None
) -> Any:
    _, raw_mode, binary = _modes[mode]
    size = buffering if buffering > 1 else io.DEFAULT_BUFFER_SIZE
    stream: Any = raw
    try:
        if raw_mode == "rb":
            stream = io.BufferedReader(raw, size)
        else:
            raw._holds_writes = True
            stream = BufferedRandom(raw, size) if raw_mode[-1] == "+" else BufferedWriter(raw, size)
        if not binary:
            encoding = "utf-8" if encoding in (None, "locale") else encoding
            stream = io.TextIOWrapper(stream, encoding, errors, newline, buffering == 1)
            stream.mode = mode
            if raw_mode != "rb":
                raw.handle.text_stream = weakref.ref(stream)
    except BaseException:
        stream.close()
        raise
    return stream


def open_code(path: str) -> Any:
    return open(path, "rb")


def _refuse_text_options(encoding: str | None, errors: str | None, newline: str | None) -> None:
    if encoding is not None:
        raise ValueError("binary mode doesn't take an encoding argument")
    if errors is not None:
        raise ValueError("binary mode doesn't take an errors argument")
    if newline is not None:
        raise ValueError("binary mode doesn't take a newline argument")
