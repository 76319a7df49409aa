"""One pass over a log, for where the session stands. The calls inside scripts are left for `tape`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ptc_runtime.agent.conversation import Conversation, follow
from ptc_runtime.resume import CannotResume
from ptc_runtime.sessions.log import Event, SessionLog, decode, read_lines
from ptc_runtime.sessions.redaction import MARKER, restored

_COMPARED_CHARACTERS = 50_000  # Longer output may have been cut.
_ONLY_FOR_TAPES = (b'{"type":"turn"', b'{"type":"clock"')


@dataclass(slots=True)
class LoggedCall:
    """`answer_id` is the model's id for a native call whose result is in the conversation."""

    event: Event
    result: Event | None = None
    answer_id: str | None = None

    @property
    def is_finished(self) -> bool:
        return self.result is not None and is_final(self.result)


class Setback(NamedTuple):
    """Where a script was told of a failure that a resume can retry, and how many calls it had made."""

    position: int
    tickets: int


@dataclass
class LoggedRun:
    """`start` and `end` are positions in the log. `rewinds` has each setback with where it was given up.

    `printed` is a hash of its stdout.
    """

    id: int
    start: int
    end: int
    tools: dict[str, bool]
    is_kept: bool = False
    printed: int | None = None
    error: Event | None = None
    setback: Setback | None = None
    rewinds: list[tuple[Setback, int]] = field(default_factory=list)
    children_since_setback: set[int] = field(default_factory=set)

    @property
    def can_rewind(self) -> bool:
        """It failed after a setback, and had no effect in between."""
        return self.error is not None and self.setback is not None

    def rewind(self, position: int, end: int) -> None:
        assert self.setback
        self.rewinds.append((self.setback, position))
        self.setback, self.error, self.is_kept, self.end = None, None, False, end


@dataclass
class PastAgent:
    """`runs` begins where its sandbox was last empty. `calls` are the native ones of its last step."""

    runs: list[LoggedRun] = field(default_factory=list)
    runs_made: int = 0
    calls: dict[int, LoggedCall] = field(default_factory=dict)
    was_told: bool = False


def is_final(result: Event) -> bool:
    """An interruption ends calls too, but those are taken up again unless the script has been told."""
    error = result.get("error")
    return not (error and (error["kind"] == "cancelled" or error.get("retry")))


def load_event(log: SessionLog, line: bytes, position: int) -> Event:
    """With the API keys put back. `lost` marks an event that held a key that is no longer at hand."""
    if b"[redacted " not in line:
        return decode(line, log.folder, position)
    line = restored(line, log.markers)
    return decode(line, log.folder, position) | ({"lost": True} if MARKER.search(line) else {})


class Past:
    """Finished subagents are forgotten as the pass goes, so memory does not grow with the log."""

    def __init__(self, log: SessionLog) -> None:
        self.header: Event = {}
        self.conversations: dict[int | None, Conversation] = {}
        self.agents: dict[int | None, PastAgent] = {None: PastAgent()}
        self.runs_apart: dict[int, LoggedRun] = {}
        self.remembered: dict[str, Any] = {}
        self.temp: Event | None = None
        self.status: str | None = None
        self.last_id = 0
        self.tokens = 0
        self.finished_subagents = 0
        self.tools_called: set[str] = set()
        self._log = log
        self._position = 0
        self._offered: dict[str, bool] = {}
        self._runs: dict[int, LoggedRun] = {}
        self._native: dict[int, LoggedCall] = {}
        self._asides: set[int] = set()
        self._setback_of_child: dict[int, LoggedRun] = {}
        try:
            for event in follow(self._events(), self.conversations):
                if take := getattr(self, f"_on_{event['type']}", None):
                    take(event)
        except LookupError, TypeError, AttributeError, AssertionError:
            raise CannotResume(f"The log of session {log.id} is damaged at byte {self._position:,}") from None

        for aside in self._asides:
            del self.conversations[aside]

    @property
    def last_run(self) -> LoggedRun | None:
        return next(reversed(self.agents[None].runs), None)

    @property
    def has_work_left(self) -> bool:
        if self.header["kind"] == "agent":
            return self.status != "done" and (self.agents[None].was_told or "task" in self.header)
        if (run := self.last_run) is None:
            return "script" in self.header
        return not run.is_kept or run.can_rewind or (self.status is None and "script" in self.header)

    def _events(self) -> Iterator[Event]:
        for position, line in read_lines(self._log.folder, 0, self._log.earlier_bytes):
            if not line.startswith(_ONLY_FOR_TAPES):
                self._position = position
                yield load_event(self._log, line, position)

    def _agent(self, agent: int | None) -> PastAgent:
        return self.agents.get(agent) or self.agents.setdefault(agent, PastAgent())

    def _on_session(self, event: Event) -> None:
        self.header = event

    def _on_end(self, event: Event) -> None:
        self.status = event["status"]

    def _on_resume(self, event: Event) -> None:
        self.status = None

    def _on_state(self, event: Event) -> None:
        self.remembered[event["key"]] = event["value"]

    def _on_temp(self, event: Event) -> None:
        self.temp = event

    def _on_inherit(self, event: Event) -> None:
        self.last_id = max(self.last_id, event["agent"])
        if event.get("purpose"):
            self._asides.add(event["agent"])

    def _on_message(self, event: Event) -> None:
        if usage := event.get("usage"):
            self.tokens += usage["input_tokens"] + usage["output_tokens"]
        if event["agent"] in self._asides:
            return
        agent = self._agent(event["agent"])
        if event["agent"] is None:
            self.status = None
        if event["source"] in ("user", "model"):
            agent.was_told = True
            self._forget_calls(agent)
        elif call := agent.calls.get(event.get("call", 0)):
            call.answer_id = event["message"]["tool_call_id"]

    def _on_call(self, event: Event) -> None:
        number = event["id"]
        self.last_id = max(self.last_id, number)
        if not event["ticket"]:
            self._agent(event["agent"]).calls[number] = self._native[number] = LoggedCall(event)
        if "effect" not in event:
            return
        self.tools_called.add(event["name"])
        run = self._runs.get(event["parent"])
        if run and run.setback and event["ticket"] > run.setback.tickets:
            if event["name"] == "subagent":
                run.children_since_setback.add(number)
                self._setback_of_child[number] = run
            else:
                run.setback = None

    def _on_result(self, event: Event) -> None:
        number = event["id"]
        if call := self._native.get(number):
            call.result = event
        if number in self.runs_apart and is_final(event):
            del self.runs_apart[number], self._runs[number]
        if number in self.agents and is_final(event):
            child = self.agents.pop(number)
            self.finished_subagents += 1
            self.conversations.pop(number, None)
            self._forget_calls(child)
            self._forget_runs(child)
            if (run := self._setback_of_child.pop(number, None)) and number in run.children_since_setback:
                run.setback = None

    def _on_run(self, event: Event) -> None:
        agent = self._agent(event["agent"])
        self.last_id = max(self.last_id, event["id"])
        self._offered = event.get("tools", self._offered)
        run = LoggedRun(event["id"], self._position, self._log.earlier_bytes, self._offered)
        if event.get("apart"):
            self._runs[run.id] = self.runs_apart[run.id] = run
            return
        if event["first"]:
            self._forget_runs(agent)
        if event["agent"] is None:
            self.status = None
        self._runs[run.id] = run
        agent.runs.append(run)
        agent.runs_made += 1

    def _on_run_again(self, event: Event) -> None:
        run = self._runs[event["id"]]
        if event["rewind"]:
            run.rewind(self._position, self._log.earlier_bytes)
        run.error, run.is_kept, run.end = None, False, self._log.earlier_bytes

    def _on_run_end(self, event: Event) -> None:
        if run := self._runs.get(event["id"]):
            run.is_kept, run.error = event["kept"], event["error"]
            run.printed = hash(event["stdout"]) if len(event["stdout"]) < _COMPARED_CHARACTERS else None
            if run.is_kept:  # A thread may log one more turn of a run that was stopped.
                run.end = self._position

    def _on_setback(self, event: Event) -> None:
        if (run := self._runs.get(event["run"])) and run.setback is None:
            run.setback = Setback(self._position, event["tickets"])
            run.children_since_setback.clear()

    def _forget_calls(self, agent: PastAgent) -> None:
        while agent.calls:
            self._native.pop(agent.calls.popitem()[0], None)

    def _forget_runs(self, agent: PastAgent) -> None:
        while agent.runs:
            self._runs.pop(agent.runs.pop().id, None)
