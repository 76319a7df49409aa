"""A shell that keeps its working folder and variables from one call to the next."""

import math

from ptc_runtime.programs.plugin import Programs
from ptc_runtime.programs.results import Completed, completed, render
from ptc_runtime.tool import Context, tool


@tool(confined=True, timeout=math.inf, render=render)
async def shell(ctx: Context, command: str, timeout: float | None = None) -> Completed:
    """Run a command in a persistent bash, which keeps its cwd and variables. By default: no network, and writes only in the workspace and $TMPDIR. timeout is in seconds."""  # noqa: E501
    return completed(*await Programs.runner(ctx.runtime).shell.run(command, timeout))
