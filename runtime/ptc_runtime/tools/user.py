"""Tools that address the user."""

import math

from ptc_runtime.errors import ToolError
from ptc_runtime.tool import Context, tool


@tool(read_only=True, timeout=math.inf)
async def ask_user(ctx: Context, question: str, options: list[str] | None = None) -> str:
    """Ask the user, and wait for the answer."""
    answer = await ctx.runtime.ask(question, options or ())
    if answer is None:
        raise ToolError("Nobody answered. Decide for yourself, and say what you assumed.", "denied")
    return answer


@tool(read_only=True, serial=True)
def present(ctx: Context, paths: list[str]) -> list[str]:
    """Point the user to the files that are your deliverables."""
    workspace = ctx.runtime.workspace
    shown = []
    for path in paths:
        workspace.stat(path)
        shown.append(workspace.relative(workspace.locate(path)))
        if shown[-1].startswith(f"{workspace.temp}/"):
            raise ToolError(
                f"{path} is in the temp folder, which ends with the session. Move it to the workspace."
            )
    if ctx.runtime.log:
        ctx.runtime.log.write({"type": "notice", "text": f"Deliverables: {', '.join(shown)}", "files": shown})
    return shown
