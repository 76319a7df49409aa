"""What the agent loop knows of a model. Messages and tools are chat-completions dicts."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from msgspec import Struct

from ptc_runtime.errors import PtcError

Message = dict[str, Any]
OnDelta = Callable[[str, str], None]


class Usage(Struct, frozen=True):
    """`input_tokens` includes `cached_tokens`. `estimated` means that bytes stood in for a server's count."""

    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @classmethod
    def from_bytes(cls, sent: int, received: int) -> Usage:
        return cls(input_tokens=-(-sent // 4), output_tokens=-(-received // 4), estimated=True)

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            self.estimated or other.estimated,
        )


class Reply(Struct, frozen=True):
    """`message` can be sent back unchanged. A call's `arguments` is a string, which may be invalid JSON.

    `finish_reason` is "stop", "tool_calls" or "length".
    """

    message: Message
    usage: Usage
    finish_reason: str


class Model(Protocol):
    name: str
    scripted: bool

    async def complete(
        self, messages: Sequence[Message], tools: Sequence[Message], on_delta: OnDelta | None = None
    ) -> Reply:
        """`on_delta(kind, text)` gets "text" and "reasoning" as they arrive.

        It gets "retry", with the cause, when the pieces so far are void and the request is sent again.
        """

    async def close(self) -> None: ...


class ModelError(PtcError):
    """A request failed for good. The message is one line, and never holds the key."""


class ContextOverflow(ModelError):
    """The conversation does not fit the model's window."""


_CODE_SPAN = re.compile(r"(?<!`)`[^`\n]+`(?!`)")
_CALL_MARKUP = re.compile(
    r"<(?:\w+:)?(?:tool_call|tool_calls|tool_use|function_call|function_calls)>|<function=|<invoke name="
    r"|\[TOOL_CALLS\]|<\|(?:python_tag|tool_call)|<｜(?:tool▁call|DSML｜)|\bto=functions\."
)


def stray_tool_call(message: Message, tool_names: Iterable[str]) -> bool:
    """Whether the server left a tool call as text, so that the message is no final answer."""
    content = message.get("content")
    names = "|".join(map(re.escape, tool_names))
    if message.get("tool_calls") or not isinstance(content, str) or not names:
        return False
    prose = _CODE_SPAN.sub("", content)
    markup = _CALL_MARKUP.search(prose)
    if markup and re.search(rf'\b(?:{names})\b|"name"\s*:|<function=', prose[markup.start() :]):
        return True
    # Without markup, a call counts only when it ends the message; otherwise it is being talked about.
    text = content.strip().removesuffix("```").rstrip()
    named = rf'"(?:name|tool|function)"\s*:\s*"(?:functions\.)?(?:{names})"'
    arguments = r'"(?:arguments|parameters|args|input)"\s*:\s*[{"]'
    is_json = text.endswith(("}", "]")) and re.search(
        rf"{named}\s*,\s*{arguments}|^(?:```\w*\s*)?\{{\s*{arguments}.*{named}\s*\}}$", text, re.DOTALL
    )
    is_python = re.fullmatch(rf"\[?(?:{names})\((?:\w+=|\{{).*\)\]?", content.strip(), re.DOTALL)
    return bool(is_json or is_python)
