"""Whose change it was: a program's, or the user's."""

import os
import shutil
import subprocess
import sys
import time

import pytest

import ptc
from ptc.cli import main
from ptc_runtime.undo.finished import carry_out, plan_undo


@pytest.fixture
def root(workspace):
    for name in "ab":
        (workspace / name).write_text("old")
    return workspace


def texts(root):
    return {path.name: path.read_text() for path in root.iterdir()}


@pytest.mark.parametrize("pause", [0.03, 1])
def test_an_edit_after_the_last_command_of_a_run_survives(root, pause):
    def meddle() -> None:
        time.sleep(pause)
        (root / "b").write_text("user")

    with ptc.Sandbox(workspace=root, tools=[meddle], session=True) as box:
        assert box.run("await tools.bash('echo x > a')\nawait tools.meddle()").error is None
    main(["undo", "--workspace", str(root)])
    assert texts(root) == {"a": "old", "b": "user"}


def test_an_edit_in_a_pause_between_programs_is_no_conflict(bench, root):
    workspace, session = bench.recording(root)
    with workspace.running_program():
        (root / "a").write_text("first")
    while (session / "undo/baseline/watching").exists():
        time.sleep(0.01)
    (root / "b").write_text("user")
    with workspace.running_program():
        (root / "a").write_text("second")
    workspace.close()
    assert (bench.undo(session)[0], texts(root)) == ({}, {"a": "old", "b": "user"})


def test_a_program_stays_watched_when_another_agents_run_ends(bench, root):
    workspace, session = bench.recording(root)
    with workspace.running_program():
        workspace.after_run()
        (root / "a").unlink()
    workspace.close()
    assert (bench.undo(session)[0], texts(root)) == ({}, {"a": "old", "b": "old"})


def test_tools_that_move_a_ctime_cast_no_doubt_on_a_programs_work(bench, root):
    (root / "d").mkdir()
    original = bench.tree(root)
    workspace, session = bench.recording(root)
    with workspace.running_program():
        (root / "d").chmod(0o700)
        (root / "b").write_text("program")
        os.link(root / "a", root / "twin")
    time.sleep(0.02)
    workspace.write_bytes("d/new", b"")
    workspace.link("b", "c")
    workspace.write_bytes("a", b"tool")
    workspace.close()
    assert (bench.undo(session)[0], bench.tree(root)) == ({}, original)


def test_an_edit_during_a_command_is_named_and_can_be_had_back(root, capsys):
    with ptc.Sandbox(workspace=root, session=True) as box:
        box.run("await tools.bash('printf anyone > b')")
    assert main(["undo", "--workspace", str(root)]) == 0
    assert "taken for its work:\n  b\n" in capsys.readouterr().err
    assert (main(["undo", "--workspace", str(root)]), texts(root)["b"]) == (0, "anyone")


def test_an_edit_between_the_plan_and_its_carrying_out_survives(bench, root):
    workspace, session = bench.recording(root)
    workspace.write_bytes("a", b"session")
    workspace.write_bytes("b", b"session")
    workspace.close()
    plan, _ = plan_undo(session)
    (root / "a").write_text("user")
    with pytest.raises(OSError, match="changed just now"):
        carry_out(plan, bench.new_folder())
    assert texts(root) == {"a": "user", "b": "old"}


LOCKING = """
import os
await tools.bash("mkdir -p n/m && echo x > n/m/f && rm d/f && chmod 0 n/m n d")
await tools.bash("chmod 700 d && echo y > d/g && chmod 0 d")
os.remove("e/f")
os.chmod("e", 0)
"""


def test_changes_inside_folders_that_the_session_locked_are_undone(bench, root, tmp_path):
    for folder in "de":
        (root / folder).mkdir()
        (root / folder / "f").write_text("inner")
    original = bench.tree(root)
    (script := tmp_path / "job.py").write_text(LOCKING)
    plain_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    if plain_user and not shutil.which("setpriv"):
        pytest.skip("root ignores modes")
    for words in (["exec", script], ["undo"], ["undo"], ["undo"]):
        subprocess.run([*plain_user, sys.executable, "-m", "ptc", *words, "-w", root], check=True)
    assert bench.tree(root) == original
