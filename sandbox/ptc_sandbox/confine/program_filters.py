"""The seccomp filters of a confined program. Unlike a worker, it may make any call not named here."""

import errno
import os
from functools import cache

from ptc_sandbox.confine import landlock, seccomp
from ptc_sandbox.confine.proxy import ATTRIBUTE_CALLS, SIGNAL_CALLS, WRITING_CALLS
from ptc_sandbox.confine.seccomp import ABSENT, ALLOW, DENY, NOTIFY, Verdict, by_argument, each

_ADMINISTRATION = """
    mount umount2 pivot_root chroot fsopen fsconfig fsmount fspick move_mount open_tree mount_setattr
    setns open_by_handle_at bpf perf_event_open userfaultfd keyctl add_key request_key syslog
    init_module finit_module delete_module kexec_load kexec_file_load reboot swapon swapoff acct
"""
_SHARED_IPC = """
    shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink
"""
_EXTENDED_ATTRIBUTES = "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"
_TUNING = "prlimit64 sched_setaffinity sched_setscheduler sched_setparam sched_setattr"

_AF_UNIX, _AF_INET, _AF_INET6, _AF_NETLINK = 1, 2, 10, 16
_TIOCSTI, _TIOCLINUX, _FICLONE, _FIEMAP, _GET_FLAGS = 0x5412, 0x541C, 0x40049409, 0xC020660B, 0x80086601
_TERMINAL_IOCTLS, _SOCKET_IOCTLS = 0x5400, 0x8900
_F_SETOWN, _F_SETOWN_EX = 8, 15
_PRIO_PROCESS, _IOPRIO_WHO_PROCESS = 0, 1


@cache
def kernel_filter() -> bytes:
    """Closes the parts of the kernel that could undo or pass the other walls."""
    verdicts = {
        **each(_ADMINISTRATION, DENY),
        **each("clone3 io_uring_setup io_uring_enter io_uring_register", ABSENT),
        **each("clone unshare", seccomp.WITHOUT_NAMESPACES),
    }
    return seccomp.assemble(verdicts, otherwise=ALLOW)


@cache
def reach_filters(
    landlock_version: int, network: bool, full_access: bool, watch_writes: bool, proxy_connects: bool
) -> tuple[bytes, bytes]:
    """What a program can touch outside: with a proxy that judges some calls, and refusing those instead.

    A `landlock_version` of 0 stands for bubblewrap, whose namespaces leave little to filter.
    """
    internet = network or not landlock_version

    def assemble(judged: Verdict) -> bytes:
        verdicts = {} if full_access else _sockets(internet, proxy_connects and judged == NOTIFY)
        if watch_writes and judged == NOTIFY:
            verdicts |= _writes()
        if landlock_version:
            verdicts |= _files(landlock_version, judged, verdicts)
            verdicts |= {} if full_access else _processes(landlock_version, judged)
        return seccomp.assemble(verdicts, otherwise=ALLOW)

    return assemble(NOTIFY), assemble(DENY)


def _sockets(internet: bool, proxied: bool) -> dict[str, Verdict]:
    families = dict.fromkeys((_AF_INET, _AF_INET6, _AF_NETLINK) if internet else (), ALLOW)
    families[_AF_UNIX] = seccomp.ONLY_UNIX_STREAMS if proxied else DENY
    return {
        "socket": by_argument(0, families, DENY),
        "socketpair": seccomp.ONLY_UNIX_STREAMS,
        "connect": NOTIFY if proxied else ALLOW,
    }


def _writes() -> dict[str, Verdict]:
    return {
        **dict.fromkeys((*WRITING_CALLS, *ATTRIBUTE_CALLS), NOTIFY),
        "open": by_argument(1, {0: ALLOW}, NOTIFY, mask=seccomp.WRITING_FLAGS),
        "openat": by_argument(2, {0: ALLOW}, NOTIFY, mask=seccomp.WRITING_FLAGS),
    }


def _files(landlock_version: int, judged: Verdict, so_far: dict[str, Verdict]) -> dict[str, Verdict]:
    """Landlock governs neither a file's attributes nor a file system's ioctls."""
    by_family = by_argument(
        1, {_TERMINAL_IOCTLS: ALLOW, _SOCKET_IOCTLS: ALLOW}, seccomp.fail(errno.ENOTTY), mask=0xFF00
    )
    ioctls = {_TIOCSTI: DENY, _TIOCLINUX: DENY, _FICLONE: ALLOW, _FIEMAP: ALLOW, _GET_FLAGS: ALLOW}
    verdicts = {
        **dict.fromkeys(ATTRIBUTE_CALLS, judged),
        **each(_EXTENDED_ATTRIBUTES, seccomp.fail(errno.EOPNOTSUPP)),
        "ioctl": by_argument(1, ioctls, by_family),
    }
    if landlock_version < landlock.TRUNCATE_VERSION:
        truncating_read = {os.O_TRUNC: DENY, os.O_TRUNC | os.O_WRONLY | os.O_RDWR: DENY}
        mask = os.O_TRUNC | os.O_WRONLY | os.O_RDWR
        verdicts["open"] = by_argument(1, truncating_read, so_far.get("open", ALLOW), mask)
        verdicts["openat"] = by_argument(2, truncating_read, so_far.get("openat", ALLOW), mask)
        verdicts |= {"truncate": DENY, "openat2": ABSENT}
    return verdicts


def _processes(landlock_version: int, judged: Verdict) -> dict[str, Verdict]:
    """Without namespaces, the user's other processes are in sight."""
    on_itself = by_argument(1, {0: ALLOW}, DENY)
    verdicts = {
        **each(_SHARED_IPC, ABSENT),
        **each(_TUNING, seccomp.ONLY_ON_ITSELF),
        "setpriority": by_argument(0, {_PRIO_PROCESS: on_itself}, DENY),
        "ioprio_set": by_argument(0, {_IOPRIO_WHO_PROCESS: on_itself}, DENY),
    }
    if landlock_version < landlock.SCOPES_VERSION:
        verdicts |= dict.fromkeys(SIGNAL_CALLS, judged)
        verdicts["pidfd_send_signal"] = ABSENT
        verdicts["fcntl"] = by_argument(1, {_F_SETOWN: DENY, _F_SETOWN_EX: DENY}, ALLOW)
    return verdicts
