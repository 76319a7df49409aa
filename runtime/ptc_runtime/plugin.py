"""The one door through which tools, hooks, context and presets come in, the built-in ones too."""

from __future__ import annotations  # so that `inspect.signature` works on the public names

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from ptc_runtime.call import Call
    from ptc_runtime.runtime import Runtime


class Injection(NamedTuple):
    """A user-role message that ptc adds to the conversation. `source` says where it came from."""

    source: str
    text: str


class Plugin:
    """Subclass this and override what you need. Each runtime makes its own instance of a subclass."""

    tools: Sequence[Callable[..., Any]] = ()
    presets: Sequence[Path] = ()

    async def setup(self, runtime: Runtime) -> None:
        """Runs before the first call. It may add tools with `runtime.add_tool`."""

    async def teardown(self, runtime: Runtime) -> None:
        """Runs when the runtime closes."""

    def before_call(self, call: Call) -> None:
        """Sees each permitted call, on any thread. Raise ToolError to stop it."""

    def after_call(self, call: Call) -> None:
        """Sees each finished call, on any thread. It may replace `call.value`, or raise ToolError."""

    async def after_run(self, runtime: Runtime) -> None:
        """Runs after each script, and after each step's native calls."""

    async def context(self, runtime: Runtime, prompt: str | None) -> Sequence[Injection]:
        """Messages to append before the next model request. `prompt` is the user's, when it is new."""
        return ()

    def forget_context(self) -> None:
        """The conversation was compacted, so `context` should give again whatever must survive."""

    async def follow_up(self, runtime: Runtime, answer: str) -> Injection | None:
        """The model has answered. Return a message to keep it working."""
        return None
