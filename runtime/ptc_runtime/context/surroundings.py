"""Tells the model where it is and what it may do, again whenever that changes."""

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

from ptc_runtime.plugin import Injection, Plugin

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime


class SurroundingsPlugin(Plugin):
    """Kept out of the system prompt, which then stays the same from session to session."""

    async def context(self, runtime: Runtime, prompt: str | None) -> Sequence[Injection]:
        text = f"Workspace: {runtime.workspace.root}\nPermissions: {runtime.mode}\nDate: {date.today()}"
        if runtime.dry_run:
            text += (
                "\nThis is a dry run: file changes go to a preview. Make them with the file tools, not bash."
            )
        return [Injection("runtime", text)]
