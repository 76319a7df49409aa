"""Finds again what a read returned. The log has only its hash."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from ptc_runtime.errors import ToolError
from ptc_runtime.sessions.file_calls import KEPT_READS, content_digest
from ptc_runtime.undo.journal import JOURNAL
from ptc_runtime.undo.states import load_state
from ptc_runtime.undo.storage import AppendFile, RecordFile

if TYPE_CHECKING:
    from ptc_runtime.call import Call
    from ptc_runtime.files.workspace import Workspace
    from ptc_runtime.sessions.log import Event


class _Version:
    """Stands in for the workspace, so that the tool itself cuts and decodes an earlier content."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def read_bytes(self, path: str, offset: int = 0, size: int = -1) -> bytes:
        return self._data[offset : None if size < 0 else offset + size]


class EarlierReads:
    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self._workspace = workspace
        self._folder = folder
        self._next_to_try: dict[str, int] = {}
        self._last_used = "", b""

    def value(self, call: Call, result: Event) -> str | bytes | None:
        """None means that the file has changed, and no copy of it was kept."""
        wanted, path = result["digest"], call.valid["path"]
        whole = self._kept(result)
        if whole is None:
            for source in self._likely_sources(path):
                if (value := _read_from(source, call, wanted)) is not None:
                    return value
            whole = self._workspace.earlier_content(path, wanted)
        if whole is not None:
            is_binary = call.name == "fs.read" or call.valid.get("encoding") == "binary"
            return whole if is_binary else whole.decode("utf-8", "surrogatepass")
        for data in self._each_version(path):
            if (value := _read_from(_Version(data), call, wanted)) is not None:
                self._last_used = path, data
                return value
        return None

    def last_replaced(self, path: str) -> bytes | None:
        """What the file held before the session's last change to it."""
        versions = self._versions.get(self._journal_name(path), [])
        return self._workspace.earlier_content(path, versions[-2]) if len(versions) > 1 else None

    def _kept(self, result: Event) -> bytes | None:
        if not result["bytes"]:
            return b""
        if "kept_at" in result:
            with suppress(OSError):
                data = b"".join(
                    AppendFile(self._folder / KEPT_READS).blocks(result["kept_at"], result["bytes"])
                )
                return data if content_digest(data) == result["digest"] else None
        return None

    def _likely_sources(self, path: str) -> Iterator[Workspace | _Version]:
        if path == self._last_used[0]:
            yield _Version(self._last_used[1])
        yield self._workspace

    def _each_version(self, path: str) -> Iterator[bytes]:
        """Reads come in the order of the changes, so the search goes on from the last version that fitted."""
        versions = self._versions.get(self._journal_name(path), [])
        first = self._next_to_try.get(path, 0)
        for step in range(len(versions)):
            self._next_to_try[path] = place = (first + step) % len(versions)
            if (data := self._workspace.earlier_content(path, versions[place])) is not None:
                yield data

    def _journal_name(self, path: str) -> str:
        try:
            real = self._workspace.locate(path)
        except OSError:
            real = os.path.normpath(os.path.join(self._workspace.root or "/", path))
        return self._workspace.relative(real)

    @cached_property
    def _versions(self) -> dict[str, list[str]]:
        """For each file that the session changed, the digests of its contents, oldest first."""
        versions: dict[str, list[str]] = {}
        if (folder := self._workspace.journal_folder) is None:
            return versions
        for record, _ in RecordFile(folder / JOURNAL).records():
            for path, *states in record[3] if record[0] == "intent" else ():
                known = versions.setdefault(path, [])
                for state in map(load_state, states):
                    if state and state.kind == "file" and known[-1:] != [state.content]:
                        known.append(state.content)
        return versions


def _read_from(source: Workspace | _Version, call: Call, wanted: str) -> str | bytes | None:
    runtime: Any = SimpleNamespace(workspace=source)
    assert call.tool
    try:
        value: str | bytes = call.tool.invoke(runtime, call.id, call.valid)
    except OSError, ToolError:
        return None
    return value if content_digest(value) == wanted else None
