"""asyncio without sockets: when the loop would block, it takes a turn with the host."""

import asyncio
import sys
import time
from asyncio import events, tasks
from collections.abc import Callable, Coroutine
from typing import Any

from ptc_guest import frames, link

_BUSY_ITERATIONS_A_TURN = 32

when_idle: list[Callable[[], bool]] = []
calls_with_effects: set[asyncio.Future[Any]] = set()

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

    def add_signal_handler(self, sig: int, callback: Any, *args: Any) -> None:
        """No signal ever reaches a script."""

    def remove_signal_handler(self, sig: int) -> bool:
        return False

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        if executor := self._default_executor:  # type: ignore[attr-defined]
            executor.shutdown(wait=True)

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
    task = asyncio.current_task()
    if task:
        tasks._leave_task(outer, task)
    events._set_running_loop(None)
    try:
        return _asyncio_run(main, **options)
    finally:
        asyncio.set_event_loop(outer)
        events._set_running_loop(outer)
        if task:
            tasks._enter_task(outer, task)


def sleep(seconds: float, /) -> None:
    if not seconds >= 0:
        raise ValueError("sleep length must be non-negative")
    if seconds:
        link.take_turn(float(min(seconds, 1e9)), frames.SLEEP)


def install() -> None:
    time.sleep = staticmethod(sleep)  # type: ignore[assignment]
    asyncio.new_event_loop = events.new_event_loop = Loop
    asyncio.run = run


_main_loop: Loop | None = None


def begin_run(setup: dict[str, Any]) -> None:
    """One loop serves all runs, since locks and queues in variables are tied to theirs."""
    global _main_loop
    if _main_loop is None or _main_loop.is_closed():
        _main_loop = Loop()
    asyncio.set_event_loop(_main_loop)


def run_script(script: Coroutine[Any, Any, Any]) -> Any:
    assert _main_loop
    return _main_loop.run_until_complete(leaving_no_call_behind(script))


def end_run() -> None:
    if _main_loop and not _main_loop.is_closed() and (left := asyncio.all_tasks(_main_loop)):
        for task in left:
            task.cancel()
        _main_loop.run_until_complete(asyncio.gather(*left, return_exceptions=True))
    calls_with_effects.clear()
