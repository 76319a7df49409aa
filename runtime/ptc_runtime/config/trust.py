"""Records which of a workspace's files the user has vouched for, by their exact content."""

import hashlib
import json
import os
import shlex
from pathlib import Path

from ptc_runtime.config.sources import Level, Places, Source, yaml_files

VERSION = 1
_SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".jar")


class Trust:
    """One record for each file, under ptc's home, which no tool can write to."""

    def __init__(self, places: Places) -> None:
        self.warnings: list[str] = []
        self._places = places

    @property
    def advice(self) -> str:
        workspace = shlex.quote(str(self._places.workspace))
        return f"read the file, then run: ptc config trust --workspace {workspace}"

    def warn(self, text: str) -> None:
        self.warnings.append(f"{text}; {self.advice}")

    def covers(self, source: Source) -> bool:
        if source.level is not Level.PROJECT:
            return True
        try:
            return self._record_path(source.path).read_bytes() == self._record(source)
        except OSError:
            return False

    def grant(self, source: Source) -> None:
        self._places.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self._record_path(source.path)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        path.write_bytes(self._record(source))

    def revoke(self, path: Path) -> None:
        self._record_path(path).unlink(missing_ok=True)

    def project_files(self) -> list[Path]:
        folder = self._places.folders().get(Level.PROJECT)
        if folder is None:
            return []
        settings = yaml_files(folder).get("settings")
        return [*([settings] if settings else []), *yaml_files(folder / "presets").values()]

    def programs(self, source: Source) -> list[Path]:
        """The workspace's own code that the file would run. An agent can edit it, so trust covers it too."""
        root = self._places.workspace
        assert root is not None
        named: list[str] = []
        for entry in source.entries:
            if entry.key == ("plugins",):
                named += entry.value
            elif entry.key[0] == "mcp_servers" and entry.value:
                args = entry.value.get("args")
                folder = str(entry.value.get("cwd") or "")
                scripts = [arg for arg in args if str(arg).endswith(_SCRIPT_SUFFIXES)] if args else []
                named += [os.path.join(folder, str(name)) for name in (entry.value.get("command"), *scripts)]
        paths = {Path(os.path.normpath(root / name)) for name in named}
        files = {
            file for path in paths if path.is_relative_to(root) for file in (path, *path.glob("**/*.py"))
        }
        return sorted(file for file in files if file.is_file())

    def _record(self, source: Source) -> bytes:
        digests = {str(source.path): hashlib.sha256(source.content).hexdigest()}
        for path in self.programs(source):
            with path.open("rb") as file:
                digests[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
        return json.dumps({"version": VERSION, "sha256": digests}, indent=1).encode()

    def _record_path(self, path: Path) -> Path:
        return self._places.home / "trust" / f"{hashlib.sha256(os.fsencode(path)).hexdigest()}.json"
