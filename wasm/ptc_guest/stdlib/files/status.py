"""What `os.stat` says."""

import errno
import os
import stat
import time
from typing import Any

from ptc_guest.stdlib.files import gate
from ptc_guest.stdlib.files.errors import error

DEVICES = frozenset(f"/dev/{name}" for name in ("null", "urandom", "stdin", "stdout", "stderr"))
_BLOCK = 4096


def of_path(path: str, shown: Any, follow: bool = True) -> os.stat_result:
    if path in DEVICES:
        return made_up(stat.S_IFCHR | 0o666, len(path))
    fields = gate.ask("fs.stat", path, shown) if follow else gate.ask("fs.stat", path, shown, follow=False)
    if fields is None:
        raise error(errno.ENOENT, shown)
    return _result(*fields)


def made_up(mode: int, inode: int, size: int = 0, links: int = 1) -> os.stat_result:
    """For what has no file on the host."""
    now = time.time_ns()
    return _result(mode, inode, 0, links, 0, 0, size, now, now, now)


def _result(
    mode: int, inode: int, device: int, links: int, user: int, group: int, size: int, *nanoseconds: int
) -> os.stat_result:
    seconds = [moment // 1_000_000_000 for moment in nanoseconds]
    floats = [moment // 1_000_000_000 + moment % 1_000_000_000 * 1e-9 for moment in nanoseconds]
    blocks = -(-size // _BLOCK) * (_BLOCK // 512)
    identity = mode, inode, device, links, user, group, size
    return os.stat_result((*identity, *seconds, *floats, *nanoseconds, _BLOCK, blocks, 0))
