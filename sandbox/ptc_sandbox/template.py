"""The host's handle on a template: the one clean process that a backend's workers are forked from."""

import atexit
import contextlib
import os
import socket
import subprocess
import threading

from ptc_sandbox import backends
from ptc_sandbox.python_process import start_python

_Key = tuple[str, tuple[str, ...]]
_templates: dict[_Key, "Template"] = {}
_lock = threading.Lock()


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
        self._spares: list[socket.socket] = []
        self.keep_spare()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def take(self) -> socket.socket:
        """The control socket of a new worker, which greets on it when it is ready."""
        try:
            return self._spares.pop()
        except IndexError:
            return self._order()

    def keep_spare(self) -> None:
        if not self._spares:
            with contextlib.suppress(OSError):  # Short of descriptors, `take` will try again.
                self._spares.append(self._order())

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
        for connection in (self._requests, *self._spares):
            connection.close()
        assert self._process.stderr
        self._process.stderr.close()

    def _order(self) -> socket.socket:
        control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs, contextlib.suppress(BrokenPipeError, ConnectionResetError):
            socket.send_fds(self._requests, [b"w"], [theirs.fileno()])
        return control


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
