"""A Python interpreter in a worker process, whose variables outlast runs and failures."""

import asyncio
import errno
import os

from ptc_sandbox.errors import PtcError
from ptc_sandbox.execution import Execution, OutputSink
from ptc_sandbox.template import Template, running_template, start_template
from ptc_sandbox.worker import Worker

_SPARE_DELAY_SECONDS = 0.001
_OUT_OF_DESCRIPTORS = "Too many open files. Each sandbox holds two: close some, or raise `ulimit -n`."


class Interpreter:
    """For each run: `await ready()`, `execution()`, and then either `commit()` or `await roll_back()`."""

    def __init__(self, backend: str, packages: tuple[str, ...], memory_mb: int) -> None:
        self._kind = (backend, packages)
        self._memory_mb = int(min(memory_mb, 1 << 24))
        self._template: Template | None = None
        self._worker: Worker | None = None
        self._runs = 0
        self._host = os.getpid()
        self.identity = ""
        self.is_new_process = True

    async def ready(self) -> bool:
        """Have a worker waiting. False means that one died while idle and took the variables with it."""
        kept = not self._disown()
        if self._worker and self._worker.channel.hung_up():
            kept = await self.roll_back()
            await asyncio.sleep(0)  # A cancel that was put off must come before the script starts.
        if self._worker is None:
            try:
                await self._start()
            except OSError as error:
                if error.errno != errno.EMFILE:
                    raise
                raise PtcError(_OUT_OF_DESCRIPTORS) from error
        return kept

    def execution(self, timeout: float, output_mb: float, on_output: OutputSink | None) -> Execution:
        assert self._worker
        self._worker.catch_up()
        self.is_new_process = False
        return Execution(self._worker.channel, timeout, output_mb, on_output)

    def commit(self) -> None:
        assert self._worker and self._template
        self._worker.commit()
        self._runs += 1
        if self._runs == 1:
            # Not sooner, since the fork would compete with the first run.
            asyncio.get_running_loop().call_later(
                _SPARE_DELAY_SECONDS, self._template.keep_spare, self._memory_mb
            )

    async def roll_back(self) -> bool:
        """Go back to the state after the last committed run. False means that it was lost.

        Stopping halfway would lose it, so a cancel is put off until the caller's next wait.
        """
        rollback = asyncio.create_task(self._roll_back())
        cancel = None
        while not rollback.done():
            try:
                await asyncio.wait([rollback])
            except asyncio.CancelledError as error:
                cancel = error
        if cancel and (task := asyncio.current_task()):
            task.uncancel()
            task.cancel(*cancel.args)
        return rollback.result()

    async def _roll_back(self) -> bool:
        worker, self._worker = self._worker, None
        expected, self._runs = self._runs, 0
        self.is_new_process = True
        if worker:
            try:
                if await worker.roll_back() and worker.runs == expected:
                    self._worker, self._runs = worker, expected
            finally:
                if self._worker is None:
                    worker.close()
        return self._runs == expected

    def close(self) -> None:
        self._disown()
        if self._worker:
            self._worker.close()
            self._worker = None
        if self._template:
            self._template.keep_spare(self._memory_mb)

    def _disown(self) -> bool:
        """After a fork, the worker is the parent's to use and to end. True means that there was one."""
        if self._host == os.getpid():
            return False
        worker, self._worker, self._template = self._worker, None, None
        self._host, self._runs, self.is_new_process = os.getpid(), 0, True
        if worker:
            worker.let_go()
        return worker is not None

    async def _start(self) -> None:
        for _ in range(2):  # The spare, or the template itself, may have been killed since.
            template = running_template(*self._kind) or await asyncio.to_thread(start_template, *self._kind)
            worker = Worker(*template.take(self._memory_mb))
            try:
                if await worker.start():
                    self._template, self._worker, self.identity = template, worker, template.identity
                    return
            finally:
                if self._worker is None:
                    worker.close()
            cause = await asyncio.to_thread(template.last_words)
        raise PtcError(f"The {self._kind[0]} sandbox could not start: {cause}")
