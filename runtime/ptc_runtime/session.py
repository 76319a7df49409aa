"""What an agent shares with all of its subagents."""

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ptc_runtime.call import Call
from ptc_runtime.gate.permissions import Permissions

if TYPE_CHECKING:
    from ptc_runtime.agent.conversation import Conversation
    from ptc_runtime.models.base import Usage
    from ptc_runtime.resume.resumption import Resumption
    from ptc_runtime.sessions.recorder import Recorder


class Session:
    """Calls, runs and subagents take their ids from one sequence."""

    def __init__(self, permissions: Permissions) -> None:
        self.permissions = permissions
        self.recorder: Recorder | None = None
        self.resumption: Resumption | None = None
        self.ids = itertools.count(1)
        self.before_call: list[Callable[[Call], None]] = []
        self.after_call: list[Callable[[Call], None]] = []
        self.notices: list[str] = []
        self.usages: list[Usage] = []
        self.tokens = 0
        self.subagents = 0
        self.remembered: dict[str, Any] = {}

    def remember(self, key: str, value: Any) -> None:
        """Keep plain data that a tool call made, such as a todo list, for when the session is resumed."""
        self.remembered[key] = value
        if self.recorder:
            self.recorder.remember(key, value)

    def recall(self, key: str) -> Any:
        """What was last remembered under `key`, by this process or an earlier one, or None."""
        return self.remembered.get(key)

    def earlier_conversation(self, agent: int | None) -> Conversation | None:
        """The conversation that this agent had begun before the session was interrupted."""
        return self.resumption.take_conversation(agent) if self.resumption else None
