"""A session's context and skills."""

import json
from collections.abc import Iterable
from contextlib import closing

import msgspec

from ptc.context_report import first_request
from ptc.web.display import shown
from ptc.web.shapes import Context, ContextPart, Skills
from ptc.web.trace import as_json
from ptc_runtime.agent.conversation import Conversation, follow
from ptc_runtime.errors import PtcError
from ptc_runtime.files.access import checked_root
from ptc_runtime.models.base import Message
from ptc_runtime.sessions.log import read_events, reporting_damage
from ptc_runtime.sessions.store import StoredSession
from ptc_runtime.settings import Settings
from ptc_runtime.skills.library import Library, describe


def present_context(session: StoredSession) -> Context:
    """What the first agent holds now, after any compaction."""
    conversations: dict[int | None, Conversation] = {None: Conversation(None)}
    with reporting_damage(session.folder):
        for _ in follow(read_events(session.folder, ("turn", "clock", "call", "result")), conversations):
            pass
        own = conversations[None]
        return Context(parts=_parts(own.messages, own.sources, own.tools), left_out=[])


async def first_context(workspace: str, settings: Settings, prompt: str) -> Context:
    report = await first_request(settings, workspace, prompt)
    sources = [part["source"] for part in report["parts"] if part["position"] is not None]
    return Context(parts=_parts(report["messages"], sources, report["tools"]), left_out=report["left_out"])


def skills_of(session: StoredSession) -> Skills:
    """As they are on disk today, under the session's settings."""
    if not session.header["workspace"]:
        return Skills(skills=[], skipped=[])
    try:
        settings = msgspec.convert(session.header["settings"], Settings)
    except msgspec.ValidationError as error:
        raise PtcError(f"This ptc can't read the settings of session {session.id}: {error}") from None
    with closing(Library(checked_root(session.header["workspace"]), settings)) as library:
        listing = library.scan()
    return Skills(
        skills=sorted(map(describe, listing.skills), key=lambda skill: skill["name"].casefold()),
        skipped=[{"path": d.path, "status": d.status, "reason": d.reason} for d in listing.diagnostics],
    )


def _parts(messages: list[Message], sources: Iterable[str], tools: list[Message]) -> list[ContextPart]:
    texts = [(source, each, _text_of(each)) for source, each in zip(sources, messages, strict=True)]
    for each in tools:
        function = each["function"]
        texts.append((f"tool: {function['name']}", each, json.dumps(function, indent=2, ensure_ascii=False)))
    return [
        ContextPart(source=shown(s), bytes=len(as_json(sent)), text=shown(text)) for s, sent, text in texts
    ]


def _text_of(message: Message) -> str:
    calls = [call["function"] for call in message.get("tool_calls") or ()]
    return "\n".join(
        filter(None, [message.get("content"), *(f"{c['name']} {c['arguments']}" for c in calls)])
    )
