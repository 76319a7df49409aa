"""Folder listings, at one call a folder."""

import errno
import functools
import os
import stat
from collections.abc import Callable, Iterator
from types import GenericAlias
from typing import Any

from ptc_guest.stdlib.files import gate, status
from ptc_guest.stdlib.files.errors import error
from ptc_guest.stdlib.files.paths import locate

_MOST_REMEMBERED = 1000


class _Search:
    """What one walk or glob has listed. They list a folder again, or ask what its listing has said."""

    def __init__(self) -> None:
        self.listings: dict[str, dict[str, str]] = {}
        self.seen = gate.changes

    def run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        global _search
        if self.seen != gate.changes or len(self.listings) > _MOST_REMEMBERED:
            self.listings.clear()
            self.seen = gate.changes
        outer, _search = _search, self
        try:
            return function(*args, **kwargs)
        finally:
            _search = outer

    def iterate(self, found: Iterator[Any]) -> Iterator[Any]:
        while (item := self.run(next, found, self)) is not self:
            yield item

    def kind(self, path: str) -> str | None:
        folder, _, name = path.replace("/./", "/").rpartition("/")
        return self.listings[folder].get(name) if folder in self.listings else None


_search: _Search | None = None


def as_one_search(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that returns a list or an iterator of what it finds."""

    @functools.wraps(function)
    def searching(*args: Any, **kwargs: Any) -> Any:
        if _search:
            return function(*args, **kwargs)
        search = _Search()
        found = search.run(function, *args, **kwargs)
        return found if isinstance(found, list) else search.iterate(found)

    return searching


def _list(where: str, shown: Any) -> dict[str, str]:
    """Each name with its kind: file, dir, symlink or other."""
    key = f"{where}/".replace("/./", "/").rstrip("/")
    if _search and key in _search.listings:
        return _search.listings[key]
    if _search and _search.kind(key) == "file":
        raise error(errno.ENOTDIR, shown)
    kinds: dict[str, str] = gate.ask("fs.list", where, shown)
    if _search:
        _search.listings[key] = kinds
    return kinds


def islink(path: Any) -> bool:
    """Test whether a path is a symbolic link."""
    try:
        where, shown = locate(os.fspath(path))
        if kind := _search and _search.kind(where):
            return kind == "symlink"
        return stat.S_ISLNK(status.of_path(where, shown, False).st_mode)
    except OSError, ValueError:
        return False


def listdir(path: Any = None) -> list[Any]:
    where, shown = locate("." if path is None else path)
    names = _list(where, shown)
    return list(map(os.fsencode, names)) if isinstance(shown, bytes) else list(names)


class DirEntry:
    __slots__ = ("_folder", "_kind", "_own_status", "_target_status", "name", "path")
    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]

    def __init__(self, folder: str, prefix: Any, name: Any, kind: str) -> None:
        self.name = name
        self.path = prefix + name
        self._folder = folder
        self._kind = kind
        self._own_status: os.stat_result | None = None
        self._target_status: os.stat_result | None = None

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        where = gate.absolute(self.name, self._folder)
        if follow_symlinks and self._kind == "symlink":
            self._target_status = self._target_status or status.of_path(where, self.path)
            return self._target_status
        self._own_status = self._own_status or status.of_path(where, self.path, False)
        return self._own_status

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return (
            self._leads_to(stat.S_IFDIR)
            if follow_symlinks and self._kind == "symlink"
            else self._kind == "dir"
        )

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return (
            self._leads_to(stat.S_IFREG)
            if follow_symlinks and self._kind == "symlink"
            else self._kind == "file"
        )

    def is_symlink(self) -> bool:
        return self._kind == "symlink"

    def is_junction(self) -> bool:
        return False

    def inode(self) -> int:
        return self.stat(follow_symlinks=False).st_ino

    def _leads_to(self, kind: int) -> bool:
        try:
            return stat.S_IFMT(self.stat().st_mode) == kind
        except FileNotFoundError, PermissionError:  # The second is a link that leaves the workspace.
            return False

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"


class ScandirIterator:
    def __init__(self, entries: list[DirEntry]) -> None:
        self._entries = entries[::-1]

    def __iter__(self) -> ScandirIterator:
        return self

    def __next__(self) -> DirEntry:
        if not self._entries:
            raise StopIteration
        return self._entries.pop()

    def close(self) -> None:
        self._entries.clear()

    def __enter__(self) -> ScandirIterator:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()


def scandir(path: Any = None) -> ScandirIterator:
    where, shown = locate("." if path is None else path)
    kinds: dict[Any, str] = _list(where, shown)
    if isinstance(shown, bytes):
        kinds = {os.fsencode(name): kind for name, kind in kinds.items()}
    prefix = "" if isinstance(shown, int) else os.path.join(shown, shown[:0])
    return ScandirIterator([DirEntry(where, prefix, name, kind) for name, kind in kinds.items()])
