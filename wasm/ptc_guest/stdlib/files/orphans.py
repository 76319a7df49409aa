"""Keeps open files working when the script renames, replaces or removes them."""

import os
import posixpath
import stat
from collections.abc import Callable
from typing import Any

from ptc_guest.stdlib.files import content, gate, handles, status
from ptc_guest.stdlib.files.content import MOST_HELD, Content, NamedFile


class Orphan(Content):
    """A file that has lost its name: in memory while it is small, and then in the temp folder."""

    def __init__(self) -> None:
        self.users = 0
        self._data = bytearray()
        self._overflow: NamedFile | None = None

    def read(self, offset: int, size: int) -> bytes:
        if self._overflow:
            return self._overflow.read(offset, size)
        return bytes(self._data[offset : None if size < 0 else offset + size])

    def write(self, offset: int | None, data: Any) -> None:
        start = len(self._data) if offset is None else offset
        self._make_room(start + len(data))
        if self._overflow:
            self._overflow.write(offset, data)
        else:
            self._data[start : start + len(data)] = data

    def end_of_write(self) -> int:
        return self.stat().st_size

    def truncate(self, size: int) -> None:
        self._make_room(size)
        if self._overflow:
            self._overflow.truncate(size)
        del self._data[size:]

    def stat(self) -> os.stat_result:
        size = self._overflow.stat().st_size if self._overflow else len(self._data)
        return status.made_up(stat.S_IFREG | 0o600, id(self), size, links=0)

    def save(self) -> None:
        if self._overflow:
            self._overflow.save()

    def close(self) -> None:
        self.users -= 1
        if self.users <= 0 and self._overflow:
            gate.unsaved.pop(self._overflow, None)
            gate.change("fs.unlink", self._overflow.path, None)

    def _make_room(self, size: int) -> None:
        if self._overflow:
            return
        if size <= MOST_HELD:
            self._data.extend(bytes(max(0, size - len(self._data))))
            return
        path = f"{gate.temp_folder()}/.unlinked-{os.getpid()}-{id(self):x}"
        gate.change("fs.open", path, None, mode=0o600)
        self._overflow = NamedFile(path, None)
        self._overflow.empty()
        self._overflow.write(0, self._data)
        self._data = bytearray()


def follow_change(change: Callable[[], object], removed: str, moved_there: str = "") -> None:
    """Runs a `change` by which the name `removed` is gone, or now stands for what was `moved_there`."""
    files = _open_files_named(removed, moved_there)
    moves_cwd = bool(moved_there) and f"/{_last_part(moved_there)}/" in f"/{gate.shorten(gate.cwd)}/"
    if not files and not moves_cwd:
        change()
        return
    removed, moved_there = _resolve_folder(removed), moved_there and _resolve_folder(moved_there)
    losers = [handle for handle in files if handle.content.path == removed and not handle.is_folder]
    orphan = _copy(losers) if losers and removed != moved_there else None
    try:
        change()
    except OSError:
        if orphan:
            orphan.close()
        raise
    if orphan:
        for handle in losers:
            content.readers.discard(handle.content)  # type: ignore[arg-type]
            handle.content = orphan
        orphan.users = len(losers)
    if moved_there:
        gate.cwd = _moved(gate.cwd, moved_there, removed)
        for handle in files:
            handle.content.path = _moved(handle.content.path, moved_there, removed)


def _open_files_named(*paths: str) -> list[handles.Handle]:
    """Those that a change to these paths may concern, each under its real path."""
    names = [f"/{_last_part(path)}/" for path in paths if path]
    found = []
    for handle in list(handles.opened):
        file = handle.content
        if isinstance(file, NamedFile):
            if not file.resolved:
                file.path, file.resolved = posixpath.realpath(file.path), True
            if any(name in file.path + "/" for name in names):
                found.append(handle)
    return found


def _copy(losers: list[handles.Handle]) -> Orphan:
    orphan = Orphan()
    gate.save_all()
    for handle in losers:
        handle.content.save()
        handle.tell()
    if readers := [handle.content for handle in losers if handle.readable]:
        known = readers[0].whole() if isinstance(readers[0], NamedFile) else None
        source = NamedFile(readers[0].path, None)
        orphan.write(0, known or b"")
        offset = 0
        while known is None and (piece := source.read(offset, MOST_HELD)):
            orphan.write(offset, piece)
            offset += len(piece)
    else:
        orphan.truncate(losers[0].content.stat().st_size)
    return orphan


def _moved(path: str, source: str, destination: str) -> str:
    return destination + path[len(source) :] if (path + "/").startswith(source + "/") else path


def _last_part(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def _resolve_folder(path: str) -> str:
    return posixpath.join(posixpath.realpath(posixpath.dirname(path.rstrip("/"))), _last_part(path))
