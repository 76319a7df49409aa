"""`threading.Thread` and `ThreadPoolExecutor` on strands."""

import _thread
import _threading_local
import itertools
import math
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import Context
from typing import Any

from ptc_guest import failure
from ptc_guest.stdlib.threads import scheduler
from ptc_guest.stdlib.threads.calls import finish, pick, settle, twin_of
from ptc_guest.stdlib.threads.locks import Lock
from ptc_guest.stdlib.threads.scheduler import Strand, Waiter

MAX_THREADS = 10_000
_GRACE_AFTER_FAILURE = 1.0

_internals: Any = threading
_submit = ThreadPoolExecutor.submit
_init_future = Future.__init__
_idents = itertools.count(1)
_future_numbers = itertools.count()
_unfinished_jobs: set[Future[Any]] = set()
# The workers that the `submit` in progress has started, by the strand that called it.
_new_workers: dict[Strand, list[Strand]] = {}
_end_of_run: Waiter | None = None
run_setup: dict[str, Any] = {}


def get_ident() -> int:
    return scheduler.stack[-1].ident


def start(self: Any) -> None:
    if not self._initialized:
        raise RuntimeError("thread.__init__() not called")
    if self._started.is_set():
        raise RuntimeError("threads can only be started once")
    if len(scheduler.alive) >= MAX_THREADS:
        raise RuntimeError(f"can't start new thread: the limit is {MAX_THREADS:,} at once; use a pool")
    self._ident = self._native_id = scheduler.main.ident + next(_idents)
    self._running = Lock()
    self._running.acquire()
    strand = scheduler.alive[self._ident] = Strand(self._ident, _live(self))
    strand.context = getattr(self, "_context", None) or Context()
    _internals._active[self._ident] = self
    self._started.set()
    workers = _new_workers.get(scheduler.stack[-1])
    self._is_pool_worker = workers is not None
    if workers is None:
        scheduler.step(strand)  # as in CPython, where a new thread nearly always runs first
    else:
        workers.append(strand)


async def _live(thread: Any) -> None:
    try:
        finish(await settle(pick(thread.run)()))
    except scheduler.Abandoned, SystemExit:
        pass
    except MemoryError:
        raise
    except BaseException:
        thread._invoke_excepthook(thread)
    finally:
        scheduler.alive.pop(thread._ident, None)
        _mark_ended(thread)


def stop(thread: Any) -> None:
    """End a thread where it waits, as the end of its process would."""
    scheduler.discard(scheduler.alive[thread._ident])
    _mark_ended(thread)


def _mark_ended(thread: Any) -> None:
    del _internals._active[thread._ident]
    thread._running.release()
    _note_progress()


def _note_progress() -> None:
    if _end_of_run:
        scheduler.wake(_end_of_run)


def is_alive(self: Any) -> bool:
    return self._ident in _internals._active


def join(self: Any, timeout: float | None = None) -> None:
    scheduler.drive(_join(self, timeout))


@twin_of(join)
async def _join(self: Any, timeout: float | None = None) -> None:
    if not self._started.is_set():
        raise RuntimeError("cannot join thread before it is started")
    if self is threading.current_thread():
        raise RuntimeError("cannot join current thread")
    if is_alive(self) and await self._running._acquire(timeout=-1 if timeout is None else max(timeout, 0)):
        self._running.release()


def _describe(self: Any) -> str:
    state = "started" if is_alive(self) else "stopped" if self._started.is_set() else "initial"
    ident = "" if self._ident is None else f" {self._ident}"
    return f"<{type(self).__name__}({self.name}, {state}{' daemon' * self.daemon}{ident})>"


def report(heading: str, error: BaseException) -> None:
    sys.stderr.write(f"{heading}:\n{failure.describe(error, 'exception', run_setup['cwd'])['traceback']}")


def _print_exception(args: Any) -> None:
    report(f"Exception in thread {args.thread.name}", args.exc_value)


def _start_new_thread(function: Any, args: tuple[Any, ...], kwargs: Any = None) -> int | None:
    thread = threading.Thread(target=function, args=args, kwargs=kwargs, daemon=True)
    thread.start()
    return thread.ident


def submit(self: Any, fn: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
    # A new worker first runs once the executor's locks are free, since its job may submit another.
    me = scheduler.stack[-1]
    workers = _new_workers[me] = []
    try:
        future = _submit(self, fn, *args, **kwargs)
    finally:
        del _new_workers[me]
    _unfinished_jobs.add(future)
    future.add_done_callback(_job_done)
    for strand in workers:
        scheduler.step(strand)
    return future


def _job_done(future: Future[Any]) -> None:
    _unfinished_jobs.discard(future)
    _note_progress()


def _number_future(self: Any) -> None:
    # `as_completed` and `wait` keep futures in sets, whose order must not depend on addresses.
    self._number = next(_future_numbers)
    _init_future(self)


def _started_threads() -> list[Any]:
    return [_internals._active[ident] for ident in scheduler.alive]


def _is_work_left() -> bool:
    return not scheduler.is_at_rest() and (
        bool(_unfinished_jobs) or any(not (t.daemon or t._is_pool_worker) for t in _started_threads())
    )


def end_run() -> None:
    """Wait for threads as the end of a process does. Idle ones stay, for the next script to use."""
    global _end_of_run
    # A script that failed may not have told its threads to stop, and its error must not become a timeout.
    patience = _GRACE_AFTER_FAILURE if run_setup.get("failed") else math.inf
    deadline = scheduler.virtual_time() + patience
    gave_up = False
    try:
        while not gave_up and _is_work_left():
            _end_of_run = Waiter()
            timeout = None if patience == math.inf else deadline - scheduler.virtual_time()
            gave_up = not scheduler.drive(scheduler.wait(_end_of_run, timeout))
    except scheduler.Deadlock:
        pass
    finally:
        _end_of_run = None
        if gave_up:
            sys.stderr.write("Warning: threads that were still running after the error were stopped.\n")
        for thread in _started_threads():
            if thread.daemon or gave_up:
                stop(thread)
        if not scheduler.alive:
            _unfinished_jobs.clear()
            _restart_numbering()


def _restart_numbering() -> None:
    global _future_numbers
    _internals._counter = itertools.count(1).__next__
    ThreadPoolExecutor._counter = itertools.count().__next__  # type: ignore[attr-defined]
    _future_numbers = itertools.count()


def install() -> None:
    main: Any = threading.main_thread()
    scheduler.main.ident = main.ident
    main._running = Lock()
    main._running.acquire()
    for name, method in {"start": start, "join": join, "is_alive": is_alive, "__repr__": _describe}.items():
        setattr(threading.Thread, name, method)
    if not hasattr(threading.Thread, "native_id"):  # WASI
        threading.Thread.native_id = property(lambda self: self._ident)  # type: ignore[assignment, method-assign]
    vars(threading).update(
        get_ident=get_ident,
        get_native_id=get_ident,
        local=_threading_local.local,
        excepthook=_print_exception,
        __excepthook__=_print_exception,
    )
    vars(_thread)["start_new_thread"] = _start_new_thread
    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign]
    Future.__init__ = _number_future  # type: ignore[method-assign]
    Future.__hash__ = lambda self: self._number  # type: ignore[method-assign, attr-defined]
