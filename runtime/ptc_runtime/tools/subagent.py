"""The `subagent` tool: a child agent whose answer is a value."""

from __future__ import annotations

import json
import math
import re
from typing import TYPE_CHECKING, Any

from ptc_runtime.errors import ToolError
from ptc_runtime.tool import Context, tool

if TYPE_CHECKING:
    from ptc_runtime.agent.loop import AgentLoop
    from ptc_runtime.runtime import Runtime

_ANSWER_ATTEMPTS = 3
_ONLY_FOR_THE_FIRST_AGENT = {"ask_user", "present", "todo", "goal", "exit_plan_mode"}
_NOT_INHERITED = {"user", "model", "tool", "notice", "correction", "summary"}
_FENCED = re.compile(r"```(?:json)?\s*(.*?)```", re.DOTALL)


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
    from ptc_runtime.agent.loop import AgentLoop, BudgetSpent

    parent, budget = ctx.runtime, ctx.runtime.settings.budget
    check = None if schema is None else _checker(schema)
    child = parent.child(ctx.call_id, _child_tools(parent, tools))
    if child.depth > budget.subagent_depth:
        raise ToolError(f"Subagents may be {budget.subagent_depth} deep. Do this task yourself.", "limit")
    if parent.session.subagents >= budget.subagents:
        raise ToolError(f"The session has used its {budget.subagents:,} subagents", "limit")
    parent.session.subagents += 1
    try:
        earlier = parent.session.earlier_conversation(ctx.call_id)
        loop = AgentLoop(child, earlier)
        if earlier is None:
            _inherit(loop, parent, fork)
        if schema is not None:
            prompt += f"\n\nYour final message must be only JSON that fits this schema: {json.dumps(schema)}"
        for attempt in range(_ANSWER_ATTEMPTS):
            if attempt or earlier is None:
                await loop.tell(prompt)
            answer = await loop.work()
            if check is None:
                return answer
            try:
                return check(answer)
            except ValueError as problem:
                prompt = f"That answer does not fit the schema: {problem}. Answer again with only the JSON."
        raise ToolError(f"The subagent gave no usable answer. {prompt.partition('. Answer again')[0]}")
    except BudgetSpent as spent:
        raise ToolError(str(spent), "limit") from spent
    finally:
        await child.close()


def _child_tools(parent: Runtime, wanted: list[str] | None) -> list[str]:
    if wanted is not None:
        return [parent.find(name).name for name in wanted]
    return [name for name in parent.tools if name not in _ONLY_FOR_THE_FIRST_AGENT]


def _inherit(loop: AgentLoop, parent: Runtime, fork: bool) -> None:
    """A child has its parent's instructions and skills; a fork has the finished turns as well."""
    theirs, own = parent.conversation, loop.conversation
    if theirs is None:
        return
    end = len(theirs.messages) - bool(theirs.unanswered_calls())
    positions = [i for i in range(1, end) if fork or theirs.sources[i] not in _NOT_INHERITED]
    own.inherit(theirs, [0, *positions])
    system = {"role": "system", "content": loop.system_prompt()}
    if system != own.messages[0]:
        own.rewrite([(system, "system"), *range(1, len(own.messages))], reason="subagent")


def _checker(schema: dict[str, Any]) -> Any:
    import jsonschema
    import referencing

    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ToolError(f"`schema` is not a JSON schema: {error.message}", "bad_arguments") from None
    validator = kind(schema, registry=referencing.Registry())  # an empty one never fetches a $ref

    def check(answer: str) -> Any:
        try:
            value = json.loads(answer)
        except ValueError:
            is_bare_text = schema.get("type") == "string"
            value = answer.strip() if is_bare_text else json.loads([answer, *_FENCED.findall(answer)][-1])
        if error := jsonschema.exceptions.best_match(validator.iter_errors(value)):
            raise ValueError(f"at {error.json_path}, {error.message[:500]}")
        return value

    return check
