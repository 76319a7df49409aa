import json
from pathlib import Path

import pytest

from ptc.cli import main
from ptc.toolkit.arguments import example_arguments

FAULTY = str(Path(__file__).with_name("faulty_plugin.py"))


@pytest.fixture
def check(capsys, workspace, monkeypatch):
    monkeypatch.chdir(workspace)

    def run(*arguments):
        code = main(["tools", "check", "--json", *arguments])
        return code, {report["name"]: report for report in json.loads(capsys.readouterr().out)}

    return run


def test_each_planted_fault_is_found_and_nothing_else(check, workspace):
    code, reports = check("--tools", FAULTY)
    assert code == 1
    assert {name: list(report["faults"]) for name, report in reports.items()} == {
        "wrong_type": ["type"],
        "missing_key": ["type"],
        "date_for_text": ["type"],
        "not_data": ["type"],
        "two_faced": ["presentation"],
        "unshowable": ["presentation"],
        "writes": ["read_only"],
        "deletes": ["read_only"],
        "undescribed": ["description"],
        "schemaless": ["schema"],
        "has_effects": [],
        "sound": [],
        "clock": [],
        "price": [],
    }
    assert not reports["has_effects"]["called"]
    assert reports["sound"]["succeeded"] > 10
    assert list(reports["clock"]["warnings"]) == ["varies"]
    assert list(reports["price"]["warnings"]) == ["crash", "untested"]
    assert 0 < reports["price"]["stub_bytes"] < reports["price"]["native_bytes"]
    assert list(workspace.iterdir()) == []


def test_tools_with_effects_are_called_when_asked_for(check):
    assert check("--tools", FAULTY, "has_effects")[0] == 0
    code, reports = check("--tools", FAULTY, "has_effects", "--effects")
    assert (code, list(reports)) == (1, ["has_effects"])


def test_a_given_workspace_is_copied_and_left_whole(check, workspace):
    (workspace / "precious.txt").write_text("kept")
    _, reports = check("--tools", FAULTY, "deletes", "--workspace", str(workspace))
    assert "precious.txt" in reports["deletes"]["faults"]["read_only"]
    assert (workspace / "precious.txt").read_text() == "kept"


def test_a_plugin_that_fails_to_load_is_a_fault_and_the_rest_are_checked(check, workspace):
    (workspace / "broken.py").write_text("import absent_library")
    code, reports = check("broken.py", "glob")
    assert code == 1
    assert "absent_library" in reports["broken.py"]["faults"]["load"]
    assert reports["glob"]["succeeded"]


def test_the_built_in_tools_pass(check):
    code, reports = check("read", "glob", "grep")
    assert code == 0, reports
    assert all(report["succeeded"] for report in reports.values())


def test_made_up_arguments_stay_small_and_near():
    properties = {
        "path": {"type": "string", "pattern": "^[./~a]{1,3}$"},
        "url": {"type": "string", "format": "uri"},
        "baseUrl": {"type": "string"},
        "times": {"type": "integer"},
        "sku": {"type": "string", "examples": ["A1"]},
    }
    made = example_arguments({"properties": properties, "required": list(properties)}, 40, [])
    assert any(each["sku"] == "A1" for each in made)
    for each in made:
        assert each["path"][0] not in "/~" and ".." not in each["path"]
        assert each["url"] == each["baseUrl"] == "https://host.invalid/a"
        assert abs(each["times"]) <= 100
