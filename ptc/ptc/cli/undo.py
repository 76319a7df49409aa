"""`ptc undo`: takes back a session's changes to its workspace."""

import argparse
import sys
from contextlib import closing

from ptc.cli import restoring
from ptc.cli.terminal import say
from ptc_runtime.files.tracking import UNDO_FOLDER
from ptc_runtime.sessions.log import SessionLog
from ptc_runtime.sessions.store import StoredSession, find_session, list_sessions
from ptc_runtime.undo.finished import plan_undo


def configure(parser: argparse.ArgumentParser) -> None:
    restoring.add_session(parser, "latest")
    parser.add_argument("--force", action="store_true", help="also revert paths that were changed since")


def run(args: argparse.Namespace) -> int:
    return undo(_target(args), args.force, is_named=bool(args.id))


def undo(target: StoredSession, force: bool = False, is_named: bool = True) -> int:
    attempt = restoring.interrupted_attempt("undo", target)
    with closing(SessionLog(target.folder)):  # Its lock keeps a running or resumed session away.
        plan, history = plan_undo(target.folder, force, attempt.folder if attempt else None)
        if plan.conflicts:
            restoring.list_paths("These are left as they are:", plan.conflicts)
            if plan.steps and not _may_go_on():
                return 1
        if swept := {step.path: "" for step in plan.steps if step.path in history.by_programs}:
            restoring.list_paths("These changed while a command ran, and are taken for its work:", swept)
        if plan.steps or attempt:
            restoring.carry_out("undo", target, plan, attempt)
        else:
            print(f"Nothing to undo in {target.id}.")
            if not (is_named or plan.root):
                _point_to_earlier(target.header["workspace"])
    if partly := {step.path: "" for step in plan.steps if step.path in history.edited_between}:
        restoring.list_paths("These were edited during the session, and went back to that edit:", partly)
    if not force and any(
        reason.startswith(("changed", "deleted", "may")) for reason in plan.conflicts.values()
    ):
        say(f"To revert changed files too: ptc undo {target.id} --force")
    return 1 if plan.conflicts else 0


def _target(args: argparse.Namespace) -> StoredSession:
    """Undoing an undo takes it back, unless this is plainly a second try at the same thing."""
    found = find_session(args.id, args.workspace)
    if args.id or found.header["kind"] != "undo":
        return found
    is_retry = not restoring.has_ended(found) or (args.force and found.header["conflicts"])
    return find_session(found.header["of"]) if is_retry else found


def _may_go_on() -> bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return True
    print("Undo the rest? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _point_to_earlier(workspace: str) -> None:
    if earlier := next((s for s in list_sessions(workspace) if (s.folder / UNDO_FOLDER).exists()), None):
        say(f"An earlier session may have changed files: ptc undo {earlier.id}")
