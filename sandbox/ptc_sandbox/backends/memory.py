"""Memory limits that the OS enforces on a native process."""

import resource
from typing import NamedTuple


class Footprint(NamedTuple):
    addresses: int
    data: int


def footprint(pid: int | str = "self") -> Footprint:
    with open(f"/proc/{pid}/statm") as statm:
        pages = statm.read().split()
    return Footprint(int(pages[0]) * resource.getpagesize(), int(pages[5]) * resource.getpagesize())


def lower_limit(kind: int, size: int, pid: int = 0) -> None:
    """For good: the process cannot raise it again."""
    hard = resource.prlimit(pid, kind)[1]
    size = size if hard == resource.RLIM_INFINITY else min(size, hard)
    resource.prlimit(pid, kind, (size, size))
