"""Makes changes to a workspace, each only after its intent and its undo copy are written."""

import errno
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ptc_runtime.files.digest import CHUNK_BYTES, chunk_hashes, combine, digest
from ptc_runtime.files.disk import Disk, is_within, os_error
from ptc_runtime.undo.baseline import Baseline
from ptc_runtime.undo.journal import Journal, Patch
from ptc_runtime.undo.states import (
    Change,
    Signature,
    State,
    absolute,
    current_state,
    hashes_of,
    relative,
    signature,
    state_of,
)

# For diffs that outlast later edits, the final contents of this many small files are saved too.
_FINAL_FILES, _FINAL_BYTES = 1000, 128 << 10
# A copy that can't fit is refused before it has filled the disk.
_CHECKED_FROM_BYTES = 16 << 20


class _Known(NamedTuple):
    """A file as this recorder left it, so that the next append need not read or copy it."""

    signature: Signature
    state: State
    hashes: list[bytes]


class Recorder:
    """Has `Disk`'s methods for changes. Those outside `root` pass through. Callers hold one lock."""

    def __init__(self, disk: Disk, root: str, folder: Path, on_start: Callable[[], object] = bool) -> None:
        self.disk = disk
        self.root = root
        self.label: str | None = None
        self.journal = Journal(folder, root, disk.scratch_name, on_start)
        self.baseline = Baseline(disk, root, self.journal)
        self._known: dict[str, _Known] = {}

    def write(self, path: str, data: bytes) -> None:
        if not is_within(path, self.root):
            return self.disk.write(path, data)
        before, hashes = self._saved(path), chunk_hashes(data)
        after = State("file", before.mode if before else 0o644, len(data), combine(hashes))
        with self._recording("write", {path: (before, after)}, hashes=hashes):
            self.disk.write(path, data)

    def put(self, path: str, blocks: Iterable[bytes], state: State) -> None:
        """Write a file with the mode and time of `state`."""
        with self._recording("write", {path: (self._saved(path), state)}):
            times = state.mtime_ns, state.mtime_ns
            self.disk.replace(path, blocks, state.mode, times, owner=self.disk.find(path))

    def create(self, path: str, mode: int) -> None:
        with self._making("create", path, State("file", mode, 0, digest(b""))):
            self.disk.create(path, mode)

    def mkdir(self, path: str, mode: int) -> None:
        with self._making("mkdir", path, State("dir", mode)):
            self.disk.mkdir(path, mode)

    def symlink(self, path: str, target: str) -> None:
        with self._making("symlink", path, State("symlink", 0, content=target)):
            self.disk.symlink(path, target)

    def link(self, source: str, path: str) -> None:
        if is_within(source, self.root):  # The link moves its ctime.
            self.baseline.look_at(relative(self.root, source), self.disk.find(source))
        with self._making("link", path, current_state(self.disk, source)):
            self.disk.link(source, path)

    def unlink(self, path: str) -> None:
        with self._recording("unlink", {path: (self._saved(path), None)}):
            self.disk.unlink(path)

    def rmdir(self, path: str) -> None:
        with self._recording("rmdir", {path: (self._saved(path), None)}):
            self.disk.rmdir(path)

    def rename(self, source: str, path: str) -> None:
        info, replaced = self.disk.lstat(source), self.disk.find(path)
        changes: dict[str, tuple[State | None, State | None]] = {}
        # Two names of one file both stay, and a folder can't move into itself.
        if not (is_within(path, source) or (replaced and os.path.samestat(info, replaced))):
            below = [child for child, _ in self.disk.walk(source)] if stat.S_ISDIR(info.st_mode) else []
            for old in (source, *below):
                new = path + old[len(source) :]
                if is_within(old, self.root):
                    changes[old] = (state := self._saved(old)), None
                else:
                    state = current_state(self.disk, old) if is_within(new, self.root) else None
                changes[new] = self._saved(new) if new == path else None, state
        with self._recording("rename", changes):
            self.disk.rename(source, path)

    def chmod(self, path: str, mode: int) -> None:
        with self._altering("chmod", path, mode=mode):
            self.disk.chmod(path, mode)

    def utime(self, path: str, atime_ns: int, mtime_ns: int) -> None:
        with self._altering("utime", path, mtime_ns=mtime_ns):
            self.disk.utime(path, atime_ns, mtime_ns)

    def truncate(self, path: str, size: int) -> None:
        if (before := self._saved(path)) is None or before.kind != "file":
            return self.disk.truncate(path, size)
        hashes = self._hashes_after(path, self._known[path], size, b"", size)
        after = before._replace(size=size, content=combine(hashes))
        with self._recording("truncate", {path: (before, after)}, hashes=hashes):
            self.disk.truncate(path, size)

    def write_at(self, path: str, offset: int | None, data: bytes) -> None:
        """Saves only the bytes that are overwritten, which for an append is none."""
        before = self._saved(path, if_new=True)
        if before is None or before.kind != "file" or not data:
            return self.disk.write_at(path, offset, data)
        start = before.size if offset is None else offset
        size = max(before.size, start + len(data))
        hashes = self._hashes_after(path, self._known[path], start, data, size)
        after = before._replace(size=size, content=combine(hashes))
        length = max(0, min(len(data), before.size - start))
        at = self.journal.contents.append(self.disk.blocks(path, start, length)) if length else 0
        patch = "patch", before.content, *Patch(after.content, before.size, start, at, length)
        with self._recording("write_at", {path: (before, after)}, patch, hashes=hashes):
            self.disk.write_at(path, offset, data)

    def finish(self, changes: list[Change], hashes: list[bytes] | None = None) -> None:
        """Record that the last intent took place, with the modes and times that came of it."""
        seen: list[tuple[int, int] | None] = []
        for path, _, after in changes:
            real = absolute(self.root, path)
            self._known.pop(real, None)
            info = None if after is None else self.disk.find(real)
            if after is not None and info is not None:
                after = state_of(self.disk, real, info, after.content)
                if after.kind == "file" and hashes is not None:
                    self._known[real] = _Known(signature(info), after, hashes)
            seen.append(after and (after.mode, after.mtime_ns))
            self.baseline.note(path, after)
        self.journal.add(("done", seen))

    def close(self, keep_final: bool = True) -> None:
        try:
            self.baseline.close()
            changed = [*self._known, *(absolute(self.root, path) for path in self.baseline.changed)]
            for real in islice(dict.fromkeys(changed), _FINAL_FILES if keep_final else 0):
                with suppress(OSError):
                    if self.disk.lstat(real).st_size <= _FINAL_BYTES:
                        self.journal.save(self.disk.blocks(real))
        finally:
            self.journal.close()

    def _saved(self, real: str, if_new: bool = False, or_unreadable: bool = False) -> State | None:
        """The state of a path in the root, with its content saved.

        With `if_new`, a file that is as this recorder left it is not saved again.
        """
        if not is_within(real, self.root):
            return None
        info = self.disk.find(real)
        self.baseline.look_at(relative(self.root, real), info)
        if info is None:
            return None
        if not stat.S_ISREG(info.st_mode):
            return state_of(self.disk, real, info)
        if if_new and (known := self._known.get(real)) and known.signature == signature(info):
            return known.state
        try:
            if info.st_size > _CHECKED_FROM_BYTES and info.st_size > self.journal.free_bytes():
                raise os_error(errno.ENOSPC)
            copy = self.journal.save(self.disk.blocks(real))
        except OSError as error:
            if or_unreadable and error.errno == errno.EACCES:
                self._known.pop(real, None)
                return state_of(self.disk, real, info)
            raise _no_undo_copy(error) from None
        state = state_of(self.disk, real, info, copy.digest)._replace(size=copy.size)
        self._known[real] = _Known(signature(info), state, copy.hashes)
        return state

    def _hashes_after(self, real: str, known: _Known, start: int, data: bytes, size: int) -> list[bytes]:
        """The chunk hashes that a file will have with `data` at `start` and a length of `size`."""
        first = min(start, known.state.size) // CHUNK_BYTES
        end = -(-(start + len(data)) // CHUNK_BYTES)

        def touched_chunks() -> Iterator[bytes]:
            for low in range(first * CHUNK_BYTES, end * CHUNK_BYTES, CHUNK_BYTES):
                length = min(CHUNK_BYTES, size - low)
                old = self.disk.read(real, low, length) if low < known.state.size else b""
                chunk = bytearray(old.ljust(length, b"\0"))
                if part := data[max(0, low - start) : max(0, low + length - start)]:
                    chunk[max(0, start - low) : max(0, start - low) + len(part)] = part
                yield bytes(chunk)

        rest = known.hashes[end : -(-size // CHUNK_BYTES)]
        return known.hashes[:first] + hashes_of(touched_chunks()) + rest

    @contextmanager
    def _making(self, operation: str, path: str, state: State | None) -> Iterator[None]:
        if self.disk.find(path) is not None:
            raise os_error(errno.EEXIST)
        hashes: list[bytes] | None = [] if operation == "create" else None
        with self._recording(operation, {path: (self._saved(path), state)}, hashes=hashes):
            yield

    @contextmanager
    def _altering(self, operation: str, path: str, **fields: Any) -> Iterator[None]:
        before = self._saved(path, if_new=True, or_unreadable=True)
        known = self._known.get(path)
        changes = {path: (before, before and before._replace(**fields))}
        with self._recording(operation, changes, hashes=known.hashes if known else None):
            yield

    @contextmanager
    def _recording(
        self,
        operation: str,
        states: dict[str, tuple[State | None, State | None]],
        *preamble: Any,
        hashes: list[bytes] | None = None,
    ) -> Iterator[None]:
        changes = [
            Change(relative(self.root, real), before, after)
            for real, (before, after) in states.items()
            if (before or after) and is_within(real, self.root)
        ]
        if not changes:
            yield
            return
        try:
            self.journal.add(*preamble, ("intent", operation, self.label, changes))
        except OSError as error:
            raise _no_undo_copy(error) from None
        try:
            yield
        except Exception:
            with suppress(OSError):
                self.journal.add(("failed",))
            raise
        with suppress(OSError):  # The change is made; without this record it is settled from the file.
            self.finish(changes, hashes)


def _no_undo_copy(error: OSError) -> OSError:
    return OSError(error.errno, f"{error.strerror} (while keeping the undo copy; nothing was changed)")
