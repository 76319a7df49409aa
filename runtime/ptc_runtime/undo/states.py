"""What is at a path, in the terms that undo restores."""

import os
import stat
from collections.abc import Iterable
from typing import Any, NamedTuple

from ptc_runtime.files.digest import chunk_hashes, combine
from ptc_runtime.files.disk import Disk

Signature = tuple[int, ...]

MAX_HASHED_BYTES = 1 << 30


class State(NamedTuple):
    """`content` is a symlink's target or a file's digest. Without one, size and time stand in for it."""

    kind: str
    mode: int
    size: int = 0
    content: str = ""
    mtime_ns: int = 0


class Change(NamedTuple):
    """`path` is relative to the workspace, and None stands for nothing there."""

    path: str
    before: State | None
    after: State | None


def load_state(stored: list[Any] | None) -> State | None:
    return None if stored is None else State(*stored)


def same_content(one: State | None, other: State | None) -> bool:
    if one is None or other is None:
        return one is other
    if one.kind == other.kind == "file" and not (one.content and other.content):
        return (one.size, one.mtime_ns) == (other.size, other.mtime_ns)
    return (one.kind, one.content) == (other.kind, other.content)


def same(one: State | None, other: State | None) -> bool:
    """Times don't count."""
    return same_content(one, other) and (one is None or other is None or one.mode == other.mode)


def signature(info: os.stat_result) -> Signature:
    """Differs after any change: a program can set a file's mtime back, but not its ctime."""
    return info.st_ino, info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns


def hashes_of(blocks: Iterable[bytes]) -> list[bytes]:
    return [one for block in blocks for one in chunk_hashes(block)]


def state_of(disk: Disk, real: str, info: os.stat_result, content: str = "") -> State:
    """Reads no file: its digest, if known, is given as `content`."""
    mode = stat.S_IMODE(info.st_mode)
    if stat.S_ISREG(info.st_mode):
        return State("file", mode, info.st_size, content, info.st_mtime_ns)
    if stat.S_ISLNK(info.st_mode):
        return State("symlink", 0, content=disk.readlink(real))
    return State("dir" if stat.S_ISDIR(info.st_mode) else "other", mode)


def current_state(disk: Disk, real: str) -> State | None:
    if (info := disk.find(real)) is None:
        return None
    try:
        hashable = stat.S_ISREG(info.st_mode) and info.st_size <= MAX_HASHED_BYTES
        content = combine(hashes_of(disk.blocks(real))) if hashable else ""
    except PermissionError:
        content = ""
    return state_of(disk, real, info, content)


def absolute(root: str, path: str) -> str:
    return root if path == "." else f"{root}/{path}"


def relative(root: str, real: str) -> str:
    return real[len(root) + 1 :] or "."
