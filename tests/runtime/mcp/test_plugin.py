import asyncio
import json
import os
import signal
import time

import pytest

import ptc
from ptc.testing import ScriptedModel, call
from ptc_runtime.mcp import server as server_module
from ptc_runtime.settings import Settings

CATCH = "try:\n    {}\nexcept ToolError as error:\n    return error.kind, error.tool, str(error)"
SEARCH = {
    "name": "find-mail",
    "inputSchema": {
        "type": "object",
        "properties": {
            "limit": {"type": "integer", "minimum": 1},
            "from": {"type": "string"},
            "cik-A": {"type": "array", "items": {"enum": ["x", "y"]}},
        },
        "required": ["from"],
    },
}


def replying(name, *content, **more):
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]
    return {"name": name, "reply": {"content": blocks, **more}}


def is_alive(pid):
    return os.path.exists(f"/proc/{pid}")


def test_forbidden_names_are_respelt_in_scripts_and_original_on_the_wire(mount, wire, value_of):
    box = mount(**{"my.mail": wire(SEARCH)})
    assert (
        "my_mail_find_mail(from_: str, limit: int = ..., cik_A: list[Literal['x', 'y']] = ...)" in box.prompt
    )
    assert value_of(box, "await tools.my_mail_find_mail('ann', cik_A=('x',), limit=None)") == {
        "name": "find-mail",
        "arguments": {"from": "ann", "cik-A": ["x"]},
    }


def test_a_script_in_a_markdown_fence_runs(mount, wire):
    text = mount(s=wire(replying("hi", "hello"))).handle({"code": "```python\nawait tools.s_hi()\n```"})
    assert text.startswith("hello")


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("", "from is missing"),
        ("from_=3", "from should be str (got 3)"),
        ("from_=None", "from should be str (got None)"),
        ("b'ann'", "bytes can't be sent"),
        ("'a', limit=float('nan')", "not JSON compliant"),
        ("'a', limt=2", "there is no parameter limt"),
        ("'a', limit=0", "limit: 0 is less than the minimum of 1"),
        ("'a', cik_A=['z']", "cik-A.0 should be Literal['x', 'y'] (got 'z')"),
    ],
)
def test_bad_arguments_are_refused_with_the_signature(mount, wire, value_of, arguments, problem):
    kind, _, message = value_of(mount(s=wire(SEARCH)), CATCH.format(f"await tools.s_find_mail({arguments})"))
    assert kind == "bad_arguments"
    assert problem in message
    assert "tools.s_find_mail(from_: str," in message


def test_a_broken_schema_leaves_the_judging_to_the_server(mount, wire, value_of):
    properties = {"a": {"$ref": "#/$defs/absent"}, "b": {"type": "strung"}, "c": {"pattern": r"\p{L}"}}
    box = mount(s=wire({"name": "t", "inputSchema": {"type": "object", "properties": properties}}))
    assert value_of(box, "(await tools.s_t(1, 2, 'c'))['arguments']") == {"a": 1, "b": 2, "c": "c"}


def test_scripts_get_structured_content_or_else_the_exact_text(mount, wire, value_of):
    image = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
    tools = [
        replying("both", "text", structuredContent={"n": 1}),
        replying("text", '{"a": 1}\r\n'),
        replying("parts", "a", "b"),
        replying("empty"),
        replying("picture", "a", image),
    ]
    code = "[await getattr(tools, 's_' + name)() for name in names]"
    assert value_of(mount(s=wire(*tools)), code, names=[tool["name"] for tool in tools]) == [
        {"n": 1},
        '{"a": 1}\r\n',
        "a\nb",
        "",
        [{"type": "text", "text": "a"}, image],
    ]


def test_an_error_result_raises(mount, wire, value_of):
    box = mount(s=wire(replying("fail", "no such row", isError=True)))
    kind, tool, message = value_of(box, CATCH.format("await tools.s_fail()"))
    assert (kind, tool) == ("failed", "s_fail")
    assert "no such row" in message


def test_only_tools_hinted_read_only_run_in_read_only_mode(mount, wire, value_of):
    box = mount(mode="read-only", s=wire({"name": "look", "annotations": {"readOnlyHint": True}}, "change"))
    assert value_of(box, "(await tools.s_look())['name']") == "look"
    assert value_of(box, CATCH.format("await tools.s_change()"))[0] == "denied"


def test_clashing_names_all_stay_callable(mount, wire, value_of):
    def a_own() -> dict:
        return {"name": "the user's"}

    box = mount([a_own], a=wire("b-c", "b_c", "own"), a_b=wire("c"))
    result = box.run(
        "[(await t())['name'] for t in (tools.a_b_c, tools.a_b_c_2, tools.a_b_c_3, tools.a_own)]"
    )
    assert result.value == ["b_c", "b-c", "c", "the user's"]
    assert any("a_own_2" in notice for notice in result.notices)


def test_the_config_can_leave_out_servers_and_tools(mount, wire):
    box = mount(s=wire("a", "b", "c", includeTools=["a", "b"], disabledTools=["b"]), off={"disabled": True})
    assert box.prompt
    assert list(box.runtime.tools) == ["s_a"]


def test_a_server_gets_its_own_variables_and_not_the_api_key(mount, wire, value_of, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "model-secret")
    monkeypatch.setenv("MAIL_TOKEN", "mail-secret")
    box = mount(s=wire("env", env={"TOKEN": "${MAIL_TOKEN}", "PORT": 25, "ZONE": "${UNSET_ZONE:-utc}"}))
    env = json.loads(value_of(box, "await tools.s_env()"))
    assert (env["TOKEN"], env["PORT"], env["ZONE"]) == ("mail-secret", "25", "utc")
    assert "model-secret" not in env.values()


def test_a_noisy_server_writes_nothing_to_the_terminal(mount, wire, value_of, capfd):
    assert value_of(mount(s=wire("noisy")), "(await tools.s_noisy())['name']") == "noisy"
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"command": "no-such-program"}, "No such file or directory: no-such-program"),
        ({"command": "sh", "args": ["-c", "echo no token >&2"]}, "no token"),
        (
            {"command": "sh", "args": ["-c", "cat >/dev/null"], "startupTimeout": 0.2},
            "did not answer in 0.2 s",
        ),
        ({"command": "${UNSET_PROGRAM}"}, "UNSET_PROGRAM is not set"),
        ({"command": "sh", "args": "-c true"}, "args"),
        ({"comand": "sh"}, "needs either a `command` or a `url`"),
    ],
)
def test_a_server_that_cannot_start_is_named_with_the_cause(mount, entry, cause):
    with pytest.raises(ptc.PtcError, match="MCP server broken") as caught:
        mount(broken=entry).run("1")
    assert cause in str(caught.value)


def test_a_failing_server_does_not_give_away_its_token(mount, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "a-long-secret")
    entry = {"command": "sh", "args": ["-c", "echo bad token $T >&2"], "env": {"T": "${SHOP_TOKEN}"}}
    with pytest.raises(ptc.PtcError, match=r"bad token \(hidden\)$"):
        mount(s=entry).run("1")


def test_servers_that_start_ptc_again_stop_nesting(mount, wire, value_of, monkeypatch):
    monkeypatch.setenv("PTC_MCP_DEPTH", "++")
    env = json.loads(value_of(mount(s=wire("env")), "await tools.s_env()"))
    monkeypatch.setenv("PTC_MCP_DEPTH", env["PTC_MCP_DEPTH"])
    with pytest.raises(ptc.PtcError, match="3 MCP servers deep"):
        mount(s=wire("env")).run("1")


def test_a_listing_that_never_ends_is_refused(mount, wire):
    with pytest.raises(ptc.PtcError, match="round in circles"):
        mount(s=wire(*"abcdefghij", env={"CIRCLE": "1"})).run("1")


def test_the_other_servers_work_when_one_cannot_start(mount, wire):
    result = mount(broken={"command": "no-such-program"}, s=wire("t")).run("(await tools.s_t())['name']")
    assert result.value == "t"
    assert "MCP server broken did not start" in result.notices[0]


def test_a_server_that_dies_fails_that_call_and_is_started_again(mount, wire, value_of):
    box = mount(s=wire("die", "pid"))
    first = value_of(box, "await tools.s_pid()")
    assert "out of luck" in value_of(box, CATCH.format("await tools.s_die()"))[2]
    result = box.run("await tools.s_pid()")
    assert result.value not in (None, first)
    assert "started again" in result.notices[0]


def test_a_server_that_died_between_calls_costs_no_call(mount, wire, value_of):
    box = mount(s=wire("pid"))
    pid = int(value_of(box, "await tools.s_pid()"))
    os.kill(pid, signal.SIGKILL)
    while is_alive(pid):
        time.sleep(0.01)
    time.sleep(0.1)
    assert int(value_of(box, "await tools.s_pid()")) != pid


def test_a_hung_server_times_out_and_is_replaced(mount, wire, value_of, monkeypatch):
    monkeypatch.setattr(server_module, "HUNG_AFTER_SECONDS", 0.2)
    box = mount(s=wire("hang", "pid", toolTimeout=1))
    pid = value_of(box, "await tools.s_pid()")
    assert value_of(box, CATCH.format("await tools.s_hang()"))[0] == "timeout"
    box.runtime.tools["s_pid"].timeout = 60
    assert value_of(box, "await tools.s_pid()") != pid
    assert not is_alive(pid)


def test_servers_outlive_the_users_event_loops_and_end_with_the_sandbox(mount, wire):
    box = mount(s=wire("pid"))
    pids = {asyncio.run(box.arun("await tools.s_pid()")).value for _ in range(2)}
    assert pids == {box.run("await tools.s_pid()").value}
    box.close()
    assert not is_alive(int(pids.pop()))


def test_shapes_and_changed_tools_are_appended_and_the_prompt_stays(wire, workspace):
    steps = [
        call(
            "run_code",
            code="await tools.s_rows(); await tools.s_swap(); print((await tools.s_new())['name'])",
        ),
        call("run_code", code="await tools.s_rows(); await tools.s_old()"),
        "done",
    ]
    model = ScriptedModel(steps)
    settings = Settings(mcp_servers={"s": wire(replying("rows", '[{"id": 7}]'), "swap", "old")})
    with ptc.Agent(model=model, workspace=workspace, settings=settings) as agent:
        agent.run("go")
    first, second, third = (request.messages for request in model.requests)
    assert third[: len(second)] == second
    assert second[: len(first)] == first
    answer, news = (message["content"] for message in second[-2:])
    assert answer == "new"
    assert "tools.s_rows was seen to return JSON in a str, which json.loads makes list[{id: int}]" in news
    assert "no longer exist: tools.s_old" in news
    assert "async def s_new(" in news
    assert third[-1]["role"] == "tool"
    assert "no such tool" in third[-1]["content"]


def test_another_loop_is_told_a_learned_shape_once(mount, wire):
    box = mount(s=wire(replying("count", structuredContent={"n": 1})))
    assert "tools.s_count was seen to return {n: int}" in box.handle({"code": "await tools.s_count()"})
    assert box.handle({"code": "await tools.s_count()"}) == '{"n":1}'
