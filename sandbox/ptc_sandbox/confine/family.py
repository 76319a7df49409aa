"""The descendants of this process. As a subreaper it keeps them all, daemons included."""

import os
import signal
from contextlib import suppress


def descendants() -> dict[int, int]:
    """Each one's process id, with its process group."""
    children: dict[int, list[tuple[int, int]]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb", buffering=0) as status:
            _, parent, group, *_ = status.read().rpartition(b")")[2].split()
            children.setdefault(int(parent), []).append((int(name), int(group)))
    found = children.pop(os.getpid(), [])
    for pid, _ in found:
        found += children.pop(pid, [])
    return dict(found)


def reap() -> tuple[dict[int, int], bool]:
    """The exit codes of the children that have ended, as a shell gives them, and whether any is left."""
    codes = {}
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            code = os.waitstatus_to_exitcode(ended[1])
            codes[ended[0]] = code if code >= 0 else 128 - code
    except ChildProcessError:
        return codes, False
    return codes, True


def kill_descendants() -> None:
    for pid, group in descendants().items():
        # A signal to the group also stops a process that is in the middle of a fork.
        with suppress(OSError):
            os.kill(pid if group == os.getpgrp() else -group, signal.SIGKILL)
