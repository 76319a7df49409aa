"""A long-lived bash that is fed one command at a time."""

import asyncio
import os
import re
import shlex
from contextlib import suppress
from typing import TYPE_CHECKING

from ptc_runtime.errors import ToolError
from ptc_runtime.programs.program import Program
from ptc_runtime.programs.results import checked_timeout, encode_command, stopped

if TYPE_CHECKING:
    from ptc_runtime.programs.runner import Runner
    from ptc_runtime.runtime import Runtime

# The end of a command is marked on copies of both streams, which `exec >file` leaves alone.
_START = 'exec "$BASH" --norc -s 198>&1 199>&2'
_STEP = (
    "builtin eval {command} </dev/null 198>&- 199>&-; "
    "{{ builtin printf '%s:%d;' {mark} $? >&198; builtin printf '%s:0;' {mark} >&199; }} 2>/dev/null\n"
)
_MARK_BYTES = 64
_STATE_LOST = "The next command gets a new shell, in the workspace and with no variables."


class Shell:
    def __init__(self, runtime: Runtime, runner: Runner) -> None:
        self._runtime = runtime
        self._runner = runner
        self._turn = asyncio.Lock()
        self._program: Program | None = None
        self._input = -1
        self._rights: object = None

    async def run(self, command: str, timeout: float | None) -> tuple[int, bytes, bytes]:
        seconds = checked_timeout(timeout, self._runtime.settings.bash.timeout)
        encode_command(command)
        async with self._turn:
            await asyncio.to_thread(self._runtime.workspace.before_program)
            notes = await self._retire_if_unfit()
            streams = bytearray(), bytearray()
            try:
                program = self._program or await self._start()
                async with asyncio.timeout(seconds):
                    exit_code = await self._exchange(program, command, streams)
            except BaseException as error:
                await self.close()
                if isinstance(error, TimeoutError):
                    raise _and_state_lost(stopped("timeout", seconds, *map(bytes, streams))) from None
                raise
            if program.exit_code.done():
                await self.close()
                notes += f"ptc: the shell has exited. {_STATE_LOST}\n"
            notes += await asyncio.to_thread(self._runner.check_git)
            return exit_code, bytes(streams[0]), bytes(streams[1]) + os.fsencode(notes)

    async def close(self) -> None:
        if program := self._program:
            self._program = None
            os.close(self._input)
            await program.stop()

    async def _retire_if_unfit(self) -> str:
        rights, self._rights = self._rights, (self._runtime.mode, self._runtime.dry_run)
        if self._program is None or (rights == self._rights and not self._program.exit_code.done()):
            return ""
        await self.close()
        cause = "the last one had exited" if rights == self._rights else "the permission mode changed"
        return f"ptc: this is a new shell, because {cause}.\n"

    async def _start(self) -> Program:
        reader, self._input = os.pipe()
        os.set_blocking(self._input, False)
        self._program = self._runner.start(_START, stdin=reader, keep_last=self._runner.output_limit)
        self._program.started.add_done_callback(lambda _: os.close(reader))
        await asyncio.wrap_future(self._program.started)
        return self._program

    async def _exchange(self, program: Program, command: str, streams: tuple[bytearray, bytearray]) -> int:
        mark = os.urandom(16).hex()
        unsent = _STEP.format(command=shlex.quote(command), mark=mark).encode(errors="surrogateescape")
        ending = re.compile(mark.encode() + rb":(\d+);")
        codes: dict[int, int] = {}
        while len(codes) < len(streams):
            with suppress(BlockingIOError, BrokenPipeError):
                unsent = unsent[os.write(self._input, unsent) :]
            await program.news(timeout=0.001 if unsent else None)
            has_ended = program.exit_code.done()
            for index, (stream, output) in enumerate(
                zip(streams, (program.stdout, program.stderr), strict=True)
            ):
                searched = max(len(stream) - _MARK_BYTES, 0)
                data, dropped = output.take()
                stream += data
                if dropped or len(stream) > output.limit:
                    raise _and_state_lost(stopped("limit", output.limit, *map(bytes, streams)))
                if found := ending.search(stream, searched):
                    codes[index] = int(found[1])
                    del stream[found.start() : found.end()]
            if has_ended:
                return program.exit_code.result()
        return codes[0]


def _and_state_lost(error: ToolError) -> ToolError:
    return ToolError(f"{error.message}\n{_STATE_LOST}", error.kind)
