"""A server's tool behind the gate."""

import json
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from ptc_runtime.errors import ToolError
from ptc_runtime.mcp.loop import on_own_loop
from ptc_runtime.mcp.shapes import SeenShape
from ptc_runtime.names import python_names
from ptc_runtime.schema_check import SchemaCheck
from ptc_runtime.stubs.annotations import object_properties
from ptc_runtime.tool import Tool

if TYPE_CHECKING:
    from mcp import types

    from ptc_runtime.mcp.server import Server
    from ptc_runtime.runtime import Runtime

_KEYWORDS_THAT_ADD_NAMES = {"additionalProperties", "patternProperties", "anyOf", "oneOf", "if"}


class McpTool(Tool):
    """`on_new_shape` is called when a tool with no declared output type returns a shape not seen before."""

    def __init__(
        self, name: str, server: Server, definition: types.Tool, on_new_shape: Callable[[McpTool], None]
    ) -> None:
        super().__init__(
            self._call,
            name=name,
            description=definition.description or definition.title or "",
            read_only=bool(definition.annotations and definition.annotations.read_only_hint),
            timeout=server.config.tool_timeout,
            render=_render,
        )
        self.server = server
        self.definition = definition
        self.result_note = ""
        self._seen = SeenShape()
        self._on_new_shape = on_new_shape
        schema = {key: value for key, value in definition.input_schema.items() if key != "$schema"}
        self.parameters = {"type": "object", "properties": {}, **schema}
        self.returns = definition.output_schema
        self._properties, self._required = object_properties(schema, schema)
        names = [*self._properties, *sorted(self._required - self._properties.keys())]
        self.parameter_names = sorted(names, key=lambda name: name not in self._required)
        self._takes_other_names = not names or not _KEYWORDS_THAT_ADD_NAMES.isdisjoint(schema)

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        # Most servers would ignore a misspelt name, and answer another question than was meant.
        if not self._takes_other_names and (unknown := arguments.keys() - self.parameter_names):
            raise ValueError(f"there is no parameter {min(unknown)}")
        arguments = _as_json(arguments)
        problems = self._check.problems(arguments)
        # In Python, None is how an optional argument is left out.
        left_out = {p.path[0] for p in problems if p.path and arguments.get(p.path[0], ...) is None}
        if left_out := left_out - self._required:
            arguments = {name: value for name, value in arguments.items() if name not in left_out}
            problems = self._check.problems(arguments)
        if problems:
            raise ValueError("; ".join(problem.text for problem in problems[:5]))
        return arguments

    def invoke(self, runtime: Runtime, call_id: int, arguments: dict[str, Any]) -> Any:
        return self._call(**arguments)

    @cached_property
    def _check(self) -> SchemaCheck:
        return SchemaCheck(self.definition.input_schema)

    async def _call(self, /, **arguments: Any) -> Any:
        result = await on_own_loop(self.server.call(self.definition.name, arguments))
        if result.is_error:
            texts = [block.text for block in result.content if block.type == "text"]
            raise ToolError("\n".join(texts) or str(result.structured_content or "The server gave no reason"))
        value = _value(result)
        if self.definition.output_schema is None and self._seen.learn(value):
            self.result_note = f"tools.{python_names([self.name])[self.name]} was seen to return {self._seen}"
            self._on_new_shape(self)
        return value


def _as_json(arguments: dict[str, Any]) -> dict[str, Any]:
    """Refuses what JSON would change without a word: bytes into base64, or NaN into null."""

    def stand_in(value: Any) -> Any:
        if isinstance(value, bytes):
            raise TypeError("bytes can't be sent; decode them, or use base64 where the tool asks for it")
        return float(value) if isinstance(value, Decimal) else msgspec.to_builtins(value)

    try:
        text = json.dumps(arguments, ensure_ascii=False, allow_nan=False, default=stand_in)
    except TypeError as error:
        raise ValueError(error) from None
    return dict(json.loads(text.encode()))


def _value(result: types.CallToolResult) -> Any:
    if result.structured_content is not None:
        return result.structured_content
    texts = [block.text for block in result.content if block.type == "text"]
    if len(texts) == len(result.content):
        return "\n".join(texts)
    return [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]


def _render(value: Any, arguments: dict[str, Any]) -> str:
    if isinstance(value, list):
        value = [_without_binary(block) for block in value]
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _without_binary(block: Any) -> Any:
    """Base64 means nothing to a model as text, and would fill its context."""
    if not isinstance(block, dict):
        return block
    if block.get("type") in ("image", "audio") and "data" in block:
        return {**block, "data": "(left out)"}
    if block.get("type") == "resource" and "blob" in block.get("resource", ()):
        return {**block, "resource": {**block["resource"], "blob": "(left out)"}}
    return block
