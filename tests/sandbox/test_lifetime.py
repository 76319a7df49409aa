import asyncio
import gc
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ptc
from ptc_sandbox.backends.wasm import image
from ptc_sandbox.template import start_template


def members_of(group):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if int(fields[2]) == group and fields[0] != "Z":
            found.append(int(stat.parent.name))
    return found


def eventually(condition):
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def test_no_worker_outlives_a_killed_host(backend):
    program = f"""
import ptc
from ptc_sandbox.template import start_template
box = ptc.Sandbox(backend={backend!r})
box.run("x = 1")
group = start_template({backend!r})._process.pid
box.run("print('busy')\\nwhile True: pass", on_output=lambda *_: print(group, flush=True))
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as host:
        group = int(host.stdout.readline())
        assert len(members_of(group)) >= 2
        host.kill()
    assert eventually(lambda: not members_of(group))


def test_workers_hold_nothing_of_the_hosts_environment():
    pid = start_template("wasm")._process.pid
    with ptc.Sandbox() as box:
        assert not {"PATH", "PTC_HOME"} & set(box.run("import os; dict(os.environ)").value.values())
    names = {pair.partition("=")[0] for pair in Path(f"/proc/{pid}/environ").read_text().split("\0") if pair}
    assert names <= {"PYTHONHASHSEED", "TZ", "LD_LIBRARY_PATH"}


@pytest.mark.parametrize("count", [60, pytest.param(1000, marks=pytest.mark.slow)])
def test_opening_and_closing_leaks_nothing(count, workspace):
    def use():
        with ptc.Sandbox(workspace=workspace) as box:
            assert box.run("x = await tools.glob('*')").ok
            assert box.run("x").value == []

    def settled():
        time.sleep(0.3)
        gc.collect()
        return len(members_of(group)), len(os.listdir("/proc/self/fd"))

    group = start_template("wasm")._process.pid
    for _ in range(20):
        use()
    (processes, descriptors), memory = settled(), resident_mb()
    for _ in range(count):
        use()
    assert eventually(lambda: settled()[0] <= processes)
    assert settled()[1] <= descriptors
    assert resident_mb() - memory < 5


def test_one_sandbox_a_thread_or_task():
    def echo(n: int) -> int:
        return n

    code = "import random\nsum([await tools.echo({}) for _ in range(50)]), random.random()"

    def in_thread(n):
        with ptc.Sandbox(tools=[echo]) as box:
            return box.run(code.format(n)).value

    async def in_task(n):
        async with ptc.Sandbox(tools=[echo]) as box:
            return (await box.arun(code.format(n))).value

    async def in_tasks():
        return await asyncio.gather(*map(in_task, range(8, 16)))

    with ThreadPoolExecutor(8) as pool:
        values = [*pool.map(in_thread, range(8)), *asyncio.run(in_tasks())]
    assert [total for total, _ in values] == [50 * n for n in range(16)]
    assert len({drawn for _, drawn in values}) == 16


def test_a_killed_template_is_replaced():
    with ptc.Sandbox() as old:
        old.run("x = 1")
        template = start_template("wasm")
        template._process.kill()
        template._process.wait()
        with ptc.Sandbox() as new:
            assert new.run("2").value == 2
        assert old.run("x").value == 1


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """The cache's logic, around a quick stand-in for the half-minute build."""
    made = []

    def build(target, show):
        time.sleep(0.1)
        made.append(target)
        target.write_bytes(b"image" * 1000)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("ptc_sandbox.backends.wasm.build.build_image", build)
    return made


def test_two_starts_at_once_build_once(builds):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: image.ensure_image(), range(2))
    assert first == second
    assert len(builds) == 1


@pytest.mark.parametrize("damage", [b"", b"image" * 500, b"image" * 500 + b"imagX" * 500])
def test_a_damaged_image_is_built_again(builds, damage):
    path, _ = image.ensure_image()
    time.sleep(0.01)
    path.write_bytes(damage)
    image.ensure_image()
    assert path.read_bytes() == b"image" * 1000
    os.utime(path)
    image.ensure_image()
    assert len(builds) == 2


def test_another_kind_of_processor_gets_its_own_image(builds, tmp_path, monkeypatch):
    monkeypatch.setattr(image, "_CPU_INFO", tmp_path / "cpuinfo")
    for speed, flags in ((900, "sse2 avx512f"), (900, "sse2"), (3000, "sse2")):
        (tmp_path / "cpuinfo").write_text(f"cpu MHz\t: {speed}\nflags\t: {flags}\n")
        image.ensure_image()
    assert len(builds) == 2


def test_a_build_removes_what_has_gone_unused_for_a_month(builds):
    folder = image.image_path().parent
    (folder / "old.build").mkdir(parents=True)
    for name in ("old.json", "old.cwasm", "old.lock", "older.json", "older.cwasm"):
        (folder / name).touch()
        if name != "older.json":
            os.utime(folder / name, (0, 0))
    path, _ = image.ensure_image()
    assert {entry.name for entry in folder.iterdir() if entry.stem != path.stem} == {
        "older.json",
        "older.cwasm",
    }


@pytest.mark.parametrize("backend", ["wasm", "restricted"])
def test_variables_outlast_a_cancel_that_is_repeated(backend):
    async def cancel_again_and_again():
        async with ptc.Sandbox(backend=backend) as box:
            await box.arun("x = 1")
            started = asyncio.Event()
            run = asyncio.create_task(
                box.arun("x = 2; print()\nwhile True: pass", on_output=lambda *_: started.set())
            )
            await started.wait()
            while run.cancel():
                await asyncio.sleep(0)
            assert run.cancelled()
            return await box.arun("x")

    result = asyncio.run(cancel_again_and_again())
    assert (result.value, result.error) == (1, None)
