"""The messages of one agent. Each change is logged, so every request can be rebuilt from the log."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ptc_runtime.models.base import Message

if TYPE_CHECKING:
    from ptc_runtime.sessions.log import Event, SessionLog


class Conversation:
    """`sources` runs beside `messages`: "system", "user", "model", "tool", or an injection's source."""

    def __init__(self, agent: int | None, log: SessionLog | None = None) -> None:
        self.agent = agent
        self.log = log
        self.messages: list[Message] = []
        self.sources: list[str] = []
        self.tools: list[Message] = []
        self.finish_reason = "stop"

    def append(self, message: Message, source: str, **details: Any) -> None:
        self._change({"type": "message", "source": source, "message": message, **details})

    def offer(self, tools: list[Message]) -> None:
        if tools != self.tools:
            self._change({"type": "tools", "tools": tools})

    def inherit(self, parent: Conversation, positions: list[int], **details: Any) -> None:
        """Start with the parent's tools and some of its messages, which the log then holds only once."""
        self._change({"type": "inherit", "from": parent.agent, "positions": positions, **details}, parent)

    def rewrite(self, kept: list[int | tuple[Message, str]], **details: Any) -> None:
        """Compact: each item is the position of a message to keep, or a new message and its source."""
        self._change({"type": "compaction", "kept": kept, **details})

    def unanswered_calls(self) -> list[Message]:
        answered = set()
        for message in reversed(self.messages):
            if message["role"] != "tool":
                return [call for call in message.get("tool_calls") or () if call["id"] not in answered]
            answered.add(message["tool_call_id"])
        return []

    def last_from(self, source: str) -> str | None:
        pairs = zip(reversed(self.sources), reversed(self.messages), strict=True)
        return next((message["content"] for each, message in pairs if each == source), None)

    def apply(self, event: Event, parent: Conversation | None = None) -> None:
        if event["type"] == "message":
            self.messages.append(event["message"])
            self.sources.append(event["source"])
            self.finish_reason = event.get("finish_reason", "stop")
        elif event["type"] == "tools":
            self.tools = event["tools"]
        else:
            base = parent or self
            items = event["positions"] if parent else event["kept"]
            pairs = [(base.messages[i], base.sources[i]) if isinstance(i, int) else i for i in items]
            self.messages, self.sources = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
            self.tools = base.tools

    def _change(self, event: Event, parent: Conversation | None = None) -> None:
        if self.log:
            self.log.write(event | {"agent": self.agent})
        self.apply(event, parent)


def follow(events: Iterable[Event], conversations: dict[int | None, Conversation]) -> Iterator[Event]:
    """Rebuild each agent's conversation, yielding every event just before it is applied."""
    for event in events:
        if event["type"] not in ("message", "tools", "inherit", "compaction"):
            yield event
            continue
        conversation = conversations.setdefault(event["agent"], Conversation(event["agent"]))
        yield event
        conversation.apply(event, conversations[event["from"]] if event["type"] == "inherit" else None)


def requests(events: Iterable[Event]) -> Iterator[tuple[int | None, list[Message], list[Message]]]:
    """The agent, messages and tools of each request that a model answered."""
    conversations: dict[int | None, Conversation] = {}
    for event in follow(events, conversations):
        if event["type"] == "message" and event["source"] == "model":
            conversation = conversations[event["agent"]]
            yield event["agent"], list(conversation.messages), conversation.tools
