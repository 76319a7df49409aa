import json
import stat
from itertools import pairwise

import pytest

import ptc
from ptc_runtime.agent.conversation import requests
from ptc_runtime.config import load_settings
from ptc_runtime.models import ContextOverflow
from ptc_runtime.models.base import Reply, Usage
from ptc_runtime.models.scripted import ScriptedModel, call
from ptc_runtime.models.wire import encode
from ptc_runtime.sessions.log import read_events


def script(code):
    return call("run_code", code=code)


def run(workspace, steps, preset="ptc", flags=None, **options):
    model = ScriptedModel(steps)
    settings = load_settings(preset, workspace, flags=flags)
    with ptc.Agent(model=model, workspace=workspace, settings=settings, **options) as agent:
        answer = agent.run("my request")
    return answer, model.requests, agent


def results(sent):
    return [message["content"] for message in sent[-1].messages if message["role"] == "tool"]


def test_the_presets_differ_in_presentation_alone(workspace):
    _, (scripted,), with_scripts = run(workspace, ["ok"])
    _, (native,), without = run(workspace, ["ok"], "standard")
    assert [tool["function"]["name"] for tool in scripted.tools] == ["run_code"]
    assert list(scripted.tools[0]["function"]["parameters"]["properties"]) == ["code"]
    names = [tool["function"]["name"] for tool in native.tools]
    assert names == list(with_scripts.runtime.tools) == list(without.runtime.tools)
    assert all(f"async def {name}(" in scripted.messages[0]["content"] for name in names)
    assert len(encode(scripted._asdict())) < min(8000, len(encode(native._asdict())))
    assert run(workspace, ["ok"])[1] == [scripted]


def test_requests_extend_each_other_and_can_be_rebuilt_from_a_private_log(workspace, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    steps = [
        script("await tools.write('a', 'hidden'); await tools.subagent('help')"),
        "helped",
        script("2"),
        "ok",
    ]
    answer, sent, agent = run(workspace, steps)
    assert (answer.text, answer.requests, results(sent)) == ("ok", 4, ["helped", "2"])
    own = [request.messages for request in (sent[0], *sent[2:])]
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(own))
    folder = agent.runtime.log.folder
    events = list(read_events(folder))
    assert [(messages, tools) for _, messages, tools in requests(events)] == [
        tuple(request) for request in sent
    ]
    calls = {event["name"]: event for event in reversed(events) if event["type"] == "call"}
    assert calls["write"]["parent"] == calls["run_code"]["id"]
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_the_key_never_reaches_the_log(workspace, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    (workspace / ".env").write_text("KEY=sk-not-a-real-key")
    _, sent, agent = run(workspace, [script("print(await tools.read('.env'))"), "ok"])
    assert "sk-not" in results(sent)[0]
    assert "sk-not-a-real-key" not in (agent.runtime.log.folder / "log.jsonl").read_text()


def test_long_output_is_cut_and_the_rest_can_be_read(workspace):
    def read_rest(messages, tools):
        path = messages[-1]["content"].split("is in ")[1].split(":")[0]
        return script(f"await tools.read({path!r}, 50_001, 1)")

    cut, line = results(run(workspace, [script("for i in range(100_000): print(i)"), read_rest, "ok"])[1])
    assert len(cut) <= 30_000 and cut.startswith("0\n1\n") and cut.endswith("99999")
    assert line == "50000\n"


def test_wrong_calls_are_explained_and_the_loop_goes_on(workspace):
    stray = '<tool_call>{"name": "run_code", "arguments": {"code": "1"}}</tool_call>'
    broken = call("run_code")._replace(arguments='{"code": ')
    answer, sent, _ = run(workspace, [[call("read", path="a"), broken], stray, "ok"])
    assert "await tools.read(...)" in results(sent)[0] and "not valid JSON" in results(sent)[1]
    assert "plain text" in sent[-1].messages[-1]["content"] and answer.text == "ok"


def test_a_tool_can_stay_native(workspace):
    _, sent, _ = run(workspace, [call("glob", pattern="*"), "ok"], flags={"native_tools": ["glob"]})
    assert [tool["function"]["name"] for tool in sent[0].tools] == ["run_code", "glob"]
    assert "Error" not in results(sent)[0]


@pytest.mark.parametrize(("budget", "cause"), [({"steps": 3}, "3 steps"), ({"tokens": 2000}, "tokens")])
def test_budgets(workspace, budget, cause):
    with pytest.raises(ptc.PtcError, match=cause):
        run(workspace, lambda *_: script("1"), flags={"budget": budget})


def test_a_subagents_answer_is_checked_and_asked_for_again(workspace):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    steps = [
        script(f"(await tools.subagent('count', {schema}))['n'] + 1"),
        '{"n": "x"}',
        '```json\n{"n": 4}\n```',
        "ok",
    ]
    _, sent, _ = run(workspace, steps)
    assert results(sent) == ["5"] and "$.n" in sent[2].messages[-1]["content"]
    assert "my request" not in json.dumps(sent[1].messages)


def test_a_fork_sees_the_conversation_and_a_child_has_no_more_than_its_parent(workspace):
    child = script("try: open('a', 'w')\nexcept PermissionError: print('refused', hasattr(tools, 'bash'))")
    steps = [script("await tools.subagent('go', fork=True, tools=['read'])"), child, "did", "ok"]
    _, sent, _ = run(workspace, steps)
    assert "my request" in json.dumps(sent[1].messages) and results(sent[:3]) == ["refused False"]


def test_subagents_are_bounded_in_depth_and_number(workspace):
    def recurse(messages, tools):
        return messages[-1]["content"] if messages[-1]["role"] == "tool" else call("subagent", prompt="again")

    assert "may be 2 deep" in run(workspace, recurse, "standard")[0].text
    assert "used its 1 subagents" in run(workspace, recurse, "standard", {"budget": {"subagents": 1}})[0].text


def assert_calls_keep_their_results(messages):
    asked = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    assert asked == [message["tool_call_id"] for message in messages if message["role"] == "tool"]


def test_three_hundred_steps_stay_inside_the_window(workspace):
    (workspace / "AGENTS.md").write_text("Always use metric units.")
    steps = iter(range(300))

    def answer(messages, tools):
        if "replaced by your summary" in messages[-1]["content"]:
            return "Printed many lines."
        step = next(steps, None)
        return "ok" if step is None else script(f"precious = {step}\nprint('line ' * 500)")

    _, sent, agent = run(workspace, answer, flags={"model": {"context_window": 32_000}})
    assert max(len(encode(request._asdict())) for request in sent) / 3.5 < 32_000
    for request in sent:
        assert_calls_keep_their_results(request.messages)
    last = json.dumps(sent[-1].messages)
    assert all(part in last for part in ("metric units", "my request", "Printed many", "sandbox: precious"))
    assert [messages for _, messages, _ in requests(read_events(agent.runtime.log.folder))] == [
        r.messages for r in sent
    ]


def test_an_overflow_compacts_once_and_retries(workspace):
    long = [script("print('x' * 20_000)")] * 3
    answer, sent, _ = run(workspace, [*long, ContextOverflow("too long"), "ok"])
    assert answer.text == "ok" and len(encode(sent[-1].messages)) < 0.6 * len(encode(sent[-2].messages))
    with pytest.raises(ContextOverflow):
        run(workspace, [*long, ContextOverflow("too long"), ContextOverflow("too long")])


def test_plan_mode_is_enforced_until_approved(workspace):
    answers = ["no", "yes"]
    write, plan = call("write", path="a", content="x"), call("exit_plan_mode", plan="Write a")
    steps = [write, plan, write, plan, write, "ok"]
    _, sent, _ = run(
        workspace, steps, "standard", {"permissions": {"plan": True}}, ask=lambda _: answers.pop(0)
    )
    assert [text.startswith("Error (denied)") for text in results(sent)] == [True, True, True, False, False]


def test_a_goal_goes_on_for_a_bounded_number_of_rounds(workspace):
    start = script("await tools.goal('finish')")
    assert run(workspace, [start, "a", "b", "c"], flags={"budget": {"goal_rounds": 2}})[0].text == "c"
    assert run(workspace, [start, "a", script("await tools.goal(status='done')"), "b"])[0].text == "b"


def test_asking_presenting_and_todo(workspace):
    (workspace / "report.md").touch()
    code = (
        "await tools.ask_user('Which?', ['a', 'b']), await tools.present(['./report.md']), "
        "await tools.todo([{'text': 'x', 'status': 'done'}])"
    )
    _, sent, _ = run(workspace, [script(code), "ok"], ask=lambda question: question.options[1])
    assert results(sent) == ['["b",["report.md"],"1 of 1 done"]']


def test_a_defined_tool_runs_in_the_sandbox_and_is_saved_only_with_approval(workspace, tmp_path, ptc_home):
    (tmp_path / "outside").write_text("secret")
    (workspace / "inside").write_text("abc")
    source = (
        'def size(path: str, extra: int = 0) -> int:\n    "Count."\n    return len(open(path).read()) + extra'
    )
    answers = ["no", "yes"]
    steps = [
        call("define_tool", source=source),
        [
            call("size", path="inside", extra=1),
            call("size", path=str(tmp_path / "outside")),
            call("size", path=[]),
        ],
        call("save_tool", name="size"),
        call("save_tool", name="size"),
        call("remove_tool", name="size"),
        call("size", path="inside"),
        "ok",
    ]
    _, sent, _ = run(workspace, steps, "creator", ask=lambda _: answers.pop(0))
    expected = [
        "size(path: str",
        "4",
        "PermissionError",
        "bad_arguments",
        "denied",
        "Saved",
        "Removed",
        "unknown_tool",
    ]
    assert all(part in text for part, text in zip(expected, results(sent), strict=True)), results(sent)
    plugin = {"plugins": [str(ptc_home / "plugins/size.py")]}
    assert results(run(workspace, [script("await tools.size('inside')"), "ok"], flags=plugin)[1]) == ["3"]


def compacting(steps):
    """Takes the steps, then overflows once, summarises and answers."""
    filler = [call("todo", items=[{"text": "word " * 1000, "status": "done"}])] * 6
    return [*steps, *filler, call("todo", items=[]), ContextOverflow("too long"), "The summary.", "ok"]


def test_only_context_that_still_holds_survives_a_summary(workspace):
    for name in ("AGENTS.md", "a/AGENTS.md"):
        (workspace / name).parent.mkdir(exist_ok=True)
        (workspace / name).write_text(f"Rules of /{name}. " * 40)
    steps = [call("exit_plan_mode", plan="Go"), call("read", path="a/AGENTS.md", limit=1)]
    flags = {"permissions": {"plan": True}, "instructions": {"max_bytes": 1100}}
    _, sent, _ = run(workspace, compacting(steps), "standard", flags, ask=lambda _: "yes")
    assert "Plan mode is over" in json.dumps(sent[1].messages)
    last = json.dumps(sent[-1].messages)
    assert "Rules of /a/" in last and "my request" in last and sent[-1].messages[-1]["role"] == "tool"
    assert "Rules of /AGENTS" not in last and "Plan mode" not in last


def test_variables_survive_a_summary_though_they_hide_builtins(workspace):
    steps = [script("type = list = 'x'\nrows = {}"), *[script(f"'{'word ' * 1000}'; 1")] * 6]
    _, sent, _ = run(workspace, [*steps, ContextOverflow("too long"), "The summary.", "ok"])
    assert "sandbox: type, list, rows" in json.dumps(sent[-1].messages)


def test_a_subagent_gets_a_subfolders_instructions_and_keeps_its_context_through_a_summary(workspace):
    (workspace / "a").mkdir()
    for name, text in {"AGENTS.md": "Root rule.", "a/AGENTS.md": "Folder rule.", "a/x": ""}.items():
        (workspace / name).write_text(text)
    child = [call("read", path="a/x"), *[call("glob", pattern="x" * 4000)] * 8]
    steps = [call("subagent", prompt="go"), *child, ContextOverflow("too long"), "The summary.", "did", "ok"]
    _, sent, agent = run(workspace, steps, "standard", {"permissions": {"plan": True}})
    first, second, last = (json.dumps(sent[i].messages) for i in (1, 2, -2))
    assert first.count("Root rule") == 1 and "Folder rule" not in first and "exit_plan_mode" not in first
    assert "Folder rule" in second
    assert all(last.count(part) == 1 for part in ("Root rule", "Folder rule", "Workspace:", "The summary"))
    assert agent.runtime.workspace.on_touch == []


def test_a_subagent_cannot_be_handed_the_tools_that_address_the_user(workspace):
    steps = [call("subagent", prompt="go", tools=["read", "goal", "ask_user"]), "did", "ok"]
    assert [tool["function"]["name"] for tool in run(workspace, steps, "standard")[1][1].tools] == ["read"]


def test_each_turn_has_its_own_rounds_for_a_goal(workspace):
    turn = [call("goal", objective="finish"), "a", call("goal", status="done"), "b"]
    settings = load_settings("standard", workspace, flags={"budget": {"goal_rounds": 1}})
    with ptc.Agent(model=ScriptedModel(turn * 2), workspace=workspace, settings=settings) as agent:
        assert [agent.run("go").text, agent.run("again").text] == ["b", "b"]


def test_a_count_that_leaves_out_cached_tokens_does_not_widen_the_window(workspace):
    class Undercounting(ScriptedModel):
        async def complete(self, *arguments):
            reply = await super().complete(*arguments)
            return Reply(reply.message, Usage(10, 0, 5), reply.finish_reason)

    (workspace / "a").write_text("word " * 1000)
    model = Undercounting([*[call("read", path="a")] * 14, "ok"])
    settings = load_settings("standard", workspace, flags={"model": {"context_window": 16_000}})
    with ptc.Agent(model=model, workspace=workspace, settings=settings) as agent:
        agent.run("go")
    assert max(len(encode(request._asdict())) for request in model.requests) / 3.5 < 16_000
