"""The OS wall around the processes that run scripts."""

import errno
from collections.abc import Callable, Sequence

from ptc_sandbox.confine import landlock, seccomp
from ptc_sandbox.confine.kernel import drop_capabilities
from ptc_sandbox.confine.seccomp import ABSENT, ALLOW, DENY, by_argument, each
from ptc_sandbox.errors import PtcError

_HARMLESS = """
    read write readv writev pread64 pwrite64 preadv pwritev lseek close close_range dup dup2 dup3 pipe pipe2
    fcntl fstat stat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
    getdents64 getcwd chdir fchdir umask ftruncate fsync fdatasync fadvise64 memfd_create
    mmap munmap mremap mprotect madvise msync mincore brk membarrier mbind get_mempolicy
    pkey_alloc pkey_free pkey_mprotect
    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
    eventfd eventfd2 timerfd_create timerfd_settime timerfd_gettime signalfd4
    sendmsg recvmsg sendto recvfrom shutdown getsockopt setsockopt getsockname getpeername
    fork vfork wait4 waitid exit exit_group futex set_robust_list set_tid_address rseq arch_prctl prctl
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_sigpending sigaltstack
    restart_syscall pause alarm setitimer getitimer timer_create timer_settime timer_gettime timer_delete
    tkill tgkill pidfd_open pidfd_send_signal
    nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times getrusage
    getpid getppid gettid getuid geteuid getgid getegid getresuid getresgid getgroups getpgrp getpgid getsid
    getrlimit setrlimit getpriority capget getrandom uname sysinfo getcpu
    sched_yield sched_getaffinity sched_getparam sched_getscheduler
    sched_get_priority_min sched_get_priority_max
    seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self
"""
# TCGETS, TCGETS2, TIOCGWINSZ, FIONREAD, FIONBIO, FIONCLEX, FIOCLEX
_HARMLESS_IOCTLS = (0x5401, 0x802C542A, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)
_EVERY_PROCESS = 0xFFFFFFFF
# Starting a dynamically linked program executes its loader too.
_LOADERS = (
    "/lib64/ld-linux-x86-64.so.2",
    "/lib/ld-linux-aarch64.so.1",
    "/lib/ld-musl-x86_64.so.1",
    "/lib/ld-musl-aarch64.so.1",
)


def confine_worker(
    readable: Sequence[str] = (), executable: Sequence[str] = (), required: bool = False
) -> list[str]:
    """Confine this process, which must have one thread, and all that it forks. Return the walls enforced.

    The walls are `capabilities`, `files`, `syscalls` and `signals`. With `required`, a missing one
    raises PtcError, except `signals`, which needs Linux 6.12 and guards no data.
    """
    steps: dict[str, Callable[[], object]] = {
        "capabilities": drop_capabilities,
        "files": lambda: _restrict_files(readable, executable),
        "syscalls": lambda: seccomp.install(_filter(may_exec=bool(executable))),
    }
    walls = []
    for wall, step in steps.items():
        try:
            step()
        except OSError as error:
            if required:
                raise PtcError(
                    f"This system can't restrict a worker's {wall} ({error.strerror}). That takes Linux 5.13 "
                    "or newer with Landlock and seccomp enabled. The wasm backend runs without them."
                ) from error
        else:
            walls.append(wall)
    if "files" in walls and landlock.version() >= landlock.SCOPES_VERSION:
        walls.append("signals")
    return walls


def _restrict_files(readable: Sequence[str], executable: Sequence[str]) -> None:
    programs = (*executable, *_LOADERS) if executable else ()
    rules = [(path, landlock.READ) for path in readable]
    landlock.restrict(rules + [(path, landlock.READ | landlock.EXECUTE) for path in programs])


def _filter(may_exec: bool) -> bytes:
    refuse = seccomp.fail(errno.EACCES)
    verdicts = {
        **each(_HARMLESS, ALLOW),
        **each("clone3 openat2", ABSENT),
        **each("prlimit64 sched_setaffinity", seccomp.ONLY_ON_ITSELF),
        "open": by_argument(1, {0: ALLOW}, refuse, mask=seccomp.WRITING_FLAGS),
        "openat": by_argument(2, {0: ALLOW}, refuse, mask=seccomp.WRITING_FLAGS),
        "ioctl": by_argument(1, dict.fromkeys(_HARMLESS_IOCTLS, ALLOW), seccomp.fail(errno.ENOTTY)),
        "kill": by_argument(0, {_EVERY_PROCESS: DENY}, ALLOW),
        "clone": seccomp.WITHOUT_NAMESPACES,
        "socketpair": seccomp.ONLY_UNIX_STREAMS,
        "execve": ALLOW if may_exec else DENY,
    }
    return seccomp.assemble(verdicts, otherwise=DENY)
