"""What a reopened session takes over from the processes before it."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ptc_runtime.resume.outcomes import Outcomes
from ptc_runtime.resume.past import CannotResume, LoggedCall, LoggedRun, Past, PastAgent
from ptc_runtime.resume.replay import Replay
from ptc_runtime.resume.temp import take_back_temp
from ptc_runtime.resume.values import unflattened
from ptc_runtime.sessions.store import is_undone

if TYPE_CHECKING:
    from ptc_runtime.agent.conversation import Conversation
    from ptc_runtime.call import Call
    from ptc_runtime.runtime import Runtime

_LOST_WITH_THE_PROCESS = {
    "shell": "The persistent shell was restarted: its working folder and variables are as new.",
    "job_start": "Background jobs ended when the session was interrupted.",
}


class Resumption:
    """Inside `carrying_on`, a replay that fails stops everything; outside, only variables are lost.

    With `force`, scripts are replayed even on another image, or without their temp files.
    """

    def __init__(self, root: Runtime) -> None:
        session, log = root.session, root.log
        assert log and session.recorder
        self.log = log
        self.past = past = Past(log)
        self.outcomes = Outcomes(root)
        self.force = False
        self.open_calls: dict[tuple[int | None, int], LoggedCall | None] = {}
        self._root = root
        self._last_step: dict[int | None, tuple[object, list[LoggedCall]]] = {}
        self._main_task: asyncio.Task[Any] | None = None
        self._failure: CannotResume | None = None
        self._temp_problem = past.temp and take_back_temp(root.workspace, past.temp)
        self._has_told_of_losses = False
        session.ids = itertools.count(past.last_id + 1)
        session.tokens, session.subagents = past.tokens, past.finished_subagents
        session.remembered = {key: unflattened(value) for key, value in past.remembered.items()}
        session.recorder.cut_short = past.has_work_left
        if past.temp and root.workspace.existing_temp:
            session.recorder.temp, session.recorder.temp_has_files = past.temp["path"], past.temp["files"]

    @contextmanager
    def carrying_on(self) -> Iterator[None]:
        """Wraps the task that finishes what was interrupted."""
        if is_undone(self.log.id):
            raise CannotResume(
                f"Session {self.log.id} was undone, so the work in its log no longer stands. Run it afresh."
            )
        if self._temp_problem and not self.force and self.past.has_work_left:
            raise CannotResume(
                f"{self._temp_problem}, so session {self.log.id} can't go on from where it was. "
                "--force goes on all the same."
            )
        self.log.write({"type": "resume"})
        self.tell_of_losses()
        self._main_task, self._failure = asyncio.current_task(), None
        try:
            yield
        except asyncio.CancelledError:
            if self._failure and self._main_task and not self._main_task.uncancel():
                raise self._failure from None
            raise
        finally:
            self._main_task = None

    def tell_of_losses(self) -> None:
        if not self._has_told_of_losses:
            self._has_told_of_losses = True
            for name in self.past.tools_called & _LOST_WITH_THE_PROCESS.keys():
                self._root.notify(_LOST_WITH_THE_PROCESS[name])
            if self._temp_problem:
                self._root.notify(f"{self._temp_problem}.")
                assert self._root.session.recorder
                self._root.session.recorder.temp, self._root.session.recorder.temp_has_files = None, False

    async def give_up(self, runtime: Runtime, problem: CannotResume) -> None:
        """A script could not be replayed. This returns only if the session can go on without it."""
        if self._main_task is None:
            runtime.notify(f"The variables of earlier runs are lost, since {problem}.")
            return
        if self._failure is None:
            self._failure = CannotResume(f"A script of session {self.log.id} can't be resumed: {problem}.")
            self._main_task.cancel()
        await asyncio.Future()  # To the log this is one more interruption, so it can be tried again.

    def take_conversation(self, agent: int | None) -> Conversation | None:
        conversation, past = self.past.conversations.pop(agent, None), self.past.agents.get(agent)
        if conversation is None:
            return None
        conversation.log = self.log
        if past is None or not past.was_told:
            conversation.rewrite([], reason="resume")
            return None
        if agent is not None:
            self.reopen_last_step(conversation)
        return conversation

    def reopen_last_step(self, conversation: Conversation) -> None:
        """Offer the logged calls to `adopt`, and take back the answer of a script that can be retried."""
        past = self.past.agents[conversation.agent]
        calls, past.calls = past.calls, {}
        run = next(reversed(past.runs), None)
        if run and run.can_rewind and (failed := calls.get(run.id)):
            failed.result = None
            self._take_back_answer(conversation, failed.answer_id)
        unanswered = {None, *(call["id"] for call in conversation.unanswered_calls())}
        waiting = [calls[number] for number in sorted(calls) if calls[number].answer_id in unanswered]
        if waiting:
            self._last_step[conversation.agent] = conversation.messages[-1], waiting

    def adopt(self, call: Call, runtime: Runtime) -> None:
        """Called for each admitted call. One that the log knows gets its old id, and its outcome if any."""
        if call.ticket:
            if (call.parent, call.ticket) in self.open_calls:
                self.outcomes.take_up(call, self.open_calls.pop((call.parent, call.ticket)), runtime)
        elif (step := self._last_step.get(runtime.agent_id)) and runtime.conversation:
            last_message, waiting = step
            logged = next((each for each in waiting if each.event["check"] == call.check), None)
            if logged and runtime.conversation.messages[-1] is last_message:
                waiting.remove(logged)
                self.outcomes.take_up(call, logged, runtime)

    def scripts_of(self, runtime: Runtime) -> PastAgent:
        return self.past.agents.get(runtime.agent_id) or PastAgent()

    def replay_of(self, runtime: Runtime, run: LoggedRun) -> Replay:
        return Replay(self, runtime, run)

    def reopen(self, run: LoggedRun) -> None:
        """Note that a run goes on; if it failed for a setback, from just before that."""
        rewinds = run.can_rewind
        self.log.write({"type": "run_again", "id": run.id, "rewind": rewinds})
        if rewinds:
            run.rewind(self.log.earlier_bytes, self.log.earlier_bytes)

    def _take_back_answer(self, conversation: Conversation, answer_id: str | None) -> None:
        messages = conversation.messages
        asked = max((i for i, source in enumerate(conversation.sources) if source == "model"), default=0)
        later = range(asked + 1, len(messages))
        if answer_id and any(messages[i].get("tool_call_id") == answer_id for i in later):
            others = [i for i in later if messages[i].get("tool_call_id", answer_id) != answer_id]
            conversation.rewrite([*range(asked + 1), *others], reason="resume")
