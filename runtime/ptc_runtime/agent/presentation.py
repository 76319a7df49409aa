"""How a model sees the tools: as native calls, or as functions inside `run_code`."""

import json
import math
import re
from typing import TYPE_CHECKING, Any

from ptc_runtime.agent.text import bounded, call_text, run_text
from ptc_runtime.call import Call
from ptc_runtime.errors import PtcError, ToolError
from ptc_runtime.plugin_loader import load_plugin
from ptc_runtime.stubs import over_budget, tool_prompt
from ptc_runtime.tool import Context, Tool, tool

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime

_SCRIPT_RULES = """\
Work by writing Python for run_code; put a whole job in one script where you can.
- It is CPython with the standard library{packages}, and no network.{routes}
- Top-level await and return work. Variables last between runs. A run has {timeout:g} s, plus tool time.
- You see only what is printed and the last expression, so filter and aggregate in the script.
- `tools` is predefined. Await each call, as `await tools.name(...)`; asyncio.gather runs many at once. \
Results are Python values, never truncated. A failed call raises ToolError (.tool, .kind)."""
_NATIVE_RULES = "Use the tools to do the work, and make independent calls together. Long results are cut."


@tool(confined=True, timeout=math.inf)
async def run_code(ctx: Context, code: str) -> str:
    """Run a Python script that can call `tools`. Gives back its output and the last expression's value."""
    return run_text(await ctx.runtime.scripts.run(code, ctx.call_id))


class Presentation:
    """What is advertised and what can be called both come from `offered`."""

    def __init__(self, runtime: Runtime, scripted: bool | None = None) -> None:
        settings = runtime.settings
        self._runtime = runtime
        self.uses_scripts = settings.presentation == "ptc" if scripted is None else scripted
        if missing := [n for n in settings.native_tools if n not in runtime.root.tools]:
            raise PtcError(f"native_tools names {missing[0]}, which this session doesn't have")
        if self.uses_scripts and over_budget(runtime.tools.values(), settings.context.stub_bytes):
            for finder in load_plugin("ptc_runtime.tools.discovery").tools:
                runtime.add_tool(finder)

    @property
    def offered(self) -> dict[str, Tool]:
        """By the name on the wire, which providers restrict."""
        tools = self._runtime.tools
        if self.uses_scripts:
            kept = {name: tools[name] for name in self._runtime.settings.native_tools if name in tools}
            tools = {"run_code": run_code, **kept}
        offered: dict[str, Tool] = {}
        for name, each in tools.items():
            wire_name = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:64]
            while wire_name in offered or (wire_name != name and wire_name in tools):
                wire_name = f"{wire_name[:56]}_{len(offered)}"
            offered[wire_name] = each
        return offered

    def definitions(self) -> list[dict[str, Any]]:
        return [
            {
                "type": "function",
                "function": {"name": name, "description": t.description, "parameters": t.parameters},
            }
            for name, t in self.offered.items()
        ]

    def prompt(self) -> str:
        runtime, settings = self._runtime, self._runtime.settings
        if not self.uses_scripts:
            return _NATIVE_RULES if len(runtime.tools) > 1 else ""
        routes = ""
        if "read" in runtime.tools:
            routes = " open(), pathlib, os" + (" and subprocess" if "bash" in runtime.tools else "")
            routes += " work, in the workspace."
        packages = f" and {', '.join(settings.packages)}" if settings.packages else " only"
        rules = _SCRIPT_RULES.format(packages=packages, routes=routes, timeout=settings.limits.timeout)
        in_scripts = [each for name, each in runtime.tools.items() if name not in settings.native_tools]
        return f"{rules}\n```python\n{tool_prompt(in_scripts, settings.context.stub_bytes)}\n```"

    def admit(self, name: str, arguments: str | dict[str, Any] | None) -> Call:
        """`arguments` is as the model wrote it, so it may not be JSON at all."""
        try:
            parsed = (
                json.loads(arguments.strip() or "{}", strict=False)
                if isinstance(arguments, str)
                else arguments or {}
            )
            problem = "" if isinstance(parsed, dict) else "they are not a JSON object"
        except (ValueError, RecursionError) as error:
            parsed, problem = {}, f"they are not valid JSON ({error})"

        def find(name: str) -> Tool:
            found = self._find(name)
            if problem:
                raise ToolError(f"Bad arguments: {problem}. Send the call again.", "bad_arguments")
            return found

        return self._runtime.admit(name, {} if problem else parsed, find)

    async def answer(self, calls: list[Call]) -> list[str]:
        return [self.text(call) for call in await self._runtime.run_calls(calls)]

    def text(self, call: Call) -> str:
        return bounded(call_text(call), self._runtime)

    def _find(self, name: str) -> Tool:
        if found := self.offered.get(name):
            return found
        if self.uses_scripts:
            example = f"await tools.{name.removeprefix('tools.')}(...)" if name else "tools"
            raise ToolError(
                f"Only run_code can be called directly. Put {example} in its code.", "unknown_tool"
            )
        return self._runtime.find(name)
