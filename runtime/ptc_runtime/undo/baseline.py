"""Finds what programs such as bash changed, by comparing the workspace with a copy taken before.

The copy lasts as long as the session runs. Only the contents that a program destroyed move on into
the journal.
"""

import errno
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import NamedTuple

from ptc_runtime.files.disk import Disk, is_locked, is_within
from ptc_runtime.undo.journal import Journal, copy_into
from ptc_runtime.undo.pulse import Pulse
from ptc_runtime.undo.states import (
    Change,
    Signature,
    State,
    absolute,
    current_state,
    same,
    signature,
    state_of,
)
from ptc_runtime.undo.storage import AppendFile, RecordFile
from ptc_runtime.wording import first_few

FOLDER = "baseline"

# A pause between programs is worth a look once it is this long, and ten times what a look costs.
_SHORTEST_PAUSE_NS = 100_000_000
_RECOPIED_BYTES = 64 << 10
_REPLACED_MEANWHILE = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ELOOP, errno.EINVAL)


class _Entry(NamedTuple):
    """`at` is where the content lies in the copy. Without a `signature`, contents must be compared."""

    state: State
    signature: Signature | None = None
    at: int | None = None
    unlisted: bool = False


class Baseline:
    """While `watching`, a difference from the entries is a program's work; at other times, the user's."""

    def __init__(self, disk: Disk, root: str, journal: Journal) -> None:
        self.changed: list[str] = []
        self.watching = False
        self._disk = disk
        self._root = root
        self._journal = journal
        self._folder = journal.folder / FOLDER
        self._index = RecordFile(self._folder / "index.jsonl")
        self._pack = AppendFile(self._folder / "contents")
        self.pulse = Pulse(self._folder / "watching")
        self._cost_ns = 0
        self._entries: dict[str, _Entry] = {}
        self._written_by_tools: set[str] = set()
        self._max_bytes = 0
        self._notify: Callable[[str], object] = bool

    def watch(self, max_bytes: int, notify: Callable[[str], object], on_idle: Callable[[], object]) -> None:
        """Call before a program starts. The first call copies the workspace, later ones what is new."""
        self._journal.start()
        if self.watching:
            self._copy_written()
            self.pulse.set_running(True)
            return
        if not self._entries:
            self._max_bytes = min(max_bytes, self._journal.free_bytes() // 2)
        self._notify, began = notify, time.monotonic_ns()
        with ExitStack() as opened:
            self._update(dict(self._differences(opened if self._entries else None)))
        self._cost_ns = time.monotonic_ns() - began
        self.pulse.start(on_idle)
        self.watching = True

    def is_long_idle(self) -> bool:
        since = self.pulse.idle_since_ns
        return since is not None and time.time_ns() - since > max(_SHORTEST_PAUSE_NS, 10 * self._cost_ns)

    def look(self, go_on: bool = False, doubt_all: bool = False) -> None:
        """Record what programs changed. A change made since the last one ended may be the user's."""
        if not self.watching:
            return
        self._cost_ns *= 2  # So that a look that fails is not tried again at every beat.
        with ExitStack() as opened:
            found = dict(self._differences(None if go_on else opened))
            self._record(found, 0 if doubt_all else self.pulse.idle_since_ns)
        if not go_on:
            self.watching = False
            self.pulse.stop()

    def look_at(self, path: str, info: os.stat_result | None) -> None:
        """Call before a tool changes `path`, so that a program's earlier change to it is recorded first."""
        if info and info.st_nlink > 1 and stat.S_ISREG(info.st_mode) and self.pulse.idle_since_ns:
            self.look()  # The change will move the ctime of the file's other names.
        if self.watching and self._differs(path, info):
            self._record({path: info}, self.pulse.idle_since_ns, copy=False)

    def note(self, path: str, state: State | None) -> None:
        """Call after a tool changed `path`."""
        if self.watching:
            info = state and self._disk.find(absolute(self._root, path))
            self._set({path: state and _Entry(state, info and signature(info))})
            self._written_by_tools.add(path)

    def load_abandoned(self) -> None:
        """Take over the copy of a process that died while watching."""
        if self.pulse.load():
            for (path, stored), _ in self._index.records():
                if stored is None:
                    self._entries.pop(path, None)
                else:
                    state, seen, at, unlisted = stored
                    self._entries[path] = _Entry(State(*state), seen and tuple(seen), at, unlisted)
            self.watching = True

    def close(self) -> None:
        try:
            self.look()
        finally:
            self.pulse.pause()
            self._index.close(sync=self.watching)
            self._pack.close(sync=self.watching)
        self._entries = {}
        shutil.rmtree(self._folder, ignore_errors=True)

    def _differences(self, opened: ExitStack | None) -> Iterator[tuple[str, os.stat_result | None]]:
        """Folders that were locked since the copy was taken are opened up until `opened` closes."""
        unseen = set(self._entries)
        pending = [(".", self._disk.find(self._root))]
        while pending:
            path, info = pending.pop()
            unseen.discard(path)
            if info is not None and stat.S_ISDIR(info.st_mode):
                prefix = "" if path == "." else path + "/"
                try:
                    if opened and is_locked(info) and not ((old := self._entries.get(path)) and old.unlisted):
                        opened.enter_context(self._disk.opened_up(absolute(self._root, path)))
                    pending += [(prefix + n, i) for n, i in self._disk.stat_each(absolute(self._root, path))]
                except FileNotFoundError, NotADirectoryError:
                    info = None
                except PermissionError:
                    unseen = {other for other in unseen if not other.startswith(prefix)}
            if self._differs(path, info):
                yield path, info
        for path in unseen:
            yield path, None

    def _differs(self, path: str, info: os.stat_result | None) -> bool:
        entry = self._entries.get(path)
        if entry is None or info is None:
            return entry is not None or info is not None
        return entry.signature != signature(info)

    def _record(
        self, found: dict[str, os.stat_result | None], sure_before_ns: int | None, copy: bool = True
    ) -> None:
        entries = self._read(found, copy, hash_all=True)
        unlisted = [path for path in found if (old := self._entries.get(path)) and old.unlisted]
        changes: dict[str, list[Change]] = {"done": [], "unsure": []}
        for path, new in entries.items():
            old = self._entries.get(path)
            change = Change(path, old and old.state, new and new.state)
            if change.before == change.after or (old is None and any(is_within(path, u) for u in unlisted)):
                continue
            if old is not None and old.at is not None and not self._journal.has(old.state.content):
                self._journal.save(self._pack.blocks(old.at, old.state.size))
            late = sure_before_ns is not None and _is_late(change, found[path], sure_before_ns)
            changes["unsure" if late else "done"].append(change)
            if not same(change.before, change.after):
                self.changed.append(path)
        for outcome, group in changes.items():
            if group:
                self._journal.add(("intent", "program", None, group), (outcome,))
        self._set(entries)

    def _update(self, found: dict[str, os.stat_result | None]) -> None:
        self._set(self._read(found, copy=True, hash_all=False))
        self._written_by_tools.clear()

    def _copy_written(self) -> None:
        """Undo has no need of these versions, but a resume may have to replay a read of one."""
        for path in list(self._written_by_tools):
            with suppress(OSError):
                info = self._disk.lstat(absolute(self._root, path))
                if info.st_size <= _RECOPIED_BYTES and not self._differs(path, info):
                    self._set(self._read({path: info}, copy=True, hash_all=True))
        self._written_by_tools.clear()

    def _read(
        self, found: dict[str, os.stat_result | None], copy: bool, hash_all: bool
    ) -> dict[str, _Entry | None]:
        """Small files come first, so that the bound leaves out as few as it can."""
        entries: dict[str, _Entry | None] = {}
        left_out = []
        for path, info in sorted(found.items(), key=lambda item: item[1].st_size if item[1] else 0):
            try:
                entry = info and self._entry(path, info, copy, hash_all)
            except OSError as error:
                if error.errno not in _REPLACED_MEANWHILE:
                    raise
                entry = None
            entries[path] = entry
            if entry and copy and (entry.unlisted or (entry.state.kind == "file" and entry.at is None)):
                left_out.append(path)
        if left_out and not self.watching:
            self._notify(_left_out_notice(left_out, self._max_bytes))
        if self.watching:  # Look at these again before the next program, and say then what is left out.
            for path in left_out:
                entries[path] = entries[path]._replace(signature=None)  # type: ignore[union-attr]
        return entries

    def _entry(self, path: str, info: os.stat_result, copy: bool, hash_all: bool) -> _Entry:
        real = absolute(self._root, path)
        state, seen = state_of(self._disk, real, info), _settled_signature(info)
        if state.kind != "file":
            unlisted = state.kind == "dir" and not os.access(real, os.R_OK | os.X_OK)
            return _Entry(state, seen, unlisted=unlisted)
        if copy and self._pack.size + info.st_size <= self._max_bytes:
            with suppress(PermissionError):
                made = copy_into(self._pack, self._disk.blocks(real, 0, info.st_size))
                state = state._replace(size=made.size, content=made.digest)
                if (
                    (old := self._entries.get(path))
                    and old.at is not None
                    and old.state.content == made.digest
                ):
                    self._pack.cut(made.at)
                    return _Entry(state, seen, old.at)
                return _Entry(state, seen, made.at)
        if hash_all:
            return _Entry(current_state(self._disk, real) or state, seen)
        return _Entry(state, signature(info))

    def _set(self, entries: dict[str, _Entry | None]) -> None:
        if entries:
            self._index.add(*entries.items())
        for path, entry in entries.items():
            if entry is None:
                self._entries.pop(path, None)
            else:
                self._entries[path] = entry


def _is_late(change: Change, info: os.stat_result | None, sure_before_ns: int) -> bool:
    if info is None or info.st_ctime_ns < sure_before_ns:
        return False
    # Undo removes only empty folders, and a folder's two times move together when its entries change.
    return not stat.S_ISDIR(info.st_mode) or not (
        change.before is None or info.st_ctime_ns == info.st_mtime_ns
    )


def _settled_signature(info: os.stat_result) -> Signature | None:
    """A file changed within the file system's current tick could change again unseen."""
    tick_ns = 2_000_000_000 if info.st_ctime_ns % 1_000_000_000 == 0 else 20_000_000
    return signature(info) if time.time_ns() - info.st_ctime_ns > tick_ns else None


def _left_out_notice(paths: list[str], max_bytes: int) -> str:
    return (
        f"Undo can't restore what a program does to {first_few(paths[::-1])}: "
        f"unreadable, or past the {max_bytes / 1e6:,.0f} MB that are copied (the setting undo.max_mb, "
        "and at most half of the free disk)."
    )
