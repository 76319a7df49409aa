import json
import subprocess
import sys
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ptc
from ptc.web.display import highlighted, literal, shown, spread
from ptc.web.export import session_html
from ptc.web.trace import as_json, read_details, read_page
from ptc_guest.values import flatten
from ptc_runtime.models.scripted import ScriptedModel, call
from ptc_runtime.sessions.store import find_session

scalars = st.none() | st.booleans() | st.integers() | st.text() | st.binary() | st.dates() | st.decimals()
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=12,
)


@given(values)
def test_a_value_is_written_as_python_writes_it(value):
    assert literal(flatten(value), 100_000) == repr(value)


@given(values, st.integers(1, 60))
def test_a_line_keeps_to_its_room(value, room):
    assert len(literal(flatten(value), room)) <= room + 1


def test_odd_values():
    assert literal(flatten([set(), {1}, 10**5000, float("inf")]), 99) == "[set(), {1}, (int), inf]"
    assert spread(flatten({"on": date(2020, 1, 2), "text": "x" * 80}), 999).splitlines()[:2] == [
        "{",
        "  'on': datetime.date(2020, 1, 2),",
    ]
    assert spread("rm \u202efdp\x1b[2K\udc80", 99) == r"rm \u202efdp\x1b[2K\udc80"
    assert json.loads(as_json({"path": "\udc80"})) == {"path": "\udc80"}


@given(st.text(alphabet="def x'\"#\\\n\t(){}f1é<\ufeff"))
def test_highlighting_keeps_the_text(code):
    assert "".join(text for _, text in highlighted(code)) == shown(code).strip("\n")


@pytest.fixture
def folder(workspace):
    steps = [[call("write", path="a", content="é" * 500), call("read", path="absent")], "done"]
    with ptc.Agent("standard", ScriptedModel(steps), workspace) as agent:
        return find_session(agent.run("go").session_id).folder


def test_pages_add_up_to_the_whole(folder):
    whole, pages = read_page(folder), [read_page(folder, size=1)]
    while pages[-1]["more"]:
        pages.append(read_page(folder, pages[-1]["next"], size=1))
    for part in ("entries", "calls", "results"):
        assert [item for page in pages for item in page[part]] == whole[part]
    assert [result[3] for result in whole["results"]] == ["", "not_found"]
    first = whole["calls"][0][0]
    assert read_details(folder, 999, first)[first]["arguments"] == [("path", "a"), ("content", "é" * 500)]


def test_unknown_events_and_a_torn_line_are_skipped_and_damage_is_named(folder):
    before = read_page(folder)
    with open(folder / "log.jsonl", "ab", buffering=0) as log:
        log.write(b'{"type":"novelty"}\n{"type":"result"')
        assert read_page(folder)["entries"] == before["entries"]
        log.write(b"}\n")
    with pytest.raises(ptc.PtcError, match="damaged"):
        read_page(folder)


def test_exporting_does_not_import_the_server():
    code = (
        "import sys, ptc.web.export; sys.exit(bool({'fastapi', 'starlette', 'uvicorn'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_an_export_hides_the_api_key_in_diffs_too(workspace, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    (workspace / ".env").write_text("KEY=sk-not-a-real-key\nDEBUG=0\n")
    steps = [call("edit", path=".env", old="DEBUG=0", new="DEBUG=1"), "done"]
    with ptc.Agent("standard", ScriptedModel(steps), workspace) as agent:
        folder = find_session(agent.run("go").session_id).folder
    (workspace / ".env").write_text("changed since")
    exported = session_html(folder)
    assert "+DEBUG=1" in exported and "KEY=[redacted" in exported and "sk-not-a-real-key" not in exported
