"""The workspace's side of undo, previews and resume. Their code loads only once it is needed."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ptc_runtime.errors import ToolError
from ptc_runtime.files.access import Access
from ptc_runtime.files.disk import Disk

if TYPE_CHECKING:
    from ptc_runtime.settings import Undo
    from ptc_runtime.undo.journal import History
    from ptc_runtime.undo.preview import Preview
    from ptc_runtime.undo.recorder import Recorder

UNDO_FOLDER = "undo"


class _Labels(threading.local):
    current: str | None = None


class Tracking(Access):
    def __init__(self, root: str | None) -> None:
        super().__init__(root)
        self.disk = Disk(self.root)
        self.preview: Preview | None = None
        self._lock = threading.RLock()
        self._labels = _Labels()
        self._undo: tuple[Path, Undo, Callable[[str], object]] | None = None
        self._recorder: Recorder | None = None
        self._history: History | None = None
        self._programs = 0
        self._is_watched_for_run = False

    def keep_undo(
        self, folder: str | os.PathLike[str], settings: Undo, notify: Callable[[str], object]
    ) -> None:
        """Record changes in a session's folder. What a killed process left there is settled first."""
        self._undo = (undo := Path(folder, UNDO_FOLDER)), settings, notify
        if self.preview is None and undo.exists() and (recorder := self._recording()):
            from ptc_runtime.undo.recovery import recover

            self._history = recover(recorder)

    def begin_preview(self, folder: str | os.PathLike[str]) -> None:
        """Send all changes to an overlay in a session's folder, or go on with the one that is there."""
        from ptc_runtime.undo.preview import Preview

        self.preview = Preview(Path(folder), self.root or self.temp)
        self.preview.mark_finished(False)
        if self.root is not None:
            self.disk, self._recorder, self._history = self.preview.overlay, self.preview.recorder, None

    def before_program(self) -> None:
        """Call before work that changes files by itself, at any time until `after_run`."""
        with self._lock:
            self._watch()
            self._is_watched_for_run = True

    @contextmanager
    def running_program(self) -> Iterator[None]:
        """Wrap the life of a program that changes files by itself."""
        with self._lock:
            self._watch()
            self._programs += 1
        try:
            yield
        finally:
            with self._lock:
                self._programs -= 1
                if self._recorder is not None and not self._has_programs:
                    self._recorder.baseline.pulse.set_running(False)

    def after_run(self) -> None:
        """Record what programs changed. Until the next one starts, changes are the user's."""
        self._is_watched_for_run = False
        self._look()

    @contextmanager
    def awaiting_user(self) -> Iterator[None]:
        """Wrap the wait between turns. Undo asks before it reverts what changes then beside a job."""
        self.after_run()
        try:
            yield
        finally:
            self._look(doubt_all=True)

    @property
    def journal_folder(self) -> Path | None:
        """Where changes are recorded, once there are any."""
        return None if self._recorder is None else self._recorder.journal.folder

    def label(self, label: str | None) -> None:
        """Tag this thread's next changes, such as with the id of the call that makes them."""
        self._labels.current = label

    def took_place(self, label: str) -> bool | None:
        """Whether a change with this label was made in the workspace, by this process or a killed one.

        None means that it can't be told: it was interrupted, and the file has been edited since.
        Making the folders for `write_bytes` does not count, as it can be repeated.
        """
        with self._lock:
            history = self._read_history()
            return history.outcomes.get(label, False) if history else False

    def _earlier_version(self, content: str, current: bytes | None) -> bytes | None:
        with self._lock:
            history = self._read_history()
            return history.content(content, current) if history else None

    def _read_history(self) -> History | None:
        if self._recorder is None:
            return None
        if self._history is None:
            from ptc_runtime.undo.journal import History

            self._history = History(self._recorder.journal.folder)
        self._history.catch_up()
        return self._history

    @property
    def _has_programs(self) -> bool:
        return self._programs > 0 or self._is_watched_for_run

    def _watch(self) -> None:
        if self.preview is not None:
            if self.preview.has_changes():
                self.preview.mark_incomplete("a program was refused, as it can't see previewed changes")
                raise ToolError(
                    "This is a preview, and a program can't see its file changes. Use the file tools.",
                    "denied",
                )
        elif self._undo is not None and not self.read_only and (recorder := self._recording()):
            _, settings, notify = self._undo
            recorder.baseline.watch(settings.max_mb * 1_000_000, notify, self._look_if_idle)

    def _look_if_idle(self) -> None:
        with self._lock, suppress(OSError):  # The look at the end of the run reports it.
            if self._recorder is not None and self._recorder.baseline.is_long_idle():
                self._recorder.baseline.look()

    def _look(self, doubt_all: bool = False) -> None:
        if self._recorder is not None and self._recorder.baseline.watching:
            with self._lock:
                try:
                    self._recorder.baseline.look(self._has_programs, doubt_all)
                except OSError as error:  # The copy is kept, and the next look or `ptc undo` tries again.
                    if self._undo is not None:
                        self._undo[2](f"Undo could not yet record what programs changed: {error.strerror}")

    def _recording(self) -> Recorder | None:
        if self._recorder is None and self._undo is not None and self.root is not None:
            from ptc_runtime.undo.pruning import prune_daily
            from ptc_runtime.undo.recorder import Recorder

            folder, settings, _ = self._undo
            self._recorder = Recorder(self.disk, self.root, folder, partial(prune_daily, settings))
        return self._recorder

    def _writer(self, labelled: bool = True) -> Disk | Recorder:
        if (recorder := self._recording()) is None:
            return self.disk
        recorder.label = self._labels.current if labelled else None
        return recorder

    def _stop_tracking(self) -> None:
        if self.preview is not None:
            self.preview.mark_finished(not self.preview.is_cut_short)
            self.preview.close()
        elif self._recorder is not None:
            recorder, self._recorder = self._recorder, None
            with suppress(OSError):  # As after a kill, `ptc undo` records what is missing.
                recorder.close()
