"""Which folders the programs on PATH need, without the credentials that lie beside them."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from ptc_sandbox.confine.paths import is_beneath
from ptc_sandbox.confine.system import FOLDERS

# Of the folder above a `bin`, only these: ~/.cargo also holds a token, and ~/.local every program's data.
_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
_ALL_OF_A_VENV = {*_PREFIX_PARTS, "share", "CACHEDIR.TAG", ".gitignore", ".lock"}
# An installation with one of these holds nothing else: conda, a JDK, Go, Homebrew.
_MARKS_OF_A_WHOLE_PREFIX = ("conda-meta", "jmods", "pkg/tool", "Cellar")
_PARTS_OF_A_WHOLE_PREFIX = (
    "share",
    "ssl",
    "conf",
    "jmods",
    "release",
    "pkg",
    "src",
    "go.env",
    "Cellar",
    "opt",
)


class _Manager(NamedTuple):
    """A version manager, whose programs on PATH start others that lie under `root`."""

    on_path: str
    variable: str
    root: str
    parts: tuple[str, ...] = ("",)


_MANAGERS = (
    _Manager(".pyenv", "PYENV_ROOT", ".pyenv"),
    _Manager(".rbenv", "RBENV_ROOT", ".rbenv"),
    _Manager(".nodenv", "NODENV_ROOT", ".nodenv"),
    _Manager(".asdf", "ASDF_DATA_DIR", ".asdf"),
    _Manager(".volta", "VOLTA_HOME", ".volta"),
    _Manager(".cargo", "RUSTUP_HOME", ".rustup"),
    _Manager(".local/share/mise", "MISE_DATA_DIR", ".local/share/mise", ("installs", "shims")),
    _Manager(".local/bin", "UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    _Manager(".local/bin", "PYTHONUSERBASE", ".local", ("lib",)),
)


class Toolchains(NamedTuple):
    readable: tuple[str, ...]
    variables: dict[str, str]


def find_toolchains(workspace: str | None) -> Toolchains:
    roots = tuple(os.environ.get(manager.variable) for manager in _MANAGERS)
    return _find(os.environ.get("PATH", os.defpath), os.path.expanduser("~"), roots, workspace)


@lru_cache(maxsize=16)
def _find(path: str, home: str, roots: tuple[str | None, ...], workspace: str | None) -> Toolchains:
    search = _Search(home, workspace)
    entries = [os.path.normpath(entry) for entry in path.split(os.pathsep) if os.path.isabs(entry)]
    variables = {}
    for manager, moved in zip(_MANAGERS, roots, strict=True):
        root = moved or os.path.join(home, manager.root)
        triggers = [os.path.join(home, manager.on_path), *([moved] if moved else [])]
        if os.path.isdir(root) and (moved or any(is_beneath(entry, triggers) for entry in entries)):
            variables[manager.variable] = root
            for part in manager.parts:
                search.add(os.path.join(root, part))
    for entry in (*entries, os.path.join(sys.prefix, "bin"), os.path.join(sys.base_prefix, "bin")):
        search.add_programs(entry)
    return Toolchains(tuple(search.found), variables)


class _Search:
    def __init__(self, home: str, workspace: str | None) -> None:
        self.found: list[str] = []
        self._home = os.path.realpath(home)
        self._workspace = [workspace] if workspace else []
        self._seen: set[str] = set()

    def add(self, path: str) -> None:
        path = os.path.normpath(path)
        if os.path.exists(path) and self._is_eligible(path) and not is_beneath(path, self.found):
            self.found.append(path)

    def add_programs(self, folder: str) -> None:
        if folder in self._seen or not os.path.isdir(folder) or not self._is_eligible(folder):
            return
        self._seen.add(folder)
        if os.path.basename(folder) in ("bin", "sbin", "condabin"):
            self._add_prefix(os.path.dirname(folder))
        self.add(folder)
        for program in _link_targets(folder):
            if os.path.basename(os.path.dirname(program)) == "bin":
                self.add_programs(os.path.dirname(program))
            else:
                self.add(program)

    def _add_prefix(self, prefix: str) -> None:
        if os.path.realpath(prefix) == self._home:
            return
        with suppress(OSError):
            if "pyvenv.cfg" in (names := set(os.listdir(prefix))) and names <= _ALL_OF_A_VENV:
                self.add(prefix)
        whole = any(os.path.exists(os.path.join(prefix, mark)) for mark in _MARKS_OF_A_WHOLE_PREFIX)
        for part in _PREFIX_PARTS + (_PARTS_OF_A_WHOLE_PREFIX if whole else ()):
            self.add(os.path.join(prefix, part))

    def _is_eligible(self, path: str) -> bool:
        """A command can make links in the workspace, so none that passes through it is followed."""
        real = os.path.realpath(path)
        if is_beneath(self._home, [real]) or (
            is_beneath(real, FOLDERS) and not is_beneath(real, [self._home])
        ):
            return False
        return not leads_through(path, self._workspace)


def leads_through(path: str, folders: list[str], hops: int = 40) -> bool:
    """Whether resolving an absolute path enters one of the folders at any step."""
    here = "/"
    for name in path.split("/"):
        step = os.path.normpath(os.path.join(here, name))
        if is_beneath(step, folders):
            return True
        if os.path.islink(step) and (
            not hops or leads_through(os.path.join(here, os.readlink(step)), folders, hops - 1)
        ):
            return True
        here = os.path.realpath(step)
    return False


def _link_targets(folder: str) -> Iterator[str]:
    """Where a venv's `python` or a program installed by pipx really is, and each link on the way."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink() and os.path.isfile(entry) and os.access(entry, os.X_OK):
                yield os.path.normpath(os.path.join(os.path.realpath(folder), os.readlink(entry)))
