"""Calls a tool the way that a model would under one presentation."""

from collections.abc import Callable
from typing import Any

from pydantic_core import to_jsonable_python

from ptc.sandbox import Sandbox
from ptc.testing.trace import Trace
from ptc_runtime.agent.text import bounded, call_text, value_text
from ptc_runtime.background import wait_for
from ptc_runtime.errors import PtcError, ToolError
from ptc_runtime.names import python_names
from ptc_runtime.tool import Tool, as_tool

_SCRIPT = """
try:
    outcome = await getattr(tools, name)(*positional, **named), None
except ToolError as error:
    outcome = None, (error.kind, error.tool)
outcome
"""


class ToolCaller:
    """`presentation` is "native" or "script". `text` is what a model would be shown of the last value."""

    def __init__(self, sandbox: Sandbox, presentation: str, trace: Trace) -> None:
        self.sandbox = sandbox
        self.presentation = presentation
        self.trace = trace
        self.text = ""

    def __call__(self, tool: str | Callable[..., Any], /, *positional: Any, **named: Any) -> Any:
        """Return the value as plain data, or raise ToolError. A function is mounted on first use."""
        runtime = self.sandbox.runtime
        wait_for(runtime.open())
        if isinstance(tool, str):
            mounted = runtime.find(tool)
        else:
            runtime.add_tool(mounted := as_tool(tool))
        call = self._call_natively if self.presentation == "native" else self._call_from_script
        return call(mounted, positional, named)

    def _call_natively(self, tool: Tool, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        runtime = self.sandbox.runtime
        try:
            arguments = tool.bind(positional, named)
        except ValueError as problem:
            raise tool.bad_arguments(problem) from None
        call = wait_for(runtime.call(tool.name, to_jsonable_python(arguments)))  # A model sends JSON.
        self.text = bounded(call_text(call), runtime)
        if call.error:
            raise call.error
        return call.value

    def _call_from_script(self, tool: Tool, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        name = python_names(self.sandbox.runtime.tools)[tool.name]
        result = self.sandbox.run(_SCRIPT, variables={"name": name, "positional": positional, "named": named})
        if result.error:
            raise PtcError(f"The script that calls {tool.name} failed: {result.error}")
        value, failure = result.value
        if failure:
            # The host's error leads on to the tool's own traceback.
            raise self.trace.named(tool.name)[-1].error or ToolError("It failed in the script", *failure)
        self.text = bounded(value_text(value), self.sandbox.runtime)
        return value
