"""What an agent shares with all of its subagents."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING

from ptc_runtime.call import Call
from ptc_runtime.gate.permissions import Permissions

if TYPE_CHECKING:
    from ptc_runtime.models.base import Usage
    from ptc_runtime.sessions.recorder import Recorder


class Session:
    """Calls, runs and subagents take their ids from one sequence."""

    def __init__(self, permissions: Permissions) -> None:
        self.permissions = permissions
        self.recorder: Recorder | None = None
        self.ids = itertools.count(1)
        self.before_call: list[Callable[[Call], None]] = []
        self.after_call: list[Callable[[Call], None]] = []
        self.notices: list[str] = []
        self.usages: list[Usage] = []
        self.tokens = 0
        self.subagents = 0
