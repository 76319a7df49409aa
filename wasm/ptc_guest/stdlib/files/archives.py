"""A read-only folder that is held in memory, for a guest that has no files to load packages from."""

import errno
import io
import posixpath
import stat
import zipfile
from typing import Any

from ptc_guest.stdlib.files.errors import error

_MODIFIED_NS = 1_700_000_000 * 10**9


class ArchivedFolder:
    def __init__(self, root: str, archives: list[bytes]) -> None:
        self._files: dict[str, tuple[zipfile.ZipFile, zipfile.ZipInfo]] = {}
        self._folders: dict[str, dict[str, str]] = {root: {}}
        self._last_read = "", b""
        for data in archives:
            archive = zipfile.ZipFile(io.BytesIO(data))
            for member in archive.infolist():
                path, kind = f"{root}/{member.filename}", "file"
                self._files[path] = archive, member
                while path != root:
                    path, _, name = path.rpartition("/")
                    self._folders.setdefault(path, {})[name], kind = kind, "dir"

    def answer(self, route: str, path: str, shown: Any, arguments: dict[str, Any]) -> Any:
        path = posixpath.normpath(path)
        is_folder = path in self._folders
        if not is_folder and path not in self._files:
            raise error(errno.ENOENT, shown)
        if route == "fs.stat":
            mode = stat.S_IFDIR | 0o555 if is_folder else stat.S_IFREG | 0o444
            size = 0 if is_folder else self._files[path][1].file_size
            return [mode, abs(hash(path)), 0, 1, 0, 0, size, *[_MODIFIED_NS] * 3]
        if route == "fs.list" and is_folder:
            return dict(self._folders[path])
        if route == "fs.read" and not is_folder:
            start, size = arguments["offset"], arguments["size"]
            return self._read(path)[start : None if size < 0 else start + size]
        raise error({"fs.list": errno.ENOTDIR, "fs.read": errno.EISDIR}.get(route, errno.EINVAL), shown)

    def _read(self, path: str) -> bytes:
        if self._last_read[0] != path:  # A large file is read in pieces.
            archive, member = self._files[path]
            self._last_read = path, archive.read(member)
        return self._last_read[1]
