"""One copy of a user's workspace, taken at the start, so that later edits to it reach no trial."""

import os
import shutil
import stat
from collections.abc import Iterator, Set
from pathlib import Path

from ptc_runtime.errors import PtcError
from ptc_runtime.files.temp import remove_folder

MAX_FILES = 200_000
MAX_BYTES = 2_000_000_000
_COPIED_KINDS = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)


def take_snapshot(source: Path, target: Path, left_out: Set[Path]) -> None:
    """Does nothing if it was taken before."""
    if target.exists():
        return
    entries = list(_entries(source, {*map(str, left_out)}))
    remove_folder(partial := target.with_suffix(".partial"))
    partial.mkdir(parents=True)
    for original, mode in entries:
        copy = partial / original.relative_to(source)
        if stat.S_ISDIR(mode):
            copy.mkdir()
        elif stat.S_ISLNK(mode) and original.readlink().is_relative_to(source):
            copy.symlink_to(os.path.relpath(original.readlink(), original.parent))
        else:
            shutil.copy2(original, copy, follow_symlinks=False)
    partial.rename(target)


def _entries(source: Path, left_out: Set[str]) -> Iterator[tuple[Path, int]]:
    """Each path with its mode, a folder before its content."""
    folders, count, size = [str(source)], 0, 0
    while folders:
        for entry in list(os.scandir(folders.pop())):
            status = entry.stat(follow_symlinks=False)
            if entry.path in left_out or stat.S_IFMT(status.st_mode) not in _COPIED_KINDS:
                continue
            count, size = count + 1, size + status.st_size
            if count > MAX_FILES or size > MAX_BYTES:
                raise PtcError(
                    f"{source} has over {MAX_FILES:,} files or {MAX_BYTES / 1e9:g} GB, and every trial "
                    "copies it. Choose a smaller workspace."
                )
            if stat.S_ISDIR(status.st_mode):
                folders.append(entry.path)
            yield Path(entry.path), status.st_mode
