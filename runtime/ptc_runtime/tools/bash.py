"""One confined command at a time, for models and for the `subprocess` module of scripts."""

import math
from typing import TypedDict

from ptc_runtime.programs.plugin import Programs
from ptc_runtime.programs.results import Completed, completed, render
from ptc_runtime.tool import Context, tool


class CompletedBytes(TypedDict):
    exit_code: int
    stdout: bytes
    stderr: bytes


@tool(confined=True, timeout=math.inf, render=render)
async def bash(ctx: Context, command: str, timeout: float | None = None) -> Completed:
    """Run a command in a new shell in the workspace. By default: no network, and no writes elsewhere but $TMPDIR (not /tmp). Background processes end with it. timeout is in seconds."""  # noqa: E501
    return completed(*await Programs.runner(ctx.runtime).run(command, timeout))


@tool(name="process.run", route_of="bash", confined=True, timeout=math.inf)
async def run_process(
    ctx: Context,
    command: str,
    timeout: float | None = None,
    stdin: bytes | None = None,
    cwd: str | None = None,
    env: dict[str, str] | None = None,
) -> CompletedBytes:
    """`env` is laid over the usual environment. Text in `stdin` is sent as UTF-8."""
    exit_code, stdout, stderr = await Programs.runner(ctx.runtime).run(command, timeout, stdin, cwd, env)
    return {"exit_code": exit_code, "stdout": stdout, "stderr": stderr}
