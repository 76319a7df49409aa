"""What threads do that CPython has no answer for. `scripts/threads.txt` holds the comparisons with it."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ptc


@pytest.fixture
def box():
    with ptc.Sandbox(limits=ptc.Limits(timeout=30)) as box:
        yield box


def test_a_deadlock_is_an_error_at_once(box):
    error = box.run("import queue\nqueue.Queue().get()").error
    assert error.kind == "exception"
    assert "Every thread is waiting" in error.message
    assert "line 2" in error.traceback


@pytest.mark.parametrize(
    "start", ["threading.Thread(target=work).start()", "ThreadPoolExecutor().submit(work)"]
)
def test_a_wait_that_cannot_pause_fails_the_script_and_says_what_to_do(box, start):
    code = f"""
import queue, threading
from concurrent.futures import ThreadPoolExecutor
inbox = queue.Queue()
def work():
    try:
        sorted("ab", key=lambda _: inbox.get())
    except Exception:
        pass
{start}
print("not reached")
"""
    result = box.run(code)
    assert "plain function or for loop" in result.error.message
    assert "inbox.get()" in result.error.traceback
    assert result.stdout == ""
    assert box.run("list(ThreadPoolExecutor().map(abs, [-1]))").value == [1]


def test_a_failing_thread_prints_only_the_scripts_frames(box):
    result = box.run("import threading\ndef work():\n    1 / 0\nthreading.Thread(target=work).start()")
    assert result.error is None
    assert result.stderr.startswith("Exception in thread Thread-1 (work):\nTraceback")
    assert result.stderr.count("File ") == 1
    assert "line 3, in work" in result.stderr


def test_a_pool_outlasts_its_run_and_a_daemon_does_not(box):
    box.run("""
import threading, time
from concurrent.futures import ThreadPoolExecutor
def double(n):
    time.sleep(0.001)
    return 2 * n
def tick():
    while True:
        time.sleep(0.001)
        print("tick")
pool = ThreadPoolExecutor(2)
pool.submit(double, 0)
ticker = threading.Thread(target=tick, daemon=True)
ticker.start()
""")
    result = box.run("list(pool.map(double, range(5))), ticker.is_alive()")
    assert (result.value, result.stdout) == (([0, 2, 4, 6, 8], False), "")


def test_tool_calls_from_threads_overlap_and_get_their_own_answers():
    everyone = asyncio.Barrier(4)

    async def meet(n: int) -> int:
        """Answers once four callers have come."""
        await asyncio.wait_for(everyone.wait(), 20)
        return n * 10

    code = """
import asyncio
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(4) as pool:
    answers = list(pool.map(lambda n: asyncio.run(tools.meet(n)), range(8)))
answers
"""
    with ptc.Sandbox(tools=[meet]) as box:
        result = box.run(code)
    assert (result.value, result.error) == ([n * 10 for n in range(8)], None)


def test_a_workspace_module_can_wait_but_never_runs_from_edited_source(workspace):
    source = "def first(inbox):\n    return inbox.get() + 1\ndef second(inbox):\n    return inbox.get() + 2\n"
    (workspace / "jobs.py").write_text(source)
    code = """
import linecache, pathlib, queue, jobs
from concurrent.futures import ThreadPoolExecutor
inbox, pool = queue.Queue(), ThreadPoolExecutor()
first = pool.submit(jobs.first, inbox)
inbox.put(10)
first.result()
path = pathlib.Path("jobs.py")
path.write_text(path.read_text().replace("+ 2", "- 2"))
linecache.checkcache()
inbox.put(10)
first.result(), pool.submit(jobs.second, inbox).result()
"""
    with ptc.Sandbox(workspace=workspace) as box:
        result = box.run(code)
    assert (result.value, result.error) == ((11, 12), None)


PIPELINE = """
import queue, threading, time
pipe, taken = queue.Queue(capacity), []
def produce(who, pauses):
    for n, pause in enumerate(pauses):
        time.sleep(pause / 2000)
        pipe.put((who, n))
def consume(who):
    for item in iter(pipe.get, None):
        taken.append((*item, who))
        time.sleep(who / 2000)
making = [threading.Thread(target=produce, args=job) for job in enumerate(producers)]
taking = [threading.Thread(target=consume, args=[who]) for who in range(consumers)]
for thread in taking + making: thread.start()
for thread in making: thread.join()
for thread in taking: pipe.put(None)
for thread in taking: thread.join()
taken
"""


@settings(max_examples=15)
@given(
    producers=st.lists(st.lists(st.integers(0, 3), max_size=5), max_size=4),
    consumers=st.integers(1, 3),
    capacity=st.integers(0, 2),
)
def test_a_pipeline_delivers_each_item_once_in_order(producers, consumers, capacity):
    with ptc.Sandbox() as box:
        variables = {"producers": producers, "consumers": consumers, "capacity": capacity}
        result = box.run(PIPELINE, variables=variables)
    assert result.error is None
    for who, pauses in enumerate(producers):
        assert [n for maker, n, _ in result.value if maker == who] == list(range(len(pauses)))


def test_a_failed_script_reports_its_error_though_a_thread_would_run_for_ever(box):
    result = box.run("""
import threading, time
def poll():
    while True:
        time.sleep(0.2)
threading.Thread(target=poll).start()
raise KeyError("before the thread was told to stop")
""")
    assert result.error.message.startswith("KeyError")
    assert "were stopped" in result.stderr
    assert box.run("threading.active_count()").value == 1
