"""One sandbox's runs, each from its set-up to its result, with recovery after a failure."""

import asyncio
import os
from typing import TYPE_CHECKING, Any

from ptc_runtime.errors import PtcError
from ptc_runtime.resume import CannotResume
from ptc_runtime.scripts.exchange import Exchange
from ptc_runtime.scripts.result import Result
from ptc_runtime.time_zone import local_zone
from ptc_sandbox.execution import Execution, OutputSink
from ptc_sandbox.interpreter import Interpreter
from ptc_sandbox.messages import Done, ScriptError, Stopped

if TYPE_CHECKING:
    from ptc_runtime.resume.replay import Replay
    from ptc_runtime.runtime import Runtime

MAX_CODE_CHARACTERS = 20_000_000
_KEPT = "Variables are as they were before this run."
_LOST = "The variables of earlier runs are lost."


class ScriptRunner:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._interpreter = self._new_interpreter()
        self._has_variables = False
        self._is_restored = False
        self._turn = asyncio.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._serving: asyncio.Task[Any] | None = None
        self._was_told_to_stop = False
        self.runs = 0

    @property
    def is_apart(self) -> bool:
        """Whether this sandbox serves one call of a tool, and is no agent's own."""
        return self._runtime is not self._runtime.root and self._runtime.conversation is None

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
            await self.restore()
            if not await self._interpreter.ready():
                self._has_variables = False
                self._runtime.notify(
                    f"The sandbox's processes were killed, or left behind by a fork. {_LOST}"
                )
            session = self._runtime.session
            run_id = next(session.ids) if run_id is None else run_id
            try:
                return await self._run(code, run_id, on_output, setup)
            except CannotResume as problem:
                assert session.resumption
                await session.resumption.give_up(self._runtime, problem)
                raise

    async def restore(self) -> None:
        """In a resumed session, bring back the variables of earlier runs, once."""
        resumption = self._runtime.session.resumption
        if resumption is None or self._is_restored:
            return
        try:
            self._has_variables = await resumption.restore_variables(self._runtime, self._interpreter)
        except BaseException as problem:
            self._interpreter.close()
            self._interpreter = self._new_interpreter()
            if not isinstance(problem, CannotResume):
                raise
            await resumption.give_up(self._runtime, problem)
        self._is_restored = True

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

    def _new_interpreter(self) -> Interpreter:
        settings = self._runtime.settings
        return Interpreter(settings.backend, settings.packages, settings.limits.memory_mb)

    async def _run(
        self, code: str, run_id: int, on_output: OutputSink | None, extra: dict[str, Any]
    ) -> Result:
        runtime, interpreter, limits = self._runtime, self._interpreter, self._runtime.settings.limits
        recorder, resumption = runtime.session.recorder, runtime.session.resumption
        replay = resumption.take_replay(runtime, run_id, interpreter.identity) if resumption else None
        self.runs += replay is None
        setup = {
            "code": code,
            "filename": "<script>" if self.runs == 1 else f"<script {self.runs}>",
            "cwd": runtime.workspace.root,
            "tools": runtime.offer_to_scripts(),
            "zone": local_zone(),
            "seed": os.urandom(32),
            "reseed": interpreter.is_new_process,
            "record_clock": recorder is not None,
            **extra,
        }
        if recorder and replay is None:
            recorder.run_started(run_id, runtime, setup, interpreter.identity, not self._has_variables)
        exchange = Exchange(runtime, run_id)
        execution = interpreter.execution(limits.timeout, limits.output_mb, on_output)
        result = Result(error=ScriptError("cancelled", "The run was cancelled."))
        done = None
        try:
            done = await self._serve(exchange, execution, setup, replay)
            result.value, result.error = done.value, done.error
        except Stopped as stop:
            result.error = stop.error
        finally:
            is_kept = done is not None and not (done.error and done.error.kind in ("memory", "crash"))
            if is_kept:
                interpreter.commit()
                self._has_variables = True
            else:
                execution.abandon()
                state = _KEPT if await interpreter.roll_back() else _LOST
                self._has_variables &= state is _KEPT
                assert result.error
                result.error = result.error._replace(message=f"{result.error.message} {state}")
            try:
                await exchange.close()
            finally:  # A second cancel must not leave the run open in the log.
                result.stdout = execution.stdout.decode("utf-8", "surrogateescape")
                result.stderr = execution.stderr.decode("utf-8", "surrogateescape")
                result.calls, result.call_count = exchange.trace.calls(), exchange.trace.count
                result.effects = exchange.trace.effects() if result.error else ""
                if recorder:
                    recorder.run_finished(run_id, runtime, result, is_kept)
                await runtime.after_run()
        return result

    async def _serve(
        self, exchange: Exchange, execution: Execution, setup: dict[str, Any], replay: Replay | None
    ) -> Done:
        self._serving, self._was_told_to_stop = asyncio.current_task(), False
        assert self._serving
        try:
            if replay:
                return await exchange.serve(execution, await replay.play(execution, exchange.trace))
            execution.begin(setup)
            return await exchange.serve(execution)
        except asyncio.CancelledError:
            if self._was_told_to_stop and not self._serving.uncancel():
                raise Stopped("cancelled", "The run was cancelled.") from None
            raise
        finally:
            self._serving = None
