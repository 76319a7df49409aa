"""Keeps items that run at once from overwriting each other's changes unseen."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import override

from ptc_runtime.files.workspace import Workspace

_CHANGED = "Another item changed it after this one read it. Append, or run the batch with --workers 1"


class BatchWorkspace(Workspace):
    """`versions` counts the changes that items have made to each file."""

    def __init__(self, root: str) -> None:
        super().__init__(root)
        self.versions: dict[str, int] = {}


class GuardedWorkspace(Workspace):
    """Refuses to rewrite a file from a reading of it that is out of date. Finding it missing is a reading."""

    def __init__(self, root: str, shared: BatchWorkspace | None) -> None:
        super().__init__(root)
        self._versions = shared.versions if shared else {}
        self._seen: dict[str, int] = {}

    @override
    def read_bytes(self, path: str, offset: int = 0, size: int = -1) -> bytes:
        if not offset:
            real = self._identity(path)
            self._seen[real] = self._versions.get(real, 0)
        return super().read_bytes(path, offset, size)

    @override
    def stat(self, path: str, follow: bool = True) -> os.stat_result:
        with self._lock:
            try:
                return super().stat(path, follow)
            except FileNotFoundError:
                real = self._identity(path)
                self._seen[real] = self._versions.get(real, 0)
                raise

    @override
    def write_bytes(self, path: str, data: bytes, parents: bool = False) -> None:
        with self._next_version(path):
            super().write_bytes(path, data, parents)

    @override
    def write_at(self, path: str, offset: int | None, data: bytes) -> None:
        with self._next_version(path, overwrites=offset is not None):
            super().write_at(path, offset, data)

    @override
    def truncate(self, path: str, size: int) -> None:
        with self._next_version(path):
            super().truncate(path, size)

    @override
    def rename(self, src: str, dst: str) -> None:
        with self._next_version(dst):
            super().rename(src, dst)

    @contextmanager
    def _next_version(self, path: str, overwrites: bool = True) -> Iterator[None]:
        with self._lock:
            version = self._versions.get(real := self._identity(path), 0)
            seen = self._seen.get(real)
            if overwrites and seen not in (None, version):
                raise OSError(errno.EBUSY, _CHANGED, path)
            yield
            self._versions[real] = version + 1
            if seen == version:
                self._seen[real] = version + 1

    def _identity(self, path: str) -> str:
        try:
            return self.locate(path)
        except OSError:  # Its folder may be yet to come.
            return os.path.normpath(os.path.join(self.root or "", path))
