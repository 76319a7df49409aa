"""Commands that go on in the background, until they end or the session does."""

import asyncio
import math
from typing import TYPE_CHECKING, TypedDict

from ptc_runtime.errors import ToolError
from ptc_runtime.programs.plugin import Programs
from ptc_runtime.programs.results import as_text
from ptc_runtime.tool import Context, tool

if TYPE_CHECKING:
    from ptc_runtime.programs.program import Program
    from ptc_runtime.runtime import Runtime

MAX_RUNNING = 32
MAX_WAIT = 600
KEPT_BYTES = 1_000_000


class JobOutput(TypedDict):
    exit_code: int | None
    stdout: str
    stderr: str


class _Jobs:
    def __init__(self, runtime: Runtime) -> None:
        self.started: list[Program] = []

    def find(self, job: int) -> Program:
        if not 1 <= job <= len(self.started):
            raise ToolError(
                f"There is no job {job}. Jobs don't outlive the ptc that started them.", "not_found"
            )
        return self.started[job - 1]


@tool(confined=True, timeout=math.inf)
async def job_start(ctx: Context, command: str) -> int:
    """Start a bash command in the background; returns its job id."""
    jobs = ctx.runtime.state(_Jobs).started
    if sum(not job.exit_code.done() for job in jobs) >= MAX_RUNNING:
        raise ToolError(f"{MAX_RUNNING} jobs are running, which is the limit. Kill one first.", "limit")
    jobs.append(program := Programs.runner(ctx.runtime).start(command, keep_last=KEPT_BYTES))
    number = len(jobs)
    try:
        await asyncio.wrap_future(program.started)
    except asyncio.CancelledError:
        await program.stop()
        raise
    return number


@tool(read_only=True, timeout=math.inf)
async def job_output(ctx: Context, job: int, wait: float = 0) -> JobOutput:
    """A job's new output, after up to `wait` seconds for it to end. exit_code is null while it runs."""
    program = ctx.runtime.state(_Jobs).find(job)
    if not 0 <= wait <= MAX_WAIT:
        raise ToolError(f"wait must be from 0 to {MAX_WAIT} seconds", "bad_arguments")
    await program.wait(wait)
    return _news(program)


@tool(confined=True)
async def job_kill(ctx: Context, job: int) -> JobOutput:
    """Kill a job."""
    program = ctx.runtime.state(_Jobs).find(job)
    await program.stop()
    return _news(program)


def _news(program: Program) -> JobOutput:
    exit_code = program.exit_code.result() if program.exit_code.done() else None
    stdout, stderr = (
        (f"[{dropped:,} earlier bytes were dropped]\n" if dropped else "") + as_text(data)
        for data, dropped in (
            output.take(whole_characters=exit_code is None) for output in (program.stdout, program.stderr)
        )
    )
    return {"exit_code": exit_code, "stdout": stdout, "stderr": stderr}
