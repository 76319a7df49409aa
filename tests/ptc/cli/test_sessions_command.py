import json

import pytest

import ptc
from ptc.cli import main
from ptc_runtime.models.scripted import ScriptedModel, call

TASK = "统计发票 ```\n# <b>\x1b[2J"


@pytest.fixture
def session(workspace):
    model = ScriptedModel([call("run_code", code="open('total.txt', 'w').write('7')"), "There are seven."])
    with ptc.Agent(model=model, workspace=workspace) as agent:
        return agent.run(TASK).session_id


@pytest.fixture
def sessions(capsys):
    def run(*arguments):
        assert main(["sessions", *map(str, arguments)]) == 0
        return capsys.readouterr().out

    return run


def test_list_and_search(session, sessions, workspace, tmp_path):
    (listed,) = json.loads(sessions("list", "--json"))
    assert (listed["id"], listed["status"], listed["requests"]) == (session, "done", 2)
    assert sessions("list", "-w", tmp_path) == ""
    for shown in (sessions("list", "-w", workspace), sessions("search", "发票", "total.txt", "--rebuild")):
        assert shown.startswith(session) and "\x1b" not in shown
    assert sessions("search", "eight") == ""


def test_show_and_export(session, sessions, tmp_path):
    shown = sessions("show", session[-6:])
    assert "```python\nopen('total.txt'" in shown and "There are seven." in shown and "\x1b" not in shown
    assert json.loads(sessions("export").splitlines()[0])["id"] == session
    sessions("export", session, "-o", tmp_path / "out.md")
    assert f"````text\n{TASK}\n````" in (tmp_path / "out.md").read_text()
    sessions("export", "-o", tmp_path / "out.html")
    assert (tmp_path / "out.html").read_text().lower().startswith("<!doctype html")


def test_an_unknown_id_is_named(capsys):
    assert main(["sessions", "show", "nope"]) == 1
    assert "There is no session 'nope'" in capsys.readouterr().err
