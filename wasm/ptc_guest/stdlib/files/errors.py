"""File errors with the numbers and words that they have on Linux."""

import errno
import functools
import gc
import os
import re
from collections.abc import Callable
from typing import Any

from ptc_guest.link import ToolError

_NUMBERED_FROM = {
    1: """EPERM ENOENT ESRCH EINTR EIO ENXIO E2BIG ENOEXEC EBADF ECHILD EAGAIN ENOMEM EACCES EFAULT ENOTBLK
        EBUSY EEXIST EXDEV ENODEV ENOTDIR EISDIR EINVAL ENFILE EMFILE ENOTTY ETXTBSY EFBIG ENOSPC ESPIPE
        EROFS EMLINK EPIPE EDOM ERANGE EDEADLK ENAMETOOLONG ENOLCK ENOSYS ENOTEMPTY ELOOP""",
    42: "ENOMSG EIDRM",
    61: "ENODATA ETIME",
    67: "ENOLINK",
    71: "EPROTO EMULTIHOP EDOTDOT EBADMSG EOVERFLOW",
    84: "EILSEQ",
    88: """ENOTSOCK EDESTADDRREQ EMSGSIZE EPROTOTYPE ENOPROTOOPT EPROTONOSUPPORT ESOCKTNOSUPPORT ENOTSUP
        EPFNOSUPPORT EAFNOSUPPORT EADDRINUSE EADDRNOTAVAIL ENETDOWN ENETUNREACH ENETRESET ECONNABORTED
        ECONNRESET ENOBUFS EISCONN ENOTCONN ESHUTDOWN ETOOMANYREFS ETIMEDOUT ECONNREFUSED EHOSTDOWN
        EHOSTUNREACH EALREADY EINPROGRESS ESTALE""",
    122: "EDQUOT ENOMEDIUM EMEDIUMTYPE ECANCELED",
    130: "EOWNERDEAD ENOTRECOVERABLE",
}
_ALIASES = {"EWOULDBLOCK": "EAGAIN", "EOPNOTSUPP": "ENOTSUP"}
# Where the guest's C library words an error otherwise than glibc.
_WORDING = {
    "EIO": "Input/output error",
    "EBUSY": "Device or resource busy",
    "EXDEV": "Invalid cross-device link",
    "EMFILE": "Too many open files",
    "ENOTTY": "Inappropriate ioctl for device",
    "ESPIPE": "Illegal seek",
    "ENAMETOOLONG": "File name too long",
    "ELOOP": "Too many levels of symbolic links",
    "ENOTSUP": "Operation not supported",
    "ENETUNREACH": "Network is unreachable",
    "ETIMEDOUT": "Connection timed out",
    "EDQUOT": "Disk quota exceeded",
}
_LAST_COMMON_ERROR = 40
_FILENAME_AT_END = re.compile(r""": (['"]).*\1$""", re.DOTALL)


def error(code: int, filename: Any = None, filename2: Any = None, reason: str = "") -> OSError:
    """The OSError subclass that CPython raises for `code`."""
    reason = reason or os.strerror(code)
    return OSError(code, reason) if filename is None else OSError(code, reason, filename, None, filename2)


def ending_in_caller(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes an OSError's traceback end where the function was called, as a built-in's does."""

    @functools.wraps(function)
    def trimmed(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except OSError as failure:
            failure.__traceback__ = None
            raise

    return trimmed


def reason_of(failure: ToolError) -> str:
    """Without the hidden tool's name, which means nothing to a script."""
    return failure.message.removeprefix(f"{failure.tool}: ")


def from_tool_error(failure: ToolError, filename: Any = None, filename2: Any = None) -> OSError:
    if failure.errno:
        return error(failure.errno, filename, filename2, _FILENAME_AT_END.sub("", reason_of(failure)))
    codes = {"denied": errno.EACCES, "unknown_tool": errno.EACCES, "timeout": errno.ETIMEDOUT}
    return error(codes.get(failure.kind, errno.EIO), filename, filename2, reason_of(failure))


def renumber_as_linux() -> None:
    """WASI numbers its errors otherwise: ENOENT is 44, and 2 means EACCES."""
    linux = {
        name: number
        for first, names in _NUMBERED_FROM.items()
        for number, name in enumerate(names.split(), first)
    }
    # Backwards, so that EPIPE wins over ESHUTDOWN, which WASI gives the same number.
    renumbered = {getattr(errno, name): linux[name] for name in reversed(linux) if hasattr(errno, name)}
    wording = {new: os.strerror(old) for old, new in renumbered.items()}
    wording.update((linux[name], words) for name, words in _WORDING.items())
    _renumber_subclasses(renumbered)
    errno.errorcode.clear()  # type: ignore[attr-defined]
    errno.errorcode.update((number, name) for name, number in linux.items())  # type: ignore[attr-defined]
    vars(errno).update(linux)
    vars(errno).update((alias, linux[name]) for alias, name in _ALIASES.items())

    def strerror(code: int, /) -> str:
        return wording.get(code, f"Unknown error {code}")

    os.strerror = strerror


def _renumber_subclasses(renumbered: dict[int, int]) -> None:
    """Updates the interpreter's own table, by which `OSError(2, ...)` is a FileNotFoundError."""
    table = next(
        holder
        for holder in gc.get_referrers(FileNotFoundError)
        if type(holder) is dict and holder.get(errno.ENOENT) is FileNotFoundError
    )
    before = dict(table)
    table.clear()
    # C code still raises WASI's numbers. The higher ones mean nothing common on Linux, so they can stay.
    table.update((old, kind) for old, kind in before.items() if old > _LAST_COMMON_ERROR)
    table.update((renumbered[old], kind) for old, kind in before.items() if old in renumbered)
