"""Works out which tools and plugins a session has."""

import difflib
from collections.abc import Callable, Iterable, Mapping

from ptc_runtime.errors import PtcError
from ptc_runtime.plugin import Plugin
from ptc_runtime.plugin_loader import find_installed_tool, load_plugin
from ptc_runtime.settings import Settings
from ptc_runtime.tool import Tool, as_tool
from ptc_runtime.tools import BUILT_IN

Supplied = Callable[..., object] | type[Plugin] | Plugin


def assemble(
    settings: Settings, supplied: Iterable[Supplied]
) -> tuple[list[Tool], list[type[Plugin] | Plugin]]:
    """The tools in order, hidden routes included, and the plugins. A user's tool replaces a built-in one."""
    theirs: list[Tool] = []
    plugins: list[type[Plugin] | Plugin] = []
    for spec in (*settings.plugins, *(["ptc_runtime.mcp.plugin"] if settings.mcp_servers else ())):
        loaded = load_plugin(spec)
        theirs += loaded.tools
        plugins += loaded.classes
    if callable(supplied) or isinstance(supplied, str | Mapping):
        raise PtcError("`tools` is a list of functions. To rename one, use ptc.tool(function, name=...).")
    for item in supplied:
        if isinstance(item, Plugin) or (isinstance(item, type) and issubclass(item, Plugin)):
            theirs += map(as_tool, item.tools)
            plugins.append(item)
        elif callable(item):
            theirs.append(as_tool(item))
        else:
            raise PtcError(f"A tool is a function or a Plugin, not {item!r}")
    named: dict[str, Tool] = {}
    for tool in theirs:
        if named.setdefault(tool.name, tool).function != tool.function:
            raise PtcError(f"Two tools are called {tool.name}. Rename one with @ptc.tool(name=...).")
    if "run_code" in named:
        raise PtcError("The tool name run_code is ptc's own. Rename yours with @ptc.tool(name=...).")
    listed: list[Tool] = []
    for name in settings.tools:
        if name not in named:
            offering = load_plugin(BUILT_IN[name]) if name in BUILT_IN else find_installed_tool(name)
            if offering is None:
                close = difflib.get_close_matches(name, [*BUILT_IN, *named], 1)
                advice = f"Did you mean {close[0]}?" if close else "See `ptc tools list`."
                raise PtcError(f"The preset lists a tool {name}, which no plugin has. {advice}")
            listed += [tool for tool in offering.tools if name in (tool.name, tool.route_of)]
            plugins += offering.classes
    return [*listed, *named.values()], list(dict.fromkeys(plugins))
