"""Writes a tool's signature and docstring."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ptc_runtime.names import python_names
from ptc_runtime.stubs.annotations import TYPING_NAMES, Annotator, ClassAnnotator, note
from ptc_runtime.wording import one_line

if TYPE_CHECKING:
    from ptc_runtime.tool import JsonSchema, Tool

STUB_HEADER = f"""\
# mypy: disable-error-code="empty-body"
from __future__ import annotations
import builtins, typing
from typing import {", ".join(TYPING_NAMES)}
"""

_LONGEST_DEFAULT = 60


def signature(tool: Tool) -> str:
    """One line that stands by itself, such as `tools.read(path: str, offset: int = 1) -> str`."""
    name = python_names([tool.name])[tool.name]
    return f"tools.{name}{_parameters_and_result(tool, Annotator())}"


def shape(schema: JsonSchema, root: JsonSchema | None = None) -> str:
    """One line such as `list[{path: str, line?: int}]`. `root` is the document that holds `schema`."""
    annotator = Annotator()
    annotator.enter(root or schema)
    return annotator.annotation(schema, "")


def stubs(tools: Iterable[Tool], among: Iterable[str] = ()) -> str:
    """The members of `tools` as Python. `among` names other tools, whose spellings these must avoid."""
    tools = list(tools)
    spellings = python_names({*among, *(tool.name for tool in tools)})
    annotator = ClassAnnotator(set(spellings.values()))
    parts = []
    for tool in tools:
        head = f"async def {spellings[tool.name]}{_parameters_and_result(tool, annotator)}:"
        parts += [*annotator.take_declarations(), head + _body(tool, annotator)]
    return "\n".join(parts)


def _parameters_and_result(tool: Tool, annotator: Annotator) -> str:
    annotator.enter(tool.parameters)
    properties, required = annotator.properties(tool.parameters)
    spellings = python_names(tool.parameter_names)
    parameters: list[str] = []
    after_default = False
    for name, spelling in spellings.items():
        schema = properties.get(name)
        members = annotator.members(schema, name)
        parameter = f"{spelling}: {' | '.join(members)}"
        if name == tool.variadic:
            parameter = f"*{spelling}: {' | '.join(annotator.members((schema or {}).get('items'), name))}"
        elif name not in required:
            parameter += f" = {_default(schema, members)}"
            after_default = True
        elif after_default and not any(each.startswith("*") for each in parameters):
            parameters.append("*")
        parameters.append(parameter)
    if tool.parameters.get("additionalProperties", False) is not False:
        rest = "more"
        while rest in spellings.values():
            rest += "_"
        parameters.append(f"**{rest}: {annotator.spell('Any')}")
    annotator.enter(tool.returns)
    return f"({', '.join(parameters)}) -> {annotator.annotation(tool.returns, tool.name)}"


def _default(schema: Any, members: list[str]) -> str:
    """The default as a literal, where it is short and fits the declared type."""
    if not isinstance(schema, dict) or "default" not in schema:
        return "..."
    value = schema["default"]
    if not isinstance(value, str | int | float | None) or len(repr(value)) > _LONGEST_DEFAULT:
        return "..."
    if isinstance(value, float) and not math.isfinite(value):
        return "..."
    kind = "None" if value is None else type(value).__name__
    fits = (
        kind in members
        or "Any" in members
        or (kind == "int" and "float" in members)
        or any(
            repr(value) in member.removeprefix("Literal[").removesuffix("]").split(", ")
            for member in members
            if member.startswith("Literal[")
        )
    )
    return repr(value) if fits else "..."


def _body(tool: Tool, annotator: Annotator) -> str:
    annotator.enter(tool.parameters)
    properties, _ = annotator.properties(tool.parameters)
    lines = [line for line in map(one_line, tool.description.splitlines()) if line]
    for name, spelling in python_names(tool.parameter_names).items():
        if text := note(properties.get(name)):
            lines.append(f"{spelling}: {text}")
    if not lines:
        return " ..."
    text = "\n  ".join(lines).replace("\\", "\\\\")
    if len(lines) == 1 and '"' not in text:
        return f'\n  "{text}"'
    text = text.replace('""', '"\\"')
    if text.endswith('"'):
        text += " "
    return f'\n  """{text}"""'
