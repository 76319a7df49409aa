"""A dry run's changes: kept in an overlay, shown, and later applied."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ptc_runtime.errors import PtcError
from ptc_runtime.files.disk import Disk, is_within
from ptc_runtime.files.overlay import Overlay
from ptc_runtime.undo.diffs import FileDiff, as_text, file_diff, summarise, visible
from ptc_runtime.undo.journal import JOURNAL
from ptc_runtime.undo.recorder import Recorder
from ptc_runtime.undo.recovery import recover
from ptc_runtime.undo.states import Change, State, absolute, current_state, load_state, relative, same_content
from ptc_runtime.undo.storage import RecordFile

FOLDER, TREE = "preview", "tree"


class Preview:
    """Opens the preview in a session's folder, or starts one. `close()` it afterwards.

    Set `is_cut_short` if its run did not reach its end.
    """

    def __init__(self, session_folder: Path, root: str) -> None:
        folder = Path(os.path.realpath(session_folder)) / FOLDER
        self.root = root
        self.incomplete: list[str] = []
        self.is_cut_short = False
        self._finished = False
        self._inputs: dict[str, State | None] = {}
        self._notes = RecordFile(folder / "notes.jsonl")
        self._notes.open()
        covered = []
        for (kind, value), _ in self._notes.records():
            if kind == "covered":
                covered.append(absolute(root, value))
            elif kind == "incomplete":
                self.incomplete.append(value)
            elif kind == "read":
                self._inputs[value[0]] = load_state(value[1])
            else:
                self._finished = value
        self.overlay = Overlay(root, str(folder / TREE), covered, self._note_covered)
        self.recorder = Recorder(self.overlay, root, folder)
        self._history = recover(self.recorder)

    @staticmethod
    def exists(session_folder: Path) -> bool:
        return (session_folder / FOLDER / JOURNAL).exists()

    def mark_incomplete(self, reason: str) -> None:
        """Note that a direct run may have ended differently, so that `ptc apply` refuses."""
        if reason not in self.incomplete:
            self.incomplete.append(reason)
            self._notes.add(("incomplete", reason))

    def mark_finished(self, finished: bool) -> None:
        self.recorder.journal.start()
        self._notes.add(("finished", finished))
        self._finished = finished

    def note_read(self, real: str) -> None:
        """Call before a file is read, since the changes may be made from what it holds."""
        path = relative(self.root, real)
        if is_within(real, self.root) and path not in self._inputs and not self.overlay.covers(real):
            with suppress(OSError, ValueError):  # The read itself fails too.
                if (state := current_state(self.overlay, real)) and state.kind == "file":
                    self._inputs[path] = state
                    self._notes.add(("read", (path, state)))

    def stale_inputs(self) -> list[str]:
        """The files that were read and have changed since."""
        disk = Disk(self.root)
        return [
            path
            for path, state in self._inputs.items()
            if not same_content(state, current_state(disk, absolute(self.root, path)))
        ]

    def has_changes(self) -> bool:
        self._history.catch_up()
        return bool(visible(self._history.net.values()))

    def changes(self) -> list[FileDiff]:
        self._history.catch_up()
        return [file_diff(change, self._read) for change in visible(self._history.changes())]

    def diff(self) -> str:
        return as_text(self.changes())

    def summary(self) -> str:
        self._history.catch_up()
        lines = [f"Preview: {summarise(self._history.net.values())}."]
        return "\n".join(lines + [f"Incomplete: {reason}" for reason in self.incomplete])

    def to_apply(self) -> list[Change]:
        if self.incomplete or not self._finished:
            reasons = "; ".join(self.incomplete) or "its run was interrupted"
            raise PtcError(f"The preview is incomplete ({reasons}). Run it again, or without --dry-run.")
        self._history.catch_up()
        return self._history.changes()

    def blocks(self, path: str, state: State) -> Iterator[bytes]:
        return self._history.blocks(state.content) or self.overlay.blocks(absolute(self.root, path))

    def close(self) -> None:
        self.recorder.close(keep_final=False)
        self._notes.close()

    def _note_covered(self, real: str) -> None:
        self._notes.add(("covered", relative(self.root, real)))

    def _read(self, path: str, state: State) -> bytes | None:
        try:
            return b"".join(self.blocks(path, state))
        except OSError:
            return None
