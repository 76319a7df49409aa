"""From what the user asked for to the trials to run."""

import os
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import msgspec

from ptc.compare.bundled.suite import TASKS
from ptc.compare.suite_file import Price, SuiteSpec, read_suite
from ptc.compare.task import Task
from ptc.compare.trial import DEFAULT_TIMEOUT, Job, with_model
from ptc.compare.user_task import Check, UserTask
from ptc_runtime.config import load_settings, read_mcp_config
from ptc_runtime.config.documents import suggestion
from ptc_runtime.config.presets import is_path
from ptc_runtime.errors import PtcError
from ptc_runtime.files.digest import digest
from ptc_runtime.models.endpoint import find_endpoint
from ptc_runtime.settings import Settings

SCRIPTED = "scripted"
MAX_TRIALS = 20_000
_DEFAULT_PRESETS = ("standard", "ptc")
_BUNDLED_PRESETS = (*_DEFAULT_PRESETS, "minimal", "creator")


class Request(msgspec.Struct, kw_only=True):
    """Stored for a resume, so paths are absolute. No `suite` and no `prompt` mean the bundled suite."""

    workspace: str
    seed: int
    suite: str | None = None
    prompt: str | None = None
    check: Check | None = None
    only: list[str] = []
    presets: list[str] = []
    models: list[str] = []
    is_live: bool = False
    repeats: int | None = None
    timeout: float = DEFAULT_TIMEOUT
    prices: dict[str, Price] = {}
    earlier_reports: list[str] = []
    patches: list[str] = []
    mcp_config: str | None = None
    flags: dict[str, Any] = {}


@dataclass
class Plan:
    """The first arm is the baseline."""

    request: Request
    title: str
    tasks: list[Task]
    arms: dict[str, Settings]
    repeats: int
    prices: dict[str, Price]

    @property
    def trial_count(self) -> int:
        return len(self.tasks) * len(self.arms) * self.repeats

    def jobs(self, comparison: str | None = None) -> list[Job]:
        """Shuffled, so that a server's warm cache or slow hour favours no arm."""
        jobs = [
            Job(task, arm, settings, repeat, self.request.timeout, comparison)
            for task in self.tasks
            for arm, settings in self.arms.items()
            for repeat in range(1, self.repeats + 1)
        ]
        Random(self.request.seed).shuffle(jobs)
        return jobs

    def fingerprint(self) -> str:
        """Budgets, retries and the like are in it too, since they change results."""
        return digest(ascii(([task.fingerprint() for task in self.tasks], self.arms, self.repeats)).encode())


def make_plan(request: Request) -> Plan:
    title, suite, tasks = _tasks(request)
    for task in tasks:
        if isinstance(task, UserTask):
            task.earlier_reports = [Path(path) for path in request.earlier_reports]
    is_bundled = not (request.suite or request.prompt)
    names = [task.name for task in tasks]
    for name in request.only:
        if name not in names:
            raise PtcError(f"There is no task {name!r}; {suggestion(name, names)}")
    tasks = [task for task in tasks if task.name in (request.only or names)]

    models = request.models or list(suite.models)
    if is_bundled and not models and not request.is_live:
        models = [SCRIPTED]
    if SCRIPTED in models and not is_bundled:
        raise PtcError("Only the bundled suite has scripted solutions. Name a real model with --model.")
    beside_suite = os.path.dirname(request.suite or "")
    presets = request.presets or [absolute_preset(each, beside_suite) for each in suite.presets]
    if not presets:
        presets = list(_BUNDLED_PRESETS if models == [SCRIPTED] else _DEFAULT_PRESETS)
    arms = _arms(request, presets, models)

    repeats = request.repeats or suite.repeats or (3 if models == [SCRIPTED] else 5)
    if (count := repeats * len(tasks) * len(arms)) > MAX_TRIALS:
        raise PtcError(f"That would be {count:,} trials, and the limit is {MAX_TRIALS:,}")
    used = sorted({settings.model.name or SCRIPTED for settings in arms.values()})
    for name in request.prices.keys() - {"", *used}:
        raise PtcError(f"--price names the model {name!r}, which no arm uses; {suggestion(name, used)}")
    given = {
        name: request.prices.get(name) or request.prices.get("") or suite.prices.get(name) for name in used
    }
    return Plan(request, title, tasks, arms, repeats, {name: price for name, price in given.items() if price})


def absolute_preset(choice: str, folder: str = "") -> str:
    return os.path.abspath(os.path.join(folder, os.path.expanduser(choice))) if is_path(choice) else choice


def _tasks(request: Request) -> tuple[str, SuiteSpec, list[Task]]:
    if request.suite:
        suite, tasks = read_suite(Path(request.suite))
        return os.path.basename(request.suite), suite, [*tasks]
    if request.prompt:
        task = UserTask("task", request.prompt, Path(request.workspace), request.check)
        return "one task", SuiteSpec(tasks=()), [task]
    return "bundled suite", SuiteSpec(tasks=()), [kind(request.seed) for kind in TASKS]


def _arms(request: Request, presets: list[str], models: list[str]) -> dict[str, Settings]:
    flags = request.flags | {"mcp_servers": request.mcp_config and read_mcp_config(request.mcp_config)}
    arms: dict[str, Settings] = {}
    for model in models or [""]:
        for preset in presets:
            settings = load_settings(preset, request.workspace, request.patches, flags)
            if model:
                settings = with_model(settings, None if model == SCRIPTED else model)
            if model != SCRIPTED:
                find_endpoint(settings)  # A missing name or key is said once, before any trial.
            name = f"{settings.preset} @ {model}" if len(models) > 1 else settings.preset
            if name in arms:
                raise PtcError(f"Two arms would be named {name!r}. Give each preset and model once.")
            arms[name] = settings
    return arms
