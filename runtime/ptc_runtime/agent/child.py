"""A subagent's loop, and what it takes over from its parent's conversation."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from ptc_runtime.agent.loop import AgentLoop
from ptc_runtime.context.instructions import InstructionsPlugin, is_instruction_file
from ptc_runtime.plugin import Injection, Plugin

if TYPE_CHECKING:
    from ptc_runtime.agent.conversation import Conversation
    from ptc_runtime.runtime import Runtime

_TURNS = {"user", "model", "tool", "notice", "correction", "summary", "invocation"}
# These tell the model to use tools that only the first agent has.
_PLANNING = {"plan", "goal", "todo"}


class _Inherited(Plugin):
    """Gives the parent's context again once the child's conversation has been compacted."""

    def __init__(self, injections: Sequence[Injection]) -> None:
        self._injections = injections
        self._owed: Sequence[Injection] = ()

    def forget_context(self) -> None:
        self._owed = self._injections

    async def context(self, runtime: Runtime, prompt: str | None) -> Sequence[Injection]:
        owed, self._owed = self._owed, ()
        return owed


@asynccontextmanager
async def child_loop(parent: Runtime, child: Runtime, fork: bool) -> AsyncIterator[tuple[AgentLoop, bool]]:
    """The loop, and whether it had begun before the session was resumed. A fork has the finished turns."""
    try:
        earlier = parent.session.earlier_conversation(child.agent_id)
        loop = AgentLoop(child, earlier)
        if parent.conversation:
            _inherit(loop, parent.conversation, fork, is_new=earlier is None)
        if any(isinstance(plugin, InstructionsPlugin) for plugin in parent.plugins):
            child.plugins.append(InstructionsPlugin())
            await child.plugins[-1].setup(child)
        yield loop, earlier is not None
    finally:
        for plugin in child.plugins:
            await plugin.teardown(child)
        await child.close()


def _inherit(loop: AgentLoop, theirs: Conversation, fork: bool, is_new: bool) -> None:
    own, sources = loop.conversation, theirs.sources
    useless = _PLANNING | (set() if "skill" in loop.runtime.tools else {"skills"})
    end = len(sources) - bool(theirs.unanswered_calls())
    usable = [i for i in range(1, end) if sources[i] not in useless]
    context = [i for i in usable if sources[i] not in _TURNS]
    latest = {sources[i]: theirs.messages[i]["content"] for i in context}
    loop.runtime.plugins.append(
        _Inherited([Injection(*pair) for pair in latest.items() if not is_instruction_file(pair[0])])
    )
    if is_new:
        own.inherit(theirs, [0, *(usable if fork else context)])
        system = {"role": "system", "content": loop.system_prompt()}
        if system != own.messages[0]:
            own.rewrite([(system, "system"), *range(1, len(own.messages))], reason="subagent")
