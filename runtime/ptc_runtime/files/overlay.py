"""A view of the workspace in which changes go to a folder beside it."""

import errno
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from ptc_runtime.files.disk import Disk, Kind, child_of, is_within, os_error, parent_of


class Overlay(Disk):
    """Before a path changes it is *covered*: copied to `upper`, which from then on alone speaks for it.

    The change itself is a real one made in `upper`, so it succeeds and fails as it would have.
    """

    def __init__(
        self, root: str, upper: str, covered: Iterable[str], on_cover: Callable[[str], object]
    ) -> None:
        super().__init__(root)
        self._root = root
        self._upper_root = upper
        self._lower = Disk(root)
        self._upper = Disk(upper)
        self._covered = {root, *covered}
        self._on_cover = on_cover
        if not os.path.isdir(upper):
            os.mkdir(upper)
            os.chmod(upper, stat.S_IMODE(os.stat(root).st_mode))

    def covers(self, path: str) -> bool:
        return path in self._covered

    def scandir(self, path: str) -> list[tuple[str, Kind]]:
        entries = super().scandir(path)
        if path not in self._covered:
            return entries
        merged = [entry for entry in entries if child_of(path, entry[0]) in self._covered]
        with suppress(FileNotFoundError, NotADirectoryError):
            merged += [e for e in self._lower.scandir(path) if child_of(path, e[0]) not in self._covered]
        return sorted(merged)

    def read_each(self, folder: str, names: Iterable[str], size: int) -> Iterator[bytes | OSError]:
        for name in names:
            try:
                yield self.read(child_of(folder, name), 0, size)
            except OSError as error:
                yield error

    def write(self, path: str, data: bytes) -> None:
        """A file that is replaced whole needs no copy first, which the file system would also flush."""
        old = self.find(path) if is_within(path, self._root) and path not in self._covered else None
        if old is None or not stat.S_ISREG(old.st_mode):
            return super().write(path, data)
        self._lower.require_writable(path)
        self._cover(parent_of(path))
        self._upper.replace(self._above(path), [data], stat.S_IMODE(old.st_mode))
        self._on_cover(path)
        return self._covered.add(path)

    def rmdir(self, path: str) -> None:
        self._cover_an_entry(path)
        super().rmdir(path)

    def rename(self, source: str, path: str) -> None:
        self._cover_an_entry(path)
        if stat.S_ISDIR(self.lstat(source).st_mode) and not is_within(path, source):
            below = [child for child, _ in self.walk(source)]
            for child in below:
                self._cover(child)
                self._cover(path + child[len(source) :])
        super().rename(source, path)

    def _before_change(self, path: str) -> None:
        self._cover(path)

    def _enter(self, path: str) -> tuple[int | None, str]:
        if path not in self._covered:
            try:
                return super()._enter(path)
            except FileNotFoundError, NotADirectoryError:
                if not is_within(path, self._root):
                    raise
        return self._upper._enter(self._above(path))

    def _above(self, path: str) -> str:
        return self._upper_root + path[len(self._root) :]

    def _cover_an_entry(self, path: str) -> None:
        """The folder in `upper` must be empty only if the one in view is."""
        if (info := self.find(path)) is not None and stat.S_ISDIR(info.st_mode):
            for name, _ in self.scandir(path)[:1]:
                self._cover(child_of(path, name))

    def _cover(self, path: str) -> None:
        if not is_within(path, self._root):
            return
        uncovered = []
        while path not in self._covered:
            uncovered.append(path)
            path = parent_of(path)
        for path in reversed(uncovered):
            if (info := self._lower.find(path)) is not None:
                self._copy_up(path, info)
            self._on_cover(path)
            self._covered.add(path)

    def _copy_up(self, path: str, info: os.stat_result) -> None:
        above, mode = self._above(path), stat.S_IMODE(info.st_mode)
        # A copy may be there already, from a process that was killed before it noted that.
        with self._upper.opened_up(parent_of(above)), suppress(FileExistsError):
            if stat.S_ISDIR(info.st_mode):
                self._upper.mkdir(above, mode)
                self._upper.chmod(above, mode)
            elif stat.S_ISLNK(info.st_mode):
                self._upper.symlink(above, self._lower.readlink(path))
            elif stat.S_ISREG(info.st_mode):
                self._upper.replace(
                    above, self._lower.blocks(path), mode, (info.st_atime_ns, info.st_mtime_ns)
                )
            else:
                raise os_error(errno.EPERM, message="A preview can't change a FIFO, socket or device")
