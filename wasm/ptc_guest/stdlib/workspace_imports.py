"""Lets a script import modules and packages from the workspace."""

import ast
import importlib.machinery as machinery
import io
import os
import sys
import zipimport
from types import CodeType, ModuleType
from typing import Any

from ptc_guest import script
from ptc_guest.stdlib.files import gate, library

_import_system: Any = sys.modules["_frozen_importlib_external"]
# Each loaded module's path, with the version that the file had then.
_loaded: dict[str, tuple[str, tuple[int, ...] | None]] = {}


def _version(path: str) -> tuple[int, ...] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_mtime_ns, found.st_size, found.st_ino


class _SourceLoader(machinery.SourceFileLoader):
    """Neither reads nor leaves a `__pycache__`."""

    def get_code(self, fullname: str) -> CodeType:
        _loaded[fullname] = self.path, _version(self.path)
        source: Any = self.get_data(self.path)
        for rewrite in script.rewrites:
            source = rewrite(ast.parse(source, self.path), self.path)
        return self.source_to_code(source, self.path)


class _Finder(machinery.FileFinder):
    def find_spec(self, fullname: str, target: ModuleType | None = None) -> machinery.ModuleSpec | None:
        # The library tries for modules that the guest lacks, which no workspace file should stand in for.
        if fullname in sys.stdlib_module_names:
            return None
        # A folder's time is too coarse to show a file that the script has just written.
        self.invalidate_caches()
        return super().find_spec(fullname, target)


def _path_hook(folder: str) -> _Finder:
    where = os.path.abspath(folder)
    if where != gate.root and (library.holds(where) or not os.path.isdir(where)):
        raise ImportError("not a workspace folder", path=folder)
    return _Finder(folder, (_SourceLoader, [".py"]))


def install() -> None:
    sys.dont_write_bytecode = True


def begin_run(setup: dict[str, Any]) -> None:
    if _path_hook not in sys.path_hooks:
        _import_system._os, _import_system._io = os, io
        zipimport._io = io  # type: ignore[attr-defined]
        sys.path_hooks.insert(0, _path_hook)
    # Last, so that a workspace's `types.py` or `numpy.py` can't break a library.
    if setup["cwd"] and setup["cwd"] not in sys.path:
        sys.path.append(setup["cwd"])
        sys.path_importer_cache.pop(setup["cwd"], None)
    if "rehearsal" not in setup and any(_version(path) != version for path, version in _loaded.values()):
        _forget_modules()


def _forget_modules() -> None:
    """After an edit, an import must give the new code, also where it comes through another module."""
    for name in _loaded:
        module = sys.modules.pop(name, None)
        parent, _, child = name.rpartition(".")
        if module and getattr(sys.modules.get(parent), child, None) is module:
            delattr(sys.modules[parent], child)
    _loaded.clear()
