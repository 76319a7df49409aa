"""The threads behind the sync API and sync tools. All are daemons, so a hung tool never blocks exit."""

import asyncio
import contextlib
import contextvars
import os
import queue
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import Any, cast

from ptc_runtime.errors import PtcError

_IDLE_SECONDS = 20
_CANCEL_GRACE_SECONDS = 10

_loop: asyncio.AbstractEventLoop | None = None
_lock = threading.RLock()
_idle: list[queue.SimpleQueue[Callable[[], object]]] = []


def spawn(job: Callable[[], object]) -> None:
    """Run `job` at once, on an idle thread or a new one."""
    try:
        _idle.pop().put(job)
    except IndexError:
        inbox: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        inbox.put(job)
        threading.Thread(target=_serve, args=(inbox,), name="ptc-tool", daemon=True).start()


def _serve(inbox: queue.SimpleQueue[Callable[[], object]]) -> None:
    while True:
        try:
            inbox.get(timeout=_IDLE_SECONDS)()
            _idle.append(inbox)
        except queue.Empty:
            with contextlib.suppress(ValueError):  # if it was taken just now, a job is on its way
                _idle.remove(inbox)
                return


def call_on(loop: asyncio.AbstractEventLoop, callback: Callable[..., object], *args: Any) -> None:
    with contextlib.suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
        loop.call_soon_threadsafe(callback, *args)


def on_thread[T](function: Callable[..., T], *args: Any) -> asyncio.Future[T]:
    """As `asyncio.to_thread`, with no bound on the threads and no wait for them at exit."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[T] = loop.create_future()
    context = contextvars.copy_context()

    def settle(setter: Callable[[Any], None], outcome: Any) -> None:
        if not future.done():
            setter(outcome)

    def job() -> None:
        try:
            call_on(loop, settle, future.set_result, context.run(function, *args))
        except BaseException as error:
            call_on(loop, settle, future.set_exception, error)

    spawn(job)
    return future


def wait_for[T](work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on ptc's own event loop. Ctrl-C cancels it, and is raised once it has cleaned up."""
    if sys.is_finalizing():  # A `__del__` is closing something, and the loop's thread will never run again.
        work.close()
        return cast("T", None)
    loop = own_loop()
    if asyncio._get_running_loop() is loop:
        work.close()
        raise PtcError("An async tool can't use ptc's sync API. Use `async with` and `await ....arun()`.")
    finished = threading.Lock()
    finished.acquire()
    tasks: list[asyncio.Task[T]] = []

    def start() -> None:
        tasks.append(loop.create_task(work))
        tasks[0].add_done_callback(lambda _: finished.release())

    loop.call_soon_threadsafe(start)
    try:
        finished.acquire()
    except BaseException:
        loop.call_soon_threadsafe(lambda: tasks[0].cancel())
        finished.acquire(timeout=_CANCEL_GRACE_SECONDS)
        raise
    return tasks[0].result()


def finish_quietly(work: Coroutine[Any, Any, object], seconds: float) -> None:
    """A finalizer may run on any thread and under any lock, so its wait is bounded, or left out."""
    future = asyncio.run_coroutine_threadsafe(work, own_loop())
    if not (asyncio._get_running_loop() or threading.current_thread().name.startswith("ptc-")):
        with contextlib.suppress(Exception):
            future.result(seconds)


def own_loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_keep_running, args=(_loop,), name="ptc-loop", daemon=True).start()
        return _loop


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # asyncio lets these out of any task, such as one that a tool started.
        with contextlib.suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def _forget_threads() -> None:
    global _loop, _lock
    _loop, _lock = None, threading.RLock()
    _idle.clear()


os.register_at_fork(after_in_child=_forget_threads)
