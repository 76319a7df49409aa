"""Which resolved paths may be read, and which changed."""

import errno
import os
import threading
from functools import cache, cached_property

from ptc_runtime.errors import PtcError
from ptc_runtime.files.disk import Disk, child_of, is_within, os_error
from ptc_sandbox.folders import cache_folder, home_folder

# What git runs, or reads to learn what to run.
_GIT_CONTROLS = frozenset({"hooks", "config", "config.worktree", "commondir"})
_GIT_NESTS = frozenset({"modules", "worktrees"})
_GIT_LAYOUT = frozenset({"head", "objects", "refs"})
_GIT_NAMES = _GIT_CONTROLS | _GIT_LAYOUT
_FINDS_OWN_FOLDERS = ("PTC_HOME", "HOME", "XDG_CACHE_HOME")


def own_folders() -> tuple[str, ...]:
    return _own_folders(*map(os.environ.get, _FINDS_OWN_FOLDERS))


@cache
def _own_folders(*_environment: str | None) -> tuple[str, ...]:
    return os.path.realpath(home_folder()), os.path.realpath(cache_folder())


def checked_root(given: str) -> str:
    root = os.path.realpath(os.path.expanduser(given))
    if not os.path.isdir(root):
        problem = "is not a folder" if os.path.exists(root) else "does not exist"
        raise PtcError(f"The workspace {given} {problem}.")
    for own, variable in zip(own_folders(), ("PTC_HOME", "XDG_CACHE_HOME"), strict=True):
        if is_within(own, root) or is_within(root, own):
            raise PtcError(
                f"The workspace {root} {'contains' if is_within(own, root) else 'lies in'} ptc's own folder "
                f"{own}, which scripts must never change. Choose another workspace, or set {variable}."
            )
    return root


class Access:
    root: str | None

    def __init__(self, root: str | None) -> None:
        self.root = None if root is None else checked_root(root)
        self.read_only = False
        self.full_access = False
        self.readable: list[str] = []
        self._temp: str | None = None
        self._temp_lock = threading.Lock()
        # No path starts with a NUL, so without a root nothing is inside.
        self._inside = "\0" if self.root is None else self.root + "/"

    @property
    def temp(self) -> str:
        if self._temp is None:
            from ptc_runtime.files.temp import make_temp_folder

            with self._temp_lock:
                self._temp = self._temp or make_temp_folder(self.root)
        return self._temp

    @property
    def existing_temp(self) -> str | None:
        """The temp folder, if there is one yet. Set it to adopt a folder, or to None to leave it behind."""
        return self._temp

    @existing_temp.setter
    def existing_temp(self, folder: str | None) -> None:
        self._temp = folder

    def allow_reading(self, folder: str | os.PathLike[str]) -> None:
        if (real := os.path.realpath(folder)) not in self.readable:
            self.readable.append(real)

    def relative(self, path: str) -> str:
        """An absolute path as it is shown: from the root if it lies inside, else unchanged."""
        return "." if path == self.root else path.removeprefix(self._inside)

    def _remove_temp(self) -> None:
        if self._temp is not None:
            from ptc_runtime.files.temp import remove_folder

            remove_folder(self._temp)
            self._temp = None

    def _in_root(self, path: str) -> bool:
        return path.startswith(self._inside) or path == self.root

    def _in_temp(self, path: str) -> bool:
        return self._temp is not None and is_within(path, self._temp)

    def _open_to_all(self, path: str) -> bool:
        return self.full_access and not any(is_within(path, own) for own in own_folders())

    def _may_read(self, path: str) -> bool:
        return (
            self._in_root(path)
            or self._in_temp(path)
            or any(is_within(path, folder) for folder in self.readable)
            or self._open_to_all(path)
        )

    def _leads_to_allowed(self, path: str) -> bool:
        """Code such as `os.makedirs` and `Path.resolve` asks about the folders above the workspace."""
        return any(folder and is_within(folder, path) for folder in (self.root, self._temp, *self.readable))

    def _outside(self) -> OSError:
        if self.full_access:
            return os_error(errno.EACCES, message="Permission denied (ptc's own files)")
        where = "outside the workspace" if self.root else "there is no workspace, only a temp folder"
        return os_error(errno.EACCES, message=f"Permission denied ({where})")

    def _check_change(self, path: str, operation: str) -> None:
        if self._in_temp(path):
            top = self._temp
        elif not (self._in_root(path) or self._open_to_all(path)):
            raise self._outside()
        elif self.read_only:
            raise os_error(errno.EACCES, message="Permission denied (the workspace is read-only)")
        elif not self.full_access and self._controls_git(path, operation):
            raise git_refusal()
        else:
            top = self.root
        moves = operation in ("rename", "rmdir")
        if moves and (path == top or (self.full_access and any(is_within(o, path) for o in own_folders()))):
            raise os_error(errno.EBUSY, message="This folder is in use by ptc and can't be moved or removed")

    def _controls_git(self, path: str, operation: str) -> bool:
        for target in self._linked_git_controls:
            if is_within(path, target) or (operation != "mkdir" and is_within(target, path)):
                return True
        lowered = self.relative(path).lower()
        if ".git" not in lowered or ".git" not in (names := lowered.split("/")):
            return False
        makes_a_name = operation in ("rename", "symlink", "link")
        if names[-1] == ".git":
            return operation not in ("mkdir", "rmdir", "chmod", "utime")
        below = names[len(names) - names[::-1].index(".git") :]
        if below[0] in _GIT_NESTS:
            return makes_a_name or not _GIT_CONTROLS.isdisjoint(below)
        return below[0] in _GIT_CONTROLS

    @cached_property
    def _linked_git_controls(self) -> list[str]:
        """Where the root's hooks and config really are, if symlinks lead elsewhere."""
        git = child_of(self.root or "/", ".git")
        paths = [f"{git}/{name}" for name in _GIT_CONTROLS]
        if os.path.isdir(f"{git}/hooks"):
            paths += [f"{git}/hooks/{name}" for name in os.listdir(f"{git}/hooks")]
        return [real for path in paths if (real := os.path.realpath(path)) != path]


def controls_bare_repository(disk: Disk, path: str, top: str) -> bool:
    """Git takes any folder with its layout for a repository, so `path` must not set what it runs there.

    That goes for a control in such a folder below `top`, and for the last piece of a layout beside one.
    """
    below = path[len(top) + 1 :]
    if _GIT_NAMES.isdisjoint(below.lower().split("/")):
        return False
    folder = top
    for name in below.split("/"):
        inner, name = child_of(folder, name), name.lower()
        if name in _GIT_NAMES and ".git" not in folder[len(top) :].lower().split("/"):
            names = {name} | {one for one in _GIT_NAMES if _holds(disk, folder, one)}
            is_repository = names >= _GIT_LAYOUT or names >= {"head", "commondir"}
            completes = inner == path and names & _GIT_CONTROLS and disk.find(path) is None
            if is_repository and (name in _GIT_CONTROLS or completes):
                return True
        folder = inner
    return False


def _holds(disk: Disk, folder: str, name: str) -> bool:
    return disk.find(child_of(folder, "HEAD" if name == "head" else name)) is not None


def git_refusal() -> OSError:
    return os_error(errno.EACCES, message="Permission denied (git's hooks and config are read-only)")
