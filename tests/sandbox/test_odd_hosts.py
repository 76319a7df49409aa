import os
import subprocess
import sys

import pytest

HOSTS = {
    "over 1024 open files": """
hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 4096), hard))
held = [os.open(os.devnull, 0) for _ in range(min(hard - 100, 1500))]
assert ptc.Sandbox().run("1").value == 1
""",
    "too few open files": """
for most in (40, 41):
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, 41))
    boxes = [ptc.Sandbox() for _ in range(40)]
    try:
        [box.run("1") for box in boxes]
        raise AssertionError
    except ptc.PtcError as error:
        assert "ulimit -n" in str(error), error
    [box.close() for box in boxes]
assert ptc.Sandbox().run("1").value == 1
""",
    "a low limit on the size of files": """
from ptc_sandbox.backends import prepare
prepare("wasm", ())  # Building the image takes larger files.
resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))
box = ptc.Sandbox([ptc.tool(name="one")(lambda: 1)])
assert box.run("sum([await tools.one() for _ in range(200)])").value == 200
""",
    "a removed working directory": """
os.rmdir(os.getcwd())
assert ptc.Sandbox().run("1").value == 1
""",
    "a fork": """
box = ptc.Sandbox()
box.run("import tempfile; x = 1; open(kept := tempfile.mktemp(), 'w').close()")
if not os.fork():
    result = box.run("x = 5; x")
    box.close()
    os._exit(result.value != 5 or not result.notices)
assert os.wait()[1] == 0
result = box.run("open(kept); x")
assert (result.value, result.notices) == (1, [])
""",
    "a finalizer that closes at exit": """
class Service:
    box = ptc.Sandbox()
    def __del__(self):
        self.box.close()
service = Service()
service.box.run("1")
""",
}


def test_what_is_never_closed_leaves_nothing_behind(workspace):
    program = """
import gc, os, ptc
from ptc_runtime.models.scripted import ScriptedModel, call
code = "import tempfile; tempfile.mkdtemp()"
def counts():
    ptc.Agent(model=ScriptedModel([call("run_code", code=code), "done"])).run("task")
    assert not os.path.exists(ptc.Sandbox().run(code).value)
    return len(os.listdir("/proc/self/fd"))
assert counts() + 2 >= [counts() for _ in range(5)][-1]
ptc.Agent.resume(model=ScriptedModel([])).close()
kept = ptc.Sandbox()
kept.run(code)
"""
    (temp := workspace.parent / "temp").mkdir()
    environment = {**os.environ, "TMPDIR": str(temp)}
    subprocess.run([sys.executable, "-c", program], cwd=workspace, env=environment, check=True, timeout=180)
    assert not list(temp.iterdir())


def test_exec_gives_a_script_its_place_and_its_stdin(workspace):
    (workspace / "jobs").mkdir()
    (workspace / "jobs/helper.py").write_text("TWICE = 2")
    (workspace / "jobs/main.py").write_text(
        "import helper, sys\nprint(__file__, sys.stdin.read() * helper.TWICE)"
    )
    command = [sys.executable, "-m", "ptc", "exec", "jobs/main.py"]
    done = subprocess.run(command, cwd=workspace, input="ab", capture_output=True, text=True)
    assert done.stdout == f"{workspace}/jobs/main.py abab\n", done.stderr


@pytest.mark.parametrize("host", HOSTS)
def test_a_host_with(host, workspace):
    program = f"import logging, os, resource, ptc\nlogging.getLogger('ptc').disabled = True\n{HOSTS[host]}"
    command = [sys.executable, "-W", "ignore", "-c", program]
    done = subprocess.run(command, cwd=workspace, capture_output=True, text=True, timeout=180)
    assert (done.returncode, done.stderr) == (0, "")
