"""Estimates, from a ptc session's log alone, what its calls would have cost as native ones."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ptc.compare.folders import find_trace
from ptc.compare.native_calls import NativeCall, native_calls, stages_of
from ptc_runtime.agent.conversation import Conversation, follow
from ptc_runtime.errors import PtcError
from ptc_runtime.models.base import Message, Usage
from ptc_runtime.models.wire import encode
from ptc_runtime.sessions.log import Event, read_events, reporting_damage
from ptc_runtime.sessions.store import find_session, list_sessions
from ptc_runtime.settings import Settings

VERSION = 1
_EMPTY_REPLY = len(encode({"role": "assistant", "content": "", "tool_calls": []}))


class Way(msgspec.Struct):
    """One way to make the calls. `peak_tokens` is the largest request."""

    requests: int
    calls: int
    input_tokens: int
    output_tokens: int
    peak_tokens: int


class Estimate(msgspec.Struct, kw_only=True):
    format: str = "ptc-replay"
    version: int = VERSION
    estimate: bool = True
    session: str
    recorded: Way
    grouped: Way
    one_by_one: Way
    notes: list[str]


@dataclass
class _Meter:
    """Counts bytes. Every request sends its agent's whole context again."""

    requests: int = 0
    calls: int = 0
    sent: int = 0
    received: int = 0
    peak: int = 0

    def __post_init__(self) -> None:
        self.context: dict[int | None, int] = defaultdict(int)

    def request(self, agent: int | None, fixed: int, reply: int, calls: int) -> None:
        size = fixed + self.context[agent]
        self.requests, self.calls = self.requests + 1, self.calls + calls
        self.sent, self.received, self.peak = self.sent + size, self.received + reply, max(self.peak, size)
        self.context[agent] += reply

    def way(self) -> Way:
        usage, peak = Usage.from_bytes(self.sent, self.received), Usage.from_bytes(self.peak, 0)
        return Way(self.requests, self.calls, usage.input_tokens, usage.output_tokens, peak.input_tokens)


def session_to_replay(name: str, workspace: str) -> Path:
    """A session or a trial's. With no name, the workspace's latest that had a model."""
    if name:
        return find_trace(name) or find_session(name).folder
    for session in list_sessions(workspace):
        if session.header["kind"] == "agent":
            return session.folder
    raise PtcError(f"No agent has run in {Path(workspace).resolve()}. Name a session of `ptc sessions list`.")


def estimate_native(folder: Path) -> Estimate:
    with reporting_damage(folder, ValueError):
        return _estimate(folder, list(read_events(folder)))


def _estimate(folder: Path, events: list[Event]) -> Estimate:
    header = events[0]
    if header["kind"] != "agent":
        raise PtcError(f"Session {folder.name} had no model. --replay needs one of `ptc run` or `ptc chat`.")
    code = {event["id"]: event["code"] for event in events if event["type"] == "run"}
    if not code:
        raise PtcError(f"Session {folder.name} ran no script, so its calls were native already.")
    settings = msgspec.convert(header["settings"], Settings)
    calls = native_calls(events, settings.context.result_bytes)
    stages = {run: stages_of(calls[run], code[run], header["workspace"]) for run in code}
    singly = {run: [[call] for call in calls[run]] for run in code}
    recorded, grouped, one_by_one = (_measure(events, each) for each in ({}, stages, singly))

    notes = [
        "This is an estimate from the log. Nothing was run, and tokens are bytes / 4, with no caching.",
        "It assumes the same calls and the same prompt. A model with native calls might choose others, "
        "such as one bash command, and it would have to work out in its head what the scripts computed.",
    ]
    if cut := sum(call.is_cut for each in calls.values() for call in each):
        notes.append(f"{cut:,} results are counted as cut to {settings.context.result_bytes:,} bytes.")
    if grouped.peak_tokens > (window := settings.model.context_window):
        notes.append(f"Natively, the context would outgrow the model's window of {window:,} tokens.")
    if any(event["type"] == "compaction" and event.get("reason") != "subagent" for event in events):
        notes.append("The session was compacted. All three columns count it as if it had not been.")
    return Estimate(
        session=folder.name, recorded=recorded, grouped=grouped, one_by_one=one_by_one, notes=notes
    )


def _measure(events: list[Event], stages: dict[int, list[list[NativeCall]]]) -> Way:
    """Walk the conversations, with each script in `stages` replaced by one request for each of its stages."""
    meter = _Meter()
    conversations: dict[int | None, Conversation] = {}
    replies = _scripts_of_replies(events, stages)
    for event in follow(events, conversations):
        agent, kind = event.get("agent"), event["type"]
        if kind == "inherit":
            parent = conversations[event["from"]]
            is_fork = any(parent.sources[i] == "user" for i in event["positions"])
            inherited = sum(len(encode(parent.messages[i])) for i in event["positions"])
            meter.context[agent] = meter.context[event["from"]] if is_fork else inherited
        elif kind == "compaction" and event.get("reason") == "subagent":  # It gets its own system prompt.
            old, (new, _) = conversations[agent].messages[0], event["kept"][0]
            meter.context[agent] += len(encode(new)) - len(encode(old))
        elif kind == "message" and event["source"] == "model":
            fixed = len(encode(conversations[agent].tools))
            _count_reply(meter, agent, fixed, event["message"], replies.get(id(event), {}))
        elif kind == "message" and not stages.get(event.get("call", -1)):
            meter.context[agent] += len(encode(event["message"]))
    return meter.way()


def _scripts_of_replies(
    events: list[Event], stages: dict[int, list[list[NativeCall]]]
) -> dict[int, dict[str, list[list[NativeCall]]]]:
    """For each reply, by `id`, the stages of its scripts that called tools, by their tool call's id."""
    latest: dict[int | None, int] = {}
    replies: dict[int, dict[str, list[list[NativeCall]]]] = defaultdict(dict)
    for event in events:
        if event["type"] == "message" and event["source"] == "model":
            latest[event["agent"]] = id(event)
        elif event["type"] == "message" and (found := stages.get(event.get("call", -1))):
            replies[latest[event["agent"]]][event["message"]["tool_call_id"]] = found
    return replies


def _count_reply(
    meter: _Meter, agent: int | None, fixed: int, reply: Message, scripts: dict[str, list[list[NativeCall]]]
) -> None:
    """What the reply has besides those scripts rides on the first of the requests that replace it."""
    kept = [call for call in reply.get("tool_calls") or () if call["id"] not in scripts]
    size, count = len(encode(reply | {"tool_calls": kept} if scripts else reply)), len(kept)
    for stage in [stage for stages in scripts.values() for stage in stages] or [[]]:
        meter.request(agent, fixed, size + sum(call.asked for call in stage), count + len(stage))
        meter.context[agent] += sum(call.answered for call in stage)
        size, count = _EMPTY_REPLY, 0
