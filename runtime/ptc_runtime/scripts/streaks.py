"""Drives streaks of lone calls. Rapid ones share a thread, since threads would fight for the interpreter."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator
from contextlib import suppress
from time import monotonic
from typing import Any

from ptc_runtime.background import spawn

_RAPID_SECONDS = 0.0003
_RAPID_TURN_SECONDS = 0.002  # which includes the guest's part, and waiting for a core
_RAPID_CALLS_TO_SHARE = 16
_SLOW_CALLS_TO_LEAVE = 2
_IDLE_SECONDS = 0.01
_STUCK_SECONDS = 0.02


class _Streak:
    """Only the thread that has taken it out of the queue advances it."""

    def __init__(self, steps: Generator[None, None, Any], is_ready: Callable[[], bool]) -> None:
        self.steps = steps
        self.is_ready = is_ready
        self.slow_steps = 0
        self.last_step = monotonic()
        self.ending: BaseException | None = None
        self.handed_back = threading.Event()


class _SharedThread:
    def __init__(self) -> None:
        self.queue: deque[_Streak] = deque()
        self.last_seen = monotonic()
        self._idle_looks = 0

    def serve(self) -> None:
        global _shared
        while True:
            with _lock:
                if not self.queue:
                    _shared = None if _shared is self else _shared
                    return
                streak = self.queue.popleft()
            if self._advance(streak):
                with _lock:
                    self.queue.append(streak)
            else:
                streak.handed_back.set()

    def _advance(self, streak: _Streak) -> bool:
        """False means that it has ended, or is better off on its own thread."""
        now = self.last_seen = monotonic()
        try:
            if not streak.is_ready():
                self._idle_looks += 1
                if self._idle_looks > len(self.queue):
                    os.sched_yield()
                return now - streak.last_step < _IDLE_SECONDS
            next(streak.steps)
        except BaseException as ending:
            streak.ending = ending
            return False
        streak.last_step, self._idle_looks = monotonic(), 0
        streak.slow_steps = streak.slow_steps + 1 if streak.last_step - now > _RAPID_SECONDS else 0
        return streak.slow_steps < _SLOW_CALLS_TO_LEAVE


_lock = threading.Lock()
_shared: _SharedThread | None = None


def drive[T](
    steps: Generator[None, None, T], is_ready: Callable[[], bool], is_crowded: Callable[[], bool]
) -> T:
    """`steps` yields after each answer, and `is_ready` says that it would not have to wait for the guest."""
    rapid_calls, last_step = 0, 0.0
    try:
        while True:
            next(steps)
            if is_crowded():
                now = monotonic()
                rapid_calls = rapid_calls + 1 if now - last_step < _RAPID_TURN_SECONDS else 0
                last_step = now
                if rapid_calls > _RAPID_CALLS_TO_SHARE:
                    _share(_Streak(steps, is_ready))
                    rapid_calls = 0
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


def _share(streak: _Streak) -> None:
    global _shared
    with _lock:
        if _shared is None:
            _shared = _SharedThread()
            spawn(_shared.serve)
        thread = _shared
        thread.queue.append(streak)
    while not streak.handed_back.wait(_STUCK_SECONDS):
        if monotonic() - thread.last_seen > _STUCK_SECONDS:  # A call has turned out slow.
            with _lock, suppress(ValueError):  # unless the call is this streak's own
                _shared = None if _shared is thread else _shared
                thread.queue.remove(streak)
                return
    if streak.ending:
        raise streak.ending


def _forget_thread() -> None:
    global _lock, _shared
    _lock, _shared = threading.Lock(), None


os.register_at_fork(after_in_child=_forget_thread)
