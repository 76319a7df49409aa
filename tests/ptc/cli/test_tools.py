import json

import pytest

from ptc.cli import main

SHOP = '''
print("loading")

def order(sku: str, count: int = 1, tags: list[str] | None = None) -> dict:
    """Order \\x1b[2J goods."""
    print("ordering")
    return {"sku": sku, "count": count, "tags": tags}
'''


@pytest.fixture
def tools(capsys, workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    (workspace / "shop.py").write_text(SHOP)

    def run(*arguments):
        code = main(["tools", *arguments, "--tools", "shop.py"])
        return code, *capsys.readouterr()

    return run


def test_list_tells_the_tools_in_the_preset_from_the_others(tools):
    state = {row["name"]: row["in_preset"] for row in json.loads(tools("list", "--json")[1])}
    assert state["order"] and state["read"] and state["subagent"]
    assert not state["define_tool"]
    table = tools("list")[1]
    assert "installed, not in the preset" in next(
        row for row in table.splitlines() if row.startswith("define_tool")
    )
    assert "\x1b" not in table


def test_stubs_are_a_module_that_runs(tools):
    namespace = {}
    exec(tools("stubs")[1], namespace)
    assert {"read", "order"} <= namespace.keys()
    assert tools("stubs", "order")[1].count("async def") == 1


@pytest.mark.parametrize("how", [(), ("--script",), ("--json",)])
@pytest.mark.parametrize(
    "arguments", [("sku=12", "count=2", 'tags=["a"]'), ('{"sku": "12", "count": 2, "tags": ["a"]}',)]
)
def test_call_prints_only_the_result(tools, how, arguments):
    code, out, _ = tools("call", "order", *arguments, *how)
    assert (code, json.loads(out)) == (0, {"sku": "12", "count": 2, "tags": ["a"]})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("call", "order"), "sku is missing"),
        (("call", "order", "--script"), "sku is missing"),
        (("call", "ordr"), "Did you mean tools.order("),
        (("call", "order", "A1"), "NAME=VALUE"),
        (("call", "order", "{sku: 1}"), "not valid JSON"),
        (("call", "order", "sku=a", "--mode", "read-only"), "denied"),
        (("stubs", "absent"), "absent: There is no such tool"),
        (("check", "absent"), "absent: There is no such tool"),
    ],
)
def test_a_mistake_is_named(tools, arguments, message):
    code, out, err = tools(*arguments)
    assert (code, out) == (1, "")
    assert message in err
