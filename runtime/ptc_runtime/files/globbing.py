"""Finds the paths that match a glob pattern, listing each folder at most once on the way."""

import fnmatch
import re
import stat
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ptc_runtime.errors import ToolError
from ptc_runtime.files.disk import child_of, is_within
from ptc_runtime.files.workspace import Workspace

MAX_PATTERN = 4096
MAX_ALTERNATIVES = 256
GIT_DATA = "git's own data; name it in `path` to search it"

_WILD = re.compile(r"[*?\[{]")
_INNERMOST_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
_ANY_DEPTH = "**"

Steps = tuple[str, ...]


class Folder(NamedTuple):
    """The matches in one folder. `prefix` and a name make a path to show."""

    real: str
    prefix: str
    files: list[str]
    links: list[str]


class Deadline:
    """A thread can't be stopped from outside, so a search watches the time itself."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._end = time.monotonic() + seconds

    def check(self) -> None:
        if time.monotonic() > self._end:
            raise ToolError(
                f"The search took over {self._seconds:g} s. Narrow its path or pattern.", "timeout"
            )


def expand_braces(pattern: str) -> list[str]:
    if len(pattern) > MAX_PATTERN:
        raise ToolError(f"A glob pattern may have at most {MAX_PATTERN} characters", "limit")
    done, pending = [], [pattern]
    while pending:
        if braces := _INNERMOST_BRACES.search(text := pending.pop()):
            pending += [text[: braces.start()] + one + text[braces.end() :] for one in braces[1].split(",")]
        else:
            done.append(text)
        if len(done) + len(pending) > MAX_ALTERNATIVES:
            raise ToolError(f"A glob pattern may have at most {MAX_ALTERNATIVES} alternatives", "limit")
    return done


class Globber:
    """`skip(path, reason)` hears of whatever the pattern reached but the search could not look into."""

    def __init__(self, workspace: Workspace, deadline: Deadline, skip: Callable[[str, str], None]) -> None:
        self._workspace = workspace
        self._deadline = deadline
        self._skip = skip
        self._matchers: dict[str, Callable[[str], object]] = {}

    def find(self, patterns: list[str], base: str) -> Iterator[Folder]:
        """Patterns match files, or folders if they end in a slash."""
        starts: dict[str, set[Steps]] = {}
        for pattern in patterns:
            steps = [step for step in pattern.split("/") if step not in ("", ".")]
            fixed = 0
            while fixed < len(steps) - 1 and not _WILD.search(steps[fixed]):
                fixed += 1
            if ".." in steps[fixed:]:
                raise ToolError("In a glob pattern, .. can only come before the wildcards", "bad_arguments")
            if steps[-1:] == [_ANY_DEPTH]:
                steps.append("*")
            start = "/".join(["" if pattern.startswith("/") else base, *steps[:fixed], ""])
            if steps:
                starts.setdefault(start, set()).add((*steps[fixed:], *[""] * pattern.endswith("/")))
        for start, wanted in starts.items():
            try:
                real = self._workspace.locate(start)
            except FileNotFoundError, NotADirectoryError:
                continue
            shown = self._workspace.relative(real)
            yield from self._walk(real, "" if shown == "." else child_of(shown, ""), wanted)

    def _walk(self, top: str, top_prefix: str, top_wanted: set[Steps]) -> Iterator[Folder]:
        pending = [(top, top_prefix, top_wanted)]
        while pending:
            self._deadline.check()
            real, prefix, wanted = pending.pop()
            wanted = _with_no_depth(wanted)
            try:
                entries = self._workspace.list_located(real)
            except FileNotFoundError:
                continue
            except OSError as error:
                self._skip(prefix or ".", str(error.strerror))
                continue
            last_steps = {steps[0] for steps in wanted if len(steps) == 1}
            found = Folder(
                real, prefix, self._matching(last_steps, [n for n, k in entries if k == "file"]), []
            )
            for name, kind in entries:
                if kind == "file":
                    continue
                inner = self._inside(name, wanted)
                matches = bool(self._matching(last_steps, [name]))
                if not (inner or matches):
                    continue
                target: str | None = child_of(real, name)
                if kind == "symlink":
                    target, inner = self._through_link(found, name, matches, inner)
                elif kind == "other":
                    target = None
                    if matches:
                        self._skip(prefix + name, "not a regular file")
                elif name == ".git" and not any(steps[0] == name for steps in wanted):
                    target = None
                    self._skip(prefix + name, GIT_DATA)
                if target and ("",) in inner:
                    found.links.append(name + "/")
                if target and (inner := inner - {("",)}):
                    pending.append((target, f"{prefix}{name}/", inner))
            if found.files or found.links:
                yield found

    def _through_link(
        self, found: Folder, name: str, matches: bool, inner: set[Steps]
    ) -> tuple[str | None, set[Steps]]:
        """Return the folder to go on in, if any. As in a shell, `**` does not pass through a symlink."""
        try:
            target = self._workspace.locate(child_of(found.real, name))
            mode = self._workspace.disk.lstat(target).st_mode
        except OSError as error:
            self._skip(found.prefix + name, f"symlink: {error.strerror}")
            return None, inner
        if not stat.S_ISDIR(mode):
            if matches:
                found.links.append(name)
            return None, inner
        named = {steps for steps in inner if steps[0] != _ANY_DEPTH}
        if named != inner:
            self._skip(found.prefix + name, "symlink to a folder; name it in `path` to search it")
        return (None if is_within(found.real, target) else target), named

    def _inside(self, name: str, wanted: set[Steps]) -> set[Steps]:
        """What is left to match inside the folder `name`."""
        return {
            steps if steps[0] == _ANY_DEPTH else steps[1:]
            for steps in wanted
            if len(steps) > 1 and (steps[0] == _ANY_DEPTH or self._matching({steps[0]}, [name]))
        }

    def _matching(self, steps: set[str], names: list[str]) -> list[str]:
        if "*" in steps:
            return names
        matched: set[str] = set()
        for step in steps:
            if step not in self._matchers:
                self._deadline.check()
                # fnmatch's translation never backtracks far. A name such as [id].tsx also matches itself.
                self._matchers[step] = re.compile(f"{fnmatch.translate(step)}|{re.escape(step)}\\Z").match
            if len(steps) == 1:
                return list(filter(self._matchers[step], names))
            matched.update(filter(self._matchers[step], names))
        return sorted(matched)


def _with_no_depth(wanted: set[Steps]) -> set[Steps]:
    """`**` may also stand for no folder at all."""
    result = set(wanted)
    for steps in wanted:
        while steps[0] == _ANY_DEPTH:
            result.add(steps := steps[1:])
    return result
