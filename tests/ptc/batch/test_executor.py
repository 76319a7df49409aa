import asyncio
import socket
import sys
import threading

import pytest

from ptc.batch.executor import JobFailure, execute
from ptc_runtime.errors import PtcError


def invert(number):
    return sys.exit(3) if number < 0 else 1 / number


def test_each_job_gets_its_value_or_its_failure():
    assert dict(execute(invert, [2, 0, -1, 4])) == {
        2: 0.5,
        0: JobFailure("ZeroDivisionError: division by zero"),
        -1: JobFailure("SystemExit: 3"),
        4: 0.25,
    }


def test_jobs_run_together_and_are_taken_only_as_needed():
    together, taken = threading.Barrier(3), []

    def jobs():
        for number in range(9):
            taken.append(number)
            yield number

    for finished, (_, outcome) in enumerate(execute(lambda _: together.wait(20), jobs(), workers=3)):
        assert outcome in (0, 1, 2)
        assert len(taken) <= finished + 3


def test_stopping_cancels_what_is_running_and_lets_it_clean_up():
    cleaned = []

    async def sleep(seconds):
        try:
            await asyncio.sleep(seconds)
        finally:
            cleaned.append(seconds)

    outcomes = execute(sleep, [100, 0, 200, 300], workers=3)
    assert next(outcomes) == (0, None)
    with pytest.raises(KeyboardInterrupt):
        outcomes.throw(KeyboardInterrupt())
    assert sorted(cleaned) == [0, 100, 200]


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    with socket.socket() as unused, pytest.raises(PtcError, match=r"install.*\[ray\]"):
        unused.bind(("127.0.0.1", 0))
        list(execute(invert, [1], ray_address=f"127.0.0.1:{unused.getsockname()[1]}"))
