"""Finds plugins and collects what they offer: by entry point, module name or file."""

import importlib
import importlib.util
import inspect
import os
import sys
import zlib
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ptc_runtime.errors import PtcError
from ptc_runtime.plugin import Plugin
from ptc_runtime.tool import Tool, as_tool
from ptc_runtime.type_hints import written_annotations

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "ptc.plugins"
_plugin_folders: set[str] = set()


@dataclass(frozen=True)
class LoadedPlugin:
    """`tools` includes those that its classes list."""

    name: str
    tools: list[Tool]
    classes: list[type[Plugin]]


def load_plugin(spec: str) -> LoadedPlugin:
    """`spec` is a .py file, a module, or the name of an entry point in the group `ptc.plugins`."""
    if spec.lower().endswith(".py") or os.sep in spec:
        path = Path(spec).expanduser().resolve()
        if path.is_dir():
            if not (path / "__init__.py").exists() and path.name in _entry_points():
                return _load_entry_point(path.name)  # The project folder of an installed plugin.
            path /= "__init__.py"
        if not path.is_file():
            raise PtcError(f"The plugin {spec} failed to load: there is no file {path}")
        status = path.stat()
        return _load_file(spec, path, (status.st_mtime_ns, status.st_size))
    if not spec.startswith("ptc_runtime.") and not _is_installed(spec):
        nearby = Path(*spec.split("."))
        for path in (Path(f"{nearby}.py"), nearby / "__init__.py"):
            if path.is_file():
                return load_plugin(str(path))
    return _load_named(spec)


def installed_plugins() -> dict[str, LoadedPlugin | PtcError]:
    """Each plugin that a package declares by entry point, or why it failed to load."""
    plugins: dict[str, LoadedPlugin | PtcError] = {}
    for name in _entry_points():
        try:
            plugins[name] = _load_entry_point(name)
        except PtcError as error:
            plugins[name] = error
    return plugins


def find_installed_tool(name: str) -> LoadedPlugin | None:
    """The installed plugin that has this tool. If none has and one is broken, that is the likely cause."""
    plugins = installed_plugins().values()
    having = [p for p in plugins if isinstance(p, LoadedPlugin) and any(t.name == name for t in p.tools)]
    if len(having) > 1:
        names = " and ".join(plugin.name for plugin in having)
        raise PtcError(f"The plugins {names} each have a tool {name}. Choose one under `plugins` instead.")
    if not having and (broken := [str(p) for p in plugins if isinstance(p, PtcError)]):
        raise PtcError("\n".join([f"No working plugin has a tool {name}.", *broken]))
    return having[0] if having else None


def plugin_presets() -> list[Path]:
    """The preset files of the installed plugins that load."""
    plugins = [plugin for plugin in installed_plugins().values() if isinstance(plugin, LoadedPlugin)]
    return [Path(path) for plugin in plugins for cls in plugin.classes for path in cls.presets]


@cache
def _entry_points() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points

    return dict(sorted({entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP)}.items()))


@cache
def _load_entry_point(name: str) -> LoadedPlugin:
    try:
        target = _entry_points()[name].load()
    except (Exception, SystemExit) as error:
        raise _failure(name, error) from error
    return _collect(name, target)


def _is_installed(spec: str) -> bool:
    """A file beside some plugin that was loaded earlier does not count, though it can be imported."""
    places = [folder for folder in sys.path if folder not in _plugin_folders]
    return spec in _entry_points() or PathFinder.find_spec(spec.partition(".")[0], places) is not None


@cache
def _load_named(spec: str) -> LoadedPlugin:
    # Only a name with no dot can be mistaken for an unrelated module, such as a plugin called `calendar`.
    if "." not in spec and spec in _entry_points():
        return _load_entry_point(spec)
    try:
        module = importlib.import_module(spec)
    except ModuleNotFoundError as error:
        if not f"{spec}.".startswith(f"{error.name}."):
            raise _failure(spec, error) from error
        if spec in _entry_points():
            return _load_entry_point(spec)
        raise PtcError(
            f"The plugin {spec} failed to load: no installed plugin, module or file has that name"
        ) from None
    except (Exception, SystemExit) as error:
        raise _failure(spec, error) from error
    return _collect(spec, module)


@cache
def _load_file(spec: str, path: Path, version: tuple[int, int]) -> LoadedPlugin:
    # Its own name could replace a real module, as a file called json.py would.
    name = f"ptc_plugin_{zlib.crc32(bytes(path)):08x}"
    module_spec = importlib.util.spec_from_file_location(name, path, loader=SourceFileLoader(name, str(path)))
    if module_spec is None or path.suffix.lower() != ".py":
        raise PtcError(f"The plugin {spec} failed to load: it is not a .py file")
    module = sys.modules[name] = importlib.util.module_from_spec(module_spec)
    folder = str(path.parent.parent if path.name == "__init__.py" else path.parent)
    if folder not in sys.path:
        _plugin_folders.add(folder)
        sys.path.append(folder)  # Last, so that it finds its neighbours and they hide nothing.
    try:
        # Compiled here because an import would leave __pycache__ in the user's folder.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise _failure(spec, error) from error
    return _collect(spec, module)


def _collect(name: str, target: Any) -> LoadedPlugin:
    is_module = isinstance(target, ModuleType)
    members = list(vars(target).values()) if is_module else [target]
    classes = [m for m in members if isinstance(m, type) and issubclass(m, Plugin) and m is not Plugin]
    classes = [c for c in dict.fromkeys(classes) if not any(c in other.__mro__[1:] for other in classes)]
    if is_module and not target.__name__.startswith("ptc_runtime."):
        # A class of ptc's own is imported to be looked up, not to be run a second time.
        classes = [cls for cls in classes if not cls.__module__.startswith("ptc_runtime.")]
    offered = [m for m in members if isinstance(m, Tool)] + [tool for cls in classes for tool in cls.tools]
    if not offered and not classes:
        offered = [m for m in members if inspect.isfunction(m) and (not is_module or _is_offered(m, target))]
    if not offered and not classes:
        raise PtcError(f"The plugin {name} offers nothing: it has no tool, typed function or Plugin class")
    tools = [as_tool(candidate) for candidate in dict.fromkeys(offered)]
    names = [tool.name for tool in tools]
    if twice := sorted({each for each in names if names.count(each) > 1}):
        raise PtcError(f"The plugin {name} failed to load: it has two tools called {twice[0]}")
    return LoadedPlugin(name, tools, classes)


def _is_offered(function: Any, module: ModuleType) -> bool:
    if hasattr(module, "__all__"):
        return function.__name__ in module.__all__
    is_public = function.__name__.isidentifier() and not function.__name__.startswith("_")
    return is_public and function.__module__ == module.__name__ and bool(written_annotations(function))


def _failure(name: str, error: BaseException) -> PtcError:
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if f.filename != __file__ and "importlib" not in f.filename]
    where = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    return PtcError(f"The plugin {name} failed to load: {type(error).__name__}: {error}{where}")
