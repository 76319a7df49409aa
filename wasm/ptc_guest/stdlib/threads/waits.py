"""The waits other than locks: sleeping, and an event loop with nothing to do."""

import asyncio
import sys
import time
from asyncio import events, tasks
from typing import Any

from ptc_guest import loop
from ptc_guest.stdlib.threads import scheduler
from ptc_guest.stdlib.threads.calls import take_turns, twin_of
from ptc_guest.stdlib.threads.scheduler import Strand, Waiter

_alarm: asyncio.TimerHandle | None = None


def sleep(seconds: float, /) -> None:
    if scheduler.alive:
        scheduler.drive(_sleep(seconds))
    else:
        loop.sleep(seconds)


@twin_of(sleep)
async def _sleep(seconds: float, /) -> None:
    if not seconds >= 0:
        raise ValueError("sleep length must be non-negative")
    await scheduler.wait(Waiter(), seconds)


def _nothing() -> None:
    pass


@twin_of(loop.Loop._run_once)  # type: ignore[attr-defined]
async def _run_once(self: Any) -> None:
    """One round of an event loop that a thread runs. The thread does the waiting, not the loop."""
    if self._ready or self._stopping:
        await take_turns()
    else:
        waiter = Waiter()

        def wake_and_call_soon(*args: Any) -> Any:
            scheduler.wake(waiter)
            return type(self)._call_soon(self, *args)

        self._call_soon, self._write_to_self = wake_and_call_soon, lambda: scheduler.wake(waiter)
        timeout = max(self._scheduled[0].when() - self.time(), 0) if self._scheduled else None
        try:
            await scheduler.wait(waiter, timeout)
        finally:
            del self._call_soon, self._write_to_self
    self.call_soon(_nothing)  # with this pending, neither the loop nor a tool call blocks
    self._run_once()


def _run_threads_beside_the_loop() -> bool:
    global _alarm
    if not scheduler.alive:
        return False
    scheduler.fire_due()
    if scheduler.run_ready():
        return True
    deadline = scheduler.next_real_deadline()
    running: Any = asyncio.get_running_loop()
    if deadline is None or (_alarm and _alarm.when() == deadline and _alarm in running._scheduled):
        return False
    if _alarm:
        _alarm.cancel()
    _alarm = running.call_at(deadline, _nothing)
    return True


def _swap_event_loop(leaving: Strand, entering: Strand) -> None:
    if running := events._get_running_loop():
        task = asyncio.current_task()
        if task:
            tasks._leave_task(running, task)
        leaving.saved["loop"] = running, task, sys.get_asyncgen_hooks()
        events._set_running_loop(None)
        sys.set_asyncgen_hooks(None, None)
    if "loop" in entering.saved:
        running, task, hooks = entering.saved.pop("loop")
        events._set_running_loop(running)
        sys.set_asyncgen_hooks(*hooks)
        if task:
            tasks._enter_task(running, task)


def install() -> None:
    time.sleep = staticmethod(sleep)  # type: ignore[assignment]
    loop.when_idle.append(_run_threads_beside_the_loop)
    scheduler.on_switch.append(_swap_event_loop)
