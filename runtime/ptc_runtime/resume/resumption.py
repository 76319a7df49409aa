"""What a reopened session takes over from the processes before it."""

import asyncio
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ptc_runtime.resume import CannotResume
from ptc_runtime.resume.outcomes import Outcomes
from ptc_runtime.resume.past import LoggedCall, LoggedRun, Past, PastAgent
from ptc_runtime.resume.replay import Replay
from ptc_runtime.resume.temp import take_back_temp
from ptc_runtime.resume.values import unflattened
from ptc_runtime.sessions.store import is_undone
from ptc_runtime.undo.pruning import PRUNED

if TYPE_CHECKING:
    from ptc_runtime.agent.conversation import Conversation
    from ptc_runtime.call import Call
    from ptc_runtime.runtime import Runtime
    from ptc_runtime.scripts.result import Result
    from ptc_runtime.sessions.log import SessionLog
    from ptc_sandbox.execution import OutputSink
    from ptc_sandbox.interpreter import Interpreter

_LOST_WITH_THE_PROCESS = {
    "shell": "The persistent shell was restarted: its working folder and variables are as new.",
    "job_start": "Background jobs ended when the session was interrupted.",
}


class Resumption:
    """Inside `carrying_on`, a replay that fails stops everything; outside, only variables are lost.

    With `force`, scripts are replayed even on another image, or without their temp files.
    """

    def __init__(self, root: Runtime, log: SessionLog, has_policy: bool) -> None:
        """`root` keeps the log from here on."""
        self.log = log
        self.past = past = Past(log)
        if missing := [name for name in past.header.get("tools", ()) if name not in root.tools]:
            raise CannotResume(
                f"Session {log.id} had the tool {missing[0]}. Give it again, with --tools or from Python."
            )
        if past.header.get("policy") and not has_policy:
            raise CannotResume(f"Session {log.id} had a `policy` callback. Resume it from Python, with one.")
        root.keep_log(log)
        session = root.session
        assert session.recorder
        self.outcomes = Outcomes(root, past)
        self.force = False
        self.open_calls: dict[tuple[int | None, int], LoggedCall | None] = {}
        self._root = root
        self._last_step: dict[int | None, tuple[object, list[LoggedCall]]] = {}
        self._going_on: dict[int, LoggedRun] = {}
        self._main_task: asyncio.Task[Any] | None = None
        self._failure: CannotResume | None = None
        self._temp_problem = past.temp and take_back_temp(root.workspace, past.temp)
        self._has_told_of_losses = self._has_told_of_undo = self._has_finished_script = False
        session.ids = itertools.count(past.last_id + 1)
        session.tokens, session.subagents = past.tokens, past.finished_subagents
        session.remembered = {key: unflattened(value) for key, value in past.remembered.items()}
        session.recorder.cut_short = past.has_work_left
        session.recorder.owes_temp_files = bool(self._temp_problem)

    @contextmanager
    def carrying_on(self) -> Iterator[None]:
        """Wraps the task that finishes what was interrupted."""
        if is_undone(self.log.id):
            raise CannotResume(
                f"Session {self.log.id} was undone, so the work in its log no longer stands. Run it afresh."
            )
        if (self.log.folder / PRUNED).exists() and self.past.has_work_left:
            raise CannotResume(f"The undo data of session {self.log.id} was pruned, and a resume needs it.")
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
                self._root.session.recorder.owes_temp_files = False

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
        past = self.past.agents.get(conversation.agent) or PastAgent()
        calls, past.calls = past.calls, {}
        last = next(reversed(past.runs), None)
        if last and last.can_rewind and (failed := calls.get(last.id)):
            failed.result = None
            self._take_back_answer(conversation, failed.answer_id)
        unanswered = {None, *(call["id"] for call in conversation.unanswered_calls())}
        waiting = [calls[number] for number in sorted(calls) if calls[number].answer_id in unanswered]
        for run in past.runs:
            if any(call.event["id"] == run.id and not call.is_finished for call in waiting):
                self._going_on[run.id] = run
        if waiting:
            self._last_step[conversation.agent] = conversation.messages[-1], waiting

    def drop_last_step(self) -> None:
        """The user has moved on, so what was interrupted stays so."""
        self.past.agents[None].calls = {}
        self._going_on.clear()
        self.tell_of_losses()
        if not self._has_told_of_undo and is_undone(self.log.id):
            self._root.notify("The file changes of this session's earlier turns were undone.")
        self._has_told_of_undo = True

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

    async def restore_variables(self, runtime: Runtime, interpreter: Interpreter) -> bool:
        """Replay, in silence, the runs whose variables were kept. True means that there were any."""
        past = self.past.agents.get(runtime.agent_id)
        if past is None or runtime.scripts.is_apart:
            return False
        runtime.scripts.runs = past.runs_made
        kept = [run for run in past.runs if run.is_kept and run is not self._going_on.get(run.id)]
        limits = runtime.settings.limits
        for run in kept:
            await interpreter.ready()
            replay = Replay(self, runtime, run)
            replay.check_possible(interpreter.identity)
            await replay.play_to_end(interpreter.execution(limits.timeout, limits.output_mb, None))
            interpreter.commit()
        return bool(kept)

    async def finish_script(self, on_output: OutputSink | None) -> Result:
        """For a session with no agent: go on with its last script, whose output is given from the start."""
        run, script = self.past.last_run, self.past.header.get("script")
        if self._has_finished_script or not (run or script):
            raise CannotResume(f"Session {self.log.id} has no script to carry on")
        self._has_finished_script = True
        with self.carrying_on():
            if run is None:  # It was killed before its script had begun.
                return await self._root.run_script(**unflattened(script), on_output=on_output)
            self._going_on[run.id] = run
            return await self._root.run_script("", run_id=run.id, on_output=on_output)

    def take_replay(self, runtime: Runtime, run_id: int, image: str) -> Replay | None:
        """If the run is in the log, it goes on: from its end, or from just before a setback that ended it."""
        run = self._going_on.pop(run_id, None) or self.past.runs_apart.pop(run_id, None)
        if run is None:
            return None
        replay = Replay(self, runtime, run)
        replay.check_possible(image)
        self.log.write({"type": "run_again", "id": run.id, "rewind": run.can_rewind})
        if run.can_rewind:
            run.rewind(self.log.earlier_bytes, self.log.earlier_bytes)
        return replay

    def _take_back_answer(self, conversation: Conversation, answer_id: str | None) -> None:
        messages = conversation.messages
        asked = max((i for i, source in enumerate(conversation.sources) if source == "model"), default=0)
        later = range(asked + 1, len(messages))
        if answer_id and any(messages[i].get("tool_call_id") == answer_id for i in later):
            others = [i for i in later if messages[i].get("tool_call_id", answer_id) != answer_id]
            conversation.rewrite([*range(asked + 1), *others], reason="resume")
