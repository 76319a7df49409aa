import asyncio
import os
import signal
import threading
import time

import pytest

import ptc
from ptc_sandbox import forkserver
from ptc_sandbox.worker import Worker


def hang() -> None:
    time.sleep(30)


async def hang_async() -> None:
    await asyncio.sleep(30)


@pytest.fixture
def box(backend):
    limits = ptc.Limits(timeout=1, memory_mb=256, output_mb=1, tool_timeout=0.3, max_calls=500)
    with ptc.Sandbox(
        tools=[hang, hang_async, ptc.tool(name="one")(lambda: 1)], backend=backend, limits=limits
    ) as box:
        assert box.run("kept = [1, 2]").ok
        yield box


def worker_pid(box):
    return box.runtime.scripts._interpreter._worker._pid


def assert_recovered(box, backend, result):
    if backend == "pyodide" and "lost" in result.error.message:
        assert box.run("1 + 1").value == 2
    else:
        assert box.run("kept").value == [1, 2]


RUNAWAYS = {
    "loop": ("while True: pass", "timeout"),
    "loop that catches": ("while True:\n try:\n  while True: pass\n except BaseException: pass", "timeout"),
    "sleep": ("import time; time.sleep(60)", "timeout"),
    "async sleep": ("import asyncio; await asyncio.sleep(60)", "timeout"),
    "many sleeps": ("import time\nwhile True: time.sleep(0.01)", "timeout"),
    "regex": ("import re; re.match('(a+)+$', 'a' * 60 + 'b')", "timeout"),
    "one big allocation": ("bytearray(1_000_000_000)", "memory"),
    "many allocations": ("heap = []\nwhile True: heap.append(bytearray(5_000_000))", "memory"),
    "flood": ("while True: print('x' * 1000)", "limit"),
    "one huge print": ("print('x' * 3_000_000)", "limit"),
    "calls": ("while True:\n try: await tools.one()\n except BaseException: pass", "limit"),
}


@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_runaway_ends_promptly_and_is_rolled_back(box, backend, name):
    code, kind = RUNAWAYS[name]
    began = time.monotonic()
    result = box.run(f"kept.append(3); print('so', end=' far')\n{code}")
    assert result.error.kind == kind
    assert time.monotonic() - began < (1.5 if backend != "pyodide" else 5)
    assert result.stdout.startswith("so far")
    assert len(result.stdout) <= 1_000_000
    assert_recovered(box, backend, result)


def test_deep_c_recursion(box, backend):
    result = box.run("import json, sys; sys.setrecursionlimit(10**8); json.loads('[' * 1_000_000)")
    assert result.error.kind == "crash" or "RecursionError" in result.error.message
    assert_recovered(box, backend, result)


@pytest.mark.parametrize("name", ["hang", "hang_async"])
@pytest.mark.parametrize("form", ["await {}", "import asyncio; await asyncio.gather({}, tools.one())"])
def test_a_hung_tool_times_out(box, name, form):
    call = form.format(f"tools.{name}()")
    result = box.run(f"try:\n {call}\nexcept ToolError as e:\n return e.kind, e.tool, await tools.one()")
    assert result.value == ("timeout", name, 1)
    assert box.run("kept").value == [1, 2]


@pytest.mark.parametrize(
    "code", ["while True: pass", "import time; time.sleep(9)", "await tools.hang_async()"]
)
def test_a_worker_killed_while_running(box, backend, code):
    threading.Timer(0.15, os.kill, (worker_pid(box), signal.SIGKILL)).start()
    result = box.run(f"kept.append(3)\n{code}")
    assert result.error.kind == "crash"
    assert_recovered(box, backend, result)


def test_a_worker_killed_while_idle(box, backend):
    time.sleep(0.3)
    os.kill(worker_pid(box), signal.SIGKILL)
    time.sleep(0.1)
    result = box.run("kept")
    assert result.value == [1, 2] or (backend == "pyodide" and "lost" in result.notices[0])


def test_cancel_from_another_thread(box, backend):
    threading.Timer(0.1, box.cancel).start()
    result = box.run("kept.append(3)\nwhile True: pass")
    assert result.error.kind == "cancelled"
    assert_recovered(box, backend, result)


def test_failures_in_a_row_and_fresh_randomness(backend):
    if backend == "pyodide":
        pytest.skip("no standby")
    with ptc.Sandbox(backend=backend, limits=ptc.Limits(timeout=0.3)) as box:
        box.run("import random, uuid; n = 1")
        drawn = {box.run("print(random.random(), uuid.uuid4()); n += 1\nwhile 1: 0").stdout for _ in range(3)}
        assert len({part for line in drawn for part in line.split()}) == 6
        assert box.run("n").value == 1


def test_waiting_for_tools_is_not_the_scripts_time(backend):
    def slow() -> None:
        time.sleep(0.4)

    with ptc.Sandbox(tools=[slow], backend=backend, limits=ptc.Limits(timeout=0.5)) as box:
        assert box.run("await tools.slow(); await tools.slow(); 'ok'").value == "ok"


def test_a_promotion_that_gets_lost_is_repeated(monkeypatch):
    tell, told = Worker._tell, []

    def lose_then_double(self, kind, number):
        if kind != forkserver.PROMOTE:
            return tell(self, kind, number)
        told.append(number)
        return told.count(number) == 1 or (tell(self, kind, number) and tell(self, kind, number))

    monkeypatch.setattr(Worker, "_tell", lose_then_double)
    with ptc.Sandbox() as box:
        box.run("x = 0")
        for count in (1, 2, 3):
            assert box.run("x = -9; import os; os._exit(1)").error.kind == "crash"
            assert box.run("x += 1; x").value == count
