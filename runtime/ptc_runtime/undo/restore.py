"""Takes paths from one recorded state to another. Undo and apply are both this."""

import errno
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack

from ptc_runtime.files.digest import chunk_hashes, combine
from ptc_runtime.files.disk import Disk, child_of, is_locked, is_within, os_error, parent_of
from ptc_runtime.undo.recorder import Recorder
from ptc_runtime.undo.states import Change, State, absolute, current_state, relative, same, same_content

Contents = Callable[[str, State], Iterator[bytes] | None]

_NO_COPY = "there is no copy of it"


class Plan:
    """What can be done of `wanted`, each going from its `before` to its `after`.

    Attributes:
        steps: The changes to make, with `before` as things are now.
        conflicts: For each path that is left alone, why.
    """

    def __init__(
        self,
        root: str,
        wanted: Iterable[Change],
        contents: Contents,
        doubted: Iterable[str] = (),
        force: bool = False,
    ) -> None:
        self.root = root
        self.conflicts: dict[str, str] = {}
        self._contents = contents
        self._disk = Disk(root)
        self._doubted = set(doubted)
        self._force = force
        self._checked: set[str] = set()
        self._steps: dict[str, Change] = {}
        self._locked: set[str] = set()
        with ExitStack() as opened:
            for change in sorted(wanted, key=lambda change: absolute(root, change.path)):
                try:
                    self._consider(change)
                    if _is_folder(change.before) and is_locked(
                        self._disk.find(real := absolute(root, change.path))
                    ):
                        opened.enter_context(self._disk.opened_up(real))
                        self._locked.add(real)
                except OSError as error:
                    self.conflicts[change.path] = str(error.strerror)
            if not force and _NO_COPY in self.conflicts.values():
                self._keep_new_files()
            self._keep_occupied_folders()
            self._drop_homeless()
        self.steps = [self._steps[real] for real in sorted(self._steps)]

    def carry_out(self, recorder: Recorder) -> None:
        """A path that fails does not hold up the others. The first failure is raised at the end."""
        steps = sorted(self._steps.items())
        modes = self._unlock_folders(recorder)
        failures: dict[str, OSError] = {}

        def attempt(act: Callable[[Recorder, str, Change], object], real: str, step: Change) -> bool:
            if real not in failures:
                try:
                    self._check_untouched(recorder, real)
                    act(recorder, real, step)
                except OSError as error:
                    failures[real] = os_error(error.errno or errno.EIO, step.path, error.strerror)
                    if error.errno in (errno.ENOSPC, errno.EDQUOT):
                        raise failures[real] from None
            return real not in failures

        for real, step in reversed(steps):
            if step.before and not _updates_in_place(*step[1:]) and attempt(self._remove, real, step):
                modes.pop(real, None)
        for real, step in steps:
            if step.after and attempt(self._make, real, step) and step.after.kind == "dir":
                modes[real] = step.after.mode
        for real in sorted(modes, reverse=True):
            recorder.chmod(real, modes[real])
        for failure in failures.values():
            raise failure

    def _check_untouched(self, recorder: Recorder, real: str) -> None:
        """The plan may be minutes old. A file that its owner can't read is also opened up, for its copy."""
        if real in self._checked:
            return
        self._checked.add(real)
        planned, info = self._steps[real].before, self._disk.find(real)
        if planned is None or planned.kind == "file":
            found = info and (info.st_size, info.st_mtime_ns)
            if found != (planned and (planned.size, planned.mtime_ns)):
                raise os_error(errno.EBUSY, message="It was changed just now, and is left alone")
            if planned and not planned.content and not planned.mode & stat.S_IRUSR:
                recorder.chmod(real, planned.mode | stat.S_IRUSR)

    def _remove(self, recorder: Recorder, real: str, step: Change) -> None:
        (recorder.rmdir if _is_folder(step.before) else recorder.unlink)(real)

    def _make(self, recorder: Recorder, real: str, step: Change) -> None:
        path, now, wanted = step
        assert wanted
        if wanted.kind == "dir":
            if not _updates_in_place(now, wanted):
                recorder.mkdir(real, stat.S_IRWXU)
        elif wanted.kind == "symlink":
            recorder.symlink(real, wanted.content)
        elif now is None or not same_content(now, wanted):
            recorder.put(real, _verified(self._contents(path, wanted) or (), path, wanted), wanted)
        else:
            if stat.S_IMODE(self._disk.lstat(real).st_mode) != wanted.mode:
                recorder.chmod(real, wanted.mode)
            if now.mtime_ns != wanted.mtime_ns:
                recorder.utime(real, wanted.mtime_ns, wanted.mtime_ns)

    def _consider(self, change: Change) -> None:
        path, expected, wanted = change
        real = absolute(self.root, path)
        if expected == wanted:
            return
        now = current_state(self._disk, real)
        if same(now, wanted) or same(expected, wanted):
            if now is not None and now.kind == "file" and now == expected:
                self._steps[real] = change  # Only the time differs.
        elif not (self._force or same(now, expected)):
            self.conflicts[path] = "deleted since" if now is None else "changed since"
        elif not self._force and path in self._doubted:
            self.conflicts[path] = "changed at a time when it may have been by someone else"
        elif wanted is not None and wanted.kind == "other":
            self.conflicts[path] = "a FIFO, socket or device can't be restored"
        elif wanted is not None and not same_content(now, wanted) and not self._can_make(path, wanted):
            self.conflicts[path] = _NO_COPY
        else:
            self._steps[real] = Change(path, now, wanted)

    def _can_make(self, path: str, state: State) -> bool:
        return state.kind != "file" or self._contents(path, state) is not None

    def _keep_new_files(self) -> None:
        """A file that can't be brought back may live on in a new one, moved or compressed."""
        for real, (_, now, wanted) in list(self._steps.items()):
            if wanted is None and now is not None and now.kind == "file":
                self._drop(real, "may hold what there is no copy of")

    def _keep_occupied_folders(self) -> None:
        for real, (_, now, wanted) in sorted(self._steps.items(), reverse=True):
            if _is_folder(now) and not _is_folder(wanted):
                try:
                    if any(child_of(real, name) not in self._steps for name, _ in self._disk.scandir(real)):
                        self._drop(real, "holds other files")
                except OSError as error:
                    self._drop(real, str(error.strerror))

    def _drop_homeless(self) -> None:
        for real, (_, now, _) in sorted(self._steps.items()):
            if now is None:
                if (step := self._steps.get(parent := parent_of(real))) is not None:
                    housed = _is_folder(step.after)
                else:
                    housed = (info := self._disk.find(parent)) is not None and stat.S_ISDIR(info.st_mode)
                if not housed:
                    self._drop(real, "its folder is gone")

    def _drop(self, real: str, reason: str) -> None:
        del self._steps[real]
        self.conflicts[relative(self.root, real)] = reason

    def _unlock_folders(self, recorder: Recorder) -> dict[str, int]:
        """Make the folders that are worked in writable. Return the modes to put back."""
        modes = {}
        for folder in sorted({parent_of(real) for real in self._steps} | self._locked):
            info = self._disk.find(folder) if is_within(folder, self.root) else None
            if info and stat.S_ISDIR(info.st_mode) and ~info.st_mode & stat.S_IRWXU:
                modes[folder] = stat.S_IMODE(info.st_mode)
                recorder.chmod(folder, modes[folder] | stat.S_IRWXU)
        return modes


def _is_folder(state: State | None) -> bool:
    return state is not None and state.kind == "dir"


def _updates_in_place(now: State | None, wanted: State | None) -> bool:
    return now is not None and wanted is not None and now.kind == wanted.kind != "symlink"


def _verified(blocks: Iterable[bytes], path: str, state: State) -> Iterator[bytes]:
    hashes: list[bytes] = []
    for block in blocks:
        hashes += chunk_hashes(block)
        yield block
    if state.content and combine(hashes) != state.content:
        raise os_error(errno.EIO, path, "The stored copy is damaged")
