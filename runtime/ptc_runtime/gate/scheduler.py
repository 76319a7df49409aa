"""Runs one batch of admitted calls: overlap, the concurrency limit, order, timeouts and cancelling."""

import asyncio
import contextvars
import threading
from collections import deque
from collections.abc import AsyncIterator, Iterator
from itertools import islice
from time import monotonic
from types import CoroutineType
from typing import Any

from ptc_runtime.background import call_on, spawn
from ptc_runtime.call import Call
from ptc_runtime.errors import ToolError
from ptc_runtime.gate.gate import Gate
from ptc_runtime.settings import Limits

_TICK_SECONDS = 0.05
_WIND_DOWN_SECONDS = 3
_SERIAL_RESULTS_A_WAKE = 512
_MOST_ITEMS = 10_000_000
_PLAIN = frozenset({str, bytes, int, float, bool, dict, list, type(None)})


class Scheduler:
    """Async tools are tasks on the loop; sync tools are drained from queues by threads.

    Waking a thread costs more than most calls, so a thread takes call after call, and only makes sure
    that one other is on its way while more are waiting. Whoever takes a call out of `_running` ends it.
    """

    def __init__(self, gate: Gate, limits: Limits) -> None:
        self._gate = gate
        self._tool_timeout = limits.tool_timeout
        self._loop = asyncio.get_running_loop()
        self._context = contextvars.copy_context()
        self._lock = threading.Lock()
        self._free_slots = limits.concurrency
        self._waiting: deque[Call] = deque()
        self._for_threads: deque[Call] = deque()
        self._for_serial_lane: deque[Call] = deque()
        self._lane_is_busy = False
        self._serial_writes = 0
        self._thread_is_coming = False
        self._running: dict[Call, float] = {}
        self._tasks: dict[Call, asyncio.Task[None]] = {}
        self._finished: deque[Call] = deque()
        self._waiter: asyncio.Future[None] | None = None
        self._ticker: asyncio.TimerHandle | None = None
        self.outstanding = 0

    def submit(self, calls: list[Call]) -> None:
        self.outstanding += len(calls)
        runnable = []
        for call in calls:
            if call.error is None:
                runnable.append(call)
            else:
                self._gate.finish(call, None, None)
                self._finished.append(call)
        with self._lock:
            self._waiting.extend(runnable)
            granted = self._grant_slots()
        self._start_tasks(granted)

    def run_here(self, call: Call) -> bool:
        """Run a lone sync call on this thread. False means that it timed out, and `collect` has it."""
        with self._lock:
            self._take_slot(call)
            self._lane_is_busy = call.tool.serial  # type: ignore[union-attr]
            self._mark_running(call)
            self.outstanding += 1
        value, error = self._invoke(call)
        if self._running.pop(call, None) is None:
            return False
        self._gate.finish(call, value, error)
        with self._lock:
            self._return_slot(call)
            self._lane_is_busy = False
            self.outstanding -= 1
        return True

    def collect(self) -> list[Call]:
        calls = [self._finished.popleft() for _ in range(len(self._finished))]
        self.outstanding -= len(calls)
        return calls

    @property
    def has_finished(self) -> bool:
        return bool(self._finished)

    async def changed(self, seconds: float | None = None) -> None:
        """Wait for a finished call, for `seconds`, for `wake`, or for the next tick."""
        self._waiter = waiter = self._loop.create_future()
        if self._finished:
            return
        self._ticker = self._ticker or self._loop.call_later(_TICK_SECONDS, self._tick)
        timer = (
            None if seconds is None or seconds > _TICK_SECONDS else self._loop.call_later(seconds, self.wake)
        )
        try:
            await waiter
        finally:
            if timer:
                timer.cancel()

    def wake(self) -> None:
        waiter, self._waiter = self._waiter, None
        if waiter is None:
            return
        if asyncio._get_running_loop() is self._loop:
            _release(waiter)
        else:
            call_on(self._loop, _release, waiter)

    def cancel(self, calls: set[Call]) -> None:
        """A sync call that has begun can't be stopped, so it is left to finish."""
        with self._lock:
            never_ran = _remove(self._waiting, calls)
            for queue in (self._for_threads, self._for_serial_lane):
                for call in _remove(queue, calls):
                    self._return_slot(call)
                    never_ran.append(call)
            granted = self._grant_slots()
        self._start_tasks(granted)
        for call in never_ran:
            self._gate.finish(call, None, ToolError("It was cancelled before it ran", "cancelled"))
            self._finished.append(call)
        for call in calls:
            if call.tool and (call.tool.is_async or call in self._tasks):
                self._give_up(call, ToolError("It was cancelled", "cancelled"))

    async def close(self) -> None:
        """End every call that is left. `collect` then has them all."""
        if self.outstanding > len(self._finished):
            with self._lock:
                left = {*self._waiting, *self._for_threads, *self._for_serial_lane, *self._running}
            self.cancel(left)
        began = monotonic()
        # A file operation is quick, and its outcome is worth knowing; any other sync tool gets a moment.
        while self.outstanding > len(self._finished) and (
            monotonic() - began < (_WIND_DOWN_SECONDS if self._lane_is_busy else _TICK_SECONDS)
        ):
            await asyncio.sleep(0.001)
        for call in list(self._running):
            self._give_up(call, ToolError("It was still running when the script ended", "cancelled"))
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=_WIND_DOWN_SECONDS)
        if self._ticker:
            self._ticker.cancel()

    def _grant_slots(self) -> list[Call]:
        """With the lock held. Returns the async calls to start."""
        granted = []
        while self._waiting and self._free_slots > 0:
            tool: Any = self._waiting[0].tool
            if self._serial_writes and not tool.serial:
                break  # bash, say, must see the files that were written before it
            call = self._waiting.popleft()
            self._take_slot(call)
            if tool.is_async:
                self._mark_running(call)
                granted.append(call)
            else:
                (self._for_serial_lane if tool.serial else self._for_threads).append(call)
        self._summon_thread()
        return granted

    def _take_slot(self, call: Call) -> None:
        self._free_slots -= 1
        self._serial_writes += call.tool.serial and not call.tool.read_only  # type: ignore[union-attr]

    def _return_slot(self, call: Call) -> None:
        self._free_slots += 1
        self._serial_writes -= call.tool.serial and not call.tool.read_only  # type: ignore[union-attr]

    def _mark_running(self, call: Call) -> None:
        self._running[call] = monotonic() + (call.tool.timeout or self._tool_timeout)  # type: ignore[union-attr]

    def _summon_thread(self) -> None:
        if not self._thread_is_coming and (
            self._for_threads or (self._for_serial_lane and not self._lane_is_busy)
        ):
            self._thread_is_coming = True
            spawn(self._drain)

    def _drain(self) -> None:
        with self._lock:
            self._thread_is_coming = False
            call = self._next_for_thread()
        while call:
            following: list[Call | None] = []
            self._end(call, *self._invoke(call), following=following)
            call = following[0] if following else None

    def _next_for_thread(self) -> Call | None:
        if self._for_serial_lane and not self._lane_is_busy:
            self._lane_is_busy = True
            call = self._for_serial_lane.popleft()
        elif self._for_threads:
            call = self._for_threads.popleft()
        else:
            return None
        self._mark_running(call)
        self._summon_thread()
        return call

    def _invoke(self, call: Call) -> tuple[Any, BaseException | None]:
        try:
            context = self._context.copy()
            value = context.run(self._gate.invoke, call)
            if type(value) not in _PLAIN:
                value = context.run(self._completed, call, value)
            return value, None
        except BaseException as error:
            return None, error

    def _completed(self, call: Call, value: Any) -> Any:
        """A sync tool may give an iterator, or be a wrapper around an async function."""
        if isinstance(value, CoroutineType | AsyncIterator):
            return asyncio.run_coroutine_threadsafe(self._adopt(call, value), self._loop).result()
        return _listed(value)

    async def _adopt(self, call: Call, begun: Any) -> Any:
        """Makes it the call's task, for a timeout to cancel."""
        self._tasks[call] = asyncio.current_task()  # type: ignore[assignment]
        try:
            return await _gathered(await begun if type(begun) is CoroutineType else begun)
        finally:
            del self._tasks[call]

    def _start_tasks(self, calls: list[Call]) -> None:
        if calls and asyncio._get_running_loop() is not self._loop:
            return call_on(self._loop, self._start_tasks, calls)
        for call in calls:
            self._tasks[call] = self._loop.create_task(self._run_async(call), context=self._context.copy())
        return None

    async def _run_async(self, call: Call) -> None:
        try:
            if call in self._running:
                value = await self._gate.invoke(call)
                self._end(call, value if type(value) in _PLAIN else await _gathered(value), None)
        except BaseException as error:
            self._end(call, None, error)
        finally:
            del self._tasks[call]

    def _give_up(self, call: Call, error: ToolError) -> None:
        if self._end(call, None, error) and call.started and (task := self._tasks.get(call)):
            task.cancel()

    def _end(
        self,
        call: Call,
        value: Any,
        error: BaseException | None,
        following: list[Call | None] | None = None,
    ) -> bool:
        """False means that it had been ended already. A draining thread gets its next call in `following`."""
        if self._running.pop(call, None) is None:
            return False
        self._gate.finish(call, value, error)
        serial = call.tool.serial  # type: ignore[union-attr]
        with self._lock:
            self._finished.append(call)
            self._return_slot(call)
            self._lane_is_busy &= not serial
            if following is None:
                granted = self._grant_slots()
            else:
                was_coming, self._thread_is_coming = self._thread_is_coming, True  # this one is at hand
                granted = self._grant_slots()
                self._thread_is_coming = was_coming
                following.append(self._next_for_thread())
            # Each wake costs the lane its turn at the interpreter, so it reports in batches.
            is_batching = serial and self._lane_is_busy and len(self._finished) < _SERIAL_RESULTS_A_WAKE
        self._start_tasks(granted)
        if not is_batching:
            self.wake()
        return True

    def _tick(self) -> None:
        self._ticker = self._loop.call_later(_TICK_SECONDS, self._tick) if self.outstanding else None
        now = monotonic()
        for call, deadline in list(self._running.items()):
            if deadline < now:
                seconds = call.tool.timeout or self._tool_timeout  # type: ignore[union-attr]
                self._give_up(call, ToolError(f"It did not finish within {seconds:g} s", "timeout"))
        self.wake()


def _listed(value: Any) -> Any:
    return _within_limit(list(islice(value, _MOST_ITEMS + 1))) if isinstance(value, Iterator) else value


async def _gathered(value: Any) -> Any:
    if not isinstance(value, AsyncIterator):
        return _listed(value)
    items = []
    async for item in value:
        items.append(item)
        _within_limit(items)
    return items


def _within_limit(items: list[Any]) -> list[Any]:
    if len(items) > _MOST_ITEMS:
        raise ToolError(f"It gave more than {_MOST_ITEMS:,} items", "limit")
    return items


def _release(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


def _remove(queue: deque[Call], calls: set[Call]) -> list[Call]:
    removed = [call for call in queue if call in calls]
    if removed:
        kept = [call for call in queue if call not in calls]
        queue.clear()
        queue.extend(kept)
    return removed
