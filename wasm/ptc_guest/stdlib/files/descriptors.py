"""The functions of `os` that take a descriptor."""

import errno
import functools
import os
import posix
from collections.abc import Callable
from typing import Any

from ptc_guest.stdlib.files import handles
from ptc_guest.stdlib.files.errors import error
from ptc_guest.stdlib.files.handles import Handle

FUNCTIONS: dict[str, Callable[..., Any]] = {}


def _on_handle(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes `os.name(fd, ...)` of `name(handle, fd, ...)`."""

    @functools.wraps(function)
    def by_descriptor(fd: Any, *args: Any, **kwargs: Any) -> Any:
        if hasattr(fd, "fileno"):
            fd = fd.fileno()
        if handles.is_real(fd):
            return getattr(posix, function.__name__)(fd, *args, **kwargs)
        return function(handles.find(fd), fd, *args, **kwargs)

    FUNCTIONS[function.__name__] = by_descriptor
    return by_descriptor


@_on_handle
def close(handle: Handle, fd: int) -> None:
    handles.descriptors.pop(fd).release()


@_on_handle
def dup(handle: Handle, fd: int) -> int:
    handle.users += 1
    return handles.number(handle)


@_on_handle
def dup2(handle: Handle, fd: int, fd2: int, inheritable: bool = True) -> int:
    if fd2 < 0 or handles.is_real(fd2):
        raise error(errno.EBADF)
    handle.users += 1
    replaced, handles.descriptors[fd2] = handles.descriptors.get(fd2), handle
    if replaced:
        replaced.release()
    return fd2


@_on_handle
def read(handle: Handle, fd: int, length: int) -> bytes:
    if length < 0:
        raise error(errno.EINVAL)
    return handle.read(length)


@_on_handle
def readinto(handle: Handle, fd: int, buffer: Any) -> int:
    view = memoryview(buffer).cast("B")
    data = handle.read(len(view))
    view[: len(data)] = data
    return len(data)


@_on_handle
def write(handle: Handle, fd: int, data: Any) -> int:
    count = handle.write(data)
    handle.content.save()
    return count


def _at(handle: Handle, offset: int, operation: Callable[[], Any]) -> Any:
    position = handle.tell()
    handle.seek(offset)
    try:
        return operation()
    finally:
        handle.position = position


@_on_handle
def pread(handle: Handle, fd: int, length: int, offset: int) -> Any:
    return _at(handle, offset, lambda: read(fd, length))


@_on_handle
def pwrite(handle: Handle, fd: int, data: Any, offset: int) -> Any:
    return _at(handle, offset, lambda: write(fd, data))


@_on_handle
def lseek(handle: Handle, fd: int, position: int, whence: int) -> int:
    return handle.seek(position, whence)


@_on_handle
def ftruncate(handle: Handle, fd: int, length: int) -> None:
    handle.truncate(length)


@_on_handle
def fstat(handle: Handle, fd: int) -> os.stat_result:
    return handle.content.stat()


@_on_handle
def fchmod(handle: Handle, fd: int, mode: int) -> None:
    if handle.content.path:
        os.chmod(handle.content.path, mode)


@_on_handle
def fchdir(handle: Handle, fd: int) -> None:
    if not handle.is_folder:
        raise error(errno.ENOTDIR)
    os.chdir(handle.content.path)


@_on_handle
def fsync(handle: Handle, fd: int) -> None:
    handle.content.save()


@_on_handle
def get_blocking(handle: Handle, fd: int) -> bool:
    return True


@_on_handle
def set_blocking(handle: Handle, fd: int, blocking: bool) -> None:
    """Files never block."""


@_on_handle
def get_inheritable(handle: Handle, fd: int) -> bool:
    return False


@_on_handle
def set_inheritable(handle: Handle, fd: int, inheritable: bool) -> None:
    """Programs run on the host, and inherit nothing."""


def isatty(fd: int, /) -> bool:
    return False


def closerange(fd_low: int, fd_high: int, /) -> None:
    for fd in [fd for fd in handles.descriptors if fd_low <= fd < fd_high]:
        close(fd)


FUNCTIONS.update(fdatasync=fsync, isatty=isatty, closerange=closerange)
