import json
import os
import signal
import subprocess
import sys

import pytest

from ptc_runtime.models.scripted import ScriptedModel, call
from ptc_runtime.models.server import ScriptedServer

PTC = [sys.executable, "-m", "ptc"]


def ptc(*args, **options):
    return subprocess.run([*PTC, *map(str, args)], capture_output=True, **options)


SCRIPTS = [
    """
paths = await tools.glob("*.log")
errors = await tools.grep("ERROR")
lines = (await tools.bash("cat *.log | wc -l"))["stdout"].strip()
print(len(paths), len(errors))
""",
    """
title = await tools.subagent("Give a title")
await tools.write("report.txt", f"{title}: {len(errors)} errors in {lines} lines\\n")
await tools.edit(errors[0]["path"], "ERROR", "SEEN")
""",
]
STEPS = {
    "ptc": [*(call("run_code", code=code) for code in SCRIPTS), "Log report", "All done"],
    "standard": [
        [
            call("glob", pattern="*.log"),
            call("grep", pattern="ERROR"),
            call("bash", command="cat *.log | wc -l"),
        ],
        call("subagent", prompt="Give a title"),
        "Log report",
        call("write", path="report.txt", content="Log report: 1 errors in 3 lines\n"),
        call("edit", path="b.log", old="ERROR", new="SEEN"),
        "All done",
    ],
}


def test_one_task_under_both_presets_leaves_identical_files(tmp_path):
    trees = []
    for preset, steps in STEPS.items():
        folder = tmp_path / preset
        folder.mkdir()
        (folder / "a.log").write_bytes(b"ok\n")
        (folder / "b.log").write_bytes(b"ok\r\nERROR\r\n")
        with ScriptedServer(ScriptedModel(steps)) as server:
            done = ptc(
                "run",
                "Report",
                "--preset",
                preset,
                "-w",
                folder,
                "--model",
                "m",
                "--base-url",
                server.base_url,
            )
        assert (done.returncode, done.stdout) == (0, b"All done\n"), done.stderr
        trees.append({path.name: path.read_bytes() for path in folder.iterdir()})
    assert trees[0] == trees[1]
    assert trees[0] == {
        "a.log": b"ok\n",
        "b.log": b"ok\r\nSEEN\r\n",
        "report.txt": b"Log report: 1 errors in 3 lines\n",
    }


def test_a_refused_key_is_one_line(workspace):
    with ScriptedServer(ScriptedModel([]), intercept=lambda _: 401) as server:
        done = ptc("run", "x", "-w", workspace, "--model", "m", "--base-url", server.base_url, text=True)
    assert done.returncode == 1 and done.stdout == ""
    assert len(done.stderr.splitlines()) == 1 and "401" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_exec_prints_exactly_what_the_script_does(workspace, tmp_path, encoding):
    source = "import sys\r\nprint('é\\x1b', sys.argv[1:])\r\nsys.stdout.buffer.write(b'\\xff')\r\n'a value'"
    (tmp_path / "s.py").write_bytes(source.encode(encoding))
    done = ptc("exec", tmp_path / "s.py", "one", "-w", workspace, env={**os.environ, "LC_ALL": "C"})
    assert (done.returncode, done.stdout, done.stderr) == (0, "é\x1b ['one']\n".encode() + b"\xff", b"")
    assert not list(workspace.iterdir())


@pytest.mark.parametrize(
    ("code", "status", "said"), [("1/0", 1, "ZeroDivision"), ("exit(7)", 7, ""), ("(", 1, "Syntax")]
)
def test_exec_fails_as_the_script_does(workspace, code, status, said):
    done = ptc("exec", "-", "-w", workspace, input=code, text=True)
    assert done.returncode == status and said in done.stderr and done.stdout == ""


def test_ctrl_c_is_clean(workspace, tmp_path):
    (tmp_path / "s.py").write_text("print('started')\nawait tools.bash('sleep 60')")
    with subprocess.Popen(
        [*PTC, "exec", tmp_path / "s.py", "-w", workspace], stdout=-1, stderr=-1
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
        assert b"Traceback" not in process.stderr.read()


def test_context_shows_what_is_sent(workspace):
    (workspace / "AGENTS.md").write_text("Be brief.")
    report = json.loads(ptc("context", "Hello", "-w", workspace, "--json").stdout)
    model = ScriptedModel(["ok"])
    with ScriptedServer(model) as server:
        ptc("run", "Hello", "-w", workspace, "--model", "m", "--base-url", server.base_url)
    assert (report["messages"], report["tools"]) == tuple(model.requests[0])
    assert any("AGENTS.md" in part["source"] for part in report["parts"])


def test_doctor(workspace):
    done = ptc("doctor", "--json", "-w", workspace)
    assert done.returncode == 0
    assert {row["name"]: row["ok"] for row in json.loads(done.stdout)}["script"]
