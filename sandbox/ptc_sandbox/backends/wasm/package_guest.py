"""Runs in the template process: hands the packages to the guest once, before any worker is forked."""

import io
import json
import pickle
import socket
from pathlib import Path
from typing import Any

from ptc_guest.frames import HEADER, LENGTH
from ptc_sandbox.backends.wasm.guest import WasmGuest, raise_stack_limit
from ptc_sandbox.confine.worker import confine_worker
from ptc_sandbox.errors import PtcError
from ptc_sandbox.forkserver import serve_template
from ptc_sandbox.line import Line
from ptc_sandbox.packages.bare_run import bare_run

_MOUNT = (
    "__import__('sys').modules['ptc_guest.stdlib.files.library'].mount_packages(globals().pop('archives'))"
)


class _OneRequest(socket.socket):
    """Stands in for the host for one run."""

    def __init__(self, setup: dict[str, Any]) -> None:
        super().__init__(socket.AF_UNIX)
        message = pickle.dumps(setup, 5)
        self._unread = io.BytesIO(LENGTH.pack(len(message)) + message)
        self.last_frame = b""

    def recv_into(self, buffer: Any, *_: Any) -> int:  # type: ignore[override]
        return self._unread.readinto(buffer)

    def sendall(self, data: Any, *_: Any) -> None:
        self.last_frame = bytes(data)


def _mount(guest: WasmGuest, archives: tuple[str, ...]) -> int:
    """Returns the bytes that they take."""
    data = [Path(archive).read_bytes() for archive in archives]
    with _OneRequest(bare_run(_MOUNT, archives=data)) as host:
        guest.attach(Line(host))
        guest.serve()
    if error := json.loads(host.last_frame[HEADER.size :])["error"]:
        raise PtcError(f"its packages are damaged ({error['message']}). Delete {Path(archives[0]).parent}.")
    return sum(map(len, data))


def main(requests: socket.socket, image: str, *archives: str) -> None:
    raise_stack_limit()
    guest = WasmGuest(image)
    guest._initial_bytes += _mount(guest, archives)  # not the script's to pay for
    confine_worker()
    serve_template(guest, requests)
