"""Answers one running script: its calls go to the gate, and their results go back."""

import pickle
from collections.abc import Generator
from time import monotonic
from typing import TYPE_CHECKING

from ptc_guest.frames import RESULT
from ptc_runtime.background import on_thread
from ptc_runtime.call import Call
from ptc_runtime.gate.scheduler import Scheduler
from ptc_runtime.scripts.result import Trace
from ptc_runtime.scripts.streaks import drive
from ptc_sandbox.execution import Execution
from ptc_sandbox.messages import Done, Stopped, Turn
from ptc_sandbox.packing import Packed

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime

_THREAD_PATIENCE_SECONDS = 0.02

_active: set[Exchange] = set()


def _is_crowded() -> bool:
    return len(_active) > 1


class Exchange:
    def __init__(self, runtime: Runtime, run_id: int) -> None:
        self.trace = Trace()
        self._runtime = runtime
        self._run_id = run_id
        self._max_calls = runtime.settings.limits.max_calls
        self._scheduler = Scheduler(runtime.gate, runtime.settings.limits)
        self._open_calls: dict[int, Call] = {}
        self._recorder = runtime.session.recorder
        self._is_over = False

    async def serve(self, execution: Execution, message: Turn | Done | None = None) -> Done:
        """Raises Stopped when the worker has to go. `message` is where a replay left off."""
        self._execution = execution
        _active.add(self)
        try:
            while True:
                # Polling takes the interpreter from the threads that run tools, and the loop from other runs.
                message = message or await execution.next(not (_is_crowded() or self._scheduler.outstanding))
                if isinstance(message, Done):
                    if message.clock and self._recorder:
                        self._recorder.clock_read(self._run_id, message.clock)
                    return message
                calls = self._admit(message)
                if self._is_lone(message, calls):
                    message, calls = await self._serve_on_thread(calls[0])
                    if not isinstance(message, Turn):
                        continue
                await self._serve_turn(message, calls)
                message = None
        finally:
            self._is_over = True
            _active.discard(self)

    async def close(self) -> None:
        await self._scheduler.close()
        for call in self._scheduler.collect():
            self.trace.add(call)

    def _admit(self, turn: Turn) -> list[Call]:
        if turn.clock and self._recorder:
            self._recorder.clock_read(self._run_id, turn.clock)
        self.trace.count += len(turn.calls)
        self.trace.bytes_sent += turn.size
        if self.trace.count > self._max_calls:
            self.trace.count -= len(turn.calls)
            raise Stopped(
                "limit", f"The script went past the limit of {self._max_calls:,} tool calls in one run."
            )
        admit, find, run_id = self._runtime.gate.admit, self._runtime.find_for_script, self._run_id
        return [
            admit(find, name, positional, named, run_id, ticket)
            for ticket, name, positional, named in turn.calls
        ]

    async def _serve_turn(self, turn: Turn, calls: list[Call]) -> None:
        scheduler = self._scheduler
        for call in calls:
            self._open_calls[call.ticket] = call
        await self._runtime.submit_in_order(scheduler, calls)
        if turn.cancelled:
            scheduler.cancel({self._open_calls[t] for t in turn.cancelled if t in self._open_calls})
        if turn.sleeping:
            await self._execution.sleep(turn.wait or 0)
            return self._answer([])
        if not scheduler.outstanding and turn.wait != 0:
            await self._execution.sleep(float("inf") if turn.wait is None else turn.wait)
        else:
            await self._wait_for_results(turn.wait)
        finished = scheduler.collect()
        for call in finished:
            self._open_calls.pop(call.ticket, None)
        return self._answer(finished)

    async def _wait_for_results(self, seconds: float | None) -> None:
        end = None if seconds is None else monotonic() + seconds
        while not self._scheduler.has_finished and (end is None or monotonic() < end):
            await self._scheduler.changed(None if end is None else end - monotonic())
            if not self._scheduler.has_finished:
                self._execution.check_worker()

    def _answer(self, calls: list[Call]) -> None:
        if self._recorder:
            self._recorder.answered(self._run_id, calls, self.trace.count)
        self._execution.answer(answer_parts(calls, self.trace))

    def _is_lone(self, turn: Turn, calls: list[Call]) -> bool:
        """Whether the script can do nothing until this one sync call has returned."""
        if len(calls) != 1 or turn.wait is not None or turn.cancelled or self._scheduler.outstanding:
            return False
        call = calls[0]
        return call.error is None and not call.needs_approval and not call.tool.is_async  # type: ignore[union-attr]

    async def _serve_on_thread(self, call: Call) -> tuple[Turn | Done | None, list[Call]]:
        """A thread answers lone calls one after another, with no wake-up between them.

        The loop keeps watch for timeouts, and gets back the first message that needs it.
        """
        streak = on_thread(drive, self._answer_lone_calls(call), self._execution.has_spoken, _is_crowded)
        streak.add_done_callback(lambda _: self._scheduler.wake())
        try:
            while not streak.done():
                if self._scheduler.has_finished:  # It timed out, and the thread stays behind with it.
                    return Turn(None, [], [], [], False, 0), []
                await self._scheduler.changed()
                self._execution.check_alive()
            return streak.result() or (Turn(None, [], [], [], False, 0), [])
        finally:
            streak.cancel()

    def _answer_lone_calls(
        self, call: Call
    ) -> Generator[None, None, tuple[Turn | Done | None, list[Call]] | None]:
        while not self._is_over and self._scheduler.run_here(call):
            self._answer([call])
            yield
            message = self._execution.poll(_THREAD_PATIENCE_SECONDS)
            if not isinstance(message, Turn):
                return message, []
            calls = self._admit(message)
            if not self._is_lone(message, calls):
                return message, calls
            call = calls[0]
        return None


def answer_parts(calls: list[Call], trace: Trace) -> list[Packed]:
    """The calls' outcomes as the guest reads them. Each is added to the trace."""
    parts: list[Packed] = []
    for call in calls:
        trace.add(call)
        error, packed = call.error, call.packed
        if error is not None:
            packed = pickle.dumps((f"{call.name}: {error.message}", error.kind, call.name, error.errno))
        parts += (RESULT.pack(call.ticket, error is None, len(packed)), packed)
    return parts
