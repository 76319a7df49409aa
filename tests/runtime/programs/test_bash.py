import asyncio
import os
import subprocess
import sys

import pytest

import ptc
from ptc_runtime.background import wait_for
from ptc_runtime.errors import ToolError
from ptc_runtime.programs.results import render
from ptc_sandbox.confine import probe


def test_streams_and_exit_code_are_exact(box, workspace):
    assert box.bash(r"pwd; printf 'é\r\n\xff' >&2; cat; exit 3") == {
        "exit_code": 3,
        "stdout": f"{workspace}\n",
        "stderr": "é\r\n\ufffd",
    }
    assert box.bash("-x")["exit_code"] == 127
    assert box.bash("kill -9 $$")["exit_code"] == 137
    assert box.bash("yes | head -1; ls /proc/self/fd") == {
        "exit_code": 0,
        "stdout": "y\n0\n1\n2\n3\n",
        "stderr": "",
    }


def test_everyday_file_commands_work(box, workspace):
    box.output(
        """set -e
        echo 'echo ran' > a; chmod +x a; ./a; touch -d @1000000000 a; cp -p a b; sed -i s/ran/run/ a
        ln -s b link; touch -h -d @5 link; mkdir from to; cp -a b link from
        tar cf t.tar from; tar xf t.tar -C to
        install -m 700 b c; mv c "$TMPDIR"; mv "$TMPDIR/c" d
        cat <(mktemp) > /dev/stdout; mkdir -p ~/.cache"""
    )
    for name in ("b", "to/from/b"):
        status = (workspace / name).stat()
        assert (status.st_mtime, bool(status.st_mode & 0o100)) == (1_000_000_000, True)
    assert (workspace / "to/from/link").lstat().st_mtime == 5
    assert (workspace / "d").stat().st_mode & 0o777 == 0o700


def test_gathered_commands_overlap(box):
    each_waits_for_all = "touch {}; until [ $(ls | wc -l) = 6 ]; do sleep 0.02; done"
    result = box.run(
        f"import asyncio\ncommands = map({each_waits_for_all!r}.format, range(6))\n"
        "await asyncio.gather(*[tools.bash(command, 30) for command in commands])"
    )
    assert [each["exit_code"] for each in result.value] == [0] * 6


def test_scripts_can_give_input_a_folder_and_variables(box, workspace):
    (workspace / "sub").mkdir()
    result = box.run(
        r"""
from ptc_guest.link import call
call("process.run", command="cat; echo $PWD $X", stdin=b"\xff\0", cwd="sub", env={"X": "a b"})["stdout"]
"""
    )
    assert result.value == b"\xff\0" + f"{workspace}/sub a b\n".encode()


@pytest.mark.parametrize("env", [{"A": "x\0--bind"}, {"A=B": "x"}, {"": "x"}])
def test_a_malformed_variable_is_refused(env, workspace):
    with ptc.Sandbox(workspace=workspace) as box:
        result = box.run(f"from ptc_guest.link import call\ncall('process.run', command='true', env={env!r})")
    assert "environment variable" in result.error.message


def test_nothing_outlives_a_command(box, daemon):
    assert box.output(f"{daemon.command}; sleep 0.05; echo done") == "done\n"
    assert not daemon.is_alive()


def test_a_timeout_kills_the_tree_and_quotes_the_output(box, daemon):
    box.output("true")
    with pytest.raises(ToolError, match=r"(?s)timed out after 0.5 s.*so far") as raised:
        box.bash(f"echo so far; trap '' TERM; {daemon.command}; sleep 100", timeout=0.5)
    assert raised.value.kind == "timeout"
    assert not daemon.is_alive()


def test_cancelling_kills_the_tree(box, daemon):
    async def cancel():
        call = asyncio.create_task(box.runtime.call("bash", {"command": f"{daemon.command}; sleep 100"}))
        await asyncio.to_thread(daemon.wait_until, alive=True)
        call.cancel()
        await asyncio.wait([call])

    wait_for(cancel())
    daemon.wait_until(alive=False)


def test_the_tree_dies_with_a_killed_host(confinement, workspace, daemon):
    code = f"""
import asyncio, ptc
from ptc_runtime.settings import Bash, Settings
box = ptc.Sandbox(workspace=".", settings=Settings(tools=("bash",), bash=Bash(confinement={confinement!r})))
asyncio.run(box.runtime.call("bash", {{"command": {daemon.command + "; sleep 100"!r}}}))
"""
    env = {**os.environ, "TMPDIR": str(workspace.parent)}
    with subprocess.Popen([sys.executable, "-c", code], cwd=workspace, env=env) as host:
        try:
            daemon.wait_until(alive=True)
        finally:
            host.kill()
    daemon.wait_until(alive=False)


def test_endless_output_is_stopped(make_box):
    box = make_box(limits=ptc.Limits(output_mb=1))
    assert len(box.output("head -c 1000000 /dev/zero")) == 1_000_000
    assert box.attempt("bash", command="yes").error.kind == "limit"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"command": "a\0b"}, "NUL"),
        ({"command": "#" * 200_000}, "limit"),
        ({"command": "", "timeout": 0}, "above"),
    ],
    ids=["NUL", "long", "timeout"],
)
def test_bad_input_names_its_cause(workspace, arguments, cause):
    with ptc.Sandbox(workspace=workspace) as box:
        assert cause in wait_for(box.runtime.call("bash", arguments)).error.message


def test_without_confinement_only_full_access_runs(workspace, monkeypatch):
    monkeypatch.setattr(probe, "problem", lambda kind: "not here")
    with ptc.Sandbox(workspace=workspace) as box:
        assert (
            "Install bubblewrap" in wait_for(box.runtime.call("bash", {"command": "touch a"})).error.message
        )
        assert not (workspace / "a").exists()
        box.runtime.mode = "full-access"
        assert wait_for(box.runtime.call("bash", {"command": "touch a"})).value["exit_code"] == 0


def test_what_a_model_is_shown():
    assert render({"exit_code": 0, "stdout": "", "stderr": ""}, {}) == "[no output]"
    assert render({"exit_code": 2, "stdout": "a\n", "stderr": "b\n"}, {}) == "a\n[stderr]\nb\n[exit code 2]"
    assert "$TMPDIR" in render({"exit_code": 1, "stdout": "", "stderr": "x: Permission denied"}, {})
