"""What `ptc undo` and `ptc apply` share: each carries out a plan as a small session of its own."""

import argparse
from contextlib import closing
from itertools import takewhile
from typing import Any

from ptc.cli import options
from ptc.cli.terminal import printable, say
from ptc_runtime.errors import PtcError
from ptc_runtime.sessions.log import SessionLog, read_events
from ptc_runtime.sessions.store import StoredSession, create_session, is_undone, list_sessions
from ptc_runtime.settings import Settings
from ptc_runtime.undo import finished
from ptc_runtime.undo.diffs import summarise
from ptc_runtime.undo.restore import Plan

_PATHS_LISTED = 50
_PATHS_IN_A_MOMENT = 3000


def add_session(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help=f"a session (default: the workspace's {default})")
    options.add_workspace(parser)


def has_ended(session: StoredSession) -> bool:
    return any(event["type"] == "end" for event in read_events(session.folder))


def interrupted_attempt(kind: str, target: StoredSession) -> StoredSession | None:
    for later in takewhile(lambda each: each.id > target.id, list_sessions(target.header["workspace"])):
        if (later.header["kind"], later.header.get("of")) == (kind, target.id):
            return None if has_ended(later) or is_undone(later.id) else later
    return None


def list_paths(heading: str, reasons: dict[str, str]) -> None:
    say(heading)
    for path in sorted(reasons)[:_PATHS_LISTED]:
        say(f"  {path if path.isprintable() else ascii(path)}{reasons[path] and ': ' + reasons[path]}")
    if len(reasons) > _PATHS_LISTED:
        say(f"  and {len(reasons) - _PATHS_LISTED:,} more")


def record(kind: str, target: StoredSession, plan: Plan, attempt: StoredSession | None) -> str:
    """Make the changes without printing, and return the id of the session that holds them."""
    details: dict[str, Any] = {
        "of": target.id,
        "title": f"{kind} {target.id}",
        "conflicts": len(plan.conflicts),
    }
    log = SessionLog(attempt.folder) if attempt else create_session(kind, Settings(), plan.root, **details)
    with closing(log):
        try:
            finished.carry_out(plan, log.folder)
        except OSError as error:
            raise PtcError(f"{error}. Run `ptc {kind} {target.id}` again to do the rest.") from None
        log.write({"type": "end", "status": "done"})
    return log.id


def carry_out(kind: str, target: StoredSession, plan: Plan, attempt: StoredSession | None) -> None:
    if len(plan.steps) > _PATHS_IN_A_MOMENT:
        say(f"Changing {len(plan.steps):,} paths. If this is interrupted, `ptc {kind}` finishes it.")
    made = record(kind, target, plan, attempt)
    print(printable(f"{'Applied' if kind == 'apply' else 'Undid'} {target.id}: {summarise(plan.steps)}."))
    say(f"To take this back: ptc undo {made}")
