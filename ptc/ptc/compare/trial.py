"""One trial: an agent on a fresh workspace, then the checker, then figures from the session's log."""

import asyncio
import importlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ptc.agent import Agent
from ptc.compare.bundled.base import BundledTask
from ptc.compare.folders import traces_folder
from ptc.compare.report import Status, Trial
from ptc.compare.scripted import Unable, play
from ptc.compare.task import Outcome, Task, Wrong, fresh_folder
from ptc.context_report import first_request
from ptc.sandbox import Sandbox
from ptc_runtime.background import on_thread
from ptc_runtime.errors import PtcError
from ptc_runtime.models.base import ContextOverflow, ModelError
from ptc_runtime.sessions.log import read_events
from ptc_runtime.sessions.summary import summarise
from ptc_runtime.settings import Settings

DEFAULT_TIMEOUT = 900.0
_LONGEST_TEXT = 2000
_warm: set[object] = set()


@dataclass(frozen=True)
class Job:
    """With no model in `settings`, the task's scripted solution plays.

    Its session is kept in the folder of its `comparison`, or with none, among the user's own.
    """

    task: Task
    arm: str
    settings: Settings
    repeat: int = 1
    timeout: float = DEFAULT_TIMEOUT
    comparison: str | None = None

    @property
    def id(self) -> str:
        return f"{self.task.name}/{self.arm}/{self.repeat}"

    def trial(self, status: Status, reason: str = "") -> Trial:
        task, reason = self.task.name, reason[:_LONGEST_TEXT]
        return Trial(id=self.id, task=task, arm=self.arm, repeat=self.repeat, status=status, reason=reason)


def with_model(settings: Settings, name: str | None) -> Settings:
    return msgspec.structs.replace(settings, model=msgspec.structs.replace(settings.model, name=name))


async def run_trial(job: Job) -> Trial:
    await _warm_up(job.settings)
    task, model = job.task, None
    if not job.settings.model.name:
        assert isinstance(task, BundledTask)
        model = play(task.solve)
    with fresh_folder() as folder:
        await on_thread(task.populate, folder)
        session = job.comparison and traces_folder(job.comparison) / os.urandom(8).hex()
        details = {"title": f"compare: {job.id}", "folder": session}
        async with Agent(None, model, folder, task.tools(), settings=job.settings, details=details) as agent:
            trial, answer = await _attempt(agent, job)
            tools, log = tuple(agent.runtime.tools), agent.runtime.log
        assert log
        trial.session, trial.answer = log.id, answer[:_LONGEST_TEXT]
        summary = summarise(log.folder)
        if trial.status == "unchecked" and task.is_checked:
            outcome = Outcome(answer, folder, job.settings, tools, summary.calls, summary.subagents)
            try:
                await on_thread(task.check, outcome)
                trial.status = "passed"
            except Wrong as wrong:
                trial.status, trial.reason = "failed", str(wrong)[:_LONGEST_TEXT]
    if trial.status not in ("unable", "error"):
        usage = summary.usage
        trial.estimated = usage.estimated
        trial.figures = {"requests": summary.requests, **_calls_and_time(log.folder)}
        trial.figures |= {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
        if not usage.estimated:
            trial.figures["cached_tokens"] = usage.cached_tokens
    return trial


async def _attempt(agent: Agent, job: Job) -> tuple[Trial, str]:
    """A failure of the model is the arm's result. A failure of its server or of the set-up is not."""
    try:
        await agent.loop()
    except PtcError as error:
        return job.trial("error", str(error)), ""
    if lacking := [name for name in job.task.needs if name not in agent.runtime.tools]:
        return job.trial("unable", f"needs {', '.join(lacking)}"), ""
    try:
        async with asyncio.timeout(job.timeout):
            return job.trial("unchecked"), (await agent.arun(job.task.prompt)).text
    except TimeoutError:
        return job.trial("failed", f"no answer within {job.timeout:g} s"), ""
    except Unable as error:
        return job.trial("unable", str(error)), ""
    except PtcError as error:
        is_outage = isinstance(error, ModelError) and not isinstance(error, ContextOverflow)
        return job.trial("error" if is_outage else "failed", str(error)), ""


def _calls_and_time(session: Path) -> dict[str, float]:
    """A model makes the outer calls, and a script the nested ones."""
    runs: set[int] = set()
    figures: dict[str, float] = {"outer_calls": 0, "nested_calls": 0}
    times = []
    for event in read_events(session, without=("turn", "clock", "result")):
        if event["type"] == "run":
            runs.add(event["id"])
        elif event["type"] == "call":
            figures["nested_calls" if event["parent"] in runs else "outer_calls"] += 1
        elif event["type"] in ("session", "end"):
            times.append(event["time"])
    return figures | {"seconds": round(times[-1] - times[0], 4)}


async def _warm_up(settings: Settings) -> None:
    """What a process pays only once must not fall on whichever arm happens to come first."""
    key = (settings.preset, settings.backend, settings.packages, bool(settings.model.name))
    if key in _warm:
        return
    _warm.add(key)
    if settings.model.name:
        importlib.import_module("openai.resources.chat")
    with fresh_folder() as folder, suppress(PtcError):  # The trial itself reports the cause.
        await first_request(msgspec.structs.replace(settings, mcp_servers={}), str(folder), "-")
        async with Sandbox(workspace=folder, backend=settings.backend, packages=settings.packages) as box:
            await box.runtime.call("bash", {"command": "true"})
            if settings.presentation == "ptc":
                await box.arun("import os; os.listdir()")
