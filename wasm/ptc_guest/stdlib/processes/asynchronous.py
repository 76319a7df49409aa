"""`asyncio.create_subprocess_exec` and `create_subprocess_shell`."""

import asyncio
import os
from subprocess import PIPE
from typing import Any

from ptc_guest.stdlib.processes.popen import check_options, pids
from ptc_guest.stdlib.processes.program import SIGKILL, SIGTERM, Program


class _InputWriter:
    """The part of `asyncio.StreamWriter` that a pipe has a use for."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor: int | None = descriptor

    def write(self, data: bytes) -> None:
        if self._descriptor is not None:
            os.write(self._descriptor, data)

    def writelines(self, lines: Any) -> None:
        self.write(b"".join(lines))

    def close(self) -> None:
        if self._descriptor is not None:
            descriptor, self._descriptor = self._descriptor, None
            os.close(descriptor)

    write_eof = close

    def is_closing(self) -> bool:
        return self._descriptor is None

    async def drain(self) -> None:
        pass

    wait_closed = drain


class _OutputReader(asyncio.StreamReader):
    def __init__(self, program: Program, limit: int) -> None:
        super().__init__(limit)
        self._program = program

    async def _wait_for_data(self, func_name: str) -> None:
        self._program.start()
        await super()._wait_for_data(func_name)  # type: ignore[misc]


class Process:
    def __init__(
        self,
        args: Any,
        shell: bool,
        stdin: Any = None,
        stdout: Any = None,
        stderr: Any = None,
        limit: int = 1 << 16,
        executable: Any = None,
        cwd: Any = None,
        env: Any = None,
        **options: Any,
    ) -> None:
        check_options(options)
        self.pid = next(pids)
        self._program = program = Program(args, executable, shell, cwd, env, stdin, stdout, stderr)
        self.stdin = _InputWriter(program.pipe("stdin")) if stdin == PIPE else None
        self.stdout = _OutputReader(program, limit) if stdout == PIPE else None
        self.stderr = _OutputReader(program, limit) if stderr == PIPE else None
        self._ended = asyncio.Event()
        self._failure: Exception | None = None
        loop = asyncio.get_running_loop()
        program.on_end = lambda: loop.is_closed() or loop.call_soon(self._end)
        if not program.awaits_input:
            program.start()

    def _end(self) -> None:
        try:
            self._program.wait()
        except OSError as failure:
            self._failure = failure
        for name, reader in (("stdout", self.stdout), ("stderr", self.stderr)):
            if reader and self._failure:
                reader.set_exception(self._failure)
            elif reader:
                reader.feed_data(self._program.output[name])
                reader.feed_eof()
        self._ended.set()

    @property
    def returncode(self) -> int | None:
        return self._program.returncode

    async def wait(self) -> int:
        self._program.start()
        await self._ended.wait()
        if self._failure:
            raise self._failure
        return self._program.wait()

    async def communicate(self, input: bytes | None = None) -> tuple[bytes | None, bytes | None]:
        if self.stdin:
            self.stdin.write(input or b"")
            self.stdin.close()
        await self.wait()
        return (await self.stdout.read() if self.stdout else None), (
            await self.stderr.read() if self.stderr else None
        )

    def send_signal(self, signal: int) -> None:
        self._program.stop(int(signal))

    def terminate(self) -> None:
        self.send_signal(SIGTERM)

    def kill(self) -> None:
        self.send_signal(SIGKILL)


async def create_subprocess_exec(program: Any, *args: Any, **options: Any) -> Process:
    return Process([program, *args], False, **options)


async def create_subprocess_shell(cmd: str | bytes, **options: Any) -> Process:
    return Process(cmd, True, **options)
