"""Takes turns between a script's threads on the one real thread.

A strand is the coroutine behind a thread. Resumable code waits by yielding `WAITING`. Plain code
(the main thread, or a callback from C) cannot yield, so it waits in `_block`, which runs the other
strands on top of it. Strands beneath one that is blocked like this cannot move until it returns.

Timers fire in the order of a virtual clock that only waiting advances, so that order does not depend
on the machine's speed; none fires before its real time.
"""

import bisect
import itertools
import time
from collections import deque
from collections.abc import Callable, Coroutine, Generator
from contextvars import Context
from types import coroutine
from typing import Any, NoReturn

from ptc_guest import link, loop

WAITING: Any = object()

_SHORTEST_WAIT = 1e-4  # so that a loop around sleep(0) moves the virtual clock
_A_READING = 1e-7  # so that a loop that waits for a deadline to be past gets there
_OVERDUE = 0.25  # how far real time may run ahead of the virtual order
_CHECKS_A_SLICE = 160
_STARVED_WAITS, _STARVED_SECONDS = 5, 5.0

_DEADLOCK = "Every thread is waiting, and nothing is left that could wake one"
_CANNOT_PAUSE = (
    "A thread has to wait for another inside code that this sandbox cannot pause (a callback of a "
    "built-in such as map, sorted or lru_cache, a generator expression, a property or exec'd code). "
    "Do the waiting in a plain function or for loop, or use asyncio."
)


class Abandoned(BaseException):
    """Unwinds a thread that can never go on."""


class Deadlock(RuntimeError):
    __module__ = "builtins"


class Strand:
    def __init__(self, ident: int, body: Coroutine[Any, Any, None] | None = None) -> None:
        self.ident = ident
        self.body = body
        self.context = Context()
        self.memory: Any = stack[-1].memory if body else None  # set where it acts as another process
        self.is_on_stack = body is None
        self.is_blocked = False
        self.waiter: Waiter | None = None
        self.checks = 0
        # While blocked above a strand that could run: how many timers it sat out, and since when.
        self.waits_in_the_way = 0
        self.in_the_way_since = 0.0
        self.saved: dict[str, Any] = {}


class Waiter:
    """One wait of the current strand. Its outcome is True once woken, and False once timed out."""

    def __init__(self) -> None:
        self.strand = stack[-1]
        self.strand.waiter = self
        self.outcome: bool | None = None


main = Strand(0)
stack: list[Strand] = [main]
alive: dict[int, Strand] = {}
# Called with the strand that leaves and the one that enters, to swap per-thread state.
on_switch: list[Callable[[Strand, Strand], None]] = []
on_pause: list[Callable[[], None]] = []

_ready: deque[Strand] = deque()
_timers: list[tuple[float, int, float, Waiter]] = []  # virtual time, order, real time
_discarded: list[Strand] = []  # kept, since collecting one would run its `finally` blocks
_order = itertools.count()
_virtual_now = 0.0
_next_overdue_check = 0.0
_failure: Abandoned | None = None


def virtual_time() -> float:
    global _virtual_now
    _virtual_now += _A_READING
    return _virtual_now


@coroutine
def suspend() -> Generator[Any]:
    yield WAITING


async def wait(waiter: Waiter, timeout: float | None) -> bool:
    timer = None
    if timeout is not None:
        virtual = _virtual_now + max(timeout, _SHORTEST_WAIT)
        timer = (virtual, next(_order), time.monotonic() + timeout, waiter)
        bisect.insort(_timers, timer)
    try:
        await suspend()
    except BaseException:
        waiter.outcome = False
        if waiter.strand in _ready:
            _ready.remove(waiter.strand)
        raise
    finally:
        if timer and (index := bisect.bisect_left(_timers, timer)) < len(_timers) and _timers[index] is timer:
            del _timers[index]
    return bool(waiter.outcome)


def wake(waiter: Waiter, outcome: bool = True) -> None:
    if waiter.outcome is None:
        waiter.outcome = outcome
        _ready.append(waiter.strand)


async def give_way() -> None:
    waiter = Waiter()
    wake(waiter)
    await wait(waiter, None)


def drive[T](waiting: Coroutine[Any, Any, T]) -> T:
    """Run resumable code from plain code."""
    try:
        waiting.send(None)
        while True:
            block_and_resume(waiting)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]


def block_and_resume(waiting: Coroutine[Any, Any, Any]) -> Any:
    try:
        _block()
    except BaseException as error:
        return waiting.throw(error)
    return waiting.send(None)


def _block() -> None:
    """Run the other strands until the current one is woken."""
    me = stack[-1]
    me.is_blocked = True
    try:
        while True:
            if _failure:
                _raise_failure()
            if _timers and (now := time.monotonic()) >= _next_overdue_check:
                _check_overdue(now)
            strand = next((s for s in _ready if s is me or not s.is_on_stack), None)
            if strand is None:
                _wait_for_an_event(me)
                continue
            _ready.remove(strand)
            if strand is me:
                return
            step(strand)
    finally:
        me.is_blocked = False


def step(strand: Strand) -> None:
    """Run a strand until it next waits."""
    assert strand.body
    outer = stack[-1]
    strand.checks = outer.checks = strand.waits_in_the_way = 0
    for switch in on_switch:
        switch(outer, strand)
    stack.append(strand)
    strand.is_on_stack = True
    try:
        strand.context.run(strand.body.send, None)
    except StopIteration:
        pass
    else:
        for notice in on_pause:
            notice()
    finally:
        stack.pop()
        strand.is_on_stack = False
        for switch in on_switch:
            switch(strand, outer)
    if _failure:
        _raise_failure()


def run_ready() -> bool:
    """Give a turn to each strand that can take one now."""
    movable = [strand for strand in _ready if not strand.is_on_stack]
    for strand in movable:
        if strand in _ready:
            _ready.remove(strand)
            step(strand)
    return bool(movable)


def is_buried(strand: Strand) -> bool:
    return strand.is_on_stack and any(above.is_blocked for above in stack[stack.index(strand) + 1 :])


def is_slice_over() -> bool:
    """Asked now and then by a running loop, which might be spinning on another thread's work."""
    me = stack[-1]
    me.checks += 1
    if me.checks > 1 and _timers and fire_due():
        return True
    if me.checks < _CHECKS_A_SLICE:
        return False
    me.checks = 0
    if link.waiting:
        link.take_turn(0)
    return True


def fire_due(before: float | None = None) -> bool:
    """Fire the timers whose real time has come."""
    before = time.monotonic() if before is None else before
    due = [timer for timer in _timers if timer[2] <= before]
    for timer in due:
        _fire(timer)
    return bool(due)


def next_real_deadline() -> float | None:
    return min((timer[2] for timer in _timers), default=None)


def is_at_rest() -> bool:
    return not (_ready or _timers or link.waiting)


def discard(strand: Strand) -> None:
    del alive[strand.ident]
    _discarded.append(strand)
    if strand.waiter:
        strand.waiter.outcome = False
    _timers[:] = [timer for timer in _timers if timer[3].strand is not strand]
    if strand in _ready:
        _ready.remove(strand)


def _fire(timer: tuple[float, int, float, Waiter]) -> None:
    global _virtual_now
    _timers.remove(timer)
    _virtual_now = max(_virtual_now, timer[0])
    wake(timer[3], False)


def _check_overdue(now: float) -> None:
    global _next_overdue_check
    _next_overdue_check = now + _OVERDUE / 5
    fire_due(now - _OVERDUE)


def _wait_for_an_event(me: Strand) -> None:
    is_in_the_way = any(not beneath.is_blocked or beneath in _ready for beneath in stack[:-1])
    if not _timers:
        if not link.waiting:
            _fail(_CANNOT_PAUSE if is_in_the_way else _DEADLOCK)
        link.take_turn(None)
        return
    timer = _timers[0]
    if is_in_the_way:
        if not me.waits_in_the_way:
            me.in_the_way_since = _virtual_now
        me.waits_in_the_way += 1
        if me.waits_in_the_way > _STARVED_WAITS and _virtual_now - me.in_the_way_since > _STARVED_SECONDS:
            _fail(_CANNOT_PAUSE)
    delay = max(timer[2] - time.monotonic(), 0.0)
    if link.waiting:
        link.take_turn(delay)
        if time.monotonic() < timer[2]:
            return
    else:
        loop.sleep(delay)
    _fire(timer)


def _fail(message: str) -> NoReturn:
    global _failure
    if stack[-1] is main:
        raise Deadlock(message)
    # Raised again in the main thread, since an error in any other would only be printed.
    _failure = Abandoned(message)
    raise _failure


def _raise_failure() -> NoReturn:
    global _failure
    assert _failure
    if stack[-1] is not main:
        raise _failure
    cause, _failure = _failure, None
    raise RuntimeError(*cause.args).with_traceback(cause.__traceback__)
