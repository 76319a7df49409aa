"""Every tool that is installed, and whether the settings in force mount it."""

from typing import NamedTuple

import msgspec

from ptc_runtime.errors import PtcError
from ptc_runtime.plugin_loader import LoadedPlugin, installed_plugins, load_plugin
from ptc_runtime.runtime import Runtime
from ptc_runtime.settings import Settings
from ptc_runtime.tool import Tool
from ptc_runtime.tools import BUILT_IN


class Entry(NamedTuple):
    tool: Tool
    plugin: str
    in_preset: bool


def inventory(runtime: Runtime) -> tuple[list[Entry], dict[str, str]]:
    """The mounted tools and then the others, and why each broken plugin failed. The runtime must be open."""
    plugins = [(spec, load_plugin(spec)) for spec in runtime.settings.plugins]
    failures = {}
    for name, plugin in [*_built_in(), *installed_plugins().items()]:
        if isinstance(plugin, PtcError):
            failures[name] = str(plugin)
        else:
            plugins.append((name, plugin))
    # A plugin reached by two names wraps its plain functions twice, so a tool is known by its function.
    known = {(t.name, t.function): (t, name) for name, p in plugins for t in p.tools if t.route_of is None}
    entries = []
    for tool in runtime.tools.values():
        _, plugin_name = known.pop((tool.name, tool.function), (tool, _late_origin(tool)))
        entries.append(Entry(tool, plugin_name, True))
    for tool, plugin_name in known.values():
        entries.append(Entry(tool, plugin_name, plugin_name == "built-in" and _awaits_model(tool, runtime)))
    return entries, failures


def with_named(settings: Settings, names: list[str]) -> Settings:
    """Settings that also mount the named tools and plugins, where they are installed."""
    tools, plugins = list(settings.tools), list(settings.plugins)
    for name in names:
        if name in BUILT_IN or any(t.name == name for spec in plugins for t in load_plugin(spec).tools):
            tools.append(name)
        elif plugin := plugin_named(name):
            plugins.append(plugin.name)
        elif any(t.name == name for p in working_plugins() for t in p.tools):
            tools.append(name)
    return msgspec.structs.replace(
        settings, tools=tuple(dict.fromkeys(tools)), plugins=tuple(dict.fromkeys(plugins))
    )


def plugin_named(name: str) -> LoadedPlugin | None:
    """None for a bare word that is no installed plugin: it may be a tool's name."""
    for installed in installed_plugins():
        if installed.replace("-", "_") == name.replace("-", "_"):
            return load_plugin(installed)
    return load_plugin(name) if "." in name or "/" in name else None


def working_plugins() -> list[LoadedPlugin]:
    return [plugin for plugin in installed_plugins().values() if isinstance(plugin, LoadedPlugin)]


def _built_in() -> list[tuple[str, LoadedPlugin | PtcError]]:
    found: list[tuple[str, LoadedPlugin | PtcError]] = []
    for module in dict.fromkeys(BUILT_IN.values()):
        try:
            found.append(("built-in", load_plugin(module)))
        except PtcError as error:
            found.append((module, error))
    return found


def _late_origin(tool: Tool) -> str:
    server = getattr(tool, "server", None)
    return f"mcp:{server.name}" if server else "added in setup"


def _awaits_model(tool: Tool, runtime: Runtime) -> bool:
    """`subagent` is in the preset even where no model has been named yet."""
    return tool.name in runtime.settings.tools and tool.name not in runtime.tools
