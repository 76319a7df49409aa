import asyncio
import errno
import json
import random

import pytest

import ptc
from ptc_runtime.files.disk import Disk
from ptc_runtime.sessions.log import LOG_NAME

SCRIPTS = {
    "races": """
import asyncio, random, time
async def worker(n, turns):
    async with turns:
        await asyncio.sleep(random.random() / 500)
        try:
            await asyncio.wait_for(tools.wander(n), 0.003)
        except TimeoutError:
            await tools.note(f"{n} was late at {time.monotonic()}")
        else:
            await tools.note(f"{n} at {time.time()}")
turns = asyncio.Semaphore(4)
async with asyncio.TaskGroup() as group:
    for n in range(12):
        group.create_task(worker(n, turns))
pending = {asyncio.create_task(tools.wander(n)) for n in range(12)}
while pending:
    done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
    for task in done:
        await tools.note(task.result())
""",
    "threads": """
import asyncio, time
from concurrent.futures import ThreadPoolExecutor, as_completed
def work(n):
    time.sleep(0.001)
    return asyncio.run(tools.wander(n))
with ThreadPoolExecutor(4) as pool:
    for future in as_completed([pool.submit(work, n) for n in range(10)]):
        await tools.note(future.result())
""",
    "clocks": """
import datetime, logging, os, secrets, sqlite3, time, uuid
database = sqlite3.connect(":memory:")
database.execute("create table t (n, a default current_timestamp, b default (julianday('now', '+1 day')))")
for n in range(5):
    end, spins = time.perf_counter() + 0.004, 0
    while time.perf_counter() < end:
        spins += 1
    await tools.note([spins, datetime.datetime.now(), secrets.token_hex(), uuid.uuid1()])
    await tools.note([logging.makeLogRecord({}).created, *os.times(), time.process_time()])
    await tools.note([time.clock_gettime(time.CLOCK_MONOTONIC), time.clock_gettime_ns(time.CLOCK_REALTIME)])
    row = database.execute("insert into t (n) values (random()) returning *, strftime('%f')").fetchone()
    await tools.note(row)
    stored = datetime.datetime.fromisoformat(row[1] + "Z").timestamp(), (row[2] - 2440588.5) * 86400
    assert all(abs(time.time() - seconds) < 60 for seconds in stored)
""",
}


@ptc.tool(read_only=True)
async def wander(n: int) -> set[str]:
    """Takes a while, and never gives the same twice."""
    await asyncio.sleep(random.random() / 200)
    return {f"{n} {random.random()}" for _ in range(9)}


@ptc.tool(read_only=True)
def note(seen: object) -> None:
    """Puts what the script saw in the log, where a replay is checked against it."""


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_log_cut_at_any_line_is_carried_on_and_can_be_cut_again(name, backend):
    with ptc.Sandbox([wander, note], backend=backend, session=True) as box:
        result = box.run(SCRIPTS[name])
    assert result.error is None
    log, chance = box.runtime.log.folder / LOG_NAME, random.Random(name)
    for _ in range(8):
        lines = log.read_bytes().splitlines(keepends=True)
        log.write_bytes(b"".join(lines[: chance.randrange(len(lines) // 3, len(lines))]))
        with ptc.Sandbox.resume(box.session_id, tools=[wander, note]) as again:
            resumed = again.carry_on()
        assert (resumed.error, resumed.call_count) == (None, result.call_count)
    assert json.loads(log.read_bytes().splitlines()[-1])["kept"]


def test_a_script_that_a_full_disk_ended_goes_on_once_there_is_room(workspace, monkeypatch):
    write_at, room = Disk.write_at, iter([True, True, False])

    def filling(*arguments):
        if not next(room, True):
            raise OSError(errno.ENOSPC, "No space left on device")
        write_at(*arguments)

    monkeypatch.setattr(Disk, "write_at", filling)
    with ptc.Sandbox(workspace=workspace, session=True) as box:
        failed = box.run("for n in range(5):\n    with open('ledger', 'a') as f:\n        f.write(str(n))")
    assert "No space left" in failed.error.message
    with ptc.Sandbox.resume(workspace=workspace) as again:
        assert again.carry_on().error is None
    assert (workspace / "ledger").read_text() == "01234"


def test_an_earlier_script_that_now_prints_something_else_is_reported(workspace, caplog):
    with ptc.Sandbox(workspace=workspace, session=True) as box:
        box.run("x = 'first'; print(x)")
    log = box.runtime.log.folder / "log.jsonl"
    log.write_text(log.read_text().replace("x = 'first'", "x = 'other'"))
    with ptc.Sandbox.resume(workspace=workspace) as box:
        assert box.run("x").value == "other"
    assert "printed something else" in caplog.text
