"""The `subagent` tool: a child agent whose answer is a value."""

import json
import math
from typing import TYPE_CHECKING, Any

from ptc_runtime.errors import ToolError
from ptc_runtime.tool import Context, tool

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime

_ANSWER_ATTEMPTS = 3
_ONLY_FOR_THE_FIRST_AGENT = {"ask_user", "present", "todo", "goal", "exit_plan_mode"}


@tool(confined=True, timeout=math.inf)
async def subagent(
    ctx: Context,
    prompt: str,
    schema: dict[str, Any] | None = None,
    fork: bool = False,
    tools: list[str] | None = None,
) -> Any:
    """Have a child agent do a task, and get its answer: a str, or a value that fits the JSON `schema`.

    It sees only `prompt`, or with `fork` this conversation too. `tools` narrows its tools.
    """
    from ptc_runtime.agent.child import child_loop
    from ptc_runtime.agent.loop import BudgetSpent

    parent, budget = ctx.runtime, ctx.runtime.settings.budget
    expected = None
    if schema is not None:
        from ptc_runtime.agent.answer import AnswerSchema, Misfit

        expected = AnswerSchema(schema)
        prompt += f"\n\nYour final message must be only JSON that fits this schema: {json.dumps(schema)}"
    child = parent.child(ctx.call_id, _child_tools(parent, tools))
    if child.depth > budget.subagent_depth:
        raise ToolError(f"Subagents may be {budget.subagent_depth} deep. Do this task yourself.", "limit")
    if parent.session.subagents >= budget.subagents:
        raise ToolError(f"The session has used its {budget.subagents:,} subagents", "limit")
    parent.session.subagents += 1
    async with child_loop(parent, child, fork) as (loop, has_begun):
        for attempt in range(_ANSWER_ATTEMPTS):
            if attempt or not has_begun:
                await loop.tell(prompt)
            try:
                answer = await loop.work()
            except BudgetSpent as spent:
                raise ToolError(str(spent), "limit") from spent
            if expected is None:
                return answer
            try:
                return expected.value_of(answer)
            except Misfit as misfit:
                problem = f"That answer does not fit the schema: {misfit}."
                prompt = f"{problem} Answer again with only the JSON."
    raise ToolError(f"The subagent gave no usable answer. {problem}")


def _child_tools(parent: Runtime, wanted: list[str] | None) -> list[str]:
    names = parent.tools if wanted is None else [parent.find(name).name for name in wanted]
    return [name for name in names if name in parent.tools and name not in _ONLY_FOR_THE_FIRST_AGENT]
