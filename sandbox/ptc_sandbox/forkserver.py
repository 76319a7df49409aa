"""The template process, and the life of the workers and standbys that are forked from it.

Each sandbox has a control socket, shared by its worker and that worker's standby:
  worker to host  HELLO with the socket for scripts; CHECKPOINT once a standby holds its state
  host to worker  to a standby, PROMOTE after killing the worker
A standby that is being killed can still swallow a PROMOTE, so each is numbered, and repeated until a HELLO.
After a run the host either kills the worker or sends COMMIT on the socket for scripts.
"""

import array  # noqa: F401 (`socket` imports it on first use, and a confined process can open no file)
import contextlib
import fcntl
import gc
import os
import pickle
import select
import signal
import socket
import struct
from typing import NoReturn, Protocol

from ptc_guest.frames import LENGTH
from ptc_sandbox.confine.kernel import PR_SET_CHILD_SUBREAPER, prctl, syscall
from ptc_sandbox.line import Line
from ptc_sandbox.mailbox import Mailbox

HELLO, CHECKPOINT, PROMOTE = range(3)
MESSAGE = struct.Struct("<BQ")  # kind, and the runs that the state holds or the earlier promotions
COMMIT = b"c"
_CLOSE_GRACE_SECONDS = 0.0005
_REHEARSAL = pickle.dumps({"rehearsal": True}, 5)


class Guest(Protocol):
    """A backend's side of a worker."""

    def attach(self, line: Line) -> None:
        """Talk to the host over this line from now on."""

    def limit_memory(self, megabytes: int) -> None: ...

    def serve(self) -> None:
        """Wait for a script and run it."""


def die_with_host(lifeline: int) -> None:
    """Have the OS kill this process group when the host's end of the pipe closes, however it closes."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    watched = select.poll()  # `select` can't take the high numbers that a busy host hands down.
    watched.register(lifeline, select.POLLIN)
    if watched.poll(0):
        os._exit(0)


def serve_template(guest: Guest, requests: socket.socket) -> NoReturn:
    """Fork a worker for each control socket and mailbox that the host sends, with megabytes as text."""
    # A standby outlives its worker. Adopted here it is reaped, which a container's first process may not do.
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    _rehearse(guest)
    gc.freeze()
    while True:
        megabytes, descriptors, _, _ = socket.recv_fds(requests, 32, 2)
        if not descriptors:
            os._exit(0)
        shared = descriptors[1:]
        mailbox = Mailbox.over(shared[0] if shared else None)
        for descriptor in shared:
            os.close(descriptor)
        with socket.socket(fileno=descriptors[0]) as control, contextlib.suppress(BlockingIOError):
            if os.fork() == 0:
                try:
                    requests.close()
                    _work(guest, control, mailbox, int(megabytes))
                finally:
                    os._exit(0)
        del mailbox  # The next worker must not inherit it.


def _work(guest: Guest, control: socket.socket, mailbox: Mailbox, megabytes: int) -> None:
    _rehearse(guest)
    connection = _greet(guest, control, mailbox, 0)
    guest.limit_memory(megabytes)
    runs = promotions = 0
    standby = None
    while True:
        guest.serve()
        if connection.recv(1) != COMMIT:
            return
        runs += 1
        # Many sandboxes close after one run, and a fork would be wasted on them.
        if runs == 1 and select.select([connection], [], [], _CLOSE_GRACE_SECONDS)[0] and _closed(connection):
            return
        if standby is not None:
            with contextlib.suppress(ProcessLookupError):
                syscall("pidfd_send_signal", standby, signal.SIGKILL, None, 0)
            os.close(standby)
        earlier = promotions
        standby, promotions = _fork_standby(control, connection, promotions)
        if promotions > earlier:
            connection = _greet(guest, control, mailbox, runs)
        control.send(MESSAGE.pack(CHECKPOINT, runs))
        _rehearse(guest)
        guest.attach(Line(connection, mailbox))


def _rehearse(guest: Guest) -> None:
    """After a fork, each page that a run writes has to be copied. A dummy run pays for that while idle."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(LENGTH.pack(len(_REHEARSAL)) + _REHEARSAL)
        ours.shutdown(socket.SHUT_WR)
        guest.attach(Line(theirs))
        guest.serve()


def _fork_standby(
    control: socket.socket, connection: socket.socket, promotions: int
) -> tuple[int | None, int]:
    """Returns in the worker, and later in each standby that is promoted, once it has its own standby."""
    # A fork copies only the calling thread, so with any other the standby would hang.
    while _thread_count() == 1:
        try:
            pid = os.fork()
        except OSError:
            break
        if pid:
            with contextlib.suppress(ProcessLookupError):
                return syscall("pidfd_open", pid, 0), promotions
            break
        connection.close()
        while _receive(control) != promotions:
            pass
        promotions += 1
    return None, promotions


def _greet(guest: Guest, control: socket.socket, mailbox: Mailbox, runs: int) -> socket.socket:
    # Made here, so that the host can ask the OS whose socket it is instead of trusting a reported pid.
    connection, hosts_end = socket.socketpair()
    guest.attach(Line(connection, mailbox))
    with hosts_end:
        socket.send_fds(control, [MESSAGE.pack(HELLO, runs)], [hosts_end.fileno()])
    return connection


def _receive(control: socket.socket) -> int:
    message = control.recv(MESSAGE.size)
    if not message:
        os._exit(0)
    return int(MESSAGE.unpack(message)[1])


def _closed(connection: socket.socket) -> bool:
    return not connection.recv(1, socket.MSG_PEEK)


def _thread_count() -> int:
    return os.stat("/proc/self/task").st_nlink - 2
