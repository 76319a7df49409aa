"""Decides whether a call may run, and asks the user where a rule says to."""

import errno
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING

from ptc_runtime.call import Call, spelled
from ptc_runtime.errors import ToolError
from ptc_runtime.gate.rules import Policy, ReadRules, capability, deciding_rule, path_readings
from ptc_runtime.person import APPROVAL_OPTIONS, Question
from ptc_runtime.settings import Rule
from ptc_runtime.tool import Tool

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime

_LONGEST_SHOWN_ARGUMENT = 10_000


def denial(message: str) -> ToolError:
    return ToolError(message, "denied", errno=errno.EACCES)


class Permissions:
    """Shared by an agent and its subagents, so a child never has more than its parent."""

    def __init__(self, runtime: Runtime, policy: Policy | None) -> None:
        self._root = runtime
        self._rules = runtime.settings.permissions.rules
        self._policy = policy
        self._for_session: set[tuple[str, int]] = set()
        # One open() is several calls, and "once" must cover them all.
        self._for_file: set[tuple[object, ...]] = set()

    def check(self, runtime: Runtime, tool: Tool, call: Call) -> None:
        """Raise a denial, or mark the call as needing approval."""
        if tool.route_of == "":
            return
        if tool.route_of and tool.route_of not in runtime.tools:
            if not self._stays_in_temp(call):
                raise denial(f"This session has no `{tool.route_of}` capability")
            return
        if not (tool.read_only or tool.confined):
            if self._root.mode == "read-only":
                raise denial("This session is read-only, and the tool may have effects")
            if preview := self._root.dry_run and self._root.workspace.preview:
                preview.mark_incomplete(f"{tool.name} was refused, since its effects can't be previewed")
                raise denial(
                    "This is a dry run, and the tool's effects can't be previewed, so it was not run"
                )
        if (self._rules or self._policy) and not (tool.route_of and self._stays_in_temp(call)):
            self._apply_rules(call)

    async def approve(self, call: Call) -> None:
        person = self._root.person
        question = Question(
            f"Allow {spelled(call.name, call.args, _LONGEST_SHOWN_ARGUMENT)}?", APPROVAL_OPTIONS, call
        )
        scope = self._scope(call, deciding_rule(self._rules, call, self._root.workspace))
        answer = await person.ask(question, lambda: self._is_granted(call, scope))
        if answer not in ("once", "yes", "session"):
            raise denial(
                "The user refused this call"
                if person.present
                else "It needs approval, and nobody is there to ask"
            )
        if answer == "session":
            self._for_session.add(scope)
        elif call.name.startswith("fs."):
            self._for_file.add(_file_key(call))

    def unreadable(self) -> Callable[[str], bool] | None:
        """For a tool that reads many files: tells which of them a rule on `read` keeps from it."""
        reading = ReadRules(self._rules, self._root.workspace)

        def is_kept(path: str) -> bool:
            rule = reading.deciding(path)
            is_unasked = (
                rule.action == "ask" and bool(rule.args) and ("read", id(rule)) not in self._for_session
            )
            return rule.action == "deny" or is_unasked

        return is_kept if reading.apply else None

    def _apply_rules(self, call: Call) -> None:
        rule = deciding_rule(self._rules, call, self._root.workspace)
        if rule.action == "deny":
            raise denial("A permission rule denies this call")
        action = self._consult_policy(call) or rule.action
        if action == "ask":
            call.needs_approval = not self._is_granted(call, self._scope(call, rule))
        elif action == "deny":
            raise denial("The permission policy denies this call")

    def _consult_policy(self, call: Call) -> str | None:
        answer = self._policy(call) if self._policy else None
        if isinstance(answer, bool):
            return "allow" if answer else "deny"
        if answer in (None, "allow", "ask", "deny"):
            return answer
        if inspect.iscoroutine(answer):
            answer.close()
            raise denial('The permission policy must be a sync function. Return "ask" to await `ask`')
        raise denial(f'The permission policy gave {answer!r}, not "allow", "ask", "deny" or None')

    def _scope(self, call: Call, rule: Rule) -> tuple[str, int]:
        """Approving `git push` for the session must not approve what another rule asks about."""
        return capability(call), id(rule)

    def _is_granted(self, call: Call, scope: tuple[str, int]) -> bool:
        return scope in self._for_session or (
            call.name.startswith("fs.") and _file_key(call) in self._for_file
        )

    def _stays_in_temp(self, call: Call) -> bool:
        paths = [call.args[key] for key in ("path", "destination") if key in call.args]
        inside = self._root.workspace.temp + "/"
        return bool(paths) and all(
            f"{reading}/".startswith(inside)
            for path in paths
            for reading in path_readings(path, self._root.workspace)
        )


def _file_key(call: Call) -> tuple[object, ...]:
    is_content = (
        call.name in ("fs.open", "fs.write", "fs.write_at", "fs.truncate") or capability(call) == "read"
    )
    return call.parent, capability(call), call.args.get("path"), is_content or call.id
