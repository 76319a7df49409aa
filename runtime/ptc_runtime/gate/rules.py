"""Allow, ask and deny rules."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from ptc_runtime.call import Call
from ptc_runtime.settings import Rule

if TYPE_CHECKING:
    from ptc_runtime.files.workspace import Workspace

Policy = Callable[[Call], str | None]

# A rule for the tool on the right would be pointless if these could do the same.
_ALSO_UNDER = {"edit": "write", "job_start": "bash", "shell": "bash"}
_SHELL_JOINTS = re.compile(r"[;&|\n`<>()]|\$\(")


def capability(call: Call) -> str:
    """The name under which rules know a call: for a standard-library route, that of its tool."""
    return (call.tool and call.tool.route_of) or call.name


def verdict(rules: Sequence[Rule], call: Call, workspace: Workspace) -> str:
    """Deny wins. Between ask and allow the narrower rule wins, and on a tie, ask."""
    name = capability(call)
    names = {name, _ALSO_UNDER.get(name, name)}
    matching = [
        rule
        for rule in rules
        if any(fnmatchcase(each, rule.tool) for each in names)
        and all(_matches(rule, key, pattern, call, workspace) for key, pattern in rule.args.items())
    ]
    if any(rule.action == "deny" for rule in matching):
        return "deny"
    return max(matching, key=_narrowness).action if matching else "allow"


def _narrowness(rule: Rule) -> tuple[int, int, bool]:
    return (
        len(rule.args),
        len("".join([rule.tool, *rule.args.values()]).replace("*", "")),
        rule.action == "ask",
    )


def _matches(rule: Rule, key: str, pattern: str, call: Call, workspace: Workspace) -> bool:
    """An argument may have several readings: an allow rule must fit them all, the others just one."""
    if key not in call.args:
        return False
    value = call.valid.get(key, call.args[key])
    if key == "path" and isinstance(value, str):
        paths = [value, *filter(None, [call.args.get("destination")])]
        readings = [
            reading for path in paths for reading in map(workspace.relative, path_readings(path, workspace))
        ]
        pattern = (
            workspace.relative(pattern).removeprefix("./")
            if os.path.isabs(pattern)
            else pattern.removeprefix("./")
        )
        # Moving or removing a folder reaches all that is in it.
        if rule.action != "allow" and call.name == "fs.rename":
            return any(fnmatchcase(path, pattern) or pattern.startswith(f"{path}/") for path in readings)
    elif key == "command" and isinstance(value, str):
        readings = [part.strip() for part in _SHELL_JOINTS.split(value) if part.strip()] or [value]
        if rule.action != "allow":
            readings.append(value)
    else:
        readings = [_text(value)]
    return (all if rule.action == "allow" else any)(fnmatchcase(reading, pattern) for reading in readings)


def path_readings(path: str, workspace: Workspace) -> set[str]:
    """The absolute path as it is written, and where its symlinks lead."""
    absolute = os.path.join(workspace.root or "/", path)
    readings = {os.path.normpath(absolute)}
    with contextlib.suppress(OSError, ValueError):
        readings.add(os.path.realpath(absolute))
    return readings


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
