"""Allow, ask and deny rules."""

import contextlib
import os
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from ptc_runtime.call import Call
from ptc_runtime.gate import commands
from ptc_runtime.settings import Rule

if TYPE_CHECKING:
    from ptc_runtime.files.workspace import Workspace

Policy = Callable[[Call], str | bool | None]

# A rule for the tool on the right would be pointless if these could do the same.
_ALSO_UNDER = {"edit": "write", "job_start": "bash", "shell": "bash"}
# These show a file's content, or give it another name, so what may not be read may not be their `path`.
_REVEALING = frozenset({"edit", "fs.rename", "fs.link"})
_MOST_DOUBLE_STARS = 6
_NO_RULE = Rule(action="allow")


def capability(call: Call) -> str:
    """The name under which rules know a call: for a standard-library route, that of its tool."""
    return (call.tool and call.tool.route_of) or call.name


def deciding_rule(rules: Sequence[Rule], call: Call, workspace: Workspace) -> Rule:
    name = capability(call)
    names = {name, _ALSO_UNDER.get(name, name)}
    matching = [
        rule
        for rule in rules
        if any(fnmatchcase(each, rule.tool) for each in names)
        and all(_matches(rule, key, pattern, call, workspace) for key, pattern in rule.args.items())
    ]
    decided = _strongest(matching)
    if (
        call.name in _REVEALING
        and decided.action != "deny"
        and isinstance(path := call.args.get("path"), str)
    ):
        reading = ReadRules(rules, workspace)
        for reached in _reached(call, [path], workspace) if reading.apply else ():
            rule = reading.deciding(reached)
            if rule.action == "deny":
                return rule
            if rule.action == "ask" and rule.args and decided.action == "allow":
                decided = rule
    return decided


class ReadRules:
    """The rules on `read`, for the other ways to a file's content."""

    def __init__(self, rules: Sequence[Rule], workspace: Workspace) -> None:
        self._workspace = workspace
        self._rules = [
            (rule, _path_patterns(rule.args.get("path", "*"), workspace))
            for rule in rules
            if fnmatchcase("read", rule.tool) and rule.args.keys() <= {"path"}
        ]
        self.apply = any(rule.action != "allow" for rule, _ in self._rules)

    def deciding(self, path: str) -> Rule:
        readings = _shown_readings([path], self._workspace)
        return _strongest([rule for rule, patterns in self._rules if _fits(rule, readings, patterns)])


def _strongest(rules: list[Rule]) -> Rule:
    """Deny wins. Between ask and allow the narrower rule wins, and on a tie, ask."""
    return max(rules, key=lambda rule: (rule.action == "deny", _narrowness(rule)), default=_NO_RULE)


def _narrowness(rule: Rule) -> tuple[int, int, bool]:
    return (
        len(rule.args),
        len("".join([rule.tool, *rule.args.values()]).replace("*", "")),
        rule.action == "ask",
    )


def _matches(rule: Rule, key: str, pattern: str, call: Call, workspace: Workspace) -> bool:
    if key in call.args:
        value = (
            call.args[key]
            if key == "path" and type(call.args[key]) is str
            else call.valid.get(key, call.args[key])
        )
    elif call.tool and "default" in (declared := _declared(call, key)):
        value = declared["default"]
    else:
        return False
    if key == "path" and isinstance(value, str):
        paths = [value, *filter(None, [call.args.get("destination")])]
        readings = _shown_readings(_reached(call, paths, workspace), workspace)
        return _fits(rule, readings, _path_patterns(pattern, workspace))
    if key != "command" or not isinstance(value, str):
        return fnmatchcase(_text(value), pattern)
    if rule.action != "allow":
        return _fits(rule, commands.possible(value), [pattern])
    # A variable such as PATH or BASH_ENV could make an allowed command run something else.
    parts = None if call.args.get("env") else commands.certain(value)
    return pattern == "*" or (parts is not None and (value == pattern or _fits(rule, parts, [pattern])))


def _declared(call: Call, key: str) -> dict[str, Any]:
    assert call.tool
    declared = call.tool.parameters.get("properties", {}).get(key)
    return declared if isinstance(declared, dict) else {}


def _fits(rule: Rule, readings: Iterable[str], patterns: Iterable[str]) -> bool:
    """An argument may have several readings: an allow rule must fit them all, the others just one."""
    fitting = (any(fnmatchcase(reading, pattern) for pattern in patterns) for reading in readings)
    return all(fitting) if rule.action == "allow" else any(fitting)


def _reached(call: Call, paths: list[str], workspace: Workspace) -> list[str]:
    """Moving a folder reaches all that is in it."""
    below: list[str] = []
    if call.name == "fs.rename":
        with contextlib.suppress(OSError):
            source = workspace.locate(paths[0], follow=False)
            below = [inner.removeprefix(source) for inner, _ in workspace.disk.walk(source)]
    return [path + rest for path in paths for rest in ("", *below)]


def _path_patterns(pattern: str, workspace: Workspace) -> set[str]:
    """A folder covers what is in it, and `**/` may stand for no folder at all."""
    if not pattern.strip("*"):
        return {"*"}
    spellings = _shown_readings([os.path.expanduser(pattern)], workspace)
    if pattern.startswith("*"):
        spellings.add(pattern)
    for _ in range(min(pattern.count("**/"), _MOST_DOUBLE_STARS)):
        spellings |= {each.replace("**/", folders, 1) for each in spellings for folders in ("", "*/")}
    return spellings | {"[!/]*" if each == "." else f"{each.rstrip('/')}/*" for each in spellings}


def _shown_readings(paths: list[str], workspace: Workspace) -> set[str]:
    return {workspace.relative(reading) for path in paths for reading in path_readings(path, workspace)}


def path_readings(path: str, workspace: Workspace) -> set[str]:
    """The absolute path as it is written, and where its symlinks lead."""
    absolute = os.path.join(workspace.root or "/", path)
    readings = {os.path.normpath(absolute)}
    with contextlib.suppress(OSError, ValueError):
        readings.add(os.path.realpath(absolute))
    if workspace.preview:  # It has symlinks that the disk doesn't.
        with contextlib.suppress(OSError):
            readings.add(workspace.locate(absolute))
    return readings


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
