"""Tools to look into the runtime, and to make tools during a session."""

import math
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from ptc_runtime.errors import ToolError
from ptc_runtime.plugin import Plugin
from ptc_runtime.sandboxed_tool import sandboxed_tool
from ptc_runtime.stubs import signature, stubs
from ptc_runtime.tool import Context, tool
from ptc_sandbox.folders import home_folder

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime

_SETTINGS_SHOWN = (
    "preset",
    "presentation",
    "backend",
    "packages",
    "limits",
    "permissions",
    "budget",
    "context",
)
_REMEMBERED_AS = "defined_tools"
_PLUGIN = '''"""A tool that a model wrote. It runs in ptc's sandbox, as it did when it was saved."""

from ptc_runtime.sandboxed_tool import sandboxed_tool

saved = sandboxed_tool(
{lines}
)
'''


class _Sources(dict[str, str]):
    """The source of each tool that was defined in this session."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime.session.recall(_REMEMBERED_AS) or {})

    def __missing__(self, name: str) -> str:
        raise ToolError(f"{name} was not defined in this session", "not_found")


class DefinedTools(Plugin):
    """Brings them back in a resumed session."""

    async def setup(self, runtime: Runtime) -> None:
        for source in runtime.state(_Sources).values():
            runtime.add_tool(sandboxed_tool(source))


@tool(read_only=True)
def inspect_runtime(ctx: Context, topic: Literal["tools", "settings", "plugins"] = "tools") -> Any:
    """Show this session's tool signatures, settings or plugins."""
    runtime = ctx.runtime
    if topic == "tools":
        return stubs(runtime.tools.values())
    if topic == "plugins":
        return [type(plugin).__name__ for plugin in runtime.root.plugins]
    return {name: msgspec.to_builtins(getattr(runtime.settings, name)) for name in _SETTINGS_SHOWN}


@tool(read_only=True, serial=True)
def define_tool(ctx: Context, source: str) -> str:
    """Make the last function in Python `source` a tool, for this session. It needs types and a docstring.

    It runs in the sandbox, where it can `await tools.name(...)`. Defining a name again replaces it.
    """
    defined, sources = sandboxed_tool(source), ctx.runtime.state(_Sources)
    if defined.name == "run_code" or (defined.name in ctx.runtime.root.tools and defined.name not in sources):
        raise ToolError(
            f"There is a tool called {defined.name} already. Choose another name.", "bad_arguments"
        )
    declared = signature(defined)
    sources[defined.name] = source
    ctx.runtime.session.remember(_REMEMBERED_AS, dict(sources))
    ctx.runtime.add_tool(defined)
    return f"Defined {declared}"


@tool(read_only=True, serial=True)
def remove_tool(ctx: Context, name: str) -> str:
    """Remove a tool that was defined in this session."""
    sources = ctx.runtime.state(_Sources)
    if sources[name]:
        del sources[name]
    ctx.runtime.session.remember(_REMEMBERED_AS, dict(sources))
    ctx.runtime.remove_tool(name)
    return f"Removed {name}"


@tool(timeout=math.inf)
async def save_tool(ctx: Context, name: str) -> str:
    """Save a defined tool as a plugin file, if the user approves."""
    source = ctx.runtime.state(_Sources)[name]
    path = home_folder() / "plugins" / f"{name}.py"
    verb = "Replace the plugin" if path.exists() else "Save this tool as"
    if not await ctx.runtime.confirm(f"{source}\n\n{verb} {path}?"):
        raise ToolError("The user did not approve saving it", "denied")
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = "\n".join(f"    {line!r}" for line in source.splitlines(keepends=True))
    path.write_text(_PLUGIN.format(lines=lines), "utf-8")
    return f"Saved. The user can load it with --tools {path}"
