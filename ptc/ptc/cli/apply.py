"""`ptc apply`: makes the changes of a preview."""

import argparse
import os
from contextlib import closing

from ptc.cli import restoring
from ptc_runtime.errors import PtcError
from ptc_runtime.sessions.log import SessionLog
from ptc_runtime.sessions.store import StoredSession, find_session, list_sessions
from ptc_runtime.undo.finished import STALE_INPUT, plan_apply


def configure(parser: argparse.ArgumentParser) -> None:
    restoring.add_session(parser, "latest preview")
    parser.add_argument(
        "--force", action="store_true", help="apply even if a file that was only read has changed"
    )


def run(args: argparse.Namespace) -> int:
    target = find_session(args.id) if args.id else _latest_preview(args.workspace)
    return apply(target, args.force)


def apply(target: StoredSession, force: bool = False) -> int:
    attempt = restoring.interrupted_attempt("apply", target)
    with (
        closing(SessionLog(target.folder)),
        plan_apply(target.folder, attempt.folder if attempt else None, force) as plan,
    ):
        if plan.conflicts:
            restoring.list_paths("These are not as the preview found them:", plan.conflicts)
            can_force = set(plan.conflicts.values()) == {STALE_INPUT}
            raise PtcError(f"Nothing was applied. Make a new preview{', or use --force' * can_force}.")
        if plan.steps or attempt:
            restoring.carry_out("apply", target, plan, attempt)
        else:
            print(f"Nothing to apply: the workspace already matches {target.id}.")
    return 0


def _latest_preview(workspace: str) -> StoredSession:
    for session in list_sessions(workspace):
        if session.header.get("dry_run"):
            return session
    raise PtcError(f"There is no preview for {os.path.realpath(workspace)}. Make one with --dry-run.")
