"""Sends `subprocess`, `os.system` and their kin through the gate, as the `bash` tool."""

import asyncio.subprocess
import os
import shlex
import subprocess
import sys
from typing import Any

from ptc_guest.stdlib.files.replacing import replace
from ptc_guest.stdlib.on_import import on_import
from ptc_guest.stdlib.processes import asynchronous, popen, program

_SIGNAL_BITS = 0x7F
_WAIT_STATUS = {
    "WIFEXITED": lambda status: not status & _SIGNAL_BITS,
    "WEXITSTATUS": lambda status: status >> 8 & 0xFF,
    "WIFSIGNALED": lambda status: bool(status & _SIGNAL_BITS),
    "WTERMSIG": lambda status: status & _SIGNAL_BITS,
    "waitstatus_to_exitcode": lambda status: -(status & _SIGNAL_BITS) or status >> 8,
}


def system(command: str) -> int:
    code = subprocess.call(command, shell=True)
    return -code if code < 0 else code << 8


def _adjust_shutil(shutil: Any) -> None:
    look_in_folders = shutil.which

    def which(cmd: Any, mode: int = os.F_OK | os.X_OK, path: Any = None) -> Any:
        """The folders of the host's PATH are out of a script's sight, so its shell is asked."""
        if path is not None:
            return look_in_folders(cmd, mode, path)
        try:
            found = subprocess.run(
                f"type -P -- {shlex.quote(os.fsdecode(cmd))}", shell=True, capture_output=True
            )
        except PermissionError:
            return None
        location = found.stdout.rstrip(b"\n")
        return (location if isinstance(cmd, bytes) else os.fsdecode(location)) or None

    replace(shutil, {"which": which})


def install() -> None:
    replace(subprocess, {"Popen": popen.Popen})
    replace(os, {"system": system, **{name: f for name, f in _WAIT_STATUS.items() if not hasattr(os, name)}})
    names = ("Process", "create_subprocess_exec", "create_subprocess_shell")
    replace(asyncio.subprocess, {name: getattr(asynchronous, name) for name in names})
    on_import("shutil", _adjust_shutil)
    # Scripts start `[sys.executable, ...]`, and the guest's own interpreter is no program on the host.
    sys.executable = "python3"
    program.initial_environment.update(os.environ)


def end_run() -> None:
    """No program outlives its run, so each is waited for."""
    failures = []
    while program.unfinished:
        try:
            next(iter(program.unfinished)).wait()
        except OSError as failure:
            failures.append(failure)
    if failures:
        raise failures[0]
