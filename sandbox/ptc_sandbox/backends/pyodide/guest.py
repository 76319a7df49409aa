"""Runs in the template process. Each worker starts a confined Node, which speaks with the host itself."""

import contextlib
import os
import resource
import signal
import socket
import threading
from pathlib import Path
from typing import NoReturn

from ptc_sandbox.backends.memory import footprint, lower_limit
from ptc_sandbox.backends.pyodide.runtime import GUEST_PACKAGES, HERE, STACK_MB, node_command
from ptc_sandbox.backends.system_files import shared_libraries
from ptc_sandbox.backends.wasm.image import package_folder
from ptc_sandbox.confine.kernel import PR_SET_PDEATHSIG, prctl
from ptc_sandbox.confine.worker import confine_worker
from ptc_sandbox.forkserver import serve_template
from ptc_sandbox.line import Line
from ptc_sandbox.patience import poller

# What Node may use beyond Python's own limit, as for compiling WASM.
_FOR_NODE_MB = 512
_LARGEST_WASM_MB = 4096
# Debian's Node keeps parts of itself here.
_NODE_PARTS = "/usr/share/nodejs"


class PyodideGuest:
    _node: socket.socket
    _pid = 0
    _host: socket.socket | None = None
    _is_rehearsal = False
    _megabytes: int

    def __init__(self, node: str, runtime: str, snapshot: str, site: str) -> None:
        self._program, self._runtime, self._snapshot = node, Path(runtime), snapshot
        self._mounts = {GUEST_PACKAGES: site} if site else {}
        own = runtime, snapshot, str(HERE), str(package_folder("ptc_guest"))
        libraries = shared_libraries(str(Path(node).parents[1]))
        self._readable = [*own, *self._mounts.values(), *libraries, _NODE_PARTS, os.devnull]

    def attach(self, line: Line) -> None:
        connection = line.connection
        # A rehearsal, whose request is already waiting, warms forked pages. Node has none.
        self._is_rehearsal = connection is not self._host and bool(poller(connection)(0))
        if not (self._is_rehearsal or self._host):
            self._host = connection
            self._start_node(connection)

    def _start_node(self, connection: socket.socket) -> None:
        self._node, nodes_end = socket.socketpair()
        with nodes_end:
            if not (pid := os.fork()):
                self._become_node(connection.fileno(), nodes_end.fileno())
        self._pid = pid
        # A second thread also tells the fork server that no standby could hold this worker's variables.
        threading.Thread(target=self._end_with_node, daemon=True).start()
        self._wait_for_pause()

    def limit_memory(self, megabytes: int) -> None:
        self._megabytes = min(megabytes, _LARGEST_WASM_MB)
        allowed = footprint(self._pid).data + ((self._megabytes + _FOR_NODE_MB) << 20)
        lower_limit(resource.RLIMIT_DATA, allowed, self._pid)

    def serve(self) -> None:
        if not self._is_rehearsal:
            self._node.sendall(self._megabytes.to_bytes(4, "little"))
            self._wait_for_pause()

    def _wait_for_pause(self) -> None:
        if not self._node.recv(1):
            os._exit(0)

    def _end_with_node(self) -> NoReturn:
        with contextlib.suppress(ChildProcessError):
            os.waitpid(self._pid, 0)
        os._exit(0)

    def _become_node(self, host: int, parent: int) -> NoReturn:
        try:
            prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            plan: dict[str, object] = {"snapshot": self._snapshot, "host": host, "parent": parent}
            plan["packages"] = next(iter(self._mounts), "")
            command = node_command(self._program, self._runtime, self._mounts, plan)
            for name in os.listdir("/proc/self/fd"):
                with contextlib.suppress(OSError):
                    os.set_inheritable(int(name), int(name) in (0, 1, 2, host, parent))
            lower_limit(resource.RLIMIT_STACK, STACK_MB << 20)
            lower_limit(resource.RLIMIT_FSIZE, 0)
            confine_worker(self._readable, [self._program], required=True)
            os.execve(self._program, command, {**os.environ, "OPENSSL_CONF": os.devnull})
        except Exception as error:
            os.write(2, f"{error}\n".encode())
        finally:
            os._exit(1)


def main(requests: socket.socket, node: str, runtime: str, snapshot: str, site: str) -> None:
    serve_template(PyodideGuest(node, runtime, snapshot, site), requests)
