"""A dry run's changes: kept in an overlay, shown, and later applied."""

import os
from collections.abc import Iterator
from pathlib import Path

from ptc_runtime.errors import PtcError
from ptc_runtime.files.overlay import Overlay
from ptc_runtime.undo.diffs import FileDiff, as_text, file_diff, summarise, visible
from ptc_runtime.undo.journal import JOURNAL
from ptc_runtime.undo.recorder import Recorder
from ptc_runtime.undo.recovery import recover
from ptc_runtime.undo.states import Change, State, absolute, relative
from ptc_runtime.undo.storage import RecordFile

FOLDER, TREE = "preview", "tree"


class Preview:
    """Opens the preview in a session's folder, or starts one. `close()` it afterwards."""

    def __init__(self, session_folder: Path, root: str) -> None:
        folder = Path(os.path.realpath(session_folder)) / FOLDER
        self.root = root
        self.incomplete: list[str] = []
        self.finished = False
        self._notes = RecordFile(folder / "notes.jsonl")
        self._notes.open()
        covered = []
        for (kind, value), _ in self._notes.records():
            if kind == "covered":
                covered.append(absolute(root, value))
            elif kind == "incomplete":
                self.incomplete.append(value)
            else:
                self.finished = value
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
        self.finished = finished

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
        if self.incomplete or not self.finished:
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
