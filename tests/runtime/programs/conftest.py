import subprocess
import time
import uuid
from pathlib import Path

import pytest

import ptc
from ptc_runtime.background import wait_for
from ptc_runtime.settings import Bash, Settings
from ptc_sandbox.confine import probe

TOOLS = ("read", "write", "bash", "job_start", "job_output", "job_kill", "shell")


@pytest.fixture(params=["bubblewrap", "landlock"])
def confinement(request):
    if problem := probe.problem(request.param):
        pytest.skip(f"{request.param}: {problem}")
    return request.param


class Box(ptc.Sandbox):
    def attempt(self, name, **arguments):
        return wait_for(self.runtime.call(name, arguments))

    def call(self, name, **arguments):
        if (call := self.attempt(name, **arguments)).error:
            raise call.error
        return call.value

    def bash(self, command, **arguments):
        return self.call("bash", command=command, **arguments)

    def output(self, command):
        result = self.bash(command)
        assert result["exit_code"] == 0, result
        return result["stdout"]

    def fails(self, command):
        return self.bash(command)["exit_code"] != 0


@pytest.fixture
def make_box(confinement, workspace):
    boxes = []

    def make(bash=None, **options):
        settings = Settings(tools=TOOLS, bash=Bash(confinement=confinement, **bash or {}))
        boxes.append(Box(workspace=workspace, settings=settings, **options))
        return boxes[-1]

    yield make
    for box in boxes:
        box.close()


@pytest.fixture
def box(make_box):
    return make_box()


@pytest.fixture
def git(workspace):
    """The user's own git, in a workspace that is a repository."""
    (Path.home() / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.org\n")

    def run(*arguments):
        done = subprocess.run(["git", *arguments], cwd=workspace, capture_output=True, text=True)
        return done.stdout.strip()

    run("init")
    return run


class Daemon:
    """A command that leaves its session and its parent, and can be found by its name."""

    def __init__(self):
        self._name = uuid.uuid4().hex
        self.command = f"(setsid bash -c 'exec -a {self._name} sleep 100' >/dev/null 2>&1 &)"

    def is_alive(self):
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if (process / "cmdline").read_bytes().startswith(self._name.encode()):
                    return True
            except OSError:
                continue
        return False

    def wait_until(self, alive):
        deadline = time.monotonic() + 30
        while self.is_alive() != alive:
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.fixture
def daemon():
    return Daemon()
