import pytest
from hypothesis import given
from hypothesis import strategies as st

import ptc
from ptc_runtime.agent.conversation import Conversation
from ptc_runtime.agent.loop import AgentLoop
from ptc_runtime.background import wait_for
from ptc_runtime.context.instruction_files import fit
from ptc_runtime.context.instructions import InstructionsPlugin
from ptc_runtime.models.scripted import ScriptedModel, call
from ptc_runtime.settings import Instructions, Settings


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def start(workspace, *steps, presentation="native", **options):
    settings = Settings(presentation=presentation, tools=("read",), instructions=Instructions(**options))
    return ptc.Agent(model=ScriptedModel([*steps, *["ok"] * 5]), workspace=workspace, settings=settings)


def turn(agent):
    """The text of each message that ptc added in one more turn, by its source."""
    before = len(agent.runtime.conversation.messages) if agent.runtime.conversation else 0
    agent.run("go")
    conversation = agent.runtime.conversation
    added = zip(conversation.sources[before:], conversation.messages[before:], strict=True)
    return {source: message["content"] for source, message in added if source.startswith(("/", "notice"))}


def bodies(messages):
    return [text.partition("\n\n")[2] for text in messages.values()]


def test_from_the_users_home_down_to_the_workspace(workspace, ptc_home):
    write(ptc_home, {"AGENTS.md": "user"})
    write(workspace.parent, {"AGENTS.md": "above the project"})
    write(workspace, {".git/HEAD": "", "CLAUDE.md": "root", "app/deep/AGENTS.md": "untouched"})
    write(workspace / "app", {"AGENTS.md": "app", "CLAUDE.md": "app\n", "CLAUDE.local.md": "local"})
    with start(workspace / "app") as agent:
        messages = turn(agent)
        assert bodies(messages) == ["user", "root", "app", "local"]
        assert all(path in text.splitlines()[0] for path, text in messages.items())
        assert (
            "the same as"
            in dict(agent.runtime.state(InstructionsPlugin).left_out())[f"{workspace}/app/CLAUDE.md"]
        )


@pytest.mark.parametrize(
    ("presentation", "step"),
    [("native", call("read", path="a/b/x.txt")), ("ptc", call("run_code", code="open('a/b/x.txt').read()"))],
)
def test_a_subfolders_file_comes_when_it_is_touched(workspace, presentation, step):
    write(workspace, {"a/AGENTS.md": "a", "a/b/CLAUDE.md": "b", "a/b/x.txt": "", "c/AGENTS.md": "c"})
    with start(workspace, "ok", step, presentation=presentation) as agent:
        assert turn(agent) == {}
        assert bodies(turn(agent)) == ["a", "b"]


def test_changes_are_appended_and_everything_returns_after_compaction(workspace):
    write(workspace, {"AGENTS.md": "one", "CLAUDE.md": "stays"})
    with start(workspace) as agent:
        turn(agent)
        assert turn(agent) == {}
        write(workspace, {"AGENTS.md": "two"})
        assert bodies(turn(agent)) == ["two"]
        (workspace / "AGENTS.md").unlink()
        assert "no longer apply" in turn(agent)[f"{workspace}/AGENTS.md"]
        agent.runtime.conversation.rewrite([0])
        agent.runtime.state(InstructionsPlugin).forget_context()
        assert bodies(turn(agent)) == ["stays"]


def test_a_resumed_conversation_gets_only_what_changed(workspace):
    write(workspace, {"AGENTS.md": "same", "CLAUDE.md": "gone", "a/AGENTS.md": "old", "a/x": ""})
    with start(workspace, call("read", path="a/x")) as agent:
        turn(agent)
    (workspace / "CLAUDE.md").unlink()
    write(workspace, {"a/AGENTS.md": "new"})
    with start(workspace) as resumed:
        conversation = Conversation(None)
        conversation.inherit(
            agent.runtime.conversation, list(range(len(agent.runtime.conversation.messages)))
        )
        before = len(conversation.sources)
        wait_for(resumed.runtime.open())
        wait_for(AgentLoop(resumed.runtime, conversation).tell("go"))
    added = [source for source in conversation.sources[before:] if source.startswith("/")]
    assert added == [f"{workspace}/CLAUDE.md", f"{workspace}/a/AGENTS.md"]


def test_the_broadest_is_dropped_and_both_are_told_once(workspace, ptc_home, caplog):
    write(ptc_home, {"AGENTS.md": "u" * 40_000})
    write(workspace, {"AGENTS.md": "p" * 40_000})
    with start(workspace) as agent:
        messages = turn(agent)
        assert list(messages) == [f"{workspace}/AGENTS.md", "notice"]
        assert f"{ptc_home}/AGENTS.md: its 40,000 bytes are dropped" in messages["notice"]
        assert "40,000 bytes are dropped" in caplog.text
        assert turn(agent) == {}


def test_a_large_file_is_cut_rather_than_lost_to_a_small_one_beside_it(workspace):
    write(workspace, {"AGENTS.md": "字" * 30_000, "CLAUDE.md": "@AGENTS.md"})
    with start(workspace) as agent:
        messages = turn(agent)
    assert 21_000 < messages[f"{workspace}/AGENTS.md"].count("字") < 21_846
    assert "cut from 90,000" in messages["notice"]


@given(st.lists(st.text(min_size=1, max_size=200), max_size=6), st.integers(0, 900))
def test_the_budget_holds_and_every_loss_has_a_reason(contents, budget):
    texts = {f"{'/d' * (depth // 2)}/{depth}.md": text for depth, text in enumerate(contents)}
    messages, reasons = fit(texts, budget)
    assert sum(len(message.encode()) for message in messages.values()) <= budget
    assert list(messages) == list(texts)[len(texts) - len(messages) :]
    assert all(path in reasons or messages[path].endswith(text) for path, text in texts.items())


def test_links(workspace, tmp_path):
    write(tmp_path, {"secret.md": "outside"})
    write(workspace, {".git/HEAD": "", ".env": "key", "docs/rules.md": "rules", "app/x": ""})
    (workspace / "app/AGENTS.md").symlink_to("../docs/rules.md")
    (workspace / "app/CLAUDE.md").symlink_to(tmp_path / "secret.md")
    (workspace / "app/CLAUDE.local.md").symlink_to("../.env")
    with start(workspace / "app") as agent:
        messages = turn(agent)
    notice = messages.pop("notice")
    assert bodies(messages) == ["rules"]
    assert "leads out of the project" in notice
    assert "not Markdown" in notice


def test_first_kind_found(workspace):
    names = ["HERMES.md", "AGENTS.md", "CLAUDE.md", ".cursorrules"]
    write(workspace, {name: name for name in names})
    for name in names:
        with start(workspace, strategy="first") as agent:
            assert bodies(turn(agent)) == [name]
        (workspace / name).write_text("\n")


def test_files_as_people_save_them(workspace):
    (workspace / "AGENTS.md").write_bytes("café\r\nau lait".encode("utf-16"))
    (workspace / "CLAUDE.md").write_bytes("one\ncafé".encode("cp1252"))
    write(workspace, {"agents.local.md": "x"})
    with start(workspace) as agent:
        messages = turn(agent)
        left_out = dict(agent.runtime.state(InstructionsPlugin).left_out())
    assert "line 2 is not UTF-8" in messages.pop("notice")
    assert bodies(messages) == ["café\nau lait"]
    assert left_out[f"{workspace}/agents.local.md"] == "it must be spelled AGENTS.local.md"
