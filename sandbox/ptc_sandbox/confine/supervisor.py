"""The process that starts one program inside its walls, and leaves nothing of it behind.

The launcher forks one for each program. It stays outside the walls, out of the program's reach.
"""

import marshal
import os
import select
import signal
import socket
import struct
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from ptc_sandbox.confine import family, kernel, landlock, seccomp
from ptc_sandbox.confine.proxy import Proxy

Request = dict[str, Any]

# Where bubblewrap finds its arguments and its filter.
ARGUMENTS_FD, FILTER_FD = 3, 4
CANNOT_START = 126
# The host is sent this at most once, and then the exit code.
TRIED_TO_WRITE = b"!"

_REQUEST_FDS = 5
_KILLED = 128 + signal.SIGKILL
_GRACE_MS = 5
_CLONE_NEWNS, _AT_RECURSIVE, _MOUNT_ATTR_RDONLY = 0x20000, 0x8000, 1


def serve() -> None:
    """The launcher's loop. It ends when the host, at the other end of stdin, does."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # A program would inherit the signals that are ignored. Those that are caught go back to their default.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    host = socket.socket(fileno=0)
    # Held, so that no descriptor that arrives later has a number that a program needs.
    os.dup2(1, ARGUMENTS_FD, inheritable=False)
    os.dup2(1, FILTER_FD, inheritable=False)
    hangup = select.poll()
    hangup.register(host, select.POLLHUP)
    # One supervisor is always ready and waiting for the next request.
    while not hangup.poll(0):
        taken, waiting = os.pipe()
        if os.fork() == 0:
            try:
                signals = _watch_signals()
                fds = socket.recv_fds(host, 1, _REQUEST_FDS)[1]
                os.dup2(1, 0)
                os.close(waiting)
                if fds:
                    _supervise(signals, *fds)
            finally:
                os._exit(0)
        os.close(waiting)
        os.read(taken, 1)
        os.close(taken)


def _watch_signals() -> int:
    """A descriptor that gets a byte whenever a descendant ends or this process is asked to stop."""
    kernel.prctl(kernel.PR_SET_CHILD_SUBREAPER, 1)
    signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    return signals


def _supervise(signals: int, request_fd: int, control: int, *streams: int) -> None:
    for fd in (request_fd, control, *streams):
        os.set_inheritable(fd, False)
    request = marshal.loads(os.pread(request_fd, os.fstat(request_fd).st_size, 0))
    near, far = socket.socketpair()
    if (child := os.fork()) == 0:
        _become_program(request, streams, far)
    try:
        far.close()
        for fd in streams:
            os.close(fd)
        code = _watch(request, child, control, signals, socket.recv_fds(near, 1, 1)[1])
    finally:
        _end_family(signals)
    os.write(control, b"%d" % code)


def _watch(request: Request, child: int, control: int, signals: int, listeners: list[int]) -> int:
    """Answer the program's calls until it ends, or the host hangs up or dies."""
    stops = [control]
    with suppress(OSError):  # A fork of the host may hold `control` open after the host's death.
        stops.append(kernel.syscall("pidfd_open", request["host"], 0))
    report_write = partial(os.write, control, TRIED_TO_WRITE)
    if request["watched"] and not listeners:
        report_write()  # Nothing could tell that it didn't.
    proxies = {fd: Proxy(fd, request, report_write) for fd in listeners}
    events = select.poll()
    for fd in (*stops, signals, *proxies):
        events.register(fd, select.POLLIN)
    while True:
        for fd, event in events.poll():
            if fd in stops or (fd == signals and signal.SIGTERM in os.read(signals, 4096)):
                family.kill_descendants()
                return _KILLED
            if fd == signals:
                if child in (codes := family.reap()[0]):
                    return codes[child]
            elif event & select.POLLIN:
                proxies[fd].answer_next()
            else:
                events.unregister(fd)


def _end_family(signals: int) -> None:
    events = select.poll()
    events.register(signals, select.POLLIN)
    # Looking through /proc is slow, and bubblewrap's last process is about to end by itself.
    if family.reap()[1]:
        events.poll(_GRACE_MS)
    while family.reap()[1]:
        family.kill_descendants()
        if events.poll(_GRACE_MS):
            os.read(signals, 4096)


def _become_program(request: Request, streams: tuple[int, ...], supervisor: socket.socket) -> NoReturn:
    try:
        for number, fd in enumerate(streams):
            os.dup2(fd, number)
        os.setsid()
        os.umask(request["umask"])
        kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.set_wakeup_fd(-1)
        if request["seal_devices"]:
            _seal_devices()
        if request["no_input"]:
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.chdir(request["cwd"])
        if request["rules"]:
            landlock.restrict(request["rules"], scoped="/" not in request["writable"])
        if request["capabilities"] is not None:
            kernel.drop_capabilities(keep=sum(1 << number for number in request["capabilities"]))
        for program in request["filters"]:
            seccomp.install(program)
        if request["reach"]:
            _install_reach_filter(supervisor, *request["reach"])
        supervisor.close()
        for number, data in request["files"].items():
            os.dup2(kernel.memory_file(data), number)
        os.execve(request["argv"][0], request["argv"], request["env"])
    except BaseException as error:
        os.write(2, f"ptc could not start the command: {error}\n".encode(errors="replace"))
    finally:
        os._exit(CANNOT_START)


def _seal_devices() -> None:
    """Bubblewrap binds the host's /dev/null and the like writable, and root could change their modes."""
    kernel.syscall("unshare", _CLONE_NEWNS)
    read_only = struct.pack("4Q", _MOUNT_ATTR_RDONLY, 0, 0, 0)
    kernel.syscall("mount_setattr", -1, b"/dev", _AT_RECURSIVE, read_only, len(read_only))


def _install_reach_filter(supervisor: socket.socket, proxied: bytes, strict: bytes) -> None:
    # There can be one listener, and some container managers already have it.
    with suppress(OSError):
        listener = seccomp.install(proxied, listen=True)
        socket.send_fds(supervisor, [b"."], [listener])
        os.close(listener)
        return
    seccomp.install(strict)
