"""One settings file or preset, read and checked."""

import functools
import os
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from ptc_runtime.config.documents import ConfigError, parse_yaml, read_file
from ptc_runtime.config.schema import Entry, entries_of
from ptc_sandbox.folders import home_folder

YAML_SUFFIXES = (".yml", ".yaml")
_PATH_LISTS = {("skills", "folders"), ("bash", "readable"), ("plugins",)}


class Level(IntEnum):
    """Later levels win. `NAMED` is a file whose path the user gave."""

    SHIPPED = 0
    USER = 1
    PROJECT = 2
    NAMED = 3


class Source(NamedTuple):
    path: Path
    level: Level
    content: bytes
    entries: tuple[Entry, ...]

    def entry(self, *key: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.key == key), None)


class Places(NamedTuple):
    """Where settings live. `workspace` is None when it has no settings of its own."""

    home: Path
    workspace: Path | None

    @classmethod
    def of(cls, workspace: str | os.PathLike[str] | None) -> Places:
        home = home_folder()
        root = None if workspace is None else Path(os.path.realpath(os.path.expanduser(workspace)))
        has_own = root is not None and os.path.isdir(root / ".ptc") and root / ".ptc" != home.resolve()
        return cls(home, root if has_own else None)

    def folders(self) -> dict[Level, Path]:
        return {Level.USER: self.home} | ({Level.PROJECT: self.workspace / ".ptc"} if self.workspace else {})

    def settings_files(self) -> list[Source]:
        found = ((level, yaml_files(folder).get("settings")) for level, folder in self.folders().items())
        return [self.read(path, level) for level, path in found if path]

    def read(self, path: Path, level: Level, is_preset: bool = False) -> Source:
        content = read_file(path, may_be_pipe=level is Level.NAMED)
        base = self.workspace if self.workspace and level is Level.PROJECT else path.parent
        entries = tuple(_with_paths(entry, base, level) for entry in _parsed(content, str(path), is_preset))
        return Source(path, level, content, entries)


def yaml_files(folder: Path) -> dict[str, Path]:
    """The YAML files of a folder by lower-case name, without the suffix."""
    try:
        names = sorted(os.listdir(folder))
    except FileNotFoundError, NotADirectoryError:
        return {}
    files: dict[str, Path] = {}
    for name in names:
        stem, suffix = os.path.splitext(name.lower())
        if suffix in YAML_SUFFIXES and not stem.startswith("."):
            if stem in files:
                raise ConfigError(f"{folder} has both {files[stem].name!r} and {name!r}; keep one")
            files[stem] = folder / name
    return files


@functools.lru_cache(maxsize=64)
def _parsed(content: bytes, source: str, is_preset: bool) -> list[Entry]:
    return entries_of(parse_yaml(content, source), is_preset)


def _with_paths(entry: Entry, base: Path, level: Level) -> Entry:
    """A relative path in a file must not depend on the folder that ptc was started in."""
    if (
        level is Level.PROJECT
        and entry.key[0] == "mcp_servers"
        and entry.value
        and entry.value.get("command")
    ):
        folder = os.path.expanduser(str(entry.value.get("cwd") or ""))
        return entry._replace(value=entry.value | {"cwd": folder if "${" in folder else str(base / folder)})
    if entry.key not in _PATH_LISTS:
        return entry

    def absolute(item: str) -> str:
        is_module = entry.key == ("plugins",) and "/" not in item and not item.endswith(".py")
        return item if is_module else os.path.normpath(base / os.path.expanduser(item))

    return entry._replace(value=[absolute(item) for item in entry.value])
