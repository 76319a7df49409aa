import pytest

import ptc
from ptc_runtime.agent.conversation import Conversation
from ptc_runtime.agent.loop import AgentLoop
from ptc_runtime.background import wait_for
from ptc_runtime.models.scripted import ScriptedModel, call
from ptc_runtime.settings import Settings, Skills
from ptc_runtime.tools.skills import SkillsPlugin


@pytest.fixture
def add(ptc_home):
    def write(name, description="A skill", body="Body", extra=""):
        folder = ptc_home / "skills" / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "SKILL.md").write_text(f"---\ndescription: {description}\n{extra}\n---\n{body}\n")
        (folder / "notes.txt").write_text(f"notes of {name}")
        return folder

    return write


@pytest.fixture
def start(workspace):
    def agent(*steps, presentation="native", **options):
        settings = Settings(
            presentation=presentation, tools=("read", "write", "skill"), skills=Skills(**options)
        )
        return ptc.Agent(model=ScriptedModel([*steps, *["ok"] * 5]), workspace=workspace, settings=settings)

    return agent


def told(agent, prompt="go"):
    """What was said about skills in one more turn, by source."""
    before = len(agent.runtime.conversation.sources) if agent.runtime.conversation else 0
    agent.run(prompt)
    everything = list(
        zip(agent.runtime.conversation.sources, agent.runtime.conversation.messages, strict=True)
    )
    return {s: m["content"] for s, m in everything[before:] if s.startswith(("skill", "notice", "tool"))}


def use(agent, tool, /, **arguments):
    done = wait_for(agent.runtime.call(tool, arguments))
    return done.value if done.ok else done.error.kind


def test_the_catalogue_follows_edits_and_is_absent_without_skills(start, add):
    with start() as agent:
        assert told(agent) == {}
        folder = add("ship", "Deploys", "THE BODY", "whenToUse: On Fridays")
        assert told(agent)["skills"].endswith("\n- ship: Deploys Use when: On Fridays")
        assert told(agent) == {}
        add("ship", "Releases")
        assert told(agent)["skills"].endswith("- ship: Releases")
        (folder / "SKILL.md").unlink()
        assert told(agent) == {"skills": "No skills are available any more."}
        assert "skill_search" not in agent.runtime.tools


def test_loading_opens_only_that_skills_files_for_reading(start, add):
    ship, other = add("ship", body="Steps"), add("other")
    with start() as agent:
        assert use(agent, "read", path=f"{ship}/notes.txt") == "denied"
        assert use(agent, "skill", name="Ship") == f"Skill ship (its files are in {ship}):\n\nSteps"
        assert use(agent, "read", path=f"{ship}/notes.txt") == "notes of ship"
        assert use(agent, "write", path=f"{ship}/notes.txt", content="") == "denied"
        (ship / "link").symlink_to(other / "notes.txt")
        assert use(agent, "read", path=f"{ship}/link") == "denied"
        assert use(agent, "skill", name="../other") == "not_found"


def test_a_script_finds_and_loads_a_skill(start, add):
    folder = add("ship", "Deploys the site")
    code = f"""
found = await tools.skill_search("deploying")
await tools.skill(found["skills"][0]["name"])
print(found["method"], open("{folder}/notes.txt").read())
"""
    with start(call("run_code", code=code), presentation="ptc", discovery="keyword") as agent:
        assert "keyword notes of ship" in told(agent)["tool"]


def test_who_may_invoke_what(start, add):
    add("manual", "Deploys", extra="disable-model-invocation: true")
    add("background", extra="user-invocable: false")
    with start(discovery="keyword") as agent:
        messages = told(agent, "see docs/manual and /manual/x, /unknown or /background")
        assert list(messages) == ["skills", "notice"]
        assert "manual" not in messages["skills"]
        assert use(agent, "skill", name="manual") == "denied"
        assert use(agent, "skill_search", query="deploys")["skills"] == []
        assert use(agent, "skill", name="background").endswith("Body")
        assert list(told(agent, "now run /manual, please")) == ["skill:manual"]


def test_preloaded_and_invoked_skills_survive_compaction(start, add):
    for name in ("always", "asked", "unused"):
        add(name)
    with start(preload=("always", "absent")) as agent:
        first = told(agent, "/asked")
        assert "skill:absent is left out" in first.pop("notice")
        assert list(first) == ["skills", "skill:always", "skill:asked"]
        agent.runtime.conversation.rewrite([0])
        agent.runtime.state(SkillsPlugin).forget_context()
        assert told(agent) == first


def test_a_resumed_conversation_keeps_its_skills_without_repeats(start, add):
    folders = [add("asked"), add("loaded")]
    with start(call("skill", name="loaded")) as earlier:
        told(earlier, "/asked")
    held = earlier.runtime.conversation
    conversation = Conversation(None)
    conversation.inherit(held, list(range(len(held.sources))))
    with start() as agent:
        wait_for(agent.runtime.open())
        wait_for(AgentLoop(agent.runtime, conversation).tell("go"))
        assert not [source for source in conversation.sources[len(held.sources) :] if "skill" in source]
        assert [use(agent, "read", path=f"{f}/notes.txt") for f in folders] == [
            "notes of asked",
            "notes of loaded",
        ]


def test_a_large_library(start, add):
    for number in range(40):
        add(f"skill-{number:02}", f"About topic{number}")
    with start(catalog_bytes=400) as agent:
        messages = told(agent)
        omitted = [source for source, _ in agent.runtime.state(SkillsPlugin).left_out() if source != "skills"]
    assert len(messages["skills"]) <= 400
    assert messages["skills"].count("\n- ") + len(omitted) == 40
    assert f"{len(omitted)} skills are left out" in messages["notice"]
    with start(
        call("skill_search", query="topic33", limit=1), discovery="keyword", core=("skill-07",)
    ) as agent:
        messages = told(agent)
    assert messages["skills"].splitlines()[1:] == [
        "- skill-07: About topic7",
        "skill_search looks through all 40 skills by topic.",
    ]
    assert messages["tool"] == "- skill-33: About topic33"
