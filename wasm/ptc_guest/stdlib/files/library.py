"""The interpreter's own files (modules, package data, time zones), which are read without the gate."""

import _io
import errno
import posix
import posixpath
import sys
from typing import Any

from ptc_guest.stdlib.files.archives import ArchivedFolder
from ptc_guest.stdlib.files.errors import error

PACKAGES = "/ptc-packages"

# Until a script has run, all reading is the interpreter's.
_folders: tuple[str, ...] = ("/",)
_known: list[str] = []
_workspace = ""
_packages: ArchivedFolder | None = None


def add_folders(*folders: str) -> None:
    """For a backend whose interpreter reads more than what is on `sys.path`."""
    _known.extend(folder.rstrip("/") + "/" for folder in folders if folder.startswith("/"))


def mount_packages(archives: list[bytes]) -> None:
    """Makes the files of these zip archives importable and readable."""
    global _packages
    _packages = ArchivedFolder(PACKAGES, archives)
    add_folders(PACKAGES)
    sys.path.append(PACKAGES)


def settle(workspace: str) -> None:
    """Fixes the library's folders, before a script can add to `sys.path`."""
    global _folders, _workspace
    if not _workspace:
        add_folders(*sys.path)
    _folders = tuple(folder for folder in _known if not workspace.startswith(folder))
    _workspace = workspace


def holds(path: str) -> bool:
    if "/../" in path + "/":  # as a package may spell the way to its data
        return path.startswith(_folders) and (posixpath.normpath(path) + "/").startswith(_folders)
    return (path + "/").startswith(_folders)


def answer(route: str, path: str, shown: Any, arguments: dict[str, Any]) -> Any:
    """What the route of that name would say."""
    if _packages and path.startswith(PACKAGES):
        return _packages.answer(route, path, shown, arguments)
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
