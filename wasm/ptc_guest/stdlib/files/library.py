"""The interpreter's own files (modules, package data, time zones), which are read without the gate."""

import _io
import errno
import posix
import sys
from typing import Any

from ptc_guest.stdlib.files.errors import error

# Until a script has run, all reading is the interpreter's.
_folders: tuple[str, ...] = ("/",)
_workspace = ""


def settle(workspace: str) -> None:
    """Fixes the library's folders, before a script can add to `sys.path`."""
    global _folders, _workspace
    if not _workspace:
        zones = () if sys.platform == "wasi" else ("/usr/share/zoneinfo",)
        folders = (folder.rstrip("/") + "/" for folder in (*sys.path, *zones) if folder.startswith("/"))
        _folders = tuple(folder for folder in folders if not workspace.startswith(folder))
    _workspace = workspace


def holds(path: str) -> bool:
    return (path + "/").startswith(_folders) and "/../" not in path + "/"


def answer(route: str, path: str, shown: Any, arguments: dict[str, Any]) -> Any:
    """What the route of that name would say."""
    if _workspace and sys.platform == "wasi":
        # The folders existed only while the image was being built.
        raise error(errno.ENOENT, shown)
    if route == "fs.read":
        with _io.open(path, "rb") as file:
            file.seek(arguments["offset"])
            return file.read(arguments["size"])
    if route == "fs.stat":
        found = posix.stat(path, follow_symlinks=arguments.get("follow", True))
        return [*found[:7], found.st_atime_ns, found.st_mtime_ns, found.st_ctime_ns]
    if route == "fs.list":
        with posix.scandir(path) as entries:
            return {e.name: "symlink" if e.is_symlink() else "dir" if e.is_dir() else "file" for e in entries}
    return posix.readlink(path)
