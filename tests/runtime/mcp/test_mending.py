import pytest


def test_a_loosely_declared_tool_costs_no_tool_its_place(mount, wire, value_of):
    loose = [
        {"name": "none", "inputSchema": None, "annotations": None},
        {"name": "untyped", "inputSchema": {"properties": {"a": {"type": "integer"}}, "required": None}},
        {"name": "listing", "outputSchema": {"type": "array"}},
    ]
    box = mount(s=wire(*loose))
    assert value_of(box, "(await tools.s_untyped(1))['arguments']") == {"a": 1}
    assert list(box.runtime.tools) == ["s_none", "s_untyped", "s_listing"]


def test_loose_results_arrive_and_broken_ones_are_named(mount, wire, value_of):
    replies = {
        "bare": {"structuredContent": {"a": None}},
        "nulls": {"content": [{"type": "text", "text": "hi"}], "isError": None, "structuredContent": None},
        "novel": {"content": [{"type": "video"}]},
        "broken": {"content": 5},
    }
    box = mount(s=wire(*({"name": name, "reply": reply} for name, reply in replies.items())))
    code = "await tools.s_bare(), await tools.s_nulls(), await tools.s_novel()"
    assert value_of(box, code) == ({"a": None}, "hi", '{"type": "video"}')
    assert "breaks the protocol, at " in box.run("await tools.s_broken()").error.message


@pytest.mark.parametrize(
    "env", [{"EMPTY_CURSOR": "second page"}, {"EMPTY_CURSOR": "the end"}, {"FRAGILE": "1"}]
)
def test_every_tool_is_listed(mount, wire, value_of, env):
    box = mount(s=wire(*"abcdefghij", env=env))
    assert value_of(box, "(await tools.s_j())['name']") == "j" and len(box.runtime.tools) == 10
