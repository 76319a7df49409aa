"""Shows recorded changes to people."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, TypedDict

from ptc_runtime.files.text import decode, lines_of
from ptc_runtime.undo.states import Change, State, same, same_content
from ptc_runtime.wording import count_of

MAX_DIFF_BYTES = 1_000_000
MAX_DIFF_LINES = 20_000

_LINES_SEARCHED_WHOLE = 200
_ANCHORS_TRIED = 20

Status = Literal["added", "deleted", "modified"]
Reader = Callable[[str, State], bytes | None]


class FileDiff(TypedDict):
    """`diff` is a unified diff. `note` tells what it can't: a mode, a symlink, binary data."""

    path: str
    status: Status
    kind: str
    diff: str
    note: str


def visible(changes: Iterable[Change]) -> list[Change]:
    return [change for change in changes if not same(change.before, change.after)]


def status_of(change: Change) -> Status:
    return "added" if change.before is None else "deleted" if change.after is None else "modified"


def summarise(changes: Iterable[Change]) -> str:
    """Such as "2 files modified, 1 folder added"."""
    counts = Counter(("folder" if _kind(c) == "dir" else "file", status_of(c)) for c in visible(changes))
    parts = [f"{count_of(n, noun)} {status}" for (noun, status), n in sorted(counts.items())]
    return ", ".join(parts) or "no changes"


def file_diff(change: Change, read: Reader) -> FileDiff:
    path, before, after = change
    notes = []
    if before and after and before.kind != after.kind:
        notes.append(f"was a {before.kind}")
    elif before and after and before.mode != after.mode:
        notes.append(f"mode {before.mode:o} -> {after.mode:o}")
    if after and after.kind == "symlink":
        notes.append(f"symlink to {after.content}")
    diff = ""
    if not same_content(before, after):
        try:
            old, new = _lines(path, before, read), _lines(path, after, read)
            names = f"a/{path}" if before else "/dev/null", f"b/{path}" if after else "/dev/null"
            diff = "".join(map(_ended, _unified(old, new, *names)))
            if old and old == new:
                notes.append("encoding or BOM changed")
        except _NoDiff as reason:
            sizes = " -> ".join(f"{state.size:,}" for state in (before, after) if state)
            notes.append(f"{reason}, {sizes} bytes")
    return FileDiff(path=path, status=status_of(change), kind=_kind(change), diff=diff, note="; ".join(notes))


def as_text(diffs: Iterable[FileDiff]) -> str:
    pieces = []
    for one in diffs:
        if one["note"] or not one["diff"]:
            name = one["path"] + "/" * (one["kind"] == "dir")
            pieces.append(f"{one['status']}: {name}{one['note'] and ' (' + one['note'] + ')'}\n")
        pieces.append(one["diff"])
    return "".join(pieces)


class _NoDiff(Exception):
    pass


class _Matcher(difflib.SequenceMatcher[str]):
    """Splits a long stretch at a line near its middle. Otherwise many small changes take quadratic time."""

    a: list[str]
    b: list[str]
    b2j: dict[str, list[int]]

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        ahi, bhi = len(self.a) if ahi is None else ahi, len(self.b) if bhi is None else bhi
        if ahi - alo > _LINES_SEARCHED_WHOLE:
            middle = (alo + ahi) // 2
            for here in range(middle, middle + _ANCHORS_TRIED):
                if len(places := self.b2j.get(self.a[here], [])) == 1 and blo <= places[0] < bhi:
                    return difflib.Match(here, places[0], 1)
            match = super().find_longest_match(middle, middle + _LINES_SEARCHED_WHOLE // 2, blo, bhi)
            if match.size:
                return match
        return super().find_longest_match(alo, ahi, blo, bhi)


def _unified(old: list[str], new: list[str], old_name: str, new_name: str) -> Iterator[str]:
    """As `difflib.unified_diff`, which takes no matcher."""

    def span(start: int, end: int) -> str:
        return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"

    if old != new:
        yield f"--- {old_name}\n+++ {new_name}\n"
        for hunk in _Matcher(None, old, new).get_grouped_opcodes():
            yield f"@@ -{span(hunk[0][1], hunk[-1][2])} +{span(hunk[0][3], hunk[-1][4])} @@\n"
            for tag, old_start, old_end, new_start, new_end in hunk:
                yield from ((" " if tag == "equal" else "-") + line for line in old[old_start:old_end])
                yield from ("+" + line for line in new[new_start:new_end] if tag != "equal")


def _kind(change: Change) -> str:
    return state.kind if (state := change.after or change.before) else ""


def _lines(path: str, state: State | None, read: Reader) -> list[str]:
    if state is None or state.kind != "file":
        return []
    if state.size > MAX_DIFF_BYTES:
        raise _NoDiff("too large to show")
    if (data := read(path, state)) is None:
        raise _NoDiff("no copy to show")
    if "\0" in (text := decode(data, None, "backslashreplace")):
        raise _NoDiff("binary")
    if len(lines := lines_of(text)) > MAX_DIFF_LINES:
        raise _NoDiff("too large to show")
    return lines


def _ended(line: str) -> str:
    if line.endswith("\n"):
        return line
    return line + ("\n" if line.endswith("\r") else "\n\\ No newline at end of file\n")
