"""Threads for a guest that has one stack.

A thread runs a resumable twin of its function, compiled from the same source, and so does everything
that the twin calls. Only locks, sleeping and `Thread` itself are replaced: queues, conditions and
futures are the standard library's own code.
"""

import queue
import sys
import threading
from concurrent.futures import _base
from types import SimpleNamespace
from typing import Any

from ptc_guest.stdlib.threads import (
    calls,
    library,
    locks,
    memory,
    pool,
    scheduler,
    spinning,
    thread,
    twins,
    waits,
)


def install() -> None:
    for part in (locks, thread, waits, spinning, memory, pool):
        part.install()
    # Timeouts are counted down on the clock that orders the timers.
    vars(threading)["_time"] = vars(queue)["time"] = scheduler.virtual_time
    vars(_base)["time"] = SimpleNamespace(monotonic=scheduler.virtual_time)
    simple_queue = vars(queue)["SimpleQueue"] = vars(queue)["_PySimpleQueue"]
    simple_queue.__name__ = simple_queue.__qualname__ = "SimpleQueue"
    if sys.platform == "wasi":  # once for every sandbox, since this goes into the image
        for code, namespace in library.loaded_functions():
            calls.prepare(code, namespace)
        twins.parse.cache_clear()


def begin_run(setup: dict[str, Any]) -> None:
    thread.run_setup = setup


def end_run() -> None:
    thread.end_run()
