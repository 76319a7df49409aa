"""One running command, attended by a thread so that it needs no event loop."""

import asyncio
import codecs
import math
import os
import select
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, suppress
from typing import Any, Literal

from ptc_sandbox.confine.launcher import Process

_CHUNK = 1 << 16
_LONGEST_POLL = 3600
_WAIT_FOR_DEATH = 5


class Output:
    """What a stream has written and nobody has taken yet. Past `limit`, the oldest is dropped."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.dropped = 0
        self._data = bytearray()
        self._lock = threading.Lock()

    def add(self, data: bytes) -> None:
        with self._lock:
            self._data += data
            if (excess := len(self._data) - self.limit) > 0:
                del self._data[:excess]
                self.dropped += excess

    def take(self, whole_characters: bool = False) -> tuple[bytes, int]:
        """The bytes, and how many were dropped before them. It can leave a half-written character."""
        with self._lock:
            end = codecs.utf_8_decode(self._data, "replace")[1] if whole_characters else len(self._data)
            taken = bytes(self._data[:end]), self.dropped
            del self._data[:end]
            self.dropped = 0
        return taken


class Program:
    """`launch` gives a context in which the process runs. It may add to `stderr` on exit."""

    def __init__(
        self,
        launch: Callable[[Program], AbstractContextManager[Process]],
        limit: int,
        timeout: float = math.inf,
        is_lasting: bool = False,
    ) -> None:
        self.stdout = Output(limit)
        self.stderr = Output(limit)
        self.stopped_by: Literal["timeout", "limit", "kill"] | None = None
        self.started: Future[None] = _running_future()
        self.exit_code: Future[int] = _running_future()
        self.on_write_attempt: Callable[[], object] = lambda: None
        self._timeout = timeout
        self._news: Future[None] = _running_future()
        self.is_lasting = is_lasting
        self._process: Process | None = None
        threading.Thread(target=self._attend, args=(launch,), name="ptc-program", daemon=True).start()

    def kill(self, cause: Literal["timeout", "limit", "kill"] = "kill") -> None:
        self.stopped_by = self.stopped_by or cause
        if self._process:
            self._process.kill()

    async def wait(self, timeout: float | None = None) -> bool:
        """Whether it has ended within the time."""
        if not self.exit_code.done():
            ended = asyncio.wrap_future(self.exit_code)
            ended.add_done_callback(lambda future: future.exception())
            await asyncio.wait([ended], timeout=timeout)
        return self.exit_code.done()

    async def news(self, timeout: float | None) -> None:
        """Wait until it has written or ended since this last returned."""
        if not self.exit_code.done():
            await asyncio.wait([asyncio.wrap_future(self._news)], timeout=timeout)
        if self._news.done():
            self._news = _running_future()

    async def stop(self) -> None:
        """Kill it, and wait until nothing of it is left."""
        if not self.exit_code.done():
            self.kill()
            await self.wait(_WAIT_FOR_DEATH)

    def _attend(self, launch: Callable[[Program], AbstractContextManager[Process]]) -> None:
        try:
            with launch(self) as process:
                self._process = process
                if self.stopped_by:
                    process.kill()
                self.started.set_result(None)
                code = self._collect(process)
        except BaseException as error:
            if not self.started.done():
                self.started.set_exception(error)
            self.exit_code.set_exception(error)
        else:
            self.exit_code.set_result(code)
        self._announce()

    def _announce(self) -> None:
        if not (news := self._news).done():
            news.set_result(None)

    def _collect(self, process: Process) -> int:
        outputs = {process.stdout: self.stdout, process.stderr: self.stderr}
        events = select.poll()
        for fd in (*outputs, process.control.fileno()):
            events.register(fd, select.POLLIN)
        deadline = time.monotonic() + self._timeout
        while True:
            if (left := deadline - time.monotonic()) <= 0:
                self.kill("timeout")
                left = deadline = math.inf
            ready = [fd for fd, _ in events.poll(min(left, _LONGEST_POLL) * 1000)]
            if process.control.fileno() not in ready:
                for fd in ready:
                    if not self._read(fd, outputs[fd]):
                        events.unregister(fd)
            elif (exit_code := process.next_event()) is None:
                self.on_write_attempt()
            else:
                for fd, output in outputs.items():
                    with suppress(BlockingIOError):
                        while self._read(fd, output):
                            pass
                return exit_code

    def _read(self, fd: int, output: Output) -> bool:
        output.add(data := os.read(fd, _CHUNK))
        if output.dropped and not self.is_lasting:
            self.kill("limit")
        self._announce()
        return bool(data)


def _running_future() -> Future[Any]:
    """One that a waiter's cancellation leaves alone."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future
