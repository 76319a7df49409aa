"""A session's log as the viewer reads it: in pages that only ever add to the pages before."""

import json
from pathlib import Path
from typing import Any, TypedDict

import msgspec

from ptc.web.display import LONGEST_TEXT, arguments, highlighted, literal, shown, spread
from ptc_runtime.sessions.log import Event, decode, read_lines, reporting_damage

VERSION = 1
_LABEL = 140
_FOR_REPLAY = (b'{"type":"turn"', b'{"type":"clock"', b'{"type":"state"')
_KIND_OF_SOURCE = {"user": "prompt", "model": "reply", "tool": "answer"}

Entry = dict[str, Any]


class Page(TypedDict):
    """A stretch of a session. Pass `next` as `after` for the one that follows.

    Each of `entries` has `kind`, `agent` and `time`. Each of `calls` is [id, parent, name, time, arguments],
    and each of `results` is [id, time, seconds, error kind or "", value or message].
    """

    version: int
    next: int
    more: bool
    entries: list[Entry]
    calls: list[tuple[int, int | None, str, float, str]]
    results: list[tuple[int, float, float, str, str]]


class CallDetail(TypedDict):
    """`result` is null while the call has none. It is the message where the call failed."""

    arguments: list[tuple[str, str]]
    result: str | None


def read_page(folder: Path, after: int = 0, size: int | None = None) -> Page:
    """The lines that start within `size` bytes of `after`, or all the rest."""
    page = Page(version=VERSION, next=after, more=False, entries=[], calls=[], results=[])
    with reporting_damage(folder):
        for position, line in read_lines(folder, after):
            if size and position >= after + size:
                page["more"] = True
                break
            page["next"] = position + len(line)
            if not line.startswith(_FOR_REPLAY):
                _take(page, decode(line, folder, position))
    return page


def read_details(folder: Path, room: int, only: int | None = None) -> dict[int, CallDetail]:
    """Each text is cut to `room` characters."""
    number = b"" if only is None else b"%d," % only
    wanted = (b'{"type":"call","id":' + number, b'{"type":"result","id":' + number)
    details: dict[int, CallDetail] = {}
    with reporting_damage(folder):
        for position, line in read_lines(folder):
            if not line.startswith(wanted):
                continue
            event = decode(line, folder, position)
            if event["type"] == "call":
                named = [(shown(name), spread(value, room)) for name, value in event["args"].items()]
                details[event["id"]] = CallDetail(arguments=named, result=None)
            elif detail := details.get(event["id"]):
                detail["result"] = spread(_note_on(event) or event.get("value"), room)
    return details


def as_json(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeError:  # a lone surrogate, as in a file name that is not UTF-8
        return json.dumps(msgspec.to_builtins(value)).encode()


def _take(page: Page, event: Event) -> None:
    kind = event["type"]
    if kind == "result":
        note = _note_on(event)
        text = shown(note[:_LABEL]) if note else literal(event.get("value"), _LABEL)
        failure = event["error"]["kind"] if event.get("error") else ""
        page["results"].append((event["id"], event["time"], event["seconds"], failure, text))
        return
    if kind == "call":
        label = arguments(event["args"], _LABEL)
        page["calls"].append((event["id"], event["parent"], shown(event["name"], 200), event["time"], label))
    if entry := _entry(event):
        page["entries"].append({"agent": event.get("agent"), "time": event["time"]} | entry)


def _note_on(result: Event) -> str:
    """Stands for a value that the log does not hold."""
    if error := result.get("error"):
        return str(error["message"])
    return f"({result['bytes']:,} bytes)" if "bytes" in result else ""


def _entry(event: Event) -> Entry | None:
    match event["type"]:
        case "call" if event["parent"] == event["agent"]:
            return {"kind": "native", "id": event["id"]}
        case "session":
            window = event["settings"].get("model", {}).get("context_window")
            return {"kind": "start", "context_window": window, "of": event.get("of")}
        case "message":
            return _message(event)
        case "tools":
            text = json.dumps([each["function"] for each in event["tools"]], indent=2, ensure_ascii=False)
            return {"kind": "context", "source": "tools", "text": shown(text), "bytes": _size(event["tools"])}
        case "run":
            return {"kind": "run", "id": event["id"], "code": highlighted(event["code"])}
        case "run_end":
            return _run_end(event)
        case "inherit" if event.get("purpose") == "summary":
            return {"kind": "aside"}
        case "compaction" if event.get("reason") in ("prune", "summary"):
            notes = [item[0]["content"] for item in event["kept"] if _is_summary(item)]
            return {"kind": "compaction", "reason": event["reason"], "text": shown("\n".join(notes))}
        case "notice":
            return {"kind": "notice", "text": shown(event["text"])}
        case "resume":
            return {"kind": "resume"}
        case "end":
            return {"kind": "end", "status": event["status"], "text": shown(event.get("error") or "")}
    return None


def _is_summary(kept: Any) -> bool:
    return isinstance(kept, list) and kept[1] == "summary"


def _message(event: Event) -> Entry:
    message, source = event["message"], event["source"]
    text = message.get("content") or ""
    entry = {"kind": _KIND_OF_SOURCE.get(source, "context"), "text": spread(text, LONGEST_TEXT)}
    if source == "model":
        reasoning = message.get("reasoning_content") or message.get("reasoning") or ""
        return entry | {"reasoning": spread(reasoning, LONGEST_TEXT), "usage": event.get("usage")}
    size = len(str(text).encode("utf-8", "replace"))
    return entry | {"source": shown(source), "id": event.get("call"), "bytes": size}


def _run_end(event: Event) -> Entry:
    error, value = event["error"], event.get("value")
    return {
        "kind": "run_end",
        "id": event["id"],
        "stdout": spread(event["stdout"], LONGEST_TEXT),
        "stderr": spread(event["stderr"], LONGEST_TEXT),
        "value": None if value is None else spread(value, LONGEST_TEXT),
        "error": error and {"kind": error["kind"], "text": shown(error.get("traceback") or error["message"])},
    }


def _size(value: Any) -> int:
    return len(as_json(value))
