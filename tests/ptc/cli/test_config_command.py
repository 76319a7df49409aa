import json
from pathlib import Path

from ptc.cli import main


def test_each_value_has_its_origin(ptc_home, workspace, capsys):
    (ptc_home / "settings.yml").write_text('\nlimits: {timeout: 5}\npersona: "\\e[2J"')
    command = ["config", "--workspace", str(workspace), "--model", "m"]
    assert main([*command, "--json"]) == 0
    settings = json.loads(capsys.readouterr().out)["settings"]
    assert settings["limits.timeout"] == {"value": 5, "origins": [f"{ptc_home}/settings.yml:2"]}
    assert settings["model.name"] == {"value": "m", "origins": ["flag"]}
    assert settings["limits.memory_mb"]["origins"] == ["default"]
    assert "ptc.yml:" in settings["presentation"]["origins"][0]
    assert main(command) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == len(settings) and all(line.isprintable() for line in lines)
    assert any(line.startswith("limits.timeout: 5") and line.endswith("settings.yml:2") for line in lines)


def test_secrets_are_masked(workspace, tmp_path, capsys):
    servers = {
        "a": {
            "command": "run",
            "args": ["--token", "s3cret", "--api-key=s3cret", "kept"],
            "env": {"A": "s3cret"},
        },
        "b": {"url": "http://me:s3cret@localhost/?token=s3cret", "headers": {"A": "s3cret", "B": "${NAME}"}},
    }
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    for form in ([], ["--json"]):
        assert (
            main(["config", "--workspace", str(workspace), "--mcp-config", str(tmp_path / "mcp.json"), *form])
            == 0
        )
        output = capsys.readouterr().out
        assert "s3cret" not in output
        assert "kept" in output and "${NAME}" in output


def test_a_mistake_fails_with_one_line(ptc_home, workspace, capsys):
    (ptc_home / "settings.yml").write_text("modle: {}")
    assert main(["config", "--workspace", str(workspace)]) == 1
    assert capsys.readouterr().err.endswith("settings.yml:1: unknown key 'modle'; did you mean 'model'?\n")


def test_the_manual_lists_every_key(workspace, capsys):
    manual = (Path(__file__).parents[3] / "docs/settings.md").read_text(encoding="utf-8")
    assert main(["config", "--workspace", str(workspace), "--json"]) == 0
    assert [
        key for key in json.loads(capsys.readouterr().out)["settings"] if f"| `{key}` |" not in manual
    ] == []
