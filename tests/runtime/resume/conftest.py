import os
import signal
import subprocess
import sys
import time

import pytest

from ptc_runtime.sessions.store import sessions_folder

TOOLS = '''
import os, signal, time
from pathlib import Path
import ptc

HERE = Path(__file__).parent


def _first_time(name):
    marker = HERE / f"passed-{name}"
    if marker.exists():
        return False
    marker.touch()
    return True


@ptc.tool(read_only=True)
def die(name: str = "", how: str = "SIGKILL") -> None:
    """Kills ptc, the first time."""
    if _first_time(name):
        os.kill(os.getpid(), getattr(signal, how))
        time.sleep(30)


def pay(item: str, seconds: float = 0, fatal: bool = False) -> dict:
    """Has an effect that must not be repeated."""
    time.sleep(seconds)
    with open(HERE / "paid", "a") as ledger:
        ledger.write(item + "\\n")
    if fatal and _first_time(item):
        os.kill(os.getpid(), signal.SIGKILL)
    return {"item": item, "nonce": os.urandom(4), "tags": {f"t{n}" for n in range(40)}}


pay = ptc.tool(pay)
'''


class Commands:
    """Runs ptc as a user would, in a process that can be killed."""

    def __init__(self, folder, workspace):
        self.folder, self.workspace = folder, workspace
        (folder / "helpers.py").write_text(TOOLS)
        self.tools = ["--tools", str(folder / "helpers.py")]

    def start(self, *arguments):
        command = [sys.executable, "-m", "ptc", *map(str, arguments), "--workspace", self.workspace]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, text=True, start_new_session=True, **pipes)

    def __call__(self, *arguments):
        process = self.start(*arguments)
        stdout, stderr = process.communicate(timeout=220)
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def script(self, code):
        (path := self.folder / "job.py").write_text(code)
        return path

    def killed_exec(self, code, *flags):
        done = self("exec", self.script(code), *self.tools, *flags)
        assert done.returncode == -signal.SIGKILL, done.stderr
        return done

    def resume(self, *flags):
        done = self("resume", *flags)
        assert done.returncode == 0, done.stderr
        return done

    def kill_when(self, process, is_time):
        """False means that it ended first."""
        while process.poll() is None and not is_time():
            time.sleep(0.001)
        was_running = process.poll() is None
        if was_running:
            os.killpg(process.pid, signal.SIGKILL)
        _, stderr = process.communicate()
        assert process.returncode in (0, -signal.SIGKILL), stderr
        return was_running

    @property
    def paid(self):
        path = self.folder / "paid"
        return path.read_text().split() if path.exists() else []

    @property
    def log(self):
        return max(sessions_folder().glob("*/log.jsonl"))


@pytest.fixture
def ptc_command(tmp_path, workspace, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    return Commands(tmp_path, workspace)
