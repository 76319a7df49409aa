"""Open files: what a descriptor stands for."""

import errno
import operator
import os
import stat
import sys
from collections.abc import Callable
from typing import Any

from ptc_guest.stdlib.files import content, gate, status
from ptc_guest.stdlib.files.content import Content, NamedFile
from ptc_guest.stdlib.files.errors import error

# Far above real descriptors, which a native worker also has.
_FIRST_DESCRIPTOR = 1 << 20
_IS_NATIVE = sys.platform not in ("wasi", "emscripten")
_STANDARD_STREAMS = ("stdin", "stdout", "stderr")
_ACCESS = os.O_RDONLY | os.O_WRONLY | os.O_RDWR

opened: dict[Handle, None] = {}
descriptors: dict[int, Handle] = {}
umask = 0o022
_streams: dict[str, Any] = {}


class Handle:
    """One opening of a file. Duplicated descriptors share it, and so its position."""

    users = 1
    is_folder = False
    # A weak reference to the text stream that `open` returned, if it did.
    text_stream: Callable[[], Any] | None = None

    def __init__(self, source: Content, flags: int) -> None:
        self.content = source
        self.readable = flags & _ACCESS != os.O_WRONLY
        self.writable = flags & _ACCESS != os.O_RDONLY
        self.appending = bool(flags & os.O_APPEND)
        # None after an append, whose end is known only once it is saved.
        self.position: int | None = 0
        opened[self] = None

    def read(self, size: int) -> bytes:
        if not self.readable:
            raise error(errno.EBADF)
        offset = self.tell() if self.position is None else self.position
        data = self.content.read(offset, size) if size else b""
        self.position = offset + len(data)
        return data

    def write(self, data: Any) -> int:
        if not self.writable:
            raise error(errno.EBADF)
        if not (view := as_bytes(data)):
            return 0
        if self.appending:
            self.content.write(None, view)
            # An unnamed file is shared between handles, so it is asked at once.
            self.position = None if self.content.path else self.content.end_of_write()
        else:
            offset = self.tell() if self.position is None else self.position
            self.content.write(offset, view)
            self.position = offset + len(view)
        return len(view)

    def tell(self) -> int:
        if self.position is None:
            self.position = self.content.end_of_write()
        return self.position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        offset = operator.index(offset)
        if not self.content.seekable:
            raise error(errno.ESPIPE)
        if whence == os.SEEK_CUR:
            offset += self.tell()
        elif whence == os.SEEK_END:
            offset += self.content.stat().st_size
        elif whence != os.SEEK_SET:
            raise error(errno.EINVAL)
        if offset < 0:
            raise error(errno.EINVAL)
        self.position = offset
        return offset

    def truncate(self, size: int) -> None:
        if not self.writable or operator.index(size) < 0:
            raise error(errno.EINVAL)
        self.tell()
        self.content.truncate(size)

    def release(self) -> None:
        self.users -= 1
        if not self.users:
            del opened[self]
            content.readers.discard(self.content)  # type: ignore[arg-type]
            self.content.close()


def as_bytes(data: Any) -> memoryview:
    try:
        view = memoryview(data)
    except TypeError:
        raise TypeError(f"a bytes-like object is required, not {type(data).__name__!r}") from None
    return view if view.format == "B" and view.ndim == 1 else memoryview(view.tobytes())


def open_stream(path: str, shown: Any, flags: int) -> Handle:
    """Opens as `open()` does: never a folder, and with the first read made at once."""
    if flags != os.O_RDONLY or path in status.DEVICES:
        return open_path(path, shown, flags, 0o666, seek_end=True)
    file = NamedFile(path, shown)
    file.open_for_reading()
    content.readers.add(file)
    return Handle(file, flags)


def open_path(path: str, shown: Any, flags: int, mode: int, seek_end: bool = False) -> Handle:
    if path in status.DEVICES:
        return Handle(_device(path.removeprefix("/dev/")), flags)
    create = bool(flags & os.O_CREAT)
    exclusive = create and bool(flags & os.O_EXCL)
    if flags & os.O_NOFOLLOW and not exclusive and os.path.islink(path):
        raise error(errno.ELOOP, shown)
    size, is_folder = 0, False
    if flags & os.O_DIRECTORY or (flags & _ACCESS == os.O_RDONLY and not create):
        is_folder = stat.S_ISDIR(status.of_path(path, shown).st_mode)
        if flags & os.O_DIRECTORY and not is_folder:
            raise error(errno.ENOTDIR, shown)
        if flags & _ACCESS != os.O_RDONLY:
            raise error(errno.EISDIR, shown)
    else:
        options: dict[str, Any] = {"exclusive": True} if exclusive else {} if create else {"create": False}
        size = gate.change("fs.open", path, shown, **options, **mode_argument(mode, 0o666))
    file = NamedFile(path, shown)
    handle = Handle(file, flags)
    handle.is_folder = is_folder
    if handle.readable:
        content.readers.add(file)
    if size and flags & os.O_TRUNC:
        file.empty()
    elif seek_end and handle.appending:
        handle.position = size
    return handle


def mode_argument(mode: int, usual: int) -> dict[str, int]:
    """Empty in the usual case, which the host's own umask decides."""
    return {} if mode == usual and umask == 0o022 else {"mode": mode & ~umask}


def _device(name: str) -> Content:
    if name in _STANDARD_STREAMS:
        return content.StandardStream(_streams[name])
    return Content() if name == "null" else content.RandomBytes()


def number(handle: Handle) -> int:
    """Gives the handle a descriptor, which takes over one of its users."""
    descriptor = _FIRST_DESCRIPTOR + len(descriptors)
    while descriptor in descriptors:
        descriptor += 1
    descriptors[descriptor] = handle
    return descriptor


def find(descriptor: int) -> Handle:
    try:
        return descriptors[operator.index(descriptor)]
    except KeyError:
        raise error(errno.EBADF) from None


def is_real(descriptor: Any) -> bool:
    """Whether it is one of a native worker's own, such as an event loop's socket."""
    return _IS_NATIVE and isinstance(descriptor, int) and 2 < descriptor < _FIRST_DESCRIPTOR


def attach_standard_streams() -> None:
    for descriptor, name in enumerate(_STANDARD_STREAMS):
        _streams[name] = getattr(sys, name)
        if descriptor in descriptors:
            descriptors[descriptor].release()
        descriptors[descriptor] = Handle(_device(name), os.O_WRONLY if descriptor else os.O_RDONLY)
