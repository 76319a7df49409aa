"""Keeps commands from planting anything that the user's own git would later run.

Bubblewrap makes the hooks and config of the workspace's repository read-only. Everything else is
compared with a baseline and put back: all of it under Landlock, and nested and new repositories always.
"""

import os
import stat
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakValueDictionary

from ptc_runtime.files.temp import remove_folder
from ptc_runtime.programs.git_config import Sifted, sift
from ptc_runtime.programs.trees import Node, read_tree, write_tree
from ptc_sandbox.confine.paths import is_beneath
from ptc_sandbox.folders import home_folder

_CONTROLS = ("hooks", "config", "config.worktree", "commondir")
# A larger workspace is searched once a run, and only its own repository is checked after each command.
_ENTRIES_SEARCHED_EACH_COMMAND = 1000
_PATHS_NAMED = 10
_COPIES_KEPT = 100


class _Survey(NamedTuple):
    """The folders that git takes for repositories, and each `.git` that points to one, as relative paths."""

    repositories: set[str]
    pointers: set[str]
    entries: int

    def controls(self) -> set[str]:
        return self.pointers | {
            os.path.join(folder, name) for folder in self.repositories for name in _CONTROLS
        }


class GitGuard:
    def __init__(self, root: str) -> None:
        self._root = root
        self._lock = threading.Lock()
        self._commands = 0
        self._before: _Survey | None = None
        self._baseline: dict[str, Node | None] = {}
        self._linked: set[str] = set()
        self._pinned: tuple[tuple[str, bool], ...] = ()
        self._read_only: dict[str, int | None] = {}

    @property
    def is_watching(self) -> bool:
        return self._before is not None

    def enter(self, can_pin: bool) -> tuple[tuple[str, bool], ...]:
        """A command is about to start. Return what to pin for it."""
        with self._lock:
            if self._before is None:
                self._take_baseline(can_pin)
            self._commands += 1
            return self._pinned

    def leave(self) -> None:
        with self._lock:
            self._commands -= 1

    def repair(self, everywhere: bool) -> str:
        with self._lock:
            if (before := self._before) is None:
                return ""
            everywhere = everywhere or before.entries <= _ENTRIES_SEARCHED_EACH_COMMAND
            now = _survey(self._root, "" if everywhere else ".git")
            report = self._put_back(list(self._differences(before, now)))
            if everywhere and not self._commands:
                self._before = None
            return report

    def _take_baseline(self, can_pin: bool) -> None:
        self._before = _survey(self._root, "")
        self._baseline = {path: read_tree(self._root, path) for path in self._before.controls()}
        self._linked = {
            target for path, node in self._baseline.items() for target in self._targets(path, node)
        }
        self._baseline |= {path: read_tree(self._root, path) for path in self._linked}
        # No command is running, and each that starts from now on has these pinned, so none can become a link.
        own = [path for path in (".git", ".git/hooks", ".git/config") if can_pin and self._is_plain(path)]
        self._read_only = {
            path: self._identity(path) for path in own if path not in self._before.repositories
        }
        self._pinned = tuple((os.path.join(self._root, path), path not in self._read_only) for path in own)

    def _identity(self, path: str) -> int | None:
        """A pin is lost when the user replaces the file, as `git config` does."""
        with suppress(OSError):
            return os.lstat(os.path.join(self._root, path)).st_ino
        return None

    def _is_plain(self, path: str) -> bool:
        absolute = os.path.join(self._root, path)
        return os.path.exists(absolute) and os.path.realpath(absolute) == absolute

    def _targets(self, path: str, node: Node | None) -> Iterator[str]:
        """Where in the workspace a linked hook or config really is."""
        if node and stat.S_ISLNK(node.mode) and os.path.basename(path) != ".git":
            if target := self._inside(path):
                yield target
        elif node and node.children:
            for name, child in node.children.items():
                yield from self._targets(f"{path}/{name}", child)

    def _inside(self, *parts: str) -> str | None:
        real = os.path.realpath(os.path.join(self._root, *parts))
        return real[len(self._root) + 1 :] if is_beneath(real, [self._root]) else None

    def _differences(self, before: _Survey, now: _Survey) -> Iterator[tuple[str, Node | None, Node | None]]:
        """Each path that is not as it should be, with what it holds and what it should."""
        # A nested repository may be deleted. The workspace's own keeps its hooks and config.
        own = {path for path in before.controls() if path == ".git" or os.path.dirname(path) == ".git"}
        for path in sorted(now.controls() | own | self._linked):
            if path in self._read_only and self._identity(path) == self._read_only[path]:
                continue
            found = read_tree(self._root, path)
            if path in self._baseline:
                wanted = self._baseline[path]
                if found and found.children is not None and path in before.pointers:
                    continue  # Now a repository in its own right, which is checked as a new one.
                if self._is_users_change(path, found, wanted):
                    continue
            else:
                wanted = found and self._acceptable_part(path, found, now.repositories | before.repositories)
            if found != wanted:
                yield path, found, wanted

    def _acceptable_part(self, path: str, node: Node, repositories: set[str]) -> Node | None:
        """What may stay of a control file that is new at this path."""
        folder, name = os.path.split(path)
        if name in (".git", "commondir"):
            prefix = b"gitdir: " if name == ".git" else b""
            target = os.fsdecode(node.data.removeprefix(prefix).rstrip(b"\r\n"))
            valid = (
                stat.S_ISREG(node.mode)
                and "\0" not in target
                and self._inside(folder, target) in repositories
            )
            return Node(node.mode, node.data) if valid else None
        if any(node == known and os.path.basename(at) == name for at, known in self._baseline.items()):
            return node  # The user's own, in a repository that was moved or copied.
        if name == "hooks" and node.children is not None:
            return node._replace(children={n: c for n, c in node.children.items() if n.endswith(".sample")})
        if name != "hooks" and stat.S_ISREG(node.mode):
            return Node(node.mode, self._sift(folder, node).harmless)
        return None

    def _sift(self, repository: str, config: Node) -> Sifted:
        return sift(config.data, lambda tree: self._inside(repository, os.fsdecode(tree)) is not None)

    def _is_users_change(self, path: str, found: Node | None, known: Node | None) -> bool:
        """Only the user can replace a pinned config. As that lifts the pin, nothing risky may be new."""
        if path != ".git/config" or path not in self._read_only or not found or not known:
            return False
        return found.mode == known.mode and self._sift(".git", found).risky <= self._sift(".git", known).risky

    def _put_back(self, differences: list[tuple[str, Node | None, Node | None]]) -> str:
        if not differences:
            return ""
        kept = _keep_copies({path: found for path, found, _ in differences if found})
        failures = ""
        for path, _, wanted in differences:
            try:
                write_tree(self._root, path, wanted)
            except (OSError, RecursionError) as error:
                failures += f" {path} could NOT be put back ({error}): check it before running git there."
        named = ", ".join(path for path, _, _ in differences[:_PATHS_NAMED])
        more = " and more" if len(differences) > _PATHS_NAMED else ""
        report = f"git's hooks and config are read-only, so changes to {named}{more} were put back."
        return report + kept + failures


_guards: WeakValueDictionary[tuple[str, str], GitGuard] = WeakValueDictionary()
_guards_lock = threading.Lock()


def shared_guard(root: str, confinement: str) -> GitGuard:
    """Sandboxes on one workspace share it, or one's baseline could hold what another's command planted."""
    with _guards_lock:
        return _guards.setdefault((root, confinement), GitGuard(root))


def _keep_copies(nodes: dict[str, Node]) -> str:
    """The change may have been the user's own, made while a command ran."""
    with suppress(OSError):
        if nodes:
            (parent := home_folder() / "rejected").mkdir(mode=0o700, parents=True, exist_ok=True)
            for old in sorted(parent.iterdir(), key=os.path.getmtime)[: 1 - _COPIES_KEPT]:
                remove_folder(old)
            folder = tempfile.mkdtemp(prefix="git-", dir=parent)
            for path, node in nodes.items():
                write_tree(folder, path.replace("/", "%")[-200:].lstrip("."), node)
            return f" The rejected versions are in {folder}."
    return ""


def _survey(root: str, start: str) -> _Survey:
    repositories, pointers, count = set(), set(), 0
    pending = [start]
    if start and (os.path.islink(top := os.path.join(root, start)) or not os.path.isdir(top)):
        return _Survey(set(), {start} if os.path.lexists(top) else set(), 0)
    while pending:
        folder = pending.pop()
        is_folder = _listing(os.path.join(root, folder))
        count += len(is_folder)
        prefix = folder and folder + "/"
        if os.path.basename(folder) == ".git" or (
            "HEAD" in is_folder and ("commondir" in is_folder or is_folder.keys() >= {"objects", "refs"})
        ):
            repositories.add(folder)
            if os.path.basename(folder) == ".git":
                is_folder = {name: is_folder.get(name, False) for name in ("modules", "worktrees")}
        if is_folder.get(".git") is False:
            pointers.add(prefix + ".git")
        pending += [prefix + name for name, descend in is_folder.items() if descend]
    return _Survey(repositories, pointers, count)


def _listing(folder: str) -> dict[str, bool]:
    try:
        with os.scandir(folder) as entries:
            return {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
    except PermissionError:
        # Git finds a repository in a folder that can be entered but not listed.
        with suppress(OSError):
            return {".git": stat.S_ISDIR(os.lstat(os.path.join(folder, ".git")).st_mode)}
    except OSError:
        pass
    return {}
