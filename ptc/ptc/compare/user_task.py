"""A user's own task: a copy of their folder, judged by their checks."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ptc.compare.snapshot import take_snapshot
from ptc.compare.task import Outcome, Task, fresh_folder, require, require_said
from ptc.sandbox import Sandbox
from ptc_runtime.background import wait_for
from ptc_runtime.errors import PtcError, ToolError
from ptc_runtime.files.access import checked_root
from ptc_runtime.files.digest import digest
from ptc_runtime.files.text import text_of_file
from ptc_runtime.plugin_loader import load_plugin
from ptc_runtime.settings import Bash, Section, Settings
from ptc_runtime.toolset import Supplied

_SHOWN_OUTPUT = 500


class Check(Section, frozen=True, kw_only=True):
    """Every part that is given must hold. `files` maps what the agent makes to what it should equal."""

    answer: tuple[str, ...] = ()
    answer_regex: str = ""
    files: dict[str, str] = msgspec.field(default_factory=dict)
    unchanged: tuple[str, ...] = ()
    command: str = ""
    uses: tuple[str, ...] = ()


class UserTask(Task):
    """`withheld` are the files that would give the checks away. No copy of the workspace has them,
    a repository's history that may hold them, or the `earlier_reports`, which hold other trials' answers.
    """

    earlier_reports: Sequence[Path] = ()
    _snapshot: Path

    def __init__(
        self,
        name: str,
        prompt: str,
        source: Path | None,
        check: Check | None,
        plugins: Sequence[str] = (),
        needs: tuple[str, ...] = (),
    ) -> None:
        self.name, self.prompt, self.needs = name, prompt, needs
        self.source = source and Path(checked_root(str(source)))
        self.checks, self.is_checked = check or Check(), check is not None
        self.plugins = plugins
        self.withheld = {Path(path) for path in (*self.checks.files.values(), *self.checks.uses)}
        if self.source and (above := [p for p in self.withheld if self.source.is_relative_to(p)]):
            raise PtcError(f"{above[0]} is kept from the agent, so it can't hold the workspace")

    @property
    def withholds(self) -> bool:
        return any(self.source and path.is_relative_to(self.source) for path in self.withheld)

    def fingerprint(self) -> object:
        given = [Path(path) for path in (*self.checks.files.values(), *self.checks.uses)]
        contents = [digest(file.read_bytes()) for path in given for file in _files_in(path)]
        return self.name, self.prompt, self.source, self.checks, self.plugins, self.needs, contents

    def prepare(self, store: Path) -> None:
        if self.source:
            self._snapshot = store / digest(bytes(self.source))[:16]
            histories = {folder / ".git" for path in self.withheld for folder in path.parents}
            take_snapshot(self.source, self._snapshot, {*self.withheld, *histories, *self.earlier_reports})

    def populate(self, folder: Path) -> None:
        if self.source:
            shutil.copytree(self._snapshot, folder, symlinks=True, dirs_exist_ok=True)
            folder.chmod(0o700)

    def tools(self) -> list[Supplied]:
        supplied: list[Supplied] = []
        for plugin in map(load_plugin, self.plugins):
            supplied += [*plugin.tools, *plugin.classes]
        return supplied

    def check(self, outcome: Outcome) -> None:
        checks = self.checks
        for phrase in checks.answer:
            require_said(outcome.answer, phrase)
        pattern = checks.answer_regex
        require(re.search(pattern, outcome.answer), f"the answer does not match {pattern!r}")
        for made, expected in checks.files.items():
            is_same = _comparable(outcome.data(made)) == _comparable(Path(expected).read_bytes())
            require(is_same, f"{made} differs from {os.path.basename(expected)}")
        for original in (file for path in checks.unchanged for file in _files_in(self._snapshot / path)):
            name = str(original.relative_to(self._snapshot))
            require(outcome.data(name) == original.read_bytes(), f"{name} was changed")
        if checks.command:
            self._run_command(outcome)

    def _run_command(self, outcome: Outcome) -> None:
        """It may run what the agent wrote, so it is confined whatever mode the arm had."""
        with fresh_folder() as given:
            for path in map(Path, self.checks.uses):
                (shutil.copytree if path.is_dir() else shutil.copy2)(path, given / path.name)
            answer = given / ".answer"
            answer.write_text(outcome.answer, "utf-8", "replace")
            theirs = outcome.settings.bash
            readable = (*theirs.readable, str(given))
            bash = Bash(confinement=theirs.confinement, timeout=theirs.timeout, readable=readable)
            with Sandbox(workspace=outcome.folder, settings=Settings(tools=("bash",), bash=bash)) as box:
                variables = f"export CHECK={shlex.quote(str(given))} ANSWER={shlex.quote(str(answer))}"
                call = wait_for(box.runtime.call("bash", {"command": f"{variables}; {self.checks.command}"}))
        if call.error:
            require(
                call.error.kind not in ("timeout", "limit"), f"the check did not end: {call.error.message}"
            )
            raise PtcError(f"The check could not run: {call.error.message}")
        output = (call.value["stdout"] + call.value["stderr"]).strip()[-_SHOWN_OUTPUT:]
        status = call.value["exit_code"]
        require(status == 0, f"the check exited with {status}" + (f": {output}" if output else ""))


def _files_in(path: Path) -> list[Path]:
    """Python rewrites its caches whenever the code beside them runs."""
    found = (each for each in (path, *sorted(path.rglob("*"))) if "__pycache__" not in each.parts)
    return [each for each in found if each.is_file() and not each.is_symlink()]


def _comparable(data: bytes) -> str | bytes:
    """Text is compared without its BOM, its kind of line end, or line ends at its end."""
    try:
        return text_of_file(data, None, "").replace("\r\n", "\n").rstrip("\n")
    except ToolError:
        return data
