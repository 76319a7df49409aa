import datetime as dt
import subprocess
import sys
from dataclasses import dataclass

import pytest

import ptc
from ptc.testing import call


@dataclass
class Booking:
    day: dt.date
    seats: int


def book(day: dt.date, seats: int = 1) -> Booking:
    if seats > 9:
        raise ptc.ToolError("sold out", "limit")
    return Booking(day, seats)


class Stock(ptc.Plugin):
    async def setup(self, runtime):
        runtime.add_tool(ptc.tool(self.stock))

    def stock(self) -> int:
        return 3


@pytest.fixture
def ptc_tools():
    return [Stock]


def test_both_presentations_give_the_same_plain_value(call_tool):
    day = dt.date(2030, 1, 2)
    assert call_tool(book, day, seats=2) == {"day": day, "seats": 2}
    assert call_tool.text == '{"day":"2030-01-02","seats":2}'
    made = call_tool.trace.assert_called("book", seats=2)
    assert (made.parent is not None) == (call_tool.presentation == "script")


@pytest.mark.parametrize(("seats", "kind"), [(10, "limit"), ("many", "bad_arguments")])
def test_both_presentations_raise_the_same_error(call_tool, seats, kind):
    with pytest.raises(ptc.ToolError) as caught:
        call_tool(book, day="2030-01-02", seats=seats)
    assert (caught.value.kind, caught.value.tool) == (kind, "book")


def test_plugins_are_set_up_and_the_workspace_is_there(call_tool, ptc_workspace):
    call_tool("write", path="n.txt", content=str(call_tool("stock")))
    assert (ptc_workspace / "n.txt").read_text() == "3"


def test_assertions_on_an_agents_trace(scripted_agent, ptc_trace):
    code = "await tools.book('2030-01-02', await tools.stock() * 4)"
    assert scripted_agent([call("run_code", code=code), "sorry"], tools=[book]).run("Book.").text == "sorry"
    ptc_trace.assert_order("run_code", "stock", "book")
    ptc_trace.assert_not_called("book", seats=3)
    for wrong in (
        ptc_trace.assert_all_ok,
        lambda: ptc_trace.assert_order("book", "stock"),
        lambda: ptc_trace.assert_called("book", seats=3),
        lambda: ptc_trace.assert_not_called("stock"),
    ):
        with pytest.raises(AssertionError, match=r"seats=12\) failed: sold out"):
            wrong()


def test_importing_the_plugin_loads_nothing_else_of_ptc():
    code = "import sys, ptc.testing.plugin; print(*sorted(m for m in sys.modules if m.startswith('ptc')))"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert loaded.split() == ["ptc", "ptc.testing", "ptc.testing.plugin"]
