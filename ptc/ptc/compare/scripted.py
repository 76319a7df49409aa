"""Plays a task's solution as a model.

A solution is a generator: it yields the calls of one request, is sent the text of their results,
and returns its answer. It is given what a model would see and nothing else, so it can't know the answer.
"""

import re
from collections.abc import Callable, Generator
from dataclasses import dataclass

from ptc_runtime.errors import PtcError
from ptc_runtime.models.base import Message
from ptc_runtime.models.scripted import Answer, ScriptedCall, ScriptedModel, call


class Unable(PtcError):
    """The arm lacks a tool that the task or its scripted solution needs."""


@dataclass(frozen=True)
class View:
    """`prompt` is the task, or for a subagent what its parent asked."""

    prompt: str
    offered: tuple[str, ...]
    in_scripts: tuple[str, ...]

    def sh(self, command: str) -> ScriptedCall:
        return call("shell" if "shell" in self.offered else "bash", command=command)

    def either(self, preferred: ScriptedCall, command: str) -> ScriptedCall:
        return preferred if preferred.name in self.offered else self.sh(command)


Steps = Generator[list[ScriptedCall], list[str], str]
Solution = Callable[[View], Steps]


def run_code(code: str) -> list[ScriptedCall]:
    return [call("run_code", code=code)]


def play(solution: Solution) -> ScriptedModel:
    """The solution starts over for each request, so one model serves any number of subagents."""

    def respond(messages: list[Message], tools: list[Message]) -> Answer:
        first_reply = next((i for i, m in enumerate(messages) if m["role"] == "assistant"), len(messages))
        view = View(
            prompt=messages[first_reply - 1]["content"],
            offered=tuple(each["function"]["name"] for each in tools),
            in_scripts=tuple(re.findall(r"(?m)^async def (\w+)", messages[0]["content"])),
        )
        steps = solution(view)
        try:
            calls = next(steps)
            for results in _results_by_request(messages):
                calls = steps.send(results)
        except StopIteration as finished:
            return str(finished.value)
        except ValueError, LookupError, TypeError:
            return f"I could not use this result: {messages[-1]['content'][:500]}"
        _check_tools(calls, view)
        return calls

    return ScriptedModel(respond)


def _results_by_request(messages: list[Message]) -> list[list[str]]:
    results: list[list[str]] = []
    for message in messages:
        if message["role"] == "assistant":
            results.append([])
        elif message["role"] == "tool":
            results[-1].append(message["content"])
    return results


def _check_tools(calls: list[ScriptedCall], view: View) -> None:
    for each in calls:
        lacking = [] if each.name in view.offered else [each.name]
        if each.name == "run_code":
            used = re.findall(r"\btools\.(\w+)\(", str(each.arguments))
            lacking += [name for name in used if name not in view.in_scripts]
        if lacking:
            raise Unable(f"the scripted solution needs {lacking[0]}")
