"""`ProcessPoolExecutor` and `multiprocessing.Pool`, on thread pools whose workers act as processes."""

import concurrent.futures
import itertools
import os
import pickle
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait
from typing import Any

from ptc_guest.stdlib.on_import import on_import
from ptc_guest.stdlib.threads import memory, processes, thread


class ProcessPoolExecutor(ThreadPoolExecutor):
    def __init__(
        self,
        max_workers: int | None = None,
        mp_context: object = None,
        initializer: Any = None,
        initargs: tuple[Any, ...] = (),
        *,
        max_tasks_per_child: int | None = None,
    ) -> None:
        size = os.cpu_count() if max_workers is None else max_workers
        super().__init__(size, "Process", _become_process, (itertools.count(1), initializer, initargs))

    def submit(self, fn: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
        try:
            job = pickle.dumps((fn, args, kwargs))
        except Exception as error:
            refused: Future[Any] = Future()
            refused.set_exception(error)
            return refused
        return super().submit(_run_pickled, job)


def _become_process(numbers: Iterator[int], initializer: Any, initargs: tuple[Any, ...]) -> None:
    arguments = memory.fork(processes.Process(name=f"ForkPoolWorker-{next(numbers)}"), *initargs)
    if initializer:
        initializer(*arguments)


def _run_pickled(job: bytes) -> Any:
    function, args, kwargs = pickle.loads(job)
    return processes.sent(function(*args, **kwargs))


class AsyncResult:
    def __init__(self, futures: list[Future[Any]], is_map: bool, callback: Any, error_callback: Any) -> None:
        self._futures, self._is_map = futures, is_map
        self._callback, self._error_callback = callback, error_callback
        self._left = len(futures)
        self._error: BaseException | None = None
        for future in futures:
            future.add_done_callback(self._on_done)

    def _on_done(self, future: Future[Any]) -> None:
        if future.cancelled():
            return
        self._error = self._error or future.exception()
        self._left -= 1
        if not self._left and self._error and self._error_callback:
            self._error_callback(self._error)
        elif not self._left and not self._error and self._callback:
            self._callback(self.get())

    def ready(self) -> bool:
        return not self._left

    def successful(self) -> bool:
        if not self.ready():
            raise ValueError(f"{self!r} not ready")
        return self._error is None

    def wait(self, timeout: float | None = None) -> None:
        wait(self._futures, timeout)

    def get(self, timeout: float | None = None) -> Any:
        self.wait(timeout)
        if not self.ready():
            import multiprocessing

            raise multiprocessing.TimeoutError
        if self._error:
            raise self._error
        results = [future.result() for future in self._futures]
        return results if self._is_map else results[0]


class Pool:
    def __init__(
        self,
        processes: int | None = None,
        initializer: Any = None,
        initargs: tuple[Any, ...] = (),
        maxtasksperchild: int | None = None,
    ) -> None:
        if processes is not None and processes < 1:
            raise ValueError("Number of processes must be at least 1")
        self._processes = processes or os.cpu_count()
        self._executor = self._make_executor(initializer, initargs)
        self._is_running = True

    def _make_executor(self, initializer: Any, initargs: tuple[Any, ...]) -> ThreadPoolExecutor:
        return ProcessPoolExecutor(self._processes, None, initializer, initargs)

    def _submit(self, func: Any, calls: Iterable[Any], kwds: Any = None) -> list[Future[Any]]:
        if not self._is_running:
            raise ValueError("Pool not running")
        return [self._executor.submit(func, *args, **(kwds or {})) for args in calls]

    def apply_async(
        self, func: Any, args: Any = (), kwds: Any = None, callback: Any = None, error_callback: Any = None
    ) -> AsyncResult:
        return AsyncResult(self._submit(func, [args], kwds), False, callback, error_callback)

    def starmap_async(
        self,
        func: Any,
        iterable: Any,
        chunksize: Any = None,
        callback: Any = None,
        error_callback: Any = None,
    ) -> AsyncResult:
        return AsyncResult(self._submit(func, iterable), True, callback, error_callback)

    def map_async(self, func: Any, iterable: Any, *more: Any, **options: Any) -> AsyncResult:
        return self.starmap_async(func, zip(iterable), *more, **options)

    def apply(self, func: Any, args: Any = (), kwds: Any = None) -> Any:
        return self.apply_async(func, args, kwds).get()

    def map(self, func: Any, iterable: Any, chunksize: Any = None) -> Any:
        return self.map_async(func, iterable).get()

    def starmap(self, func: Any, iterable: Any, chunksize: Any = None) -> Any:
        return self.starmap_async(func, iterable).get()

    def imap(self, func: Any, iterable: Any, chunksize: int = 1) -> Iterator[Any]:
        return map(Future.result, self._submit(func, zip(iterable)))

    def imap_unordered(self, func: Any, iterable: Any, chunksize: int = 1) -> Iterator[Any]:
        return map(Future.result, as_completed(self._submit(func, zip(iterable))))

    def close(self) -> None:
        self._is_running = False

    def join(self) -> None:
        if self._is_running:
            raise ValueError("Pool is still running")
        self._executor.shutdown()

    def terminate(self, *error: object) -> None:
        self.close()
        self._executor.shutdown(wait=False, cancel_futures=True)
        for worker in self._executor._threads:
            if worker.is_alive():
                thread.stop(worker)

    def __enter__(self) -> Pool:
        return self

    __exit__ = terminate


class ThreadPool(Pool):
    def _make_executor(self, initializer: Any, initargs: tuple[Any, ...]) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._processes, "", initializer, initargs)


def install() -> None:
    vars(concurrent.futures)["ProcessPoolExecutor"] = ProcessPoolExecutor
    on_import("concurrent.futures.process", lambda m: vars(m).update(ProcessPoolExecutor=ProcessPoolExecutor))
    on_import("multiprocessing", processes.adjust)
    on_import("multiprocessing", lambda m: vars(m).update(Pool=Pool))
    on_import("multiprocessing.pool", lambda m: vars(m).update(Pool=Pool, ThreadPool=ThreadPool))
