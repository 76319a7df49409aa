"""asyncio without sockets: when the loop would block, it takes a turn with the host."""

import asyncio
import sys
import time
from asyncio import events, tasks
from collections.abc import Callable, Coroutine
from typing import Any
from weakref import WeakSet

from ptc_guest import frames, link

_BUSY_ITERATIONS_A_TURN = 32

when_idle: list[Callable[[], bool]] = []
before_sleep: list[Callable[[], None]] = []
calls_with_effects: set[asyncio.Future[Any]] = set()
_tasks_with_failed_calls: WeakSet[Any] = WeakSet()

_asyncio_run = asyncio.run


class _Selector:
    def __init__(self) -> None:
        self._busy_iterations = 0

    def select(self, timeout: float | None) -> list[Any]:
        if timeout == 0:
            # More calls may be on their way, and they travel best together.
            self._busy_iterations += 1
            if self._busy_iterations < _BUSY_ITERATIONS_A_TURN:
                return []
        self._busy_iterations = 0
        if any(step() for step in when_idle):
            timeout = 0
        if timeout is None and not link.waiting:
            raise RuntimeError("Deadlock: every task is waiting, and nothing is left that could wake one")
        if timeout != 0 or link.has_news():
            link.take_turn(timeout)
        return []


class Loop(asyncio.BaseEventLoop):
    _ready: Any
    _scheduled: Any

    def __init__(self) -> None:
        super().__init__()
        self._selector = _Selector()

    def _process_events(self, event_list: list[Any]) -> None:
        pass

    def _write_to_self(self) -> None:
        pass

    def add_signal_handler(self, sig: int, callback: Any, *args: Any) -> None:  # type: ignore[override]
        """No signal ever reaches a script."""

    def remove_signal_handler(self, sig: int) -> bool:
        return False

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        if executor := self._default_executor:  # type: ignore[attr-defined]
            executor.shutdown(wait=True)

    def run_until_complete(self, future: Any) -> Any:
        """As with `asyncio.run`, a top-level `await` elsewhere in the script must not be in the way."""
        outer = events._get_running_loop()
        if outer is None or (outer is self and not asyncio.iscoroutine(future)):
            return asyncio.BaseEventLoop.run_until_complete(self, future)
        if outer is self:
            return run(future)
        with _SetAside(outer):
            return asyncio.BaseEventLoop.run_until_complete(self, future)

    def has_nothing_else_to_do(self) -> bool:
        return not (self._ready or self._scheduled or link.waiting)


async def leaving_no_call_behind(main: Coroutine[Any, Any, Any]) -> Any:
    """Await `main`, then the calls with effects that tasks have begun and nobody waits for."""
    value = await main
    others = asyncio.all_tasks() - {asyncio.current_task()}
    if others:
        await asyncio.sleep(0)
        loop = asyncio.get_running_loop()
        if begun := [call for call in calls_with_effects if call.get_loop() is loop]:
            await asyncio.wait(begun)
        if abandoned := [task for task in others if not task.done() and not task.cancelling()]:
            names = ", ".join(sorted({getattr(task.get_coro(), "__name__", "?") for task in abandoned}))
            sys.stderr.write(
                f"Warning: unfinished tasks were cancelled at the end, since nothing awaited them: {names}\n"
            )
    return value


def run(main: Any, **options: Any) -> Any:
    """`asyncio.run` that also works beside a top-level `await`, by setting the outer loop aside."""
    if asyncio.iscoroutine(main):
        inner, main = main, leaving_no_call_behind(main)
        main.__name__ = main.__qualname__ = getattr(inner, "__name__", "main")
    outer = events._get_running_loop()
    if outer is None:
        return _asyncio_run(main, **options)
    with _SetAside(outer):
        return _asyncio_run(main, **options)


class _SetAside:
    def __init__(self, running: asyncio.AbstractEventLoop) -> None:
        self._loop = running
        self._task = asyncio.current_task()

    def __enter__(self) -> None:
        if self._task:
            tasks._leave_task(self._loop, self._task)
        events._set_running_loop(None)

    def __exit__(self, *_: object) -> None:
        asyncio.set_event_loop(self._loop)
        events._set_running_loop(self._loop)
        if self._task:
            tasks._enter_task(self._loop, self._task)


def note_failure() -> None:
    if task := asyncio.current_task():
        _tasks_with_failed_calls.add(task)


def _report_unseen_failures() -> None:
    """asyncio would wait until the task is collected, which a variable prevents."""
    unseen = [task for task in _tasks_with_failed_calls if task._log_traceback]
    _tasks_with_failed_calls.clear()
    for problem in sorted({str(task.exception()) for task in unseen})[:5]:
        sys.stderr.write(f"Warning: a task that nothing awaited has failed: {problem}\n")


def sleep(seconds: float, /) -> None:
    if not seconds >= 0:
        raise ValueError("sleep length must be non-negative")
    if seconds:
        for hook in before_sleep:
            hook()
        link.take_turn(float(min(seconds, 1e9)), frames.SLEEP)


def install() -> None:
    time.sleep = staticmethod(sleep)  # type: ignore[assignment]
    asyncio.new_event_loop = events.new_event_loop = Loop
    asyncio.run = run


_main_loop: Loop | None = None
_setup: dict[str, Any] = {}
_has_awaited = False


def begin_run(setup: dict[str, Any]) -> None:
    """One loop serves all runs, since locks and queues in variables are tied to theirs."""
    global _main_loop, _setup, _has_awaited
    _setup, _has_awaited = setup, False
    if _main_loop is None or _main_loop.is_closed():
        _main_loop = Loop()
    asyncio.set_event_loop(_main_loop)


def run_script(script: Coroutine[Any, Any, Any]) -> Any:
    global _has_awaited
    assert _main_loop
    _has_awaited = True
    return _main_loop.run_until_complete(leaving_no_call_behind(script))


def end_run() -> None:
    if _main_loop and not _main_loop.is_closed() and asyncio.all_tasks(_main_loop):
        if not _has_awaited and not _setup.get("failed"):  # as after a `gather` with no `await` before it
            run_script(asyncio.sleep(0))
        if left := asyncio.all_tasks(_main_loop):
            for task in left:
                task.cancel()
            _main_loop.run_until_complete(asyncio.gather(*left, return_exceptions=True))
    calls_with_effects.clear()
    if _tasks_with_failed_calls:
        _report_unseen_failures()
