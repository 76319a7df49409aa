"""One call of a tool, from its request to its outcome."""

from __future__ import annotations  # so that `inspect.signature` works on the public names

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ptc_runtime.errors import ToolError
    from ptc_runtime.tool import Tool
    from ptc_sandbox.packing import Packed


class Call:
    """What hooks, approval callbacks and the log see. `ticket` is the script's own number for it."""

    tool: Tool | None = None
    valid: dict[str, Any]
    needs_approval = False
    started = 0.0
    value: Any = None
    packed: Packed = b""
    error: ToolError | None = None
    check = 0
    is_logged = False
    is_replayed = False

    def __init__(self, id: int, name: str, args: dict[str, Any], parent: int | None, ticket: int) -> None:
        self.id = id
        self.name = name
        self.args = args
        self.parent = parent
        self.ticket = ticket

    @property
    def ok(self) -> bool:
        return self.error is None

    def __repr__(self) -> str:
        return f"<call {self.id} {self.name}>"


def brief(value: Any, length: int, depth: int = 3) -> Any:
    """A value cut down for a trace or a question. Each cut says how much there was."""
    if isinstance(value, str | bytes) and len(value) > length:
        head = value[:length] if isinstance(value, str) else repr(value[:length])
        return f"{head}… ({len(value):,} in all)"
    if isinstance(value, dict | list | tuple | set | frozenset):
        if not depth or len(value) > 50:
            return f"({type(value).__name__} of {len(value):,})"
        if isinstance(value, dict):
            return {key: brief(item, length, depth - 1) for key, item in value.items()}
        return type(value)(brief(item, length, depth - 1) for item in value)
    if isinstance(value, int) and value.bit_length() > length:
        return f"(int of {value.bit_length():,} bits)"
    return value


def spelled(name: str, args: dict[str, Any], length: int) -> str:
    return f"{name}({', '.join(f'{key}={brief(value, length)!r}' for key, value in args.items())})"
