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
    "a removed working directory": """
os.rmdir(os.getcwd())
assert ptc.Sandbox().run("1").value == 1
""",
    "a fork": """
box = ptc.Sandbox()
box.run("x = 1")
if not os.fork():
    result = box.run("x = 5; x")
    box.close()
    os._exit(result.value != 5 or not result.notices)
assert os.wait()[1] == 0
result = box.run("x")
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


@pytest.mark.parametrize("host", HOSTS)
def test_a_host_with(host, workspace):
    program = f"import logging, os, resource, ptc\nlogging.getLogger('ptc').disabled = True\n{HOSTS[host]}"
    command = [sys.executable, "-W", "ignore", "-c", program]
    done = subprocess.run(command, cwd=workspace, capture_output=True, text=True, timeout=180)
    assert (done.returncode, done.stderr) == (0, "")
