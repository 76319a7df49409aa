"""Records which of a workspace's files the user has vouched for, by their exact content."""

import hashlib
import json
import os
import shlex
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from ptc_runtime.config.neighbours import with_neighbours
from ptc_runtime.config.schema import Entry
from ptc_runtime.config.sources import Level, Places, Source
from ptc_runtime.own_files import make_home_folder, write_whole

VERSION = 1
_SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".jar")


class Trust:
    """One record for each file, under ptc's home, which no tool can write to."""

    def __init__(self, places: Places, workspace: str | os.PathLike[str] | None) -> None:
        self.warnings: list[str] = []
        self._places = places
        self._workspace = places.workspace or workspace
        self._doubted: set[Path] = set()

    @property
    def advice(self) -> str:
        workspace = shlex.quote(str(self._workspace))
        return f"read the file, then run: ptc config trust --workspace {workspace}"

    def warn(self, text: str) -> None:
        # The text names files, whose names are the workspace's to choose.
        shown = "".join(c if c.isprintable() else "?" for c in f"{text}; {self.advice}")
        self.warnings.append(shown)

    def doubt(self, source: Source) -> None:
        """An untrusted file chose this one, and must not gain its grants that way."""
        self._doubted.add(source.path)

    def covers(self, source: Source) -> bool:
        if source.level is not Level.PROJECT:
            return True
        is_recorded = self._record_path(source.path).is_file()
        return is_recorded and source.path not in self._doubted and not self.has_changed(source)

    def has_changed(self, source: Source) -> bool:
        path = self._record_path(source.path)
        return path.is_file() and path.read_bytes() != self._record(source)

    def grant(self, source: Source) -> None:
        make_home_folder("trust")
        write_whole(self._record_path(source.path), self._record(source))

    def revoke(self, path: Path) -> None:
        self._record_path(path).unlink(missing_ok=True)

    def programs(self, source: Source) -> list[Path]:
        """The workspace's own code that the file would run. An agent can edit it, so trust covers it too."""
        root = self._places.workspace
        assert root is not None
        paths = {
            Path(os.path.normpath(root / name)) for entry in source.entries for name in _code_named(entry)
        }
        inside = [path for path in paths if path.is_relative_to(root)]
        files = {file for path in inside if os.path.isdir(path) for file in path.glob("**/*.py")}
        files.update(inside)
        for script in inside:
            if script.suffix == ".py" and os.path.isfile(script):
                files |= with_neighbours(script)
        return sorted(filter(os.path.isfile, files))

    def _record(self, source: Source) -> bytes:
        digests = {str(source.path): hashlib.sha256(source.content).hexdigest()}
        for path in self.programs(source):
            with path.open("rb") as file:
                digests[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
        return json.dumps({"version": VERSION, "sha256": digests}, indent=1).encode()

    def _record_path(self, path: Path) -> Path:
        return self._places.home / "trust" / f"{hashlib.sha256(os.fsencode(path)).hexdigest()}.json"


def _code_named(entry: Entry) -> Iterator[str]:
    if entry.key == ("plugins",):
        for plugin in entry.value:
            yield from [plugin] if os.path.isabs(plugin) else _module_paths(plugin)
    elif entry.key[0] == "mcp_servers" and entry.value and entry.value.get("command"):
        args = entry.value.get("args")
        words = [str(word) for word in (entry.value["command"], *(args if isinstance(args, list) else ()))]
        names = [words[0], *(word for word in words[1:] if word.endswith(_SCRIPT_SUFFIXES))]
        names += [path for flag, word in pairwise(words) if flag == "-m" for path in _module_paths(word)]
        yield from (os.path.join(entry.value["cwd"], name) for name in names)


def _module_paths(module: str) -> list[str]:
    top = module.partition(".")[0]
    return [top, f"{top}.py"]
