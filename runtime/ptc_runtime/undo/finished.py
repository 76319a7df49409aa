"""What can be done with a session's changes once it has ended. `session` is its private folder."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ptc_runtime.errors import PtcError
from ptc_runtime.files.access import checked_root
from ptc_runtime.files.digest import digest
from ptc_runtime.files.disk import Disk
from ptc_runtime.files.tracking import UNDO_FOLDER
from ptc_runtime.undo import preview
from ptc_runtime.undo.diffs import FileDiff, file_diff, visible
from ptc_runtime.undo.journal import History
from ptc_runtime.undo.pruning import PRUNED
from ptc_runtime.undo.recorder import Recorder
from ptc_runtime.undo.recovery import recover
from ptc_runtime.undo.restore import Plan
from ptc_runtime.undo.states import Change, State, absolute

STALE_INPUT = "changed since it was read"


def file_diffs(session: Path) -> list[FileDiff]:
    """What a session changed, or its preview would change. It only reads, so the session may be running."""
    is_preview = preview.Preview.exists(session)
    history = History(session / (preview.FOLDER if is_preview else UNDO_FOLDER))
    tree = str(session.resolve() / preview.FOLDER / preview.TREE) if is_preview else history.root

    def read(path: str, state: State) -> bytes | None:
        try:
            saved = history.blocks(state.content)
            data = b"".join(saved or Disk(tree).blocks(absolute(tree, path), 0, state.size))
        except OSError:
            return None
        return data if digest(data) == state.content else None

    return [file_diff(change, read) for change in visible(history.changes())]


def plan_undo(session: Path, force: bool = False, attempt: Path | None = None) -> tuple[Plan, History]:
    """`attempt` is the session of an earlier try that was interrupted."""
    _refuse_pruned(session)
    history = _settled(session)
    backwards = [Change(path, after, before) for path, before, after in history.changes()]
    wanted = _left_by(attempt, backwards)
    plan = Plan(history.root, wanted, lambda _, state: history.blocks(state.content), history.unsure, force)
    return plan, history


@contextmanager
def plan_apply(session: Path, attempt: Path | None = None, force: bool = False) -> Iterator[Plan]:
    """With `force`, files that were only read may have changed."""
    _refuse_pruned(session)
    if not preview.Preview.exists(session):
        raise PtcError("That session holds no preview. Make one with --dry-run.")
    with closing(preview.Preview(session, _same_root(History(session / preview.FOLDER).root))) as opened:
        wanted = opened.to_apply()
        plan = Plan(opened.root, _left_by(attempt, wanted), opened.blocks)
        if plan.steps and not attempt:
            changed, pending = {one.path for one in visible(wanted)}, {one.path for one in plan.steps}
            for path in opened.stale_inputs():
                if path in pending:  # It was edited while the preview ran.
                    plan.conflicts[path] = "changed since"
                elif path not in changed and not force:
                    plan.conflicts[path] = STALE_INPUT
        yield plan


def carry_out(plan: Plan, session: Path) -> None:
    """The changes are recorded in the folder of a new session, so that they can be undone in turn."""
    with closing(Recorder(Disk(plan.root), plan.root, session / UNDO_FOLDER)) as recorder:
        plan.carry_out(recorder)


def _settled(session: Path) -> History:
    history = History(folder := session / UNDO_FOLDER)
    if not history.root:
        return history
    recorder = Recorder(Disk(_same_root(history.root)), history.root, folder)
    with closing(recorder.journal):
        return recover(recorder)


def _left_by(attempt: Path | None, wanted: list[Change]) -> list[Change]:
    """Start each path from wherever the interrupted attempt got it to."""
    changes = {change.path: change for change in wanted}
    for path, before, after in _settled(attempt).changes() if attempt else ():
        changes[path] = Change(path, after, changes[path].after if path in changes else before)
    return list(changes.values())


def _refuse_pruned(session: Path) -> None:
    if (session / PRUNED).exists():
        raise PtcError(
            "That session's changes were pruned (see the settings undo.keep_days and undo.max_mb)."
        )


def _same_root(root: str) -> str:
    if checked_root(root) != root:
        raise PtcError(f"The workspace {root} has become a symlink to another folder.")
    return root
