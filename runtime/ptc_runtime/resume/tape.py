"""One run's turns, read from the log one at a time."""

from collections.abc import Iterator
from typing import NamedTuple

from ptc_runtime.resume.past import LoggedCall, LoggedRun, load_event
from ptc_runtime.sessions.log import SessionLog, read_lines

_ON_TAPE = tuple(b'{"type":"%s"' % kind for kind in (b"call", b"result", b"turn", b"clock"))


class Step(NamedTuple):
    """What the script read from the clock, the calls begun meanwhile, and the answer that it got.

    The last step has no answer: it is where the log ends.
    """

    clock: list[int]
    begun: list[LoggedCall]
    answer: list[int] | None


def steps(log: SessionLog, run: LoggedRun) -> Iterator[Step]:
    step = Step([], [], None)
    unanswered: dict[int, LoggedCall] = {}
    id_of_ticket: dict[int, int] = {}
    for position, line in read_lines(log.folder, run.start, run.end):
        if not line.startswith(_ON_TAPE):
            continue
        event = load_event(log, line, position)
        kind = event["type"]
        tickets_kept = _tickets_kept(run, position) if run.rewinds else None
        if kind == "result":
            if call := unanswered.get(event["id"]):
                call.result = event
        elif kind == "call":
            if event["parent"] == run.id and (tickets_kept is None or event["ticket"] <= tickets_kept):
                step.begun.append(call := LoggedCall(event))
                unanswered[event["id"]], id_of_ticket[event["ticket"]] = call, event["id"]
        elif event["run"] != run.id or tickets_kept is not None:
            continue
        elif kind == "clock":
            step.clock.extend(event["readings"])
        else:
            for ticket in event["tickets"]:
                unanswered.pop(id_of_ticket.pop(ticket, 0), None)
            yield Step(step.clock, step.begun, event["tickets"])
            step = Step([], [], None)
    yield step


def _tickets_kept(run: LoggedRun, position: int) -> int | None:
    """In a stretch that was rewound, only the calls made before it count. None means elsewhere."""
    for setback, given_up_at in run.rewinds:
        if setback.position < position < given_up_at:
            return setback.tickets
    return None
