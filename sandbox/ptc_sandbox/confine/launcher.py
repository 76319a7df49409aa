"""Starts confined programs through a small process, which is quick to fork where the host is not."""

import atexit
import marshal
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from ptc_sandbox.confine.kernel import memory_file
from ptc_sandbox.confine.supervisor import TRIED_TO_WRITE

_PACKAGE_PARENT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_MAIN = "import sys; sys.path.append(sys.argv[1]); from ptc_sandbox.confine.supervisor import serve; serve()"
# What the interpreter needs to start, and to turn paths into the same bytes as this one does.
_INHERITED = ("LC_ALL", "LC_CTYPE", "LANG", "LD_LIBRARY_PATH")


class Process:
    """A running program. `control` is readable when `next_event` has something to tell."""

    def __init__(self, request: dict[str, Any], stdin: bytes | int | None) -> None:
        """`stdin` is the whole input, or a descriptor to read it from."""
        self.control, far = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.stdout = self.stderr = -1
        sent = [far.detach()]
        try:
            sent.insert(0, memory_file(marshal.dumps({**request, "no_input": stdin is None})))
            sent.append(os.dup(stdin) if isinstance(stdin, int) else memory_file(stdin or b""))
            self.stdout = _pipe_from(sent)
            self.stderr = _pipe_from(sent)
            _launcher.send(sent)
        except BaseException:
            self.close()
            raise
        finally:
            for fd in sent:
                os.close(fd)

    def kill(self) -> None:
        with suppress(OSError):
            self.control.shutdown(socket.SHUT_WR)

    def next_event(self) -> int | None:
        """None for an attempt to write in a watched folder. Last, once no process is left, the exit code."""
        if not (message := self.control.recv(16)):
            raise ChildProcessError("the process that supervises the command has died or could not start")
        return None if message == TRIED_TO_WRITE else int(message)

    def close(self) -> None:
        self.control.close()
        for fd in {self.stdout, self.stderr} - {-1}:
            os.close(fd)


def _pipe_from(writers: list[int]) -> int:
    reader, writer = os.pipe()
    writers.append(writer)
    os.set_blocking(reader, False)
    return reader


class _Launcher:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def send(self, fds: list[int]) -> None:
        with self._lock:
            if self._running:
                with suppress(ConnectionError):
                    socket.send_fds(self._running[1], [b"."], fds)
                    return
                self.stop()
            self._running = self._start()
            socket.send_fds(self._running[1], [b"."], fds)

    def stop(self) -> None:
        if self._running:
            (process, channel), self._running = self._running, None
            channel.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(0)

    @staticmethod
    def _start() -> tuple[subprocess.Popen[bytes], socket.socket]:
        near, far = socket.socketpair(type=socket.SOCK_SEQPACKET)
        # Descriptors in the queue count against the limit on open files, so it is kept short.
        near.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)
        with far:
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", f"-Xutf8={sys.flags.utf8_mode}", "-c", _MAIN, _PACKAGE_PARENT],
                stdin=far.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={name: os.environ[name] for name in _INHERITED if name in os.environ},
                start_new_session=True,
            )
        return process, near


_launcher = _Launcher()
atexit.register(_launcher.stop)
