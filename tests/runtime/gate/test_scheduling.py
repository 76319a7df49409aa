import asyncio
import contextvars
import functools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel

import ptc


def gather(call, count):
    return f"import asyncio\nawait asyncio.gather(*[{call} for i in range({count})])"


def test_sync_calls_really_overlap():
    everyone = threading.Barrier(20, timeout=20)

    def meet() -> int:
        return everyone.wait()

    with ptc.Sandbox(tools=[meet]) as box:
        assert sorted(box.run(gather("tools.meet()", 20)).value) == list(range(20))


@pytest.mark.parametrize("name", ["busy", "busy_async"])
def test_calls_past_the_limit_queue(name):
    running, seen = set(), []

    def busy(i: int) -> int:
        running.add(i)
        time.sleep(0.02)
        seen.append(len(running))
        running.remove(i)
        return i

    async def busy_async(i: int) -> int:
        return await asyncio.to_thread(busy, i)

    with ptc.Sandbox(tools=[busy, busy_async], limits=ptc.Limits(concurrency=3)) as box:
        assert box.run(gather(f"tools.{name}(i)", 20)).value == list(range(20))
    assert max(seen) == 3


def test_ten_thousand_and_more_gathered_calls_with_a_bounded_trace():
    def double(n: int) -> int:
        return 2 * n

    with ptc.Sandbox(tools=[double]) as box:
        result = box.run(gather("tools.double(i)", 12_000))
    assert result.value == list(range(0, 24_000, 2))
    assert (len(result.calls), result.call_count) == (10_000, 12_000)
    assert (result.calls[7].name, result.calls[7].args, result.calls[7].ok) == ("double", {"n": 7}, True)


def test_writes_keep_their_order_and_precede_bash(workspace):
    calls = "*[tools.write('f', str(i)) for i in range(300)], tools.bash('cat f')"
    with ptc.Sandbox(workspace=workspace) as box:
        assert box.run(f"import asyncio\n(await asyncio.gather({calls}))[-1]['stdout']").value == "299"


def test_cancelling_reaches_an_async_tool():
    cancelled = threading.Event()

    async def wait() -> None:
        try:
            await asyncio.sleep(30)
        finally:
            cancelled.set()

    with ptc.Sandbox(tools=[wait]) as box:
        result = box.run(
            "import asyncio\ntry: await asyncio.wait_for(tools.wait(), 0.1)\nexcept TimeoutError: 0"
        )
        assert cancelled.is_set()
        assert [call.ok for call in result.calls] == [False]


def test_async_tools_run_on_the_callers_loop_and_tools_see_its_context():
    who = contextvars.ContextVar("who")

    async def main():
        loop = asyncio.get_running_loop()

        async def here() -> bool:
            return asyncio.get_running_loop() is loop

        def name() -> str:
            return who.get()

        who.set("me")
        async with ptc.Sandbox(tools=[here, name]) as box:
            return (await box.arun("await tools.here(), await tools.name()")).value

    assert asyncio.run(main()) == (True, "me")


def test_cancelling_arun_keeps_the_sandbox():
    async def main():
        async with ptc.Sandbox() as box:
            await box.arun("x = 1")
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(box.arun("x = 2\nwhile True: pass"), 0.1)
            return (await box.arun("x")).value

    assert asyncio.run(main()) == 1


def test_functions_of_every_shape():
    class Point(BaseModel):
        x: int

    class Shop:
        def method(self, schema: Point, /, *, _scale: int = 2, **rest: int) -> int:
            return schema.x * _scale + sum(rest.values())

    def leave() -> None:
        raise SystemExit(1)

    async def inner(a: int, b: int) -> int:
        return a - b

    @functools.wraps(inner)
    def wrapped(*args, **kwargs):
        return inner(*args, **kwargs)

    tools = [Shop().method, leave, wrapped, ptc.tool(name="from-ten")(functools.partial(inner, 10))]
    with ptc.Sandbox(tools=tools) as box:
        assert box.run("await tools.method({'x': '4'}, more=1), await tools.inner(3, 1)").value == (9, 2)
        assert box.run("await tools.from_ten(1), await tools['from-ten'](b=2)").value == (9, 8)
        assert "SystemExit" in box.run("await tools.leave()").error.message


def test_hooks_see_and_can_stop_or_change_calls():
    class Guard(ptc.Plugin):
        tools = (ptc.tool(name="echo")(lambda text: text),)

        def before_call(self, call):
            if call.args["text"] == "no":
                raise ptc.ToolError("not that", "denied")

        def after_call(self, call):
            call.value = call.value and call.value.upper()

    with ptc.Sandbox(tools=[Guard]) as box:
        assert box.run("await tools.echo('a')").value == "A"
        assert "not that" in box.run("await tools.echo('no')").error.message


def test_a_rapid_tool_that_hangs_holds_up_no_other_sandbox():
    released, started = threading.Event(), threading.Barrier(4)

    def step(n: int, hang: bool) -> int:
        if n == 0:
            started.wait(30)
        if hang and n == 500:
            released.wait(60)
        return n

    def count(hang):
        with ptc.Sandbox(tools=[step]) as box:
            return box.run(f"sum([await tools.step(n, {hang}) for n in range(3000)])").value

    with ThreadPoolExecutor(4) as pool:
        hung = pool.submit(count, True)
        assert list(pool.map(count, [False] * 3, timeout=50)) == [sum(range(3000))] * 3
        assert not hung.done()
        released.set()
        assert hung.result() == sum(range(3000))
