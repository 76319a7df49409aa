"""The host's handle on a template: the one clean process that a backend's workers are forked from."""

import atexit
import contextlib
import os
import socket
import subprocess
import threading

from ptc_sandbox import backends
from ptc_sandbox.mailbox import Mailbox, mailbox_file
from ptc_sandbox.python_process import start_python

_Order = tuple[socket.socket, Mailbox]
_Key = tuple[str, tuple[str, ...]]
_templates: dict[_Key, Template] = {}
_lock = threading.Lock()
_USUAL_MEMORY_MB = 1024


class Template:
    def __init__(self, launch: backends.Launch) -> None:
        self.identity = launch.identity
        lifeline, self._lifeline = os.pipe()
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            shared = (lifeline, theirs.fileno())
            self._process = start_python(
                "ptc_sandbox.template_main",
                *map(str, shared),
                launch.module,
                *launch.arguments,
                descriptors=shared,
            )
        os.close(lifeline)
        self._spares: dict[int, _Order] = {}
        self.keep_spare(_USUAL_MEMORY_MB)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def take(self, memory_mb: int) -> _Order:
        """A new worker's control socket, on which it greets when it is ready."""
        return self._spares.pop(memory_mb, None) or self._order(memory_mb)

    def keep_spare(self, memory_mb: int) -> None:
        """There is one, made for the limit that was last asked for, so it only has to read its script."""
        if memory_mb not in self._spares:
            with contextlib.suppress(KeyError):
                self._spares.popitem()[1][0].close()
            with contextlib.suppress(OSError):  # Short of descriptors, `take` will try again.
                self._spares[memory_mb] = self._order(memory_mb)

    def last_words(self) -> str:
        """Why a template that gave no worker has died."""
        assert self._process.stderr
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        os.set_blocking(self._process.stderr.fileno(), False)
        lines = (self._process.stderr.read() or b"").decode(errors="replace").strip().splitlines()
        if lines and "Cannot allocate memory" in lines[-1]:
            return "it can't reserve its address space. Lift `ulimit -v`, and limit `memory_mb` instead."
        return lines[-1].partition("PtcError: ")[2] or lines[-1] if lines else "its process ended"

    def close(self) -> None:
        """The OS then kills the template and all its workers."""
        os.close(self._lifeline)
        for connection in (self._requests, *(control for control, _ in self._spares.values())):
            connection.close()
        assert self._process.stderr
        self._process.stderr.close()

    def _order(self, memory_mb: int) -> _Order:
        file = mailbox_file()
        shared = [] if file is None else [file]
        try:
            mailbox = Mailbox.over(file)
            control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with theirs, contextlib.suppress(BrokenPipeError, ConnectionResetError):
                socket.send_fds(self._requests, [b"%d" % memory_mb], [theirs.fileno(), *shared])
        finally:
            for descriptor in shared:
                os.close(descriptor)
        return control, mailbox


_retired: list[Template] = []


def running_template(backend: str, packages: tuple[str, ...]) -> Template | None:
    template = _templates.get((backend, packages))
    return template if template and template.alive else None


def start_template(backend: str, packages: tuple[str, ...] = ()) -> Template:
    """Blocks while the backend is prepared, but not while the process starts."""
    with _lock:
        template = running_template(backend, packages)
        if template is None:
            template = Template(backends.prepare(backend, packages))
            if dead := _templates.get((backend, packages)):
                _retired.append(dead)  # Its workers may still serve open sandboxes.
            _templates[backend, packages] = template
        return template


def _close_all() -> None:
    global _lock
    _lock = threading.Lock()
    for template in (*_templates.values(), *_retired):
        template.close()
        template._process.returncode = 0  # Nobody is left to wait for it.
    _templates.clear()
    _retired.clear()


atexit.register(_close_all)
# A forked host must not hold its parent's lifeline open.
os.register_at_fork(after_in_child=_close_all)
