"""Keeps a long conversation inside the model's window. The log keeps the originals."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from ptc_runtime.agent.conversation import Conversation
from ptc_runtime.agent.text import head_and_tail
from ptc_runtime.models.base import ContextOverflow, Message, Reply, Usage
from ptc_runtime.models.wire import encode
from ptc_runtime.plugin import Injection

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime

Ask = Callable[[Conversation], Awaitable[Reply]]

# Shares of the window.
_TRIGGER, _TARGET, _RECENT, _SUMMARY = 0.8, 0.55, 0.2, 0.1
_PRUNED_BYTES = 800
_MOST_VARIABLES = 200
_SUMMARISE = (
    "The conversation so far is about to be replaced by your summary of it. Call no tool. Write down the "
    "user's requests and constraints, what is done and what it showed, files changed, errors met, and the "
    "next step. Keep exact names, paths and figures."
)


class Compactor:
    def __init__(self, runtime: Runtime, conversation: Conversation, ask: Ask) -> None:
        self._runtime = runtime
        self._conversation = conversation
        self._ask = ask
        self._bytes_a_token = 3.5

    def calibrate(self, usage: Usage) -> None:
        """Learn the size of a token from the server's count of the request that was just answered."""
        # Some servers leave cached tokens out of the count, which would make the window seem larger.
        if not usage.estimated and usage.input_tokens and (ratio := self._size() / usage.input_tokens) <= 6:
            self._bytes_a_token = max(ratio, 1.5)

    async def make_room(self, overflowed: bool = False) -> None:
        """`overflowed` means that the server refused the conversation, whatever the settings say."""
        window = self._runtime.settings.model.context_window * self._bytes_a_token
        if overflowed:
            window = min(window, self._size())
        elif self._size() < _TRIGGER * window:
            return
        self._prune(self._start_of_recent(window), _PRUNED_BYTES)
        if self._size() > _TARGET * window:
            await self._summarise(self._start_of_recent(window), window)
        if self._size() > _TRIGGER * window:  # The newest results alone are too much.
            results = max(self._conversation.sources.count("tool"), 1)
            self._prune(len(self._conversation.messages), max(int(_RECENT * window / results), _PRUNED_BYTES))

    def _size(self) -> int:
        return len(encode([self._conversation.messages, self._conversation.tools]))

    def _start_of_recent(self, window: float) -> int:
        """Never at a tool's result, which would part it from its call."""
        messages = self._conversation.messages
        start, room = len(messages) - 1, _RECENT * window
        while start > 1 and (room := room - len(encode(messages[start]))) > 0:
            start -= 1
        while messages[start]["role"] == "tool":
            start -= 1
        return start

    def _prune(self, end: int, length: int) -> None:
        kept: list[int | tuple[Message, str]] = list(range(len(self._conversation.messages)))
        for position, message in enumerate(self._conversation.messages[:end]):
            if message["role"] == "tool" and len(message["content"].encode()) > length:
                content = head_and_tail(message["content"].encode(), length, "Call again if you need them")
                kept[position] = (message | {"content": content}, "tool")
        if not all(isinstance(item, int) for item in kept):
            self._conversation.rewrite(kept, reason="prune")

    async def _summarise(self, end: int, window: float) -> None:
        conversation, sources = self._conversation, self._conversation.sources
        if "model" not in sources[:end]:
            return
        summary = head_and_tail(
            (await self._summary(end)).encode("utf-8", "replace"), int(_SUMMARY * window), "Cut"
        )
        text = f"Earlier steps were replaced by this summary:\n{summary}"
        if names := await self._variables():
            text += f"\nVariables still live in the sandbox: {', '.join(names)}"
        # Context goes first, as it did at the start, unless a recent message would then seem to replace it.
        before: list[tuple[Message, str]] = []
        after: list[tuple[Message, str]] = []
        for source, given in await self._context_afresh():
            if source not in sources[end:]:
                before.append(({"role": "user", "content": given}, source))
            elif given != conversation.last_from(source):
                after.append(({"role": "user", "content": given}, source))
        request = [i for i, source in enumerate(sources) if source == "user"][-1]
        note = ({"role": "user", "content": text}, "summary")
        kept = [0, *before, *([request] if request < end else []), note, *range(end, len(sources)), *after]
        conversation.rewrite(kept, reason="summary")  # type: ignore[arg-type]

    async def _variables(self) -> list[str]:
        scripts = self._runtime.scripts
        names = (await scripts.run("[*globals()]")).value if scripts.runs else None
        return [name for name in map(str, names or ()) if not name.startswith("__")][-_MOST_VARIABLES:]

    async def _context_afresh(self) -> list[Injection]:
        """Only what still holds survives, so nothing that was withdrawn or displaced comes back."""
        injections: list[Injection] = []
        for plugin in self._runtime.plugins:
            plugin.forget_context()
            injections += await plugin.context(self._runtime, None)
        return injections

    async def _summary(self, end: int) -> str:
        """Asked for in a conversation of its own, with the same start so that the provider's cache hits."""
        messages, start = self._conversation.messages, 1
        while True:
            aside = Conversation(next(self._runtime.session.ids), self._runtime.log)
            earlier = [i for i in range(1, start) if self._conversation.sources[i] in ("user", "summary")]
            aside.inherit(self._conversation, [0, *earlier, *range(start, end)], purpose="summary")
            aside.append({"role": "user", "content": _SUMMARISE}, "user")
            try:
                reply = await self._ask(aside)
            except ContextOverflow:
                later = [i for i in range((start + end + 1) // 2, end) if messages[i]["role"] != "tool"]
                if not later or later[0] == start:
                    raise
                start = later[0]
            else:
                return reply.message["content"].strip() or _calls_made(messages[:end])


def _calls_made(messages: list[Message]) -> str:
    """For a model that answered with a tool call instead of a summary."""
    calls = [call["function"] for message in messages for call in message.get("tool_calls") or ()]
    return "Calls made:\n" + "\n".join(f"{call['name']} {call['arguments'][:200]}" for call in calls)
