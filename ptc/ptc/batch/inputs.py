"""What a batch runs over: files or rows, each with a key that is the same from run to run."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import Any, NamedTuple

from ptc.batch.rows import Row
from ptc_runtime.errors import PtcError, ToolError
from ptc_runtime.files.globbing import GIT_DATA, Deadline, Globber, expand_braces
from ptc_runtime.files.workspace import Workspace
from ptc_runtime.undo.states import State, current_state

MAX_INPUTS = 1_000_000

_SEARCH_SECONDS = 600


class Input(NamedTuple):
    """`item` is what the script or task gets. `name` is for messages."""

    key: str
    item: Any
    name: str
    is_file: bool = False


def row_inputs(rows: list[Row]) -> list[Input]:
    """A row is known by its content, so rows can be added, removed or sorted between runs."""
    seen: Counter[str] = Counter()
    inputs = []
    for line, value in rows:
        seen[content := json.dumps(value, sort_keys=True)] += 1
        inputs.append(Input(key_of(["row", content, seen[content]]), value, f"line {line}"))
    return inputs


def file_input(path: str) -> Input:
    return Input(key_of(["file", path]), path, path, is_file=True)


def key_of(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def matching_files(workspace: Workspace, patterns: list[str], notify: Callable[[str], object]) -> set[str]:
    def skip(path: str, reason: str) -> None:
        if reason != GIT_DATA:
            notify(f"Left out {path}: {reason}")

    found, wild = set(), []
    try:
        for pattern in patterns:
            if os.path.isfile(os.path.join(workspace.root or "", pattern)):  # The shell may have expanded it.
                workspace.locate(pattern)
                folder, name = os.path.split(pattern)
                found.add(workspace.relative(os.path.join(workspace.locate(folder or "."), name)))
            else:
                wild += expand_braces(pattern)
        for each in Globber(workspace, Deadline(_SEARCH_SECONDS), skip).find(wild, "."):
            found.update(each.prefix + name for name in each.files + each.links)
    except ToolError as error:
        raise PtcError(f"--glob: {error.message}") from None
    except OSError as error:
        raise PtcError(f"--glob: {error.filename}: {error.strerror}") from None
    return found


def without_files(workspace: Workspace, paths: set[str], others: Iterable[str]) -> set[str]:
    """`others` may be spelled any way, such as through a symlink."""
    return paths - {workspace.relative(os.path.realpath(other)) for other in others}


def state_of_input(workspace: Workspace, path: str) -> State | None:
    try:
        return current_state(workspace.disk, workspace.locate(path))
    except OSError:
        return None


def is_as_recorded(workspace: Workspace, path: str, known: list[State | None]) -> bool:
    """A file is read only if its size or time differs. One that has gone has nothing new to give."""
    try:
        info = workspace.stat(path)
    except OSError:
        return True
    states = [state for state in known if state]
    if any((state.size, state.mtime_ns) == (info.st_size, info.st_mtime_ns) for state in states):
        return True
    now = state_of_input(workspace, path)
    return now is not None and any(state.content and state.content == now.content for state in states)
