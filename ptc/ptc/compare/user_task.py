"""A user's own task: a copy of their folder, judged by their checks."""

import os
import re
import shlex
import shutil
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from ptc.compare.task import Outcome, Task, fresh_folder, require
from ptc.sandbox import Sandbox
from ptc_runtime.background import wait_for
from ptc_runtime.errors import PtcError, ToolError
from ptc_runtime.files.access import checked_root
from ptc_runtime.files.text import text_of_file
from ptc_runtime.plugin_loader import load_plugin
from ptc_runtime.settings import Bash, Section, Settings
from ptc_runtime.toolset import Supplied

MAX_FILES = 200_000
MAX_BYTES = 2_000_000_000
_SHOWN_OUTPUT = 500
_COPIED_KINDS = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)


class Check(Section, frozen=True, kw_only=True):
    """Every part that is given must hold. `files` maps what the agent makes to what it should equal."""

    answer: tuple[str, ...] = ()
    answer_regex: str = ""
    files: dict[str, str] = msgspec.field(default_factory=dict)
    unchanged: tuple[str, ...] = ()
    command: str = ""
    uses: tuple[str, ...] = ()


class UserTask(Task):
    """`withheld` are the files that would give the checks away. No copy of the workspace has them."""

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

    def entries(self) -> Iterator[tuple[str, os.stat_result]]:
        """What is copied, each folder before its content. Git's history would still hold what is withheld."""
        if self.source is None:
            return
        left_out = {*map(str, self.withheld), *([f"{self.source}/.git"] if self.withholds else [])}
        folders, count, size = [str(self.source)], 0, 0
        while folders:
            for entry in sorted(os.scandir(folders.pop()), key=lambda entry: entry.name):
                status = entry.stat(follow_symlinks=False)
                if entry.path in left_out or stat.S_IFMT(status.st_mode) not in _COPIED_KINDS:
                    continue
                count, size = count + 1, size + status.st_size
                if count > MAX_FILES or size > MAX_BYTES:
                    raise PtcError(
                        f"{self.source} has over {MAX_FILES:,} files or {MAX_BYTES / 1e9:g} GB, and every "
                        "trial copies it. Choose a smaller workspace."
                    )
                if stat.S_ISDIR(status.st_mode):
                    folders.append(entry.path)
                yield os.path.relpath(entry.path, self.source), status

    def fingerprint(self) -> object:
        files = [(path, s.st_size, s.st_mtime_ns) for path, s in self.entries() if _is_users_file(path, s)]
        return self.name, self.prompt, self.checks, self.plugins, self.needs, files

    def populate(self, folder: Path) -> None:
        for path, status in self.entries():
            assert self.source
            original, copy = self.source / path, folder / path
            if stat.S_ISDIR(status.st_mode):
                copy.mkdir()
            elif stat.S_ISLNK(status.st_mode) and original.readlink().is_relative_to(self.source):
                copy.symlink_to(folder / original.readlink().relative_to(self.source))
            else:
                shutil.copy2(original, copy, follow_symlinks=False)

    def tools(self) -> list[Supplied]:
        supplied: list[Supplied] = []
        for plugin in map(load_plugin, self.plugins):
            supplied += [*plugin.tools, *plugin.classes]
        return supplied

    def check(self, outcome: Outcome) -> None:
        checks = self.checks
        for phrase in checks.answer:
            require(says(outcome.answer, phrase), f"the answer does not say {phrase!r}")
        pattern = checks.answer_regex
        require(re.search(pattern, outcome.answer), f"the answer does not match {pattern!r}")
        for made, expected in checks.files.items():
            is_same = _comparable(outcome.data(made)) == _comparable(Path(expected).read_bytes())
            require(is_same, f"{made} differs from {os.path.basename(expected)}")
        for path, status in self.entries() if checks.unchanged else ():
            if stat.S_ISREG(status.st_mode) and any(map(Path(path).is_relative_to, checks.unchanged)):
                assert self.source
                require(outcome.data(path) == (self.source / path).read_bytes(), f"{path} was changed")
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


def says(answer: str, phrase: str) -> bool:
    """Case and spacing are free, but 42 is not found in 142, 42.5, -42 or 1,042."""
    phrase = phrase.strip()
    words = r"\s+".join(map(re.escape, phrase.split()))
    before = "(?<![a-z0-9])" * bool(re.match("[A-Za-z0-9]", phrase[0]))
    before += r"(?<!\d[.,])(?<!(?<!\w)-)" * phrase[0].isdigit()
    after = "(?![a-z0-9])" * bool(re.match("[A-Za-z0-9]", phrase[-1])) + r"(?![.,]\d)" * phrase[-1].isdigit()
    return bool(re.search(before + words + after, answer, re.IGNORECASE))


def _is_users_file(path: str, status: os.stat_result) -> bool:
    return not stat.S_ISDIR(status.st_mode) and {".git", "__pycache__"}.isdisjoint(path.split("/"))


def _comparable(data: bytes) -> str | bytes:
    """Text is compared without its BOM, its kind of line end, or line ends at its end."""
    try:
        return text_of_file(data, None, "").replace("\r\n", "\n").rstrip("\n")
    except ToolError:
        return data
