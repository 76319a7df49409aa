"""One contender, in a process and environment of its own. Reads workload names; prints seconds."""

import asyncio
import os
import re
import statistics
import sys
import time

from workloads import ASYNC_TOOLS, SYNC_TOOLS, WORKLOADS, read

_GAP_SECONDS = 0.03


def spelled(script, prefix, awaited):
    """`@name(` is a call to await where the contender needs that, and `&name(` one to gather."""
    script = re.sub(r"@(\w+)\(", lambda m: f"{'await ' * awaited(m[1])}{prefix}{m[1]}(", script)
    return re.sub(r"&(\w+)\(", rf"{prefix}\1(", script)


class Ptc:
    def __init__(self, backend):
        import ptc

        self._new = lambda: ptc.Sandbox(
            [*SYNC_TOOLS, *ASYNC_TOOLS], ".", backend, ptc.Limits(concurrency=200)
        )

    def script(self, work):
        return spelled(work.for_ptc or work.script, "tools.", lambda _: True) + "\nresult"

    def open(self, work):
        box = self._new()
        return lambda code: (result := box.run(code)).error or result.value, box.close


class Monty:
    def __init__(self):
        import pydantic_monty

        self._tools = {tool.__name__: tool for tool in (*SYNC_TOOLS, *ASYNC_TOOLS, read)}
        self._wait = asyncio.new_event_loop().run_until_complete
        self._pool = pydantic_monty.Monty().__enter__()
        self._async_pool = self._await(
            lambda: pydantic_monty.AsyncMonty(stream_async_calls=True).__aenter__()
        )

    def _await(self, start):
        async def awaited():
            return await start()

        return self._wait(awaited())

    def script(self, work):
        return (
            work.script and spelled(work.script, "", lambda name: name in ("add_async", "wait")) + "\nresult"
        )

    def open(self, work):
        limits = {"max_suspensions": 10**8}
        if not work.is_async:
            session = self._pool.checkout(limits=limits).__enter__()
            return (
                lambda code: session.feed_run(code, external_lookup=self._tools),
                lambda: session.__exit__(None, None, None),
            )
        session = self._await(lambda: self._async_pool.checkout(limits=limits).__aenter__())
        return (
            lambda code: self._await(lambda: session.feed_run(code, external_lookup=self._tools)),
            lambda: self._await(lambda: session.__aexit__(None, None, None)),
        )


class Eryx:
    def __init__(self):
        import eryx

        tools = [{"name": t.__name__, "fn": t, "description": ""} for t in (*SYNC_TOOLS, *ASYNC_TOOLS, read)]
        self._factory = eryx.SandboxFactory(imports=["json", "asyncio"], callbacks=tools)
        self._limits = eryx.ResourceLimits(
            max_callback_invocations=10**8, max_memory_bytes=1 << 30, execution_timeout_ms=600_000
        )

    def script(self, work):
        return spelled(work.script, "", lambda _: True)

    def open(self, work):
        session = self._factory.create_session(resource_limits=self._limits)
        return lambda code: session.execute(code).result, lambda: None


class Native:
    """Plain CPython with no sandbox, for the CPU-bound rows."""

    def script(self, work):
        return work.script if work.label.startswith("CPU") else ""

    def open(self, work):
        names = {}
        return lambda code: exec(code, names) or names["result"], lambda: None


def timed(run, code, answer):
    began = time.perf_counter()
    found = run(code)
    seconds = time.perf_counter() - began
    assert found == answer, f"wrong answer: {found!r}"
    return seconds


def measure(contender, name):
    work = WORKLOADS[name]
    code = contender.script(work)
    if not code:
        return None
    if name in ("fresh", "sustained"):
        times = []
        while len(times) < 15 and sum(times) < 1:
            times.append(fresh(contender, work, code, name == "fresh"))
        return statistics.median(times)
    run, close = contender.open(work)
    try:
        run("result = 0")
        times = []
        for _ in range(15 if name == "live" else 1):
            time.sleep(_GAP_SECONDS)
            times.append(timed(run, code, work.answer))
        return statistics.median(times) / work.per
    finally:
        close()


def fresh(contender, work, code, has_gap):
    time.sleep(_GAP_SECONDS * has_gap)
    began = time.perf_counter()
    run, close = contender.open(work)
    timed(run, code, work.answer)
    first_result = time.perf_counter()
    close()
    return (first_result if has_gap else time.perf_counter()) - began


def main(name, folder):
    os.chdir(folder)
    contender = {"monty": Monty, "eryx": Eryx, "native": Native}.get(name, lambda: Ptc(name))()
    for line in sys.stdin:
        print(measure(contender, line.strip()), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
