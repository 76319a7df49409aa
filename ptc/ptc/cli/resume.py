"""`ptc resume`: carries on an interrupted session of `ptc run` or `ptc exec`."""

import argparse
from typing import TYPE_CHECKING, Any

from ptc.cli import options
from ptc.cli.terminal import say
from ptc_sandbox.errors import PtcError

if TYPE_CHECKING:
    from ptc.owner import RuntimeOwner
    from ptc_runtime.sessions.store import StoredSession

_SESSIONS_LOOKED_AT = 10


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("id", nargs="?", help="a session's id, or its start or end (default: the workspace's latest)")
    add("--retry", action="store_true", help="repeat a call that was interrupted, whose outcome is unknown")
    add("--force", action="store_true", help="replay even on another sandbox image, or without temp files")
    options.add_settings(parser)


def run(args: argparse.Namespace) -> int:
    from ptc.cli.console import Console
    from ptc_runtime.sessions.log import is_in_use
    from ptc_runtime.sessions.store import find_resumable
    from ptc_runtime.sessions.summary import summarise

    if (code := _finish_undo_or_apply(args)) is not None:
        return code
    found = find_resumable(args.id, args.workspace, ("agent", "script", "batch"))
    if found.header["kind"] == "batch":
        raise PtcError(f"Session {found.id} is a batch. Run its command again: {found.header['command']}")
    is_agent, console = found.header["kind"] == "agent", Console()
    if is_agent and not is_in_use(found.folder) and summarise(found.folder).status == "done":
        return _nothing_to_do(found, "done")
    arguments = reopening(args)
    arguments.update(retry=args.retry, force=args.force, ask=console.asker)
    if is_agent:
        from ptc.agent import Agent
        from ptc.cli.run import answer

        with Agent.resume(found.id, on_delta=console.on_delta, **arguments) as agent:
            _announce(agent)
            console.watch(agent.runtime)
            return answer(agent, console, None)
    from ptc.cli.exec import see_through
    from ptc.sandbox import Sandbox

    with Sandbox.resume(found.id, **arguments) as box:
        if not box.resumption.past.has_work_left:
            return _nothing_to_do(found, summarise(found.folder).status)
        _announce(box)
        console.watch(box.runtime)
        return see_through(box.acarry_on(console.write), box, console)


def _finish_undo_or_apply(args: argparse.Namespace) -> int | None:
    from ptc_runtime.sessions.store import find_session

    found = find_session(args.id, args.workspace)
    if found.header["kind"] not in ("undo", "apply"):
        return None
    from ptc.cli import apply, restoring, undo

    if restoring.has_ended(found):
        return _nothing_to_do(found, "done") if args.id else None
    finish = undo.undo if found.header["kind"] == "undo" else apply.apply
    return finish(find_session(found.header["of"]), args.force)


def reopening(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `resume` that the shared flags make."""
    if args.preset or args.backend:
        raise PtcError("A session keeps the preset and the backend that it began with")
    return {"patches": args.patch, "flags": options.flags_from(args)}


def _announce(owner: RuntimeOwner) -> None:
    say(f"Resuming session {owner.session_id}")


def _nothing_to_do(session: StoredSession, status: str) -> int:
    from ptc_runtime.sessions.index import list_summaries

    ending = "ended with an error in its script" if status == "failed" else "has finished"
    say(f"Nothing to resume: session {session.id} {ending}.")
    if session.header["kind"] == "agent":
        say(f"To go on talking: ptc chat --continue {session.id}")
    recent = list_summaries(session.header["workspace"], _SESSIONS_LOOKED_AT)
    if other := next((each for each in recent if each.status == "interrupted"), None):
        say(f"Another session was interrupted: ptc resume {other.id}")
    return int(status == "failed")
