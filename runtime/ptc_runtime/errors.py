"""How a tool call fails."""

import errno as errno_codes
from typing import Literal

from ptc_sandbox.errors import PtcError

__all__ = ["PtcError", "ToolError", "ToolErrorKind"]

ToolErrorKind = Literal[
    "bad_arguments", "unknown_tool", "denied", "not_found", "timeout", "limit", "cancelled", "failed"
]

_KIND_OF_ERRNO: dict[int | None, ToolErrorKind] = {
    errno_codes.ENOENT: "not_found",
    errno_codes.EACCES: "denied",
    errno_codes.EPERM: "denied",
    errno_codes.EROFS: "denied",
}


class ToolError(Exception):
    """A failed call, with a message that a model can act on. The gate fills in `tool`."""

    def __init__(
        self, message: str, kind: ToolErrorKind = "failed", tool: str = "", errno: int | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.kind = kind
        self.tool = tool
        self.errno = errno

    @classmethod
    def wrapping(cls, error: BaseException, tool: str) -> ToolError:
        """Turn whatever a tool raised into a ToolError."""
        if isinstance(error, ToolError):
            wrapped = cls(error.message, error.kind, tool, error.errno)
        elif isinstance(error, OSError) and error.strerror:
            where = "" if error.filename is None else f": {error.filename!r}"
            wrapped = cls(
                error.strerror + where, _KIND_OF_ERRNO.get(error.errno, "failed"), tool, error.errno
            )
        elif isinstance(error, PtcError):
            wrapped = cls(str(error), tool=tool)
        else:
            wrapped = cls(f"{type(error).__name__}: {error}", tool=tool)
        wrapped.__cause__ = error
        return wrapped
