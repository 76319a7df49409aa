"""Everyday file and process code gives the same output and files as under plain CPython."""

import subprocess
import sys
from pathlib import Path

import pytest

import ptc

GUEST_TESTS = Path(__file__).parents[1]
SCRIPTS = sorted((GUEST_TESTS / "file_scripts").glob("*.py"))


def run_plainly(code, folder):
    done = subprocess.run(
        [sys.executable, "-B", "-X", "utf8", "-c", code], cwd=folder, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_script_does_the_same_as_under_cpython(script, run, tree, workspace, tmp_path):
    (plain := tmp_path / "plain").mkdir()
    code = script.read_text("utf-8")
    result = run(f"{code}\nNone")
    assert result.stderr == ""
    assert result.stdout.splitlines() == run_plainly(code, plain).splitlines()
    assert tree(workspace) == tree(plain)


@pytest.mark.parametrize("name", ["errors", "open_files", "imports"])
def test_a_preview_prints_the_same_and_changes_nothing(name, workspace, tmp_path):
    (plain := tmp_path / "plain").mkdir()
    code = (GUEST_TESTS / "file_scripts" / f"{name}.py").read_text("utf-8")
    with ptc.Sandbox(workspace=workspace, dry_run=True) as box:
        result = box.run(f"{code}\nNone")
    assert result.error is None, result.error
    assert result.stdout.splitlines() == run_plainly(code, plain).splitlines()
    assert list(workspace.iterdir()) == []


def test_summary_of_real_csv_files_has_the_same_figures(shared_data):
    script, folder = GUEST_TESTS.parents[1] / "examples" / "summarise_csv.py", shared_data / "fivethirtyeight"
    done = subprocess.run(
        [sys.executable, "-m", "ptc", "exec", script, "--workspace", folder],
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout == run_plainly(script.read_text("utf-8"), folder)
    assert done.stdout.endswith("3 not in UTF-8\n")
