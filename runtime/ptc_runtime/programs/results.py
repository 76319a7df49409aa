"""What a finished command gives to a script, and what a model is shown of it."""

from typing import Any, Literal, TypedDict

from ptc_runtime.errors import ToolError

# The kernel's limit on one argument or variable.
_MAX_ARGUMENT_BYTES = 131_071
_SHOWN_OF_STOPPED = 2000
_SIGNS_OF_A_WALL = (
    "Read-only file system",
    "Permission denied",
    "Operation not permitted",
    "Network is unreachable",
    "Could not resolve host",
    "Temporary failure in name resolution",
)


class Completed(TypedDict):
    exit_code: int
    stdout: str
    stderr: str


def completed(exit_code: int, stdout: bytes, stderr: bytes) -> Completed:
    return {"exit_code": exit_code, "stdout": as_text(stdout), "stderr": as_text(stderr)}


def as_text(output: bytes) -> str:
    return output.decode(errors="replace")


def render(value: Completed, _arguments: dict[str, Any]) -> str:
    parts = _streams(value["stdout"], value["stderr"])
    if value["exit_code"]:
        parts.append(f"[exit code {value['exit_code']}]")
        if any(sign in value["stderr"] for sign in _SIGNS_OF_A_WALL):
            parts.append(
                "[By default, commands write only in the workspace and $TMPDIR, and have no network.]"
            )
    return "\n".join(parts) or "[no output]"


def stopped(cause: Literal["timeout", "limit"], bound: float, stdout: bytes, stderr: bytes) -> ToolError:
    """`bound` is the seconds or the bytes that the command went past."""
    if cause == "timeout":
        message = f"The command timed out after {bound:g} s and was killed."
    else:
        message = f"The command wrote over {bound / 1e6:g} MB and was killed. Send its output to a file."
    if last := _streams(as_text(stdout[-_SHOWN_OF_STOPPED:]), as_text(stderr[-_SHOWN_OF_STOPPED:])):
        message = "\n".join([f"{message} Its last output:", *last])
    return ToolError(message, cause)


def checked_timeout(timeout: float | None, default: float) -> float:
    if timeout is not None and not timeout > 0:
        raise ToolError(f"timeout must be a number of seconds above 0, not {timeout}", "bad_arguments")
    return default if timeout is None else timeout


def encode_command(command: str) -> bytes:
    try:
        script = command.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise ToolError(f"The command is not valid text: {error.reason}", "bad_arguments") from None
    if b"\0" in script:
        raise ToolError("A command can't hold a NUL character", "bad_arguments")
    if len(script) > _MAX_ARGUMENT_BYTES:
        problem = f"The command has {len(script):,} bytes, and the limit is {_MAX_ARGUMENT_BYTES:,}"
        raise ToolError(f"{problem}. Write it to a file and run that.", "limit")
    return script


def _streams(stdout: str, stderr: str) -> list[str]:
    return [part.removesuffix("\n") for part in (stdout, stderr and f"[stderr]\n{stderr}") if part]
