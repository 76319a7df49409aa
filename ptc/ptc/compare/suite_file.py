"""Reads a user's suite, and says where it is wrong."""

import os
import re
from pathlib import Path

from msgspec import field

from ptc.compare.user_task import Check, UserTask
from ptc_runtime.config.documents import ConfigError, Document, Key, parse_yaml, read_file
from ptc_runtime.config.schema import read_record
from ptc_runtime.errors import PtcError
from ptc_runtime.settings import Section

_NAME = re.compile(r"\w[\w .-]{0,59}")


class Price(Section, frozen=True, kw_only=True):
    """For a million tokens. Without `cached`, those cost as much as other input."""

    input: float
    output: float
    cached: float | None = None


class TaskSpec(Section, frozen=True, kw_only=True):
    name: str
    prompt: str
    workspace: str | None = None
    tools: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    check: Check | None = None


class SuiteSpec(Section, frozen=True, kw_only=True):
    tasks: tuple[TaskSpec, ...]
    presets: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    repeats: int | None = None
    prices: dict[str, Price] = field(default_factory=dict)


def read_suite(path: Path) -> tuple[SuiteSpec, list[UserTask]]:
    """Paths in a suite are relative to it."""
    document = parse_yaml(read_file(path, may_be_pipe=False), str(path))
    suite = read_record(document, SuiteSpec)
    if not suite.tasks:
        raise ConfigError(f"{document.where(('tasks',))}: the suite has no tasks")
    tasks: dict[str, UserTask] = {}
    for position, spec in enumerate(suite.tasks):
        reader = _TaskReader(document, ("tasks", position), path.parent)
        reader.require(spec.name not in tasks, f"another task is named {spec.name!r}", "name")
        tasks[spec.name] = reader.task(spec)
    secrets = {path.resolve(), *(each for task in tasks.values() for each in task.withheld)}
    for task in tasks.values():
        task.withheld = secrets
    return suite, list(tasks.values())


class _TaskReader:
    def __init__(self, document: Document, key: Key, folder: Path) -> None:
        self._document, self._key, self._folder = document, key, folder

    def require(self, condition: object, problem: str, *key: str | int) -> None:
        if not condition:
            raise ConfigError(f"{self._document.where((*self._key, *key))}: {problem}")

    def task(self, spec: TaskSpec) -> UserTask:
        rule = "a name has up to 60 letters, digits, spaces, dots and dashes"
        self.require(_NAME.fullmatch(spec.name), rule, "name")
        self.require(spec.prompt.strip(), "the prompt is empty", "prompt")
        source = None if spec.workspace is None else self._path(spec.workspace, "folder", "workspace")
        plugins = [
            str(self._path(each, "file", "tools", i)) if each.endswith(".py") else each
            for i, each in enumerate(spec.tools)
        ]
        check = spec.check and self._check(spec.check, source)
        try:
            return UserTask(spec.name, spec.prompt, source, check, plugins, spec.needs)
        except PtcError as error:
            raise ConfigError(f"{self._document.where(self._key)}: {error}") from None

    def _check(self, check: Check, source: Path | None) -> Check:
        is_set = check.answer or check.answer_regex or check.files or check.unchanged or check.command.strip()
        self.require(is_set, "this check would pass anything; fill it in or remove it", "check")
        self.require(all(map(str.strip, check.answer)), "an answer is empty", "check", "answer")
        self.require(check.command or not check.uses, "`uses` is for a `command`", "check", "uses")
        try:
            re.compile(check.answer_regex)
        except (re.error, RecursionError, OverflowError) as error:
            self.require(False, f"answer_regex is not a regular expression: {error}", "check", "answer_regex")
        for key, paths in (("files", check.files), ("unchanged", check.unchanged)):
            for path in paths:
                is_inside = not os.path.isabs(path) and ".." not in Path(path).parts
                self.require(is_inside, f"{path} must be a path inside the workspace", "check", key)
        for i, path in enumerate(check.unchanged):
            is_there = source and os.path.exists(source / path)
            self.require(is_there, f"{path} is not in the task's workspace", "check", "unchanged", i)
        uses = [self._path(path, "file or folder", "check", "uses", i) for i, path in enumerate(check.uses)]
        self.require(len({p.name for p in uses}) == len(uses), "two of these have one name", "check", "uses")
        return Check(
            answer=check.answer,
            answer_regex=check.answer_regex,
            files={
                made: str(self._path(p, "file", "check", "files", made)) for made, p in check.files.items()
            },
            unchanged=check.unchanged,
            command=check.command,
            uses=tuple(map(str, uses)),
        )

    def _path(self, written: str, kind: str, *key: str | int) -> Path:
        path = self._folder / os.path.expanduser(written)
        is_there = ("file" in kind and os.path.isfile(path)) or ("folder" in kind and os.path.isdir(path))
        hint = "; write paths with /" if "\\" in written else ""
        self.require(is_there and written, f"there is no {kind} {written!r} in {self._folder}{hint}", *key)
        return path.resolve()
