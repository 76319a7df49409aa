"""The agent loop: ask the model, run its calls, repeat until it answers."""

from typing import TYPE_CHECKING

import msgspec

from ptc_runtime.agent.compaction import Compactor
from ptc_runtime.agent.conversation import Conversation
from ptc_runtime.agent.presentation import Presentation
from ptc_runtime.errors import PtcError
from ptc_runtime.models.base import ContextOverflow, Message, OnDelta, Reply, Usage, stray_tool_call
from ptc_runtime.plugin import Injection

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime

PERSONA = "You work in the user's workspace. Do the task, check the result, and answer briefly."
_MOST_CORRECTIONS = 2
_STRAY_CALL = "Your tool call arrived as plain text, so nothing ran. Make it as a real tool call."
_CUT_OFF = "Your reply was cut off at the length limit. Give it again, shorter."
_INTERRUPTED = "Error (cancelled): The user interrupted this call. It may have had some of its effects."


class BudgetSpent(PtcError):
    """The agent stopped before it had an answer."""


class AgentLoop:
    """The runtime must be open."""

    def __init__(
        self, runtime: Runtime, conversation: Conversation | None = None, on_delta: OnDelta | None = None
    ) -> None:
        self.runtime = runtime
        self.presentation = Presentation(runtime)
        self.conversation = runtime.conversation = conversation or Conversation(runtime.agent_id, runtime.log)
        self.on_delta = on_delta
        self._compactor = Compactor(runtime, self.conversation, self._ask)

    def system_prompt(self) -> str:
        return "\n\n".join(
            filter(None, [self.runtime.settings.persona or PERSONA, self.presentation.prompt()])
        )

    async def tell(self, prompt: str) -> None:
        """Add the user's message, with the context that goes with it."""
        conversation = self.conversation
        if not conversation.messages:
            conversation.append({"role": "system", "content": self.system_prompt()}, "system")
        for call in conversation.unanswered_calls():
            conversation.append({"role": "tool", "tool_call_id": call["id"], "content": _INTERRUPTED}, "tool")
        await self._add_context(prompt)
        conversation.append({"role": "user", "content": prompt}, "user")

    async def work(self) -> str:
        """Go on from wherever the conversation stands, and return the answer."""
        budget = self.runtime.settings.budget
        setting = "subagent_steps" if self.runtime.depth else "steps"
        steps: int = getattr(budget, setting)
        corrections = 0
        for _ in range(steps):
            await self._answer_calls()
            reply = await self._request()
            text: str = reply.message["content"]
            if reply.message.get("tool_calls"):
                corrections = 0
            elif fault := self._fault_in(reply):
                corrections += 1
                if corrections > _MOST_CORRECTIONS:
                    raise PtcError(fault[1])
                self._inject(Injection("correction", fault[0]))
            elif not await self._follow_up(text):
                return text
        await self._answer_calls()
        raise BudgetSpent(
            f"The agent used its {steps} steps without an answer. Raise budget.{setting} to go on."
        )

    async def prepare_request(self) -> None:
        await self._add_context(None)
        self.conversation.offer(self.presentation.definitions())

    async def _request(self) -> Reply:
        if self.conversation.sources[-1] == "model":  # Only when resumed: it is in the log, and paid for.
            return Reply(self.conversation.messages[-1], Usage(), self.conversation.finish_reason)
        await self.prepare_request()
        if not self.runtime.settings.context.compaction:
            return await self._ask(self.conversation)
        await self._compactor.make_room()
        try:
            reply = await self._ask(self.conversation)
        except ContextOverflow:
            await self._compactor.make_room(overflowed=True)
            reply = await self._ask(self.conversation)
        self._compactor.calibrate(reply.usage)
        return reply

    async def _ask(self, conversation: Conversation) -> Reply:
        runtime, session = self.runtime, self.runtime.session
        assert runtime.model
        if session.tokens >= runtime.settings.budget.tokens:
            raise BudgetSpent(
                f"The session used its {session.tokens:,} tokens. Raise budget.tokens to go on."
            )
        on_delta = self.on_delta if conversation is self.conversation else None
        reply = await runtime.model.complete(conversation.messages, conversation.tools, on_delta)
        session.usages.append(reply.usage)
        session.tokens += reply.usage.total_tokens
        usage = msgspec.to_builtins(reply.usage)
        conversation.append(reply.message, "model", usage=usage, finish_reason=reply.finish_reason)
        return reply

    async def _answer_calls(self) -> None:
        asked: list[Message] = self.conversation.unanswered_calls()
        if not asked:
            return
        calls = [
            self.presentation.admit(each["function"]["name"], each["function"]["arguments"]) for each in asked
        ]
        for each, call, text in zip(asked, calls, await self.presentation.answer(calls), strict=True):
            self.conversation.append(
                {"role": "tool", "tool_call_id": each["id"], "content": text}, "tool", call=call.id
            )

    def _fault_in(self, reply: Reply) -> tuple[str, str] | None:
        """What to tell the model of a reply that is no answer, and the user if it keeps happening."""
        if reply.finish_reason == "length":
            return _CUT_OFF, "The model's replies keep being cut off at its output limit."
        if stray_tool_call(reply.message, self.presentation.offered):
            return (
                _STRAY_CALL,
                "The server leaves the model's tool calls as text. Turn on its tool-call parser.",
            )
        return None

    async def _add_context(self, prompt: str | None) -> None:
        for plugin in self.runtime.plugins:
            for injection in await plugin.context(self.runtime, prompt):
                if injection.text != self.conversation.last_from(injection.source):
                    self._inject(injection)
        if notices := self.runtime.take_notices():
            self._inject(Injection("notice", "\n".join(f"Notice: {notice}" for notice in notices)))

    async def _follow_up(self, answer: str) -> bool:
        for plugin in self.runtime.plugins:
            if injection := await plugin.follow_up(self.runtime, answer):
                self._inject(injection)
                return True
        return False

    def _inject(self, injection: Injection) -> None:
        self.conversation.append({"role": "user", "content": injection.text}, injection.source)
