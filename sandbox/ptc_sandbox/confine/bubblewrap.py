"""A policy as arguments of bubblewrap."""

import os

from ptc_sandbox.confine.paths import is_beneath
from ptc_sandbox.confine.policy import Policy


def arguments(policy: Policy) -> list[str]:
    words = ["--unshare-pid", "--die-with-parent"]
    if not policy.network:
        words.append("--unshare-net")
    if os.geteuid() == 0:
        words += ["--cap-drop", "ALL"]
        for number in policy.capabilities:
            words += ["--cap-add", _CAPABILITY_NAMES[number]]
    return words + (_whole_system(policy) if policy.full_access else _bare_system(policy))


_CAPABILITY_NAMES = {
    0: "CAP_CHOWN",
    1: "CAP_DAC_OVERRIDE",
    3: "CAP_FOWNER",
    4: "CAP_FSETID",
    5: "CAP_KILL",
    6: "CAP_SETGID",
    7: "CAP_SETUID",
    10: "CAP_NET_BIND_SERVICE",
    13: "CAP_NET_RAW",
}


def _whole_system(policy: Policy) -> list[str]:
    words = ["--dev-bind", "/", "/", "--proc", "/proc"]
    # A mount point can't be renamed, so no other folder can take the place of a protected one.
    for parent in sorted({parent for path in policy.protected for parent in _parents(path)}):
        if not os.path.ismount(parent) and os.access(os.path.dirname(parent), os.W_OK):
            words += ["--dev-bind", parent, parent]
    for path in policy.protected:
        words += ["--ro-bind", path, path]
    return words


def _parents(path: str) -> list[str]:
    parent = os.path.dirname(path)
    return [] if parent == "/" else [parent, *_parents(parent)]


def _bare_system(policy: Policy) -> list[str]:
    words = ["--unshare-ipc", "--proc", "/proc", "--dev", "/dev"]
    sealed = ["/proc", "/"]
    layers = policy.layers()
    for path, readable in layers:
        if readable:
            words += ["--ro-bind-try", path, path]
        elif os.path.isdir(path):
            words += ["--tmpfs", path]
            sealed.append(path)
        else:
            words += ["--ro-bind", "/dev/null", path]
    present = [path for path, readable in layers if readable] + list(policy.writable)
    for path in sorted(policy.readable):
        if (real := os.path.realpath(path)) != path and not is_beneath(path, present):
            words += ["--symlink", real, path]
            present.append(path)
    for path in (*policy.writable, policy.temp):
        words += ["--bind", path, path]
    for path, writable in policy.pinned:
        words += ["--bind-try" if writable else "--ro-bind-try", path, path]
    # Else a write outside the workspace would seem to work, and then be lost.
    for path in sealed:
        words += ["--remount-ro", path]
    return words
