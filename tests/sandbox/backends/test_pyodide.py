import shutil

import pytest

import ptc
from ptc.cli import main
from ptc_sandbox import backends
from ptc_sandbox.errors import PtcError


@pytest.mark.skipif(not shutil.which("npm"), reason="Node is not installed")
def test_tools_files_and_the_loss_of_variables(workspace):
    def double(n: int) -> int:
        return 2 * n

    options = {"tools": [double], "workspace": workspace, "limits": ptc.Limits(output_mb=0.01)}
    with ptc.Sandbox(backend="pyodide", **options) as box:
        assert box.run("import pathlib, sys; n = await tools.double(2); sys.platform").value == "emscripten"
        assert box.run("pathlib.Path('n').write_text(str(n))").ok
        assert "variables of earlier runs are lost" in box.run("while True: print(n)").error.message
        assert box.run("open('n').read()").value == "4"


def test_a_missing_node_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(PtcError, match="needs Node 26 or newer"):
        backends.prepare("pyodide", ())
    rows = {name: (ok, "no `node`" in detail) for name, ok, detail in backends.report()}
    assert rows == {"wasm": (True, False), "restricted": (True, False), "pyodide": (False, True)}


def test_only_a_project_can_be_built(tmp_path, capsys):
    assert main(["wheel", str(tmp_path)]) == 1
    assert "no pyproject.toml" in capsys.readouterr().err
