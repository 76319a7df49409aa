"""One call of a tool, from its request to its outcome."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ptc_runtime.errors import ToolError
    from ptc_runtime.tool import Tool


class Call:
    """What hooks, approval callbacks and the log see. `ticket` is the script's own number for it."""

    __slots__ = (
        "args",
        "deadline",
        "error",
        "id",
        "name",
        "parent",
        "started",
        "ticket",
        "tool",
        "valid",
        "value",
    )

    tool: Tool
    valid: dict[str, Any]
    deadline: float

    def __init__(self, id: int, name: str, args: dict[str, Any], parent: int | None, ticket: int) -> None:
        self.id = id
        self.name = name
        self.args = args
        self.parent = parent
        self.ticket = ticket
        self.started = 0.0
        self.value: Any = None
        self.error: ToolError | None = None

    @property
    def ok(self) -> bool:
        return self.error is None

    def __repr__(self) -> str:
        return f"<call {self.id} {self.name}>"
