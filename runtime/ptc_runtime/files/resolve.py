"""Follows the symlinks and `..` of a path as the kernel would, through a preview's overlay too."""

import errno
import os
import stat
from collections.abc import Callable

from ptc_runtime.files.disk import Disk, child_of, os_error, parent_of

_MAX_SYMLINKS = 40
_MAX_PATH = 4096


def resolve(
    disk: Disk, start: str, path: str, visible: Callable[[str], bool], follow: bool, lenient: bool = False
) -> str:
    """Return the absolute path that `path` leads to from `start`. Its last name need not exist.

    With `lenient`, no name need exist. A path that is not `visible` raises nothing, so that errors
    tell nothing about what lies outside.
    """
    if not path:
        raise os_error(errno.ENOENT)
    if len(path) >= _MAX_PATH:
        raise os_error(errno.ENAMETOOLONG)
    current = "/" if path[0] == "/" else start
    pending = path.split("/")[::-1]
    symlinks = 0
    while pending:
        name = pending.pop()
        if name in ("", "."):
            continue
        if name == "..":
            current = parent_of(current)
            continue
        folder, current = current, child_of(current, name)
        if not pending and not follow:
            break
        try:
            mode = disk.lstat(current).st_mode
        except OSError as error:
            may_be_missing = not any(pending) or (lenient and ".." not in pending)
            if (may_be_missing and error.errno == errno.ENOENT) or not visible(current):
                continue
            raise
        if stat.S_ISLNK(mode) and (follow or any(pending)):
            if (symlinks := symlinks + 1) > _MAX_SYMLINKS:
                raise os_error(errno.ELOOP)
            target = disk.readlink(current)
            pending += target.split("/")[::-1]
            current = "/" if os.path.isabs(target) else folder
        elif pending and not stat.S_ISDIR(mode) and visible(current):
            raise os_error(errno.ENOTDIR)
    if len(current) >= _MAX_PATH:
        raise os_error(errno.ENAMETOOLONG)
    return current
