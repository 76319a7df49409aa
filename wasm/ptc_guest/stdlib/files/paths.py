"""The functions of `os` that take a path."""

import errno
import operator
import os
import stat as modes
import sys
import time
from collections.abc import Callable
from typing import Any

from ptc_guest.stdlib.files import content, gate, handles, orphans, status
from ptc_guest.stdlib.files.errors import error

FUNCTIONS: dict[str, Callable[..., Any]] = {}


def _in_os(function: Callable[..., Any]) -> Callable[..., Any]:
    FUNCTIONS[function.__name__] = function
    return function


def locate(path: Any, dir_fd: int | None = None) -> tuple[str, Any]:
    """The absolute path, and the name that an error shows."""
    if isinstance(path, int):
        if not (found := handles.find(path).content.path):
            raise error(errno.ENOENT, path)
        return found, path
    path = os.fspath(path)
    return gate.absolute(path, "" if dir_fd is None else locate(dir_fd)[0]), path


@_in_os
def open(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
    return handles.number(handles.open_path(*locate(os.fspath(path), dir_fd), flags, mode))


@_in_os
def stat(path: Any, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> os.stat_result:
    if isinstance(path, int):
        return os.fstat(path)
    return status.of_path(*locate(path, dir_fd), follow_symlinks)


def _is_called_by_realpath() -> bool:
    caller: Any = sys._getframe(1)
    while caller.f_globals.get("__package__") == __package__:
        caller = caller.f_back
    return caller.f_globals is vars(os.path)


@_in_os
def lstat(path: Any, *, dir_fd: int | None = None) -> os.stat_result:
    where, shown = locate(os.fspath(path), dir_fd)
    if gate.leads_to_workspace(where) and _is_called_by_realpath():
        # `realpath` looks at each folder on the way, only to see that it is no link.
        return status.made_up(modes.S_IFDIR, 0)
    return status.of_path(where, shown, False)


@_in_os
def access(
    path: Any,
    mode: int,
    *,
    dir_fd: int | None = None,
    effective_ids: bool = False,
    follow_symlinks: bool = True,
) -> bool:
    try:
        found = stat(path, dir_fd=dir_fd, follow_symlinks=follow_symlinks)
    except OSError:
        return False
    return bool(found.st_mode >> 6 & mode == mode)


@_in_os
def readlink(path: Any, *, dir_fd: int | None = None) -> Any:
    where, shown = locate(path, dir_fd)
    target = gate.ask("fs.readlink", where, shown)
    return os.fsencode(target) if isinstance(shown, bytes) else target


@_in_os
def getcwd() -> str:
    return gate.cwd


@_in_os
def getcwdb() -> bytes:
    return os.fsencode(gate.cwd)


@_in_os
def chdir(path: Any) -> None:
    where, shown = locate(path)
    if not modes.S_ISDIR(status.of_path(where, shown).st_mode):
        raise error(errno.ENOTDIR, shown)
    gate.cwd = os.path.realpath(where)


@_in_os
def mkdir(path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
    where, shown = locate(path, dir_fd)
    gate.change("fs.mkdir", where, shown, **handles.mode_argument(mode, 0o777))


@_in_os
def rmdir(path: Any, *, dir_fd: int | None = None) -> None:
    gate.change("fs.rmdir", *locate(path, dir_fd))


@_in_os
def unlink(path: Any, *, dir_fd: int | None = None) -> None:
    where, shown = locate(os.fspath(path), dir_fd)
    orphans.follow_change(lambda: gate.change("fs.unlink", where, shown), where)


def _locate_both(
    src: Any, dst: Any, src_dir_fd: int | None, dst_dir_fd: int | None
) -> tuple[str, str, Any, Any]:
    src, dst = os.fspath(src), os.fspath(dst)
    if not src or not dst:
        raise error(errno.ENOENT, src, dst)
    return locate(src, src_dir_fd)[0], locate(dst, dst_dir_fd)[0], src, dst


@_in_os
def rename(src: Any, dst: Any, *, src_dir_fd: int | None = None, dst_dir_fd: int | None = None) -> None:
    old, new, src, dst = _locate_both(src, dst, src_dir_fd, dst_dir_fd)
    orphans.follow_change(
        lambda: gate.change("fs.rename", old, src, dst, destination=gate.shorten(new)), new, moved_there=old
    )


@_in_os
def link(
    src: Any,
    dst: Any,
    *,
    src_dir_fd: int | None = None,
    dst_dir_fd: int | None = None,
    follow_symlinks: bool = True,
) -> None:
    old, new, src, dst = _locate_both(src, dst, src_dir_fd, dst_dir_fd)
    gate.change("fs.link", old, src, dst, destination=gate.shorten(new))


@_in_os
def symlink(src: Any, dst: Any, target_is_directory: bool = False, *, dir_fd: int | None = None) -> None:
    _, new, src, dst = _locate_both(src, dst, None, dir_fd)
    gate.change("fs.symlink", new, src, dst, target=os.fsdecode(src))


@_in_os
def truncate(path: Any, length: int) -> None:
    if isinstance(path, int):
        os.ftruncate(path, length)
        return
    where, shown = locate(path)
    gate.change("fs.truncate", where, shown, size=operator.index(length))
    content.forget_reads(where)


@_in_os
def chmod(path: Any, mode: int, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> None:
    where, shown = locate(path, dir_fd)
    if not follow_symlinks and os.path.islink(where):
        raise NotImplementedError("chmod: follow_symlinks unavailable on this platform")
    gate.change("fs.chmod", where, shown, mode=modes.S_IMODE(mode))


@_in_os
def utime(
    path: Any,
    times: tuple[float, float] | None = None,
    *,
    ns: tuple[int, int] | None = None,
    dir_fd: int | None = None,
    follow_symlinks: bool = True,
) -> None:
    if times is not None and ns is not None:
        raise ValueError("utime: you may specify either 'times' or 'ns' but not both")
    if times is not None and not (isinstance(times, tuple) and len(times) == 2):
        raise TypeError("utime: 'times' must be either a tuple of two ints or None")
    where, _ = locate(path, dir_fd)
    if not follow_symlinks and os.path.islink(where):
        return  # A link's own times can't be set, and those of its target must not be.
    accessed, modified = ns or (map(_nanoseconds, times) if times else [time.time_ns()] * 2)
    # CPython's error names no file here.
    gate.change("fs.utime", where, None, atime_ns=accessed, mtime_ns=modified)


def _nanoseconds(seconds: float) -> int:
    whole, fraction = divmod(seconds, 1)
    return int(whole) * 1_000_000_000 + int(fraction * 1e9)


@_in_os
def umask(mask: int, /) -> int:
    previous, handles.umask = handles.umask, mask & 0o777
    return previous


@_in_os
def chown(path: Any, uid: int, gid: int, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> None:
    found = stat(path, dir_fd=dir_fd, follow_symlinks=follow_symlinks)
    if uid not in (-1, found.st_uid) or gid not in (-1, found.st_gid):
        raise error(errno.EPERM, locate(path, dir_fd)[1])


@_in_os
def lchown(path: Any, uid: int, gid: int) -> None:
    chown(path, uid, gid, follow_symlinks=False)


@_in_os
def listxattr(path: Any = None, *, follow_symlinks: bool = True) -> list[str]:
    return []


def _unsupported(path: Any, *args: Any, **kwargs: Any) -> None:
    raise error(errno.ENOTSUP, locate(path)[1])


FUNCTIONS.update(remove=unlink, replace=rename)
FUNCTIONS.update(dict.fromkeys(("getxattr", "setxattr", "removexattr", "mkfifo", "mknod"), _unsupported))
