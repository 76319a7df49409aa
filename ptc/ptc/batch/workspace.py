"""One item's view of the batch's workspace."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, override

from ptc.batch.lost_updates import BatchWorkspace, GuardedWorkspace
from ptc_runtime.files.tracking import UNDO_FOLDER

if TYPE_CHECKING:
    from ptc_runtime.files.disk import Disk
    from ptc_runtime.settings import Undo
    from ptc_runtime.undo.journal import History
    from ptc_runtime.undo.recorder import Recorder


class ItemWorkspace(GuardedWorkspace):
    """It has a temp folder and a mode of its own, and leaves undo to the batch.

    In the batch's process, changes go into the journal of `shared`, and programs use its one baseline.
    On another node there is no `shared`: the batch watches the workspace as it would for a program, and
    the item's own journal serves only to resume it. An item may begin one way and go on the other.
    """

    def __init__(self, root: str, batch_folder: Path, shared: BatchWorkspace | None) -> None:
        super().__init__(root, shared)
        self.prefix = ""
        self._batch_undo = batch_folder / UNDO_FOLDER
        self._batch_history: History | None = None
        self._shared = shared
        if shared:
            self.disk, self.preview, self._lock = shared.disk, shared.preview, shared._lock

    @override
    def keep_undo(
        self, folder: str | os.PathLike[str], settings: Undo, notify: Callable[[str], object]
    ) -> None:
        if self._shared is None or Path(folder, UNDO_FOLDER).exists():
            super().keep_undo(folder, settings, notify)

    @property
    @override
    def journal_folder(self) -> Path:
        return super().journal_folder or self._batch_undo

    @override
    def begin_preview(self, folder: str | os.PathLike[str]) -> None:
        """The batch has begun it."""

    @override
    def before_program(self) -> None:
        """A shell's later commands: its own life is watched."""
        with self.running_program():
            pass

    def running_program(self) -> AbstractContextManager[None]:  # type: ignore[override]
        if self._shared and (self.preview or not self.read_only):
            return self._shared.running_program()
        return nullcontext()

    @override
    def label(self, label: str | None) -> None:
        super().label(label and self.prefix + label)

    @override
    def took_place(self, label: str) -> bool | None:
        label = self.prefix + label
        with self._lock:
            history = self._history_of_batch()
            outcomes = [super().took_place(label), history.outcomes.get(label, False) if history else False]
        return True if True in outcomes else None if None in outcomes else False

    @override
    def create(self, path: str, mode: int = 0o666, exclusive: bool = False) -> None:
        try:
            super().create(path, mode, exclusive)
        except FileExistsError:  # Another node may have made it just now.
            super().create(path, mode, exclusive)

    @override
    def _make_folders(self, folder: str) -> None:
        for _ in folder.split("/"):  # Another node may be making them too.
            try:
                return super()._make_folders(folder)
            except FileExistsError:
                continue

    @override
    def _earlier_version(self, content: str, current: bytes | None) -> bytes | None:
        with self._lock:
            found = super()._earlier_version(content, current)
            history = self._history_of_batch() if found is None else None
            return history.content(content, current) if history else found

    def _history_of_batch(self) -> History | None:
        from ptc_runtime.undo.journal import History

        if self._shared:
            return self._shared._read_history()
        self._batch_history = self._batch_history or History(self._batch_undo)
        return self._batch_history

    @override
    def _writer(self, labelled: bool = True) -> Disk | Recorder:
        if self._shared is None:
            return super()._writer(labelled)
        self._shared.label(self._labels.current)
        return self._shared._writer(labelled)

    @override
    def _stop_tracking(self) -> None:
        if self._recorder is not None:
            self._recorder.close(keep_final=False)
            self._recorder = None
