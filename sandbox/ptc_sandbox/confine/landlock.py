"""Landlock: an unprivileged process gives up every path but those that it lists."""

import os
import stat
import struct
from collections.abc import Iterable

from ptc_sandbox.confine.kernel import PR_SET_NO_NEW_PRIVS, prctl, syscall

EXECUTE = 1 << 0
WRITE_FILE = 1 << 1
READ_FILE = 1 << 2
READ_DIR = 1 << 3
MAKE_CHAR = 1 << 6
MAKE_BLOCK = 1 << 11
TRUNCATE = 1 << 14
IOCTL_DEV = 1 << 15
RESOLVE_UNIX = 1 << 16

READ = READ_FILE | READ_DIR
EVERYTHING = (1 << 17) - 1
WRITE = EVERYTHING & ~(MAKE_CHAR | MAKE_BLOCK | IOCTL_DEV | RESOLVE_UNIX)

# The first version of Landlock that governs each of these.
TRUNCATE_VERSION = 3
SCOPES_VERSION = 6
UNIX_SOCKETS_VERSION = 9

_RIGHTS_SINCE = {1: 13, 2: 14, TRUNCATE_VERSION: 15, 5: 16, UNIX_SOCKETS_VERSION: 17}
_FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV | RESOLVE_UNIX
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11
_ASK_VERSION = 1
_PATH_BENEATH = 1


def version() -> int:
    """The kernel's Landlock ABI, or 0 where it has none."""
    try:
        return syscall("landlock_create_ruleset", None, 0, _ASK_VERSION)
    except OSError:
        return 0


def restrict(rules: Iterable[tuple[str, int]], scoped: bool = True) -> None:
    """Leave this thread, and all that it starts, only these rights on files and beneath folders.

    If `scoped`, it also can't signal processes outside or reach their abstract sockets.
    """
    abi = version()
    handled = (1 << max((count for since, count in _RIGHTS_SINCE.items() if since <= abi), default=0)) - 1
    scopes = _ABSTRACT_SOCKETS_AND_SIGNALS if scoped and abi >= SCOPES_VERSION else 0
    attributes = struct.pack("QQQ", handled, 0, scopes)
    ruleset = syscall("landlock_create_ruleset", attributes, len(attributes), 0)
    try:
        for path, rights in rules:
            _allow(ruleset, path, rights & handled)
        prctl(PR_SET_NO_NEW_PRIVS, 1)
        syscall("landlock_restrict_self", ruleset, 0)
    finally:
        os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        fd = os.open(path, os.O_PATH | os.O_CLOEXEC)
    except OSError:
        return  # What can't be reached needs no rule.
    try:
        if not stat.S_ISDIR(os.fstat(fd).st_mode):
            rights &= _FILE_RIGHTS
        if rights:
            syscall("landlock_add_rule", ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, fd), 0)
    finally:
        os.close(fd)
