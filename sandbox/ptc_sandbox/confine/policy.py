"""What a program may do, apart from how that is enforced."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from ptc_sandbox.confine.paths import is_beneath

# CHOWN, DAC_OVERRIDE, FOWNER and FSETID let root work on files that others own. None passes a wall.
_FILE_CAPABILITIES = (0, 1, 3, 4)
# KILL, SETGID, SETUID, NET_BIND_SERVICE and NET_RAW, which package managers and servers need.
_ADMIN_CAPABILITIES = (5, 6, 7, 10, 13)


class Policy(NamedTuple):
    """Paths are absolute, and only those in `readable` may lead through symlinks.

    Attributes:
        temp: The private temp folder. It is writable, and only in it can Unix sockets be reached.
        writable: With "/" among them, access is full.
        hidden: Unreadable although a readable folder contains them.
        protected: Read-only although access is full.
        pinned: Pairs of a path in a writable folder and whether it stays writable. Bubblewrap keeps
            them from being moved or replaced. Landlock can't, and ignores them.
        watched: Read-only folders in which an attempt to write is reported.
    """

    temp: str
    readable: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    pinned: tuple[tuple[str, bool], ...] = ()
    watched: tuple[str, ...] = ()
    network: bool = False

    @property
    def full_access(self) -> bool:
        return "/" in self.writable

    @property
    def capabilities(self) -> tuple[int, ...]:
        if os.geteuid() != 0:
            return ()
        return _FILE_CAPABILITIES + (_ADMIN_CAPABILITIES if self.full_access else ())

    def layers(self) -> list[tuple[str, bool]]:
        """The real paths at which readability changes, parents first, with whether they can be read."""
        wanted = dict.fromkeys(self.hidden, False) | dict.fromkeys(map(os.path.realpath, self.readable), True)
        layers: list[tuple[str, bool]] = []
        for path, readable in sorted(wanted.items()):
            inherited = next((state for above, state in reversed(layers) if is_beneath(path, [above])), False)
            if readable != inherited and not is_beneath(path, self.writable) and os.path.exists(path):
                layers.append((path, readable))
        return layers


def around(folder: str, excluded: Iterable[str]) -> list[str]:
    """The largest subtrees of `folder` that hold none of the excluded paths."""
    inside = [path for path in excluded if is_beneath(path, [folder])]
    if not inside:
        return [folder]
    if folder in inside:
        return []
    try:
        with os.scandir(folder) as entries:
            children = [entry.path for entry in entries if not entry.is_symlink()]
    except OSError:
        return []
    return [part for child in children for part in around(child, inside)]
