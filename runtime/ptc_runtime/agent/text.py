"""The text that a model is shown for a value, and the one place where long text is cut."""

import json
import os
from typing import TYPE_CHECKING, Any

from ptc_runtime.call import Call
from ptc_runtime.scripts.result import Result

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime

_NOTE_BYTES = 80


def value_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_json_stand_in)
    except TypeError, ValueError:
        try:
            return repr(value)
        except ValueError:
            return "(an integer too long to show)"


def _json_stand_in(value: Any) -> Any:
    return sorted(value, key=repr) if isinstance(value, set | frozenset) else str(value)


def call_text(call: Call) -> str:
    if call.error:
        return f"Error ({call.error.kind}): {call.name}: {call.error.message}"
    render = call.tool and call.tool.render
    return (render(call.value, call.valid) if render else value_text(call.value)) or "(empty)"


def run_text(result: Result) -> str:
    parts = [result.stdout.removesuffix("\n")]
    if result.stderr:
        parts.append(f"[stderr]\n{result.stderr.rstrip()}")
    if result.value is not None:
        parts.append(("[value]\n" if any(parts) else "") + (value_text(result.value) or '""'))
    if result.error:
        parts += [f"[error: {result.error.kind}]\n{str(result.error).rstrip()}", result.effects]
    return "\n".join(filter(None, parts)) or (
        f"(No output. The script made {result.call_count} tool calls, but printed nothing, and its last "
        "statement gave no value. Use print(), or end with an expression.)"
    )


def bounded(text: str, runtime: Runtime) -> str:
    """Cut to head and tail; the whole goes to a file in the session's temp folder."""
    limit = runtime.settings.context.result_bytes
    data = text.encode("utf-8", "backslashreplace")
    if len(data) <= limit:
        return data.decode()
    path = f"{runtime.workspace.temp}/output-{os.urandom(4).hex()}.txt"
    try:
        runtime.workspace.write_bytes(path, data)
    except OSError:
        return head_and_tail(data, limit, "Ask for less at a time")
    return head_and_tail(data, limit, f"The whole text is in {path}: read or search parts of it")


def head_and_tail(data: bytes, limit: int, advice: str) -> str:
    """At most `limit` bytes, with a note of what is missing."""
    if len(data) <= limit:
        return data.decode()
    half = max(limit - _NOTE_BYTES - len(advice.encode()), 2) // 2
    first, last = data.count(b"\n", 0, half) + 1, data.count(b"\n", 0, len(data) - half) + 1
    note = f"\n[{len(data) - 2 * half:,} bytes left out, in lines {first}-{last}. {advice}.]\n"
    return data[:half].decode(errors="ignore") + note + data[-half:].decode(errors="ignore")
