"""One sandbox's runs, each from its set-up to its result, with recovery after a failure."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING, Any

from ptc_runtime.errors import PtcError
from ptc_runtime.scripts.exchange import Exchange
from ptc_runtime.scripts.result import Result
from ptc_sandbox.execution import Execution, OutputSink
from ptc_sandbox.interpreter import Interpreter
from ptc_sandbox.messages import Done, ScriptError, Stopped

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime

MAX_CODE_CHARACTERS = 20_000_000
_KEPT = "Variables are as they were before this run."
_LOST = "The variables of earlier runs are lost."


class ScriptRunner:
    def __init__(self, runtime: Runtime) -> None:
        settings = runtime.settings
        self._runtime = runtime
        self._interpreter = Interpreter(settings.backend, settings.packages, settings.limits.memory_mb)
        self._turn = asyncio.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._serving: asyncio.Task[Any] | None = None
        self._was_told_to_stop = False
        self.runs = 0

    async def run(
        self, code: str, run_id: int | None = None, on_output: OutputSink | None = None, **setup: Any
    ) -> Result:
        """`setup` adds to what the guest is told: `argv`, `stdin` (bytes) and `variables`."""
        if not isinstance(code, str):
            raise TypeError(f"A script is a str, not {type(code).__name__}")
        if len(code) > MAX_CODE_CHARACTERS:
            return Result(
                error=ScriptError("limit", f"A script may have {MAX_CODE_CHARACTERS:,} characters.")
            )
        if self._loop is not asyncio.get_running_loop():
            if self._turn.locked():
                raise PtcError("This sandbox is running a script for another event loop. Use one for each.")
            self._loop, self._turn = asyncio.get_running_loop(), asyncio.Lock()
        async with self._turn:
            if not await self._interpreter.ready():
                self._runtime.notify(f"The sandbox's processes were killed. {_LOST}")
            return await self._run(
                code, next(self._runtime.session.ids) if run_id is None else run_id, on_output, setup
            )

    def stop(self) -> None:
        """End the current run with the error kind `cancelled`. From any thread."""

        def cancel() -> None:
            if self._serving and not self._was_told_to_stop:
                self._was_told_to_stop = True
                self._serving.cancel()

        if self._serving and self._loop:
            self._loop.call_soon_threadsafe(cancel)

    async def stop_and_wait(self) -> None:
        self.stop()
        while self._turn.locked():
            await asyncio.sleep(0.005)

    def close(self) -> None:
        self._interpreter.close()

    async def _run(
        self, code: str, run_id: int, on_output: OutputSink | None, extra: dict[str, Any]
    ) -> Result:
        runtime, interpreter, limits = self._runtime, self._interpreter, self._runtime.settings.limits
        recorder = runtime.session.recorder
        self.runs += 1
        setup = {
            "code": code,
            "filename": "<script>" if self.runs == 1 else f"<script {self.runs}>",
            "cwd": runtime.workspace.root,
            "tools": runtime.offer_to_scripts(),
            "seed": os.urandom(32),
            "reseed": interpreter.is_new_process,
            **extra,
        }
        if recorder:
            recorder.run_started(run_id, runtime.agent_id, setup, interpreter.identity)
        exchange = Exchange(runtime, run_id)
        execution = interpreter.execution(limits.timeout, limits.output_mb, on_output)
        result = Result(error=ScriptError("cancelled", "The run was cancelled."))
        done = None
        try:
            done = await self._serve(exchange, execution, setup)
            result.value, result.error = done.value, done.error
        except Stopped as stop:
            result.error = stop.error
        finally:
            if done and not (done.error and done.error.kind in ("memory", "crash")):
                interpreter.commit()
            else:
                execution.abandon()
                state = _KEPT if await interpreter.roll_back() else _LOST
                assert result.error
                result.error = result.error._replace(message=f"{result.error.message} {state}")
            await exchange.close()
            result.stdout = execution.stdout.decode("utf-8", "surrogateescape")
            result.stderr = execution.stderr.decode("utf-8", "surrogateescape")
            result.calls, result.call_count = exchange.trace.calls(), exchange.trace.count
            result.effects = exchange.trace.effects() if result.error else ""
            if recorder:
                recorder.run_finished(run_id, runtime.agent_id, result)
            await runtime.after_run()
        return result

    async def _serve(self, exchange: Exchange, execution: Execution, setup: dict[str, Any]) -> Done:
        self._serving, self._was_told_to_stop = asyncio.current_task(), False
        assert self._serving
        try:
            execution.begin(setup)
            return await exchange.serve(execution)
        except asyncio.CancelledError:
            if self._was_told_to_stop and not self._serving.uncancel():
                raise Stopped("cancelled", "The run was cancelled.") from None
            raise
        finally:
            self._serving = None
