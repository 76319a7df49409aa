"""One session in a few words and figures."""

from pathlib import Path
from typing import Literal

import msgspec

from ptc_runtime.errors import PtcError
from ptc_runtime.models.base import Usage
from ptc_runtime.sessions.log import Event, decode, is_in_use, read_lines, reporting_damage

Status = Literal["running", "interrupted", "done", "failed", "budget"]

_LONGEST_TITLE = 200
_COUNTED = b'{"type":"call"'
_SKIPPED = (b'{"type":"result"', b'{"type":"turn"', b'{"type":"clock"', b'{"type":"tools"')
_STATUS_OF_END: dict[str, Status] = {"done": "done", "failed": "failed", "budget": "budget"}


class Summary(msgspec.Struct, kw_only=True):
    """`kind` is "agent", "script", "batch", "undo" or "apply". Times are seconds since the epoch.

    `requests`, `calls` and `usage` include subagents and the calls inside scripts.
    """

    id: str
    kind: str
    workspace: str | None
    title: str = ""
    status: Status = "done"
    error: str = ""
    preset: str | None = None
    model: str | None = None
    scripted: bool = False
    dry_run: bool = False
    started: float = 0
    updated: float = 0
    requests: int = 0
    calls: int = 0
    subagents: int = 0
    usage: Usage = Usage()


def summarise(folder: Path) -> Summary:
    return with_present_status(read_summary(folder), folder)


def with_present_status(summary: Summary, folder: Path) -> Summary:
    """The log alone can't tell a session that is running from one that was killed."""
    if summary.status == "interrupted" and is_in_use(folder):
        summary.status = "running"
    return summary


def read_summary(folder: Path) -> Summary:
    lines = read_lines(folder)
    first = next(lines, None)
    if first is None:
        raise PtcError(f"Session {folder.name} is empty")
    with reporting_damage(folder):
        summary = _from_header(decode(first[1], folder, 0), folder)
        agents: set[int | None] = set()
        asides: set[int | None] = {None}
        for position, line in lines:
            if line.startswith(_COUNTED):
                summary.calls += b',"again":true,"args":' not in line
            elif not line.startswith(_SKIPPED):
                _take(summary, event := decode(line, folder, position))
                (asides if event.get("purpose") else agents).add(event.get("agent"))
    summary.subagents = len(agents - asides)
    return summary


def _from_header(header: Event, folder: Path) -> Summary:
    return Summary(
        id=folder.name,
        kind=header["kind"],
        workspace=header["workspace"],
        title=_title(header.get("title") or header.get("task") or ""),
        preset=header["settings"].get("preset") if header["kind"] == "agent" else None,
        model=header.get("model"),
        scripted=bool(header.get("scripted")),
        dry_run=bool(header.get("dry_run")),
        status="interrupted" if header.keys() & {"task", "script", "command"} else "done",
        started=header["time"],
        updated=header["time"],
    )


def _take(summary: Summary, event: Event) -> None:
    kind, is_root = event["type"], event.get("agent") is None
    summary.updated = event.get("time", summary.updated)
    if usage := event.get("usage"):
        summary.requests += 1
        summary.usage += Usage(**usage)
    if kind == "end":
        summary.status = _STATUS_OF_END.get(event["status"], "interrupted")
        summary.error = event.get("error") or summary.error
    elif kind in ("resume", "item") or (kind in ("message", "run") and is_root):
        summary.status, summary.error = "interrupted", ""
        if event.get("source") == "user":
            summary.title = summary.title or _title(event["message"]["content"])
        elif kind == "run":
            summary.title = summary.title or _title(event["code"])
    elif kind == "run_end" and is_root and summary.kind == "script":
        error = event["error"]
        summary.status = "done" if not error else "interrupted" if error["kind"] == "cancelled" else "failed"
        summary.error = error["message"] if error else ""


def _title(text: str) -> str:
    return " ".join(text[: _LONGEST_TITLE * 4].split())[:_LONGEST_TITLE]
