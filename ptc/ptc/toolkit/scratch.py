"""The throwaway workspace in which tools are checked, and what changes in a folder."""

import os
import shutil
import stat
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ptc_runtime.errors import PtcError
from ptc_runtime.files.access import own_folders

MOST_ENTRIES = 20_000
MOST_COPIED_MB = 200
_SHORTEST_WAIT, _LONGEST_WAIT = 0.3, 2.0
_SKIPPED = (".git", ".venv", "venv", "node_modules", "__pycache__")
_SAMPLES = {
    "notes.txt": "one two two\nthree\n",
    "table.csv": "name,count\na,1\nb,2\n",
    "data/items.json": '[{"name": "a", "count": 1}]\n',
}

Snapshot = dict[str, tuple[int, ...]]


def fill(scratch: Path, source: Path | None) -> list[str]:
    """With a copy of `source`, or else a few samples. Returns some names for made-up arguments to use."""
    if source is None:
        for name, text in _SAMPLES.items():
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_text(text)
        return list(_SAMPLES)
    files = {name: status for name, status in _entries(source) if stat.S_ISREG(status.st_mode)}
    if len(snapshot(source)) >= MOST_ENTRIES or sum(s.st_size for s in files.values()) > MOST_COPIED_MB * 1e6:
        raise PtcError(f"{source} is too large to copy: over {MOST_ENTRIES:,} files or {MOST_COPIED_MB} MB")
    for name in files:
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source / name, scratch / name)
    return sorted(files)[:8]


def snapshot(folder: Path) -> Snapshot:
    return {
        name: (s.st_mode,) if stat.S_ISDIR(s.st_mode) else (s.st_mode, s.st_size, s.st_mtime_ns, s.st_ino)
        for name, s in _entries(folder)
    }


def changed_by_calls(folder: Path, before: Snapshot, seconds: float) -> list[str]:
    """Leaves out this command's own output, and what goes on changing for as long again with no call."""
    after = snapshot(folder)
    own_output = {os.fstat(descriptor).st_ino for descriptor in (1, 2)}
    changed = [name for name in _changes(before, after) if after.get(name, (0,))[-1] not in own_output]
    if changed:
        time.sleep(min(max(seconds, _SHORTEST_WAIT), _LONGEST_WAIT))
        by_others = set(_changes(after, snapshot(folder)))
        changed = [name for name in changed if name not in by_others]
    return changed


def _changes(before: Snapshot, after: Snapshot) -> list[str]:
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))


def _entries(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    def walk() -> Iterator[tuple[str, os.stat_result]]:
        for parent, folders, files, descriptor in os.fwalk(folder):
            own = [os.path.basename(path) for path in own_folders() if os.path.dirname(path) == parent]
            folders[:] = sorted(name for name in folders if name not in (*_SKIPPED, *own))
            for name in [*folders, *sorted(files)]:
                try:
                    status = os.lstat(name, dir_fd=descriptor)
                except OSError:
                    continue
                yield os.path.relpath(os.path.join(parent, name), folder), status

    return islice(walk(), MOST_ENTRIES)
