"""Starts a program under a policy, with bubblewrap or with Landlock."""

import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, Literal

from ptc_sandbox.confine import bubblewrap, kernel, landlock
from ptc_sandbox.confine.launcher import Process
from ptc_sandbox.confine.policy import Policy, around
from ptc_sandbox.confine.program_filters import kernel_filter, reach_filters
from ptc_sandbox.confine.supervisor import ARGUMENTS_FD, FILTER_FD
from ptc_sandbox.confine.system import system_program

Confinement = Literal["bubblewrap", "landlock", "none"]

# A start holds five more descriptors than a running program, and hundreds may be asked for at once.
_one_start_at_a_time = threading.Lock()
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")


def start(
    confinement: Confinement,
    policy: Policy,
    argv: Sequence[str | bytes],
    env: Mapping[str, str],
    cwd: str,
    stdin: bytes | int | None = None,
) -> Process:
    request: dict[str, Any] = {
        "argv": list(argv),
        "env": dict(env),
        "cwd": cwd,
        "host": os.getpid(),
        "umask": _umask(),
        "temp": policy.temp,
        "writable": policy.writable,
        "protected": policy.protected,
        "watched": policy.watched,
        "seal_devices": False,
        "rules": [],
        "capabilities": None,
        "filters": [],
        "reach": None,
        "files": {},
    }
    if confinement == "bubblewrap":
        request |= _under_bubblewrap(policy, argv, env, cwd)
    elif confinement == "landlock":
        request |= _under_landlock(policy)
    with _one_start_at_a_time:
        return Process(request, stdin)


def _under_bubblewrap(
    policy: Policy, argv: Sequence[str | bytes], env: Mapping[str, str], cwd: str
) -> dict[str, Any]:
    # Bubblewrap starts unconfined, so it must not get the command's LD_PRELOAD or the like itself.
    variables = [word for name, value in env.items() for word in ("--setenv", name, value)]
    words = [*_bubblewrap_arguments(policy), "--seccomp", str(FILTER_FD), "--chdir", cwd, *variables]
    return {
        "argv": [system_program("bwrap"), "--args", str(ARGUMENTS_FD), "--", *argv],
        "env": {},
        "cwd": "/",
        "seal_devices": os.geteuid() == 0 and not policy.full_access,
        "reach": None if policy.full_access else _reach(0, policy),
        "files": {ARGUMENTS_FD: os.fsencode("\0".join([*words, ""])), FILTER_FD: kernel_filter()},
    }


_bubblewrap_arguments = lru_cache(maxsize=16)(bubblewrap.arguments)


def _under_landlock(policy: Policy) -> dict[str, Any]:
    if policy.full_access:
        writable = [(path, landlock.EVERYTHING) for path in around("/", policy.protected)]
        rules = [("/", landlock.READ | landlock.EXECUTE), *writable]
    else:
        rules = _landlock_rules(policy)
    return {
        "rules": rules,
        "capabilities": policy.capabilities,
        "filters": [kernel_filter()],
        "reach": _reach(landlock.version(), policy),
    }


@lru_cache(maxsize=16)
def _landlock_rules(policy: Policy) -> list[tuple[str, int]]:
    # Landlock itself keeps a program from the memory, environment and files of processes outside.
    rules = [("/proc", landlock.READ), ("/etc", landlock.READ_DIR)]
    rules += [(device, landlock.READ_FILE | landlock.WRITE_FILE) for device in _DEVICES]
    rules += [(path, landlock.WRITE) for path in (*policy.writable, policy.temp)]
    layers = policy.layers()
    hidden = [path for path, readable in layers if not readable]
    for path, readable in layers:
        if readable:
            rules += [(part, landlock.READ | landlock.EXECUTE) for part in around(path, hidden)]
    return rules


def _reach(landlock_version: int, policy: Policy) -> tuple[bytes, bytes]:
    return reach_filters(
        landlock_version, policy.network, policy.full_access, bool(policy.watched), _can_borrow_descriptors()
    )


@cache
def _can_borrow_descriptors() -> bool:
    """Docker's default profile, for one, forbids it."""
    with suppress(OSError), open(kernel.syscall("pidfd_open", os.getpid(), 0), "rb", buffering=0) as process:
        os.close(kernel.syscall("pidfd_getfd", process.fileno(), process.fileno(), 0))
        return True
    return False


def _umask() -> int:
    """Read without `os.umask`, which would change it under the other threads."""
    with open("/proc/self/status", "rb") as status:
        return int(status.read().partition(b"\nUmask:")[2][:5].strip() or b"22", 8)
