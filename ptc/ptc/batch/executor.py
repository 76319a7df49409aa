"""Runs many jobs at once, on this machine or on a Ray cluster, with the same job code."""

import asyncio
import inspect
import os
import queue
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from ptc_runtime.background import on_thread, own_loop, wait_for
from ptc_runtime.errors import PtcError

MAX_WORKERS = 1024

_CLEAN_UP_SECONDS = 5


@dataclass(frozen=True)
class JobFailure:
    message: str


class Pool[Job](Protocol):
    size: int

    def start(self, job: Job) -> None: ...
    def next_finished(self) -> tuple[Job, Any]: ...
    def close(self) -> None: ...


def execute[Job](
    work: Callable[[Job], Any],
    jobs: Iterable[Job],
    *,
    workers: int | None = None,
    ray_address: str | None = None,
) -> Generator[tuple[Job, Any]]:
    """Yield each job with what `work` returned for it, or with a `JobFailure`, as they finish.

    At most `workers` jobs are in flight; the default is one a core. On Ray, `work` is a module-level
    function, jobs and results are picklable, and a job whose node dies is started again on another.
    Ctrl-C or closing the iterator cancels an async `work`, and abandons a sync one on its daemon thread.
    """
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise PtcError(f"The number of workers must be from 1 to {MAX_WORKERS:,}, not {workers}")
    pool: Pool[Job]
    if ray_address is None:
        pool = _LocalPool(work, workers or local_cores())
    else:
        from ptc.batch.cluster import RayPool

        pool = RayPool(work, workers, ray_address)
    try:
        in_flight = 0
        for job in jobs:
            pool.start(job)
            in_flight += 1
            if in_flight == pool.size:
                yield pool.next_finished()
                in_flight -= 1
        for _ in range(in_flight):
            yield pool.next_finished()
    finally:
        pool.close()


def local_cores() -> int:
    return len(os.sched_getaffinity(0))


async def attempt[Job](work: Callable[[Job], Any], job: Job) -> Any:
    try:
        return await (work(job) if inspect.iscoroutinefunction(work) else on_thread(_call, work, job))
    except Exception as error:
        return _failure(error)


def _call[Job](work: Callable[[Job], Any], job: Job) -> Any:
    try:
        return work(job)
    except BaseException as error:  # A SystemExit would end the event loop.
        return _failure(error)


def _failure(error: BaseException) -> JobFailure:
    return JobFailure(str(error) if isinstance(error, PtcError) else f"{type(error).__name__}: {error}")


class _LocalPool[Job]:
    """One process is enough: scripts run in their sandboxes' processes, and jobs can share a model."""

    def __init__(self, work: Callable[[Job], Any], size: int) -> None:
        self.size = size
        self._work = work
        self._loop = own_loop()
        self._running: dict[asyncio.Task[Any], Job] = {}
        self._finished: queue.SimpleQueue[tuple[Job, Any]] = queue.SimpleQueue()

    def start(self, job: Job) -> None:
        self._loop.call_soon_threadsafe(self._begin, job)

    def next_finished(self) -> tuple[Job, Any]:
        return self._finished.get()

    def close(self) -> None:
        wait_for(self._cancel_all())

    def _begin(self, job: Job) -> None:
        task = self._loop.create_task(attempt(self._work, job))
        self._running[task] = job
        task.add_done_callback(self._end)

    def _end(self, task: asyncio.Task[Any]) -> None:
        outcome = JobFailure("It was cancelled") if task.cancelled() else task.result()
        self._finished.put((self._running.pop(task), outcome))

    async def _cancel_all(self) -> None:
        if tasks := [task for task in self._running if task.cancel()]:
            await asyncio.wait(tasks, timeout=_CLEAN_UP_SECONDS)
