"""`ptc.Agent`: a model, a preset and a workspace."""

from __future__ import annotations  # so that `inspect.signature` works on the public names

import asyncio
import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ptc.owner import Folder, RuntimeOwner
from ptc.sandbox import adjusted
from ptc_runtime.agent.loop import AgentLoop, BudgetSpent
from ptc_runtime.background import wait_for
from ptc_runtime.config import load_settings
from ptc_runtime.context import context_plugins
from ptc_runtime.errors import PtcError
from ptc_runtime.gate.rules import Policy
from ptc_runtime.models.base import Model, OnDelta, Usage
from ptc_runtime.person import Asker
from ptc_runtime.settings import Limits, Mode, Rule, Settings
from ptc_runtime.toolset import Supplied

if TYPE_CHECKING:
    from ptc_runtime.sessions.log import SessionLog


@dataclass(frozen=True)
class Answer:
    """`usage` and `requests` count this turn, subagents included."""

    text: str
    session_id: str
    usage: Usage
    requests: int


class Agent(RuntimeOwner):
    """Each `run` is one more turn of the same conversation, with the same sandbox variables.

    The arguments are those of `Sandbox`, with `preset`, `base_url`, and `on_delta(kind, text)` for streaming.
    """

    _KIND = "agent"

    def __init__(
        self,
        preset: str | None = None,
        model: str | Model | None = None,
        workspace: Folder = ".",
        tools: Iterable[Supplied] | None = None,
        *,
        base_url: str | None = None,
        backend: str | None = None,
        limits: Limits | None = None,
        packages: Sequence[str] | None = None,
        mode: Mode | None = None,
        rules: Sequence[Rule] = (),
        policy: Policy | None = None,
        ask: Asker | None = None,
        on_delta: OnDelta | None = None,
        dry_run: bool = False,
        session: SessionLog | None = None,
        settings: Settings | None = None,
        details: dict[str, Any] | None = None,
    ) -> None:
        settings = settings or load_settings(preset, workspace, flags={"model": {"base_url": base_url}})
        settings = adjusted(settings, backend, limits, packages, mode, rules, model)
        supplied = [*context_plugins(settings), *(tools or ())]
        given = None if isinstance(model, str) else model
        options = {"ask": ask, "policy": policy, "dry_run": dry_run}
        self._build(settings, workspace, supplied, given, "agent", session or True, details, **options)
        self._on_delta = on_delta
        self._loop: AgentLoop | None = None
        self._has_worked = False
        self._is_mid_turn = self.runtime.session.resumption is not None and self.resumption.past.has_work_left

    def run(self, task: str) -> Answer:
        """Raises PtcError where the model fails or a budget runs out; the session can then be resumed."""
        return wait_for(self.arun(task))

    def carry_on(self) -> Answer:
        """Finish the turn that was interrupted. After `Agent.resume`, that is inside its script too."""
        return wait_for(self.arun(None))

    @property
    def is_cut_short(self) -> bool:
        return self._is_mid_turn

    async def arun(self, task: str | None) -> Answer:
        """With None for the task, go on from where the conversation stands."""
        log, usages = self.runtime.log, self.runtime.session.usages
        assert log
        if task is None and self._loop and self._has_worked and self._loop.conversation.unanswered_calls():
            raise PtcError("Its calls were interrupted. Close this agent, and carry on with Agent.resume().")
        before, self._has_worked = len(usages), True
        self._is_mid_turn = True
        try:
            text = await self._work(task)
        except BaseException as error:
            with contextlib.suppress(OSError):
                log.write({"type": "end", "status": _status(error), "error": str(error)})
            raise
        self._is_mid_turn = False
        log.write({"type": "end", "status": "done"})
        return Answer(text, log.id, sum(usages[before:], Usage()), len(usages) - before)

    async def loop(self) -> AgentLoop:
        await self._open()
        if self._loop is None:
            self._loop = AgentLoop(
                self.runtime, self.runtime.session.earlier_conversation(None), self._on_delta
            )
        return self._loop

    async def _work(self, task: str | None) -> str:
        loop, resumption = await self.loop(), self.runtime.session.resumption
        if task is not None:
            if resumption:
                resumption.drop_last_step()
            await loop.tell(task)
            return await loop.work()
        with resumption.carrying_on() if resumption else contextlib.nullcontext():
            if not loop.conversation.messages:  # It was killed before it had been told its task.
                if not (resumption and "task" in resumption.past.header):
                    raise PtcError("This session has no task to carry on")
                await loop.tell(resumption.past.header["task"])
            elif resumption:
                resumption.reopen_last_step(loop.conversation)
                await self.runtime.scripts.restore()
            return await loop.work()


def _status(error: BaseException) -> str:
    if isinstance(error, asyncio.CancelledError):
        return "cancelled"
    return "budget" if isinstance(error, BudgetSpent) else "failed"
