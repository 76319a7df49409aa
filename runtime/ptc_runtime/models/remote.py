"""A model behind an OpenAI-compatible endpoint, with retries and shared limits."""

import asyncio
import random
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ptc_runtime.models.base import Message, ModelError, OnDelta, Reply, Usage
from ptc_runtime.models.failures import PassingFailure, RoleOrderRefused, StreamOptionsRefused
from ptc_runtime.models.pace import Pace
from ptc_runtime.models.wire import alternating, encode, sendable

if TYPE_CHECKING:
    from ptc_runtime import settings
    from ptc_runtime.models.connection import Connection
    from ptc_runtime.models.endpoint import Endpoint

FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 10.0
LONGEST_RETRY_AFTER = 120.0
# In a wide fan-out some caller is always unlucky, and a server that names a wait is not broken.
COST_OF_REQUESTED_WAIT = 0.25


class RemoteModel:
    scripted = False

    def __init__(self, endpoint: Endpoint, options: settings.Model) -> None:
        self.name = endpoint.model
        self._endpoint = endpoint
        self._options = options
        self._pace = Pace(options.requests_per_minute)
        self._refusals: frozenset[type[ModelError]] = frozenset()
        self._connections: dict[asyncio.AbstractEventLoop, Connection] = {}

    async def complete(
        self, messages: Sequence[Message], tools: Sequence[Message], on_delta: OnDelta | None = None
    ) -> Reply:
        spent = 0.0
        wasted = Usage()
        while True:
            try:
                reply = await self._try_once(messages, tools, on_delta)
                if reply.finish_reason == "stop" and _is_empty(reply.message):
                    wasted += reply.usage
                    raise PassingFailure(f"{self.name} gave an empty reply", most_retries=2)
                return Reply(reply.message, reply.usage + wasted, reply.finish_reason)
            except PassingFailure as failure:
                delay = self._delay_after(failure, spent)
                spent += 1 if failure.wait is None else COST_OF_REQUESTED_WAIT
                if on_delta:
                    on_delta("retry", f"{failure}; trying again in {delay:.1f} s")
            await asyncio.sleep(delay)

    async def close(self) -> None:
        if connection := self._connections.pop(asyncio.get_running_loop(), None):
            await connection.close()

    async def _try_once(
        self, messages: Sequence[Message], tools: Sequence[Message], on_delta: OnDelta | None
    ) -> Reply:
        connection = self._connection()
        async with connection.slots:
            await self._pace.wait_turn()
            heeded = self._refusals
            try:
                return await connection.send(self._body(messages, tools), messages, on_delta)
            except (StreamOptionsRefused, RoleOrderRefused) as refusal:
                if type(refusal) in heeded:
                    raise
                self._refusals |= {type(refusal)}
        return await self._try_once(messages, tools, on_delta)

    def _body(self, messages: Sequence[Message], tools: Sequence[Message]) -> bytes:
        body: dict[str, Any] = {**self._options.options, "model": self.name, "messages": sendable(messages)}
        if RoleOrderRefused in self._refusals:
            body["messages"] = alternating(body["messages"])
        body["stream"] = self._options.stream
        if self._options.stream and StreamOptionsRefused not in self._refusals:
            body["stream_options"] = {"include_usage": True}
        if tools:
            body["tools"] = tools
        else:
            # Servers reject these in a request without tools, such as one for a summary.
            body.pop("tool_choice", None)
            body.pop("parallel_tool_calls", None)
        return encode(body)

    def _delay_after(self, failure: PassingFailure, spent: float) -> float:
        """Raises when the request is not to be tried again."""
        if failure.wait is not None:
            if failure.wait > LONGEST_RETRY_AFTER:
                raise ModelError(f"{failure}, and asks for a wait of {failure.wait:.0f} s") from None
            self._pace.pause(failure.wait)
        if spent >= min(self._options.retries, failure.most_retries or self._options.retries):
            raise ModelError(str(failure)) from None
        if failure.wait is not None:
            return failure.wait
        return min(FIRST_BACKOFF * 2.0 ** min(spent, 10), LONGEST_BACKOFF) * random.uniform(0.9, 1.1)

    def _connection(self) -> Connection:
        """Sockets belong to one event loop, and a model can outlive the loop that first used it."""
        loop = asyncio.get_running_loop()
        if loop not in self._connections:
            from ptc_runtime.models.connection import Connection

            self._connections = {old: kept for old, kept in self._connections.items() if not old.is_closed()}
            self._connections[loop] = Connection(self._endpoint, self._options)
        return self._connections[loop]


def _is_empty(message: Message) -> bool:
    return not any(message.get(field) for field in ("content", "reasoning_content", "reasoning"))
