import json
import random
import re
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

import ptc
from ptc_runtime.errors import PtcError
from ptc_runtime.models.base import ModelError
from ptc_runtime.models.scripted import ScriptedModel, call
from ptc_runtime.models.server import Response, ScriptedServer
from ptc_runtime.resume.settings import resumed_settings
from ptc_runtime.sessions.log import read_events
from ptc_runtime.sessions.summary import summarise

FAN_OUT = """
import asyncio
schema = {"type": "object", "properties": {"double": {"type": "integer"}}, "required": ["double"]}
answers = await asyncio.gather(*(tools.subagent(f"item {n}.", schema=schema) for n in range(%d)))
print(sum(answer["double"] for answer in answers))
"""


def script(code):
    return call("run_code", code=code)


def item_in(messages):
    found = re.search(r"item (\d+)\.", "".join(m["content"] for m in messages if m["role"] == "user"))
    return found and int(found[1])


def doubled(messages):
    return json.dumps({"double": item_in(messages) * 2})


def tool_results(request):
    return [message["content"] for message in request.messages if message["role"] == "tool"]


def served(server):
    return "--model", "m", "--base-url", server.base_url


def test_variables_come_back_and_earlier_output_does_not(ptc_command):
    model = ScriptedModel(
        [
            script("import random\nn = random.random()\nfirst = await tools.pay('a')\nprint(n)"),
            script("n = 'rolled back'\nawait tools.pay('b')\nwhile True: pass"),
            script("await tools.todo([{'text': 'sweep', 'status': 'done'}])\nm = random.random()\nprint(m)"),
            script("await tools.pay('c')\nawait tools.die()\nprint(n, m, first['item'], sep='\\n')"),
            "finished",
        ]
    )
    with ScriptedServer(model) as server:
        killed = ptc_command("run", "work", "--timeout", 1, *served(server), *ptc_command.tools)
        assert killed.returncode == -9, killed.stderr
        assert ptc_command.resume().stdout == "finished\n"
    n, _, m, last = tool_results(model.requests[-1])
    assert last == f"{n}\n{m}\na"
    assert ptc_command.paid == ["a", "b", "c"]
    assert summarise(ptc_command.log.parent).status == "done"
    assert "Nothing to resume" in ptc_command.resume().stderr


def test_native_calls_of_an_interrupted_step_are_not_repeated(ptc_command, workspace):
    (workspace / "a.txt").write_text("x")
    step = [
        call("read", path="a.txt"),
        call("edit", path="a.txt", old="x", new="xx"),
        call("pay", item="a"),
        call("pay", item="b", seconds=0.4, fatal=True),
    ]
    model = ScriptedModel([step, "finished"])
    with ScriptedServer(model) as server:
        ptc_command("run", "work", "--preset", "standard", *served(server), *ptc_command.tools)
        assert ptc_command.resume().stdout == "finished\n"
    read, edited, paid, unknown = tool_results(model.requests[-1])
    assert (read, edited, json.loads(paid)["item"]) == ("1\tx", "Replaced 1 in a.txt", "a")
    assert "outcome is unknown" in unknown
    assert (workspace / "a.txt").read_text() == "xx"
    assert ptc_command.paid == ["a", "b"]


def test_a_child_and_a_defined_tool_go_on_inside_their_own_scripts(ptc_command):
    source = (
        'async def both() -> str:\n    "Pays."\n    await tools.pay("inner")\n'
        '    await tools.die("tool")\n    return "from the tool"'
    )
    model = ScriptedModel(
        [
            script(f"await tools.define_tool({source!r})"),
            script("print(await tools.both(), await tools.subagent('help'))"),
            script("kept = (await tools.pay('a'))['item']"),
            script("await tools.pay('b')\nawait tools.die('child')\nprint(kept)"),
            lambda messages, _: f"the child saw {messages[-1]['content']}",
            lambda messages, _: messages[-1]["content"],
        ]
    )
    (patch := ptc_command.folder / "creator.yml").write_text("tools+: [define_tool]")
    with ScriptedServer(model) as server:
        ptc_command("run", "work", "--patch", patch, *served(server), *ptc_command.tools)
        assert ptc_command("resume").returncode == -9
        assert ptc_command.resume().stdout == "from the tool the child saw a\n"
    assert ptc_command.paid == ["inner", "a", "b"]


@pytest.mark.parametrize(("children", "kills"), [(100, 2), pytest.param(1000, 5, marks=pytest.mark.slow)])
def test_each_finished_child_is_paid_for_once(ptc_command, children, kills):
    chance, paid, lock = random.Random(0), Counter(), threading.Lock()

    def answer(messages, _):
        with lock:
            paid[item_in(messages)] += 1
        return doubled(messages)

    def sometimes_fail(_):
        status = chance.choices([None, 429, 500], [94, 3, 3])[0]
        return status and Response(status, {"error": {"message": "busy"}}, {"Retry-After": "0.01"})

    with ScriptedServer(ScriptedModel(answer), sometimes_fail) as server:
        arguments = ("exec", ptc_command.script(FAN_OUT % children), *served(server))
        paid_when_logged = {}
        for part in range(1, kills + 1):
            target = children * part // (kills + 2)
            assert ptc_command.kill_when(ptc_command.start(*arguments), lambda t=target: len(paid) > t)
            for event in read_events(ptc_command.log.parent):
                if event.get("source") == "model":
                    item = json.loads(event["message"]["content"])["double"] // 2
                    paid_when_logged.setdefault(item, paid[item])
            arguments = ("resume",)
        assert ptc_command.resume().stdout == f"{children * (children - 1)}\n"

    assert paid_when_logged and all(paid[item] == count for item, count in paid_when_logged.items())
    lost_in_flight = paid.total() - children
    assert lost_in_flight <= kills * 32
    summary = summarise(ptc_command.log.parent)
    assert (summary.requests, summary.subagents, summary.calls) == (children,) * 3
    print(f"{len(paid_when_logged)} finished before a kill, {lost_in_flight} replies lost in flight")


class Outage:
    """A provider that fails from its nth request on, until it is mended."""

    def __init__(self, good_requests):
        self.left, self.paid = good_requests, Counter()
        self.model = ScriptedModel(self.answer)

    def answer(self, messages, _):
        self.left -= 1
        if self.left < 0:
            raise ModelError("The server is down")
        self.paid[item_in(messages)] += 1
        if item_in(messages) is not None:
            return doubled(messages)
        results = [message["content"] for message in messages if message["role"] == "tool"]
        return results[-1] if results else script(FAN_OUT % 20)


def test_an_outage_that_ended_an_agents_script_is_retried_inside_it(workspace):
    provider = Outage(good_requests=8)
    with ptc.Agent(model=provider.model, workspace=workspace) as agent, pytest.raises(ModelError):
        agent.run("fan out")
    provider.left = 5
    with ptc.Agent.resume(workspace=workspace, model=provider.model) as agent, pytest.raises(ModelError):
        agent.carry_on()
    provider.left = 100
    with ptc.Agent.resume(workspace=workspace, model=provider.model) as agent:
        assert agent.carry_on().text == "380"
    assert provider.paid == {None: 2} | dict.fromkeys(range(20), 1)


def test_a_spent_budget_stays_spent_until_it_is_raised(ptc_command):
    provider = Outage(good_requests=100)
    (low := ptc_command.folder / "low.yml").write_text("budget: {tokens: 3000}\nlimits: {concurrency: 2}")
    with ScriptedServer(provider.model) as server:
        stopped = ptc_command("exec", ptc_command.script(FAN_OUT % 20), *served(server), "--patch", low)
        assert stopped.returncode == 1 and "To carry on" in stopped.stderr
        spent = provider.paid.total()
        assert "Raise budget.tokens" in ptc_command("resume").stderr
        assert 0 < provider.paid.total() == spent
        low.write_text("budget: {tokens: 3000000}")
        assert "has changed since the session began" in ptc_command("resume").stderr
        assert ptc_command.resume("--patch", low).stdout == "380\n"
    assert sorted(provider.paid) == list(range(20)) and provider.paid.total() <= 21


def test_a_new_turn_has_the_variables_and_the_plan_or_is_told_of_the_loss(workspace):
    (workspace / "a.txt").write_text("old")
    first = script("text = open('a.txt').read()\nawait tools.todo([{'text': 'sweep', 'status': 'pending'}])")
    with ptc.Agent(model=ScriptedModel([first, "ok"]), workspace=workspace) as agent:
        agent.run("read")

    def next_turn():
        model = ScriptedModel([script("text"), "ok"])
        with ptc.Agent.resume(workspace=workspace, model=model) as agent:
            agent.run("again")
            assert agent.runtime.session.recall("planning")[0] == [{"text": "sweep", "status": "pending"}]
        return model.requests[-1]

    assert tool_results(next_turn())[-1] == "old"
    (workspace / "a.txt").write_text("new")
    request = next_turn()
    assert "NameError" in tool_results(request)[-1]
    assert "variables of earlier runs are lost, since a.txt has changed" in request.messages[-1]["content"]


def test_a_session_is_not_resumed_without_its_tools_or_its_policy(workspace):
    def price(sku: str) -> float:
        """Look up a price."""

    given = {"tools": [price], "policy": lambda _: None}
    with ptc.Agent(model=ScriptedModel(["ok"]), workspace=workspace, **given) as agent:
        agent.run("hello")
    for name, complaint in (("policy", "had the tool price"), ("tools", "had a `policy`")):
        with pytest.raises(PtcError, match=complaint):
            ptc.Agent.resume(workspace=workspace, model=ScriptedModel([]), **{name: given[name]})
    with ptc.Agent.resume(agent.session_id, model=ScriptedModel([]), **given) as again:
        assert again.carry_on().text == "ok"


def test_mcp_settings_are_read_again_from_their_file(ptc_command):
    (offered := ptc_command.folder / "offered.json").write_text("[]")
    program = Path(__file__).parents[1] / "mcp" / "wire_server.py"
    server = {"command": sys.executable, "args": [str(program), str(offered)]}
    config = ptc_command.folder / "mcp.json"
    config.write_text(json.dumps({"mcpServers": {"wire": server | {"env": {"TOKEN": "hush-hush"}}}}))
    ptc_command.killed_exec("await tools.die()", "--mcp-config", config)
    assert "hush-hush" not in ptc_command.log.read_text()
    settings = resumed_settings(next(read_events(ptc_command.log.parent)))
    assert settings.mcp_servers["wire"]["env"] == {"TOKEN": "hush-hush"}
    config.write_text(json.dumps({"mcpServers": {"wire": server}}))
    assert f"pass --mcp-config {config}" in ptc_command("resume").stderr
    ptc_command.resume("--mcp-config", config)
