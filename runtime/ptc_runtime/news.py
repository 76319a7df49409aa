"""What ptc's own loop would append as messages, for a loop that gives ptc only a tool result to write."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime


class News:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._last_from: dict[str, str] = {}

    async def take(self) -> list[str]:
        """The plugins' context and the notices, each given once."""
        texts = []
        for plugin in self._runtime.plugins:
            for source, text in await plugin.context(self._runtime, None):
                if self._last_from.get(source) != text:
                    self._last_from[source] = text
                    texts.append(f"[{source}]\n{text}")
        return texts + [f"Notice: {notice}" for notice in self._runtime.take_notices()]
