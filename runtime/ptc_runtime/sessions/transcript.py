"""A session as Markdown: the conversation, its scripts and their output, and a tally of their calls."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from ptc_runtime.sessions.log import Event, read_events
from ptc_runtime.sessions.summary import Summary, summarise

_HEADINGS = {"user": "User", "model": "Model", "tool": "Result"}
_LONGEST_OUTCOME = 200
_BACKTICKS = re.compile("`+")


def markdown(folder: Path) -> Iterator[str]:
    """Piece by piece. All that users, models and tools wrote is fenced, so that it stays text."""
    summary = summarise(folder)
    yield f"# Session {summary.id}\n\n{_fenced(_facts(summary))}"
    if summary.kind == "batch":
        yield from _items(folder)
        return
    calls: dict[int, Counter[str]] = {}
    for event in read_events(folder, without=("turn", "clock", "result", "tools")):
        kind = event["type"]
        if event.get("agent") is not None:
            continue
        if kind == "message" and event["source"] in _HEADINGS:
            yield from _message(event)
        elif kind == "run":
            calls[event["id"]] = Counter()
            if summary.kind != "agent":
                yield f"## Script\n\n{_fenced(event['code'], 'python')}"
        elif kind == "call" and event["parent"] in calls and not event.get("again"):
            calls[event["parent"]][event["name"]] += 1
        elif kind == "run_end":
            yield from _run_end(event, calls.get(event["id"], Counter()), summary.kind != "agent")
        elif kind == "notice":
            yield f"## Notice\n\n{_fenced(event['text'])}"
        elif kind == "resume":
            yield f"*Resumed at {local_time(event['time'])}.*\n\n"


def local_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"


def _facts(summary: Summary) -> str:
    usage = summary.usage
    counted = "estimated from bytes" if usage.estimated else f"{usage.cached_tokens:,} cached"
    facts = {
        "Title": summary.title,
        "Status": ": ".join(filter(None, [summary.status, summary.error])),
        "Started": local_time(summary.started),
        "Workspace": summary.workspace,
        "Preview": summary.dry_run and "yes",
        "Preset": summary.preset,
        "Model": summary.model and summary.model + (" (scripted)" if summary.scripted else ""),
        "Requests": summary.requests and f"{summary.requests:,}",
        "Tokens": summary.requests and f"{usage.input_tokens:,} in ({counted}), {usage.output_tokens:,} out",
        "Calls": summary.kind != "batch" and f"{summary.calls:,}",
        "Subagents": summary.subagents and f"{summary.subagents:,}",
    }
    return "\n".join(f"{name:<10} {value}" for name, value in facts.items() if value)


def _items(folder: Path) -> Iterator[str]:
    """How each input of a batch last ended, failures first."""
    lines: dict[str, tuple[bool, str]] = {}
    for event in read_events(folder):
        if event["type"] == "item":
            result = event["result"]
            outcome = json.dumps(result.get("value"), ensure_ascii=False) if result["ok"] else result["error"]
            line = f"{event.get('name', event['key'])}: {outcome[:_LONGEST_OUTCOME]}"
            lines[event["key"]] = result["ok"], " ".join(line.split())
    for heading, wanted in (("Failed", False), ("Done", True)):
        if found := [line for ok, line in lines.values() if ok == wanted]:
            yield f"## {heading}: {len(found):,}\n\n" + _fenced("\n".join(found))


def _message(event: Event) -> Iterator[str]:
    message = event["message"]
    yield f"## {_HEADINGS[event['source']]}\n\n"
    if message.get("content"):
        yield _fenced(str(message["content"]))
    for call in message.get("tool_calls") or ():
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        code = _code_in(arguments) if name == "run_code" else None
        yield _fenced(f"{name} {arguments}") if code is None else _fenced(code, "python")


def _code_in(arguments: str) -> str | None:
    try:
        return str(json.loads(arguments, strict=False)["code"])
    except ValueError, LookupError, TypeError, RecursionError:
        return None


def _run_end(event: Event, calls: Counter[str], with_output: bool) -> Iterator[str]:
    if calls:
        yield "Calls:\n\n" + _fenced("\n".join(f"{name} x{count:,}" for name, count in calls.most_common()))
    error = event["error"]
    parts = {
        "Output": event["stdout"],
        "Standard error": event["stderr"],
        "Value": event["value"] is not None and json.dumps(event["value"], ensure_ascii=False),
        "Error": error and (error["traceback"] or f"{error['kind']}: {error['message']}"),
    }
    if with_output:
        yield from (f"{name}:\n\n{_fenced(text)}" for name, text in parts.items() if text)


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * max(3, 1 + max(map(len, _BACKTICKS.findall(text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}\n\n"
