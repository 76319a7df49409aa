import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from ptc.toolkit.scaffold import write_package
from ptc_runtime.errors import PtcError

PROJECT = Path(__file__).parents[3]


def succeed(*command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def use_as_documented(python, package, env):
    def run(*arguments):
        return succeed(python, "-m", *arguments, cwd=package, env=env)

    assert "4 passed" in run("pytest", "-q")
    assert "ok   count_words" in run("ptc", "tools", "check")
    assert (
        "installed, not in the preset"
        in run("ptc", "tools", "list").partition("count_words")[2].split("\n")[0]
    )
    assert '"count":2' in run("ptc", "tools", "call", "count_words", "text=a a", "--preset", "word-tools")


def test_a_new_package_passes_its_tests_and_the_check(tmp_path):
    package = tmp_path / "word-tools"
    write_package(package)
    project = tomllib.loads((package / "pyproject.toml").read_text())["project"]
    assert project["dependencies"] == []
    ((name, module),) = project["entry-points"]["ptc.plugins"].items()
    info = package / "src" / "word_tools-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: word-tools\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[ptc.plugins]\n{name} = {module}\n")
    use_as_documented(sys.executable, package, os.environ | {"PYTHONPATH": str(package / "src")})


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("uv"), reason="uv is not installed")
def test_the_same_in_a_clean_environment(tmp_path):
    python = tmp_path / "venv" / "bin" / "python"
    succeed("uv", "venv", tmp_path / "venv", "--python", sys.executable)
    succeed("uv", "pip", "install", "--python", python, f"{PROJECT}[test]")
    succeed(python, "-m", "ptc", "tools", "new", "word-tools", cwd=tmp_path)
    succeed("uv", "pip", "install", "--python", python, "-e", tmp_path / "word-tools")
    use_as_documented(python, tmp_path / "word-tools", os.environ)


@pytest.mark.parametrize("name", ["2fast", "a b", "class", "json", "ptc", 'x"', "end-"])
def test_a_name_that_would_not_work_is_refused(tmp_path, name):
    with pytest.raises(PtcError, match="name"):
        write_package(tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_existing_files_are_never_replaced(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "README.md").write_text("mine")
    with pytest.raises(PtcError, match="already exists"):
        write_package(tmp_path / "shop")
    assert (tmp_path / "shop" / "README.md").read_text() == "mine"
