"""A model that says what it is told to, for tests and demos."""

import inspect
import threading
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ptc_runtime.models.assembly import Assembly
from ptc_runtime.models.base import Message, ModelError, OnDelta, Reply
from ptc_runtime.models.wire import encode


class ScriptedCall(NamedTuple):
    """`arguments` may be a string, to stand for a model that writes invalid JSON."""

    name: str
    arguments: dict[str, Any] | str


class Request(NamedTuple):
    messages: list[Message]
    tools: list[Message]


Answer = str | ScriptedCall | Message | Sequence[str | ScriptedCall]
Responder = Callable[[list[Message], list[Message]], Answer | Awaitable[Answer]]
Step = Answer | Responder | Exception


def call(name: str, /, **args: Any) -> ScriptedCall:
    """A step that calls one tool."""
    return ScriptedCall(name, args)


class ScriptedModel:
    """Takes one step for each request, or asks one function of (messages, tools) every time.

    A step is text, a `call`, a list of those, a whole assistant message, an exception to raise,
    or a function that returns an answer. `requests` holds what the model was sent.
    """

    scripted = True

    def __init__(self, steps: Iterable[Step] | Responder, name: str = "scripted") -> None:
        self.name = name
        self.requests: list[Request] = []
        self._steps: list[Step] | Responder
        if callable(steps):
            self._steps = steps
        else:
            self._steps = [steps] if isinstance(steps, str | ScriptedCall) else list(steps)
        self._lock = threading.Lock()

    async def complete(
        self, messages: Sequence[Message], tools: Sequence[Message], on_delta: OnDelta | None = None
    ) -> Reply:
        request = Request(list(messages), list(tools or ()))
        step: Any = self._next_step(request)
        if isinstance(step, Exception):
            raise step
        if callable(step):
            step = step(*request)
        if inspect.isawaitable(step):
            step = await step
        assembly = Assembly(on_delta)
        assembly.add_message(_message_of(step))
        return assembly.reply(messages, len(encode(request._asdict())))

    async def close(self) -> None:
        """There is nothing to release, so the model can be used again."""

    def _next_step(self, request: Request) -> Step:
        with self._lock:
            self.requests.append(request)
            number = len(self.requests)
        if callable(self._steps):
            return self._steps
        if number > len(self._steps):
            raise ModelError(f"The scripted model has {len(self._steps)} steps, but got request {number}")
        return self._steps[number - 1]


def _message_of(answer: Answer) -> Message:
    if isinstance(answer, dict):
        return answer
    parts = answer if isinstance(answer, list | tuple) and not isinstance(answer, ScriptedCall) else [answer]
    if not all(isinstance(part, str | ScriptedCall) for part in parts):
        raise TypeError(f"A scripted step must be text, call(...) or a list of them, not {answer!r}")
    return {
        "content": "".join(part for part in parts if isinstance(part, str)),
        "tool_calls": [{"function": part._asdict()} for part in parts if isinstance(part, ScriptedCall)],
    }
