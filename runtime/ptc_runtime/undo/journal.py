"""A session's undo data: a journal of changes, and the contents that they destroyed.

docs/undo.md describes the format.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ptc_runtime.errors import PtcError
from ptc_runtime.files.digest import chunk_hashes, combine, digest
from ptc_runtime.undo.states import Change, State, load_state, same
from ptc_runtime.undo.storage import AppendFile, RecordFile

FORMAT, VERSION = "ptc-undo", 1
JOURNAL, CONTENTS = "journal.jsonl", "contents"

_DIGESTS_REMEMBERED = 100_000


class Patch(NamedTuple):
    """Makes an older content from `newer`: put back `length` saved bytes at `offset`, and cut to `size`."""

    newer: str
    size: int
    offset: int
    at: int
    length: int


class Intent(NamedTuple):
    operation: str
    label: str | None
    changes: list[Change]


class Copy(NamedTuple):
    hashes: list[bytes]
    digest: str
    at: int
    size: int


def copy_into(pack: AppendFile, blocks: Iterable[bytes]) -> Copy:
    hashes: list[bytes] = []

    def hashing() -> Iterator[bytes]:
        for block in blocks:
            hashes.extend(chunk_hashes(block))
            yield block

    at = pack.append(hashing())
    return Copy(hashes, combine(hashes), at, pack.size - at)


class Journal:
    """The writing side. It keeps little in memory and makes no file until there is a record."""

    def __init__(self, folder: Path, root: str, scratch_name: str, on_start: Callable[[], object]) -> None:
        self.folder = folder
        self.lines = RecordFile(folder / JOURNAL)
        self.contents = AppendFile(folder / CONTENTS)
        self._opening: list[Any] | None = [FORMAT, VERSION, root, scratch_name]
        self._on_start = on_start
        self._saved: set[str] = set()

    def start(self) -> None:
        if self._opening is not None:
            self.lines.add(self._opening)
            self._opening = None
            self._on_start()

    def add(self, *records: Any) -> None:
        self.start()
        self.lines.add(*records)

    def free_bytes(self) -> int:
        self.start()
        disk = os.statvfs(self.folder)
        return disk.f_bavail * disk.f_frsize

    def has(self, content: str) -> bool:
        return content in self._saved

    def save(self, blocks: Iterable[bytes]) -> Copy:
        self.start()
        copy = copy_into(self.contents, blocks)
        if copy.digest in self._saved:
            self.contents.cut(copy.at)
            return copy
        self.add(("saved", copy.digest, copy.at, copy.size))
        if len(self._saved) >= _DIGESTS_REMEMBERED:
            self._saved.clear()
        self._saved.add(copy.digest)
        return copy

    def close(self) -> None:
        self.contents.close()
        self.lines.close()


class History:
    """The reading side.

    Attributes:
        net: For each path, its state before the session and as the session left it.
        edited_between: Paths that someone else changed between two of the session's changes. Their
            `before` is that person's version.
        unsure: Paths whose change may not have been the session's.
        by_programs: Paths that changed while a program ran.
        interrupted: The last intent, if nothing says how it ended.
    """

    def __init__(self, folder: Path) -> None:
        self.root = ""
        self.scratch_name = ""
        self.net: dict[str, Change] = {}
        self.edited_between: set[str] = set()
        self.unsure: set[str] = set()
        self.by_programs: set[str] = set()
        self.outcomes: dict[str, bool | None] = {}
        self.interrupted: Intent | None = None
        self.last_patch: Patch | None = None
        self._lines = RecordFile(folder / JOURNAL)
        self._contents = AppendFile(folder / CONTENTS)
        self._position = 0
        self._saved: dict[str, tuple[int, int]] = {}
        self._patches: dict[str, list[Patch]] = {}
        self.catch_up()

    def catch_up(self) -> None:
        for record, position in self._lines.records(self._position):
            try:
                self._take(*record)
            except TypeError, ValueError:
                raise PtcError(f"{self._lines.path} is damaged at byte {self._position}.") from None
            self._position = position

    def changes(self) -> list[Change]:
        return [self.net[path] for path in sorted(self.net)]

    def blocks(self, content: str) -> Iterator[bytes] | None:
        """A content that was saved whole."""
        return self._contents.blocks(*self._saved[content]) if content in self._saved else None

    def content(self, wanted: str, current: bytes | None) -> bytes | None:
        """Any recorded content. Patches lead back to it from a saved one, or from the file as it is now."""
        now = None if current is None else digest(current)
        route: dict[str, tuple[str, Patch] | None] = {wanted: None}
        pending = [wanted]
        while pending and (found := pending.pop()) != now and found not in self._saved:
            for patch in self._patches.get(found, ()):
                if patch.newer not in route:
                    route[patch.newer] = found, patch
                    pending.append(patch.newer)
        saved = self.blocks(found)
        data = bytearray(b"".join(saved) if saved else current or b"")
        if saved is None and found != now and self._patches.get(wanted):
            # The trail ends at a version that is lost, but the file may only have grown since.
            del data[self._patches[wanted][0].size :]
        else:
            while step := route[found]:
                found, patch = step
                self.revert(data, patch)
        return result if digest(result := bytes(data)) == wanted else None

    def revert(self, data: bytearray, patch: Patch) -> None:
        data[patch.offset : patch.offset + patch.length] = self.overwritten(patch)
        del data[patch.size :]

    def overwritten(self, patch: Patch) -> bytes:
        return b"".join(self._contents.blocks(patch.at, patch.length))

    def _take(self, kind: str, *fields: Any) -> None:
        if kind == FORMAT:
            if fields[0] != VERSION:
                raise PtcError(f"{self._lines.path} has format version {fields[0]}. Upgrade ptc to read it.")
            _, self.root, self.scratch_name = fields
        elif kind == "saved":
            content, at, size = fields
            self._saved[content] = at, size
        elif kind == "patch":
            older, *rest = fields
            self.last_patch = Patch(*rest)
            self._patches.setdefault(older, []).append(self.last_patch)
        elif kind == "intent":
            self._end("unsure")
            operation, label, changes = fields
            loaded = [Change(path, load_state(old), load_state(new)) for path, old, new in changes]
            self.interrupted = Intent(operation, label, loaded)
        elif kind in ("done", "failed", "unsure"):
            self._end(kind, *fields)
        else:
            raise ValueError(kind)

    def _end(self, outcome: str, seen: list[Any] | None = None) -> None:
        intent, self.interrupted = self.interrupted, None
        if intent is None:
            return
        if intent.label is not None and not self.outcomes.get(intent.label):
            self.outcomes[intent.label] = None if outcome == "unsure" else outcome == "done"
        if outcome == "failed":
            return
        for index, (path, before, after) in enumerate(intent.changes):
            if after is not None and seen and seen[index]:
                after = State(after.kind, seen[index][0], after.size, after.content, seen[index][1])
            if (earlier := self.net.get(path)) is not None:
                if same(earlier.after, before):
                    before = earlier.before
                else:
                    self.edited_between.add(path)
                    self.unsure.discard(path)
            self.net[path] = Change(path, before, after)
            if intent.operation == "program":
                self.by_programs.add(path)
            if outcome == "unsure":
                self.unsure.add(path)
