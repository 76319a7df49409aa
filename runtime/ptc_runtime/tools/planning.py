"""Tools for long work: a to-do list, plan mode, and a goal that keeps the agent going."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, TypedDict

from ptc_runtime.errors import ToolError
from ptc_runtime.plugin import Injection, Plugin
from ptc_runtime.tool import Context, tool

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime

_PLAN_MODE = (
    "Plan mode: nothing can be changed yet. Investigate, then put your plan to the user with exit_plan_mode."
)
_PLAN_MODE_OVER = "Plan mode is over."


class Todo(TypedDict):
    text: str
    status: Literal["pending", "active", "done"]


class Planning(Plugin):
    def __init__(self) -> None:
        self.todos: list[Todo] = []
        self.goal = ""
        self.rounds = 0
        self.is_planning = False
        self._was_compacted = False

    async def setup(self, runtime: Runtime) -> None:
        self.is_planning = runtime.settings.permissions.plan
        if kept := runtime.session.recall("planning"):
            self.todos, self.goal, self.rounds, was_planning = kept
            if was_planning != self.is_planning:
                (self.begin_plan if was_planning else self.end_plan)(runtime)

    def remember(self, runtime: Runtime) -> None:
        runtime.session.remember("planning", [self.todos, self.goal, self.rounds, self.is_planning])

    def begin_plan(self, runtime: Runtime) -> None:
        self.is_planning, runtime.mode = True, "read-only"
        self.remember(runtime)

    def end_plan(self, runtime: Runtime) -> None:
        self.is_planning, runtime.mode = False, runtime.settings.permissions.mode
        self.remember(runtime)

    def forget_context(self) -> None:
        self._was_compacted = True

    async def context(self, runtime: Runtime, prompt: str | None) -> Sequence[Injection]:
        was_compacted, self._was_compacted = self._was_compacted, False
        if prompt is not None and self.rounds:
            self.rounds = 0
            self.remember(runtime)
        injections = []
        if self.is_planning:
            injections.append(Injection("plan", _PLAN_MODE))
        elif not was_compacted and runtime.conversation and runtime.conversation.last_from("plan"):
            injections.append(Injection("plan", _PLAN_MODE_OVER))
        if was_compacted and self.todos:
            lines = [f"- [{item['status']}] {item['text']}" for item in self.todos]
            injections.append(Injection("todo", "\n".join(["Your to-do list:", *lines])))
        if was_compacted and self.goal:
            injections.append(Injection("goal", f"Your goal: {self.goal}"))
        return injections

    async def follow_up(self, runtime: Runtime, answer: str) -> Injection | None:
        most = runtime.settings.budget.goal_rounds
        if not self.goal:
            return None
        if self.rounds >= most:
            runtime.notify(f"The goal was given up after {most} rounds: {self.goal}")
            self.goal, self.rounds = "", 0
            self.remember(runtime)
            return None
        self.rounds += 1
        self.remember(runtime)
        text = f"Round {self.rounds} of {most} towards the goal: {self.goal}"
        return Injection("goal", f"{text}\nGo on, or set it to done or blocked.")


@tool(read_only=True, serial=True)
def todo(ctx: Context, items: list[Todo]) -> str:
    """Replace your to-do list."""
    planning = ctx.runtime.state(Planning)
    planning.todos = items
    planning.remember(ctx.runtime)
    return f"{sum(item['status'] == 'done' for item in items)} of {len(items)} done"


@tool(read_only=True, timeout=math.inf)
async def exit_plan_mode(ctx: Context, plan: str) -> str:
    """In plan mode, ask the user to approve your plan."""
    planning = ctx.runtime.state(Planning)
    if not planning.is_planning:
        raise ToolError("This session is not in plan mode")
    answer = await ctx.runtime.ask(f"{plan}\n\nCarry out this plan?", ("yes", "no"))
    if answer != "yes":
        reason = "Nobody approved the plan" if answer in (None, "no") else f"The user said: {answer}"
        raise ToolError(f"{reason}. Plan mode stays on.", "denied")
    planning.end_plan(ctx.runtime)
    return "Approved. Plan mode is off."


@tool(read_only=True, serial=True)
def goal(ctx: Context, objective: str = "", status: Literal["active", "done", "blocked"] = "active") -> str:
    """Set a goal; you are prompted to go on until you set it done or blocked."""
    planning = ctx.runtime.state(Planning)
    if status == "active" and not objective.strip():
        raise ToolError("An active goal needs an objective", "bad_arguments")
    # The count of rounds stays, so setting the goal again doesn't lift the bound.
    planning.goal = objective if status == "active" else ""
    planning.remember(ctx.runtime)
    return f"The goal is {status}"
