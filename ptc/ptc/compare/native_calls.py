"""A script's logged calls as the native calls that they stand for, and which of them need which."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ptc_guest.values import untag
from ptc_runtime.agent.text import value_text
from ptc_runtime.models.wire import encode
from ptc_runtime.plugin_loader import load_plugin
from ptc_runtime.sessions.log import Event
from ptc_runtime.tools import BUILT_IN

_CALL_ID = "0" * 9
_SHORTEST_CLUE = 4
_WRITES = ("write", "edit")
# What `open()` and `os` ask along the way, which a native tool does by itself.
_PLUMBING = {"fs.open", "fs.stat", "fs.temp", "fs.readlink", "fs.mkdir", "codec.step", "tools.find"}
_NATIVE_NAMES = {"fs.read": "read", "fs.write": "write", "fs.write_at": "write", "fs.list": "glob"}
_SHORTENED = re.compile(r"… \(([\d,]+) in all\)$")
_WORD = re.compile(r"[\w.@/-]+")


@dataclass
class NativeCall:
    """`asked` and `answered` are the bytes of the call and of its result. `began` and `ended` order them."""

    name: str
    args: dict[str, Any]
    began: int
    ended: int = -1
    value: Any = None
    asked: int = 0
    answered: int = 0
    is_cut: bool = False


def native_calls(events: list[Event], result_bytes: int) -> dict[int, list[NativeCall]]:
    """By the id of the run that made them. A call with no result is left out."""
    runs: dict[int, list[NativeCall]] = defaultdict(list)
    waiting: dict[int, NativeCall] = {}
    scripts = {event["id"] for event in events if event["type"] == "run"}
    for position, event in enumerate(events):
        if event["type"] == "call" and event["parent"] in scripts and event["id"] not in waiting:
            call = NativeCall(event["name"], _plain(event["args"]), position)
            is_later_block = call.name == "fs.read" and call.args.get("offset")
            if call.name not in _PLUMBING and not is_later_block:
                runs[event["parent"]].append(waiting.setdefault(event["id"], call))
            elif is_later_block:
                _join_block(waiting, event["id"], call, runs[event["parent"]])
        elif event["type"] == "result" and (found := waiting.get(event["id"])):
            found.ended, found.value = position, _plain(event.get("value"))
            found.answered += event.get("bytes") or len(encode(_text_of(found, event))) - len('""')
    for run, calls in runs.items():
        runs[run] = [_as_native(call, result_bytes) for call in calls if call.ended >= 0]
    return runs


def _join_block(
    waiting: dict[int, NativeCall], call_id: int, block: NativeCall, calls: list[NativeCall]
) -> None:
    """`open()` reads a large file in blocks, where `read` is one call."""
    same_file = (c for c in reversed(calls) if c.name == "fs.read" and c.args["path"] == block.args["path"])
    if (first := next(same_file, None)) is None:
        calls.append(first := block)
    waiting[call_id] = first


def _plain(stored: Any) -> Any:
    return json.loads(json.dumps(stored), object_hook=untag) if isinstance(stored, dict | list) else stored


def _text_of(call: NativeCall, result: Event) -> str:
    if error := result.get("error"):
        return f"Error ({error['kind']}): {call.name}: {error['message']}"
    if call.name == "fs.list":
        return "\n".join(call.value)
    if call.name == "process.run":
        return bytes(call.value["stdout"] + call.value["stderr"]).decode(errors="replace")
    tools = load_plugin(BUILT_IN[call.name]).tools if call.name in BUILT_IN else []
    render = next((tool.render for tool in tools if tool.name == call.name), None)
    try:
        return render(call.value, call.args) if render else value_text(call.value)
    except LookupError, TypeError, AttributeError:  # A user's tool has the name of a built-in one.
        return value_text(call.value)


def _as_native(call: NativeCall, result_bytes: int) -> NativeCall:
    if call.name == "fs.read":
        call.args = {"path": call.args["path"]}
    call.name = _NATIVE_NAMES.get(
        call.name, "bash" if call.name.startswith(("fs.", "process.")) else call.name
    )
    args = {key: v.decode(errors="replace") if isinstance(v, bytes) else v for key, v in call.args.items()}
    function = {"name": call.name, "arguments": value_text({k: v for k, v in args.items() if v is not None})}
    call.asked = len(encode({"id": _CALL_ID, "type": "function", "function": function})) + 1
    for text in _scalars(args):
        if shortened := _SHORTENED.search(
            text
        ):  # The log keeps the start of a long argument, and its length.
            call.asked += max(int(shortened[1].replace(",", "")) - len(text), 0)
    call.is_cut = call.answered > result_bytes
    envelope = len(encode({"role": "tool", "tool_call_id": _CALL_ID, "content": ""})) + 1
    call.answered = min(call.answered, result_bytes) + envelope
    return call


def stages_of(calls: list[NativeCall], code: str, root: str | None) -> list[list[NativeCall]]:
    """Group calls into as few requests as the log can justify.

    A call waits for an earlier one that had ended when it began, if that one's result holds one of its
    arguments, or wrote its path. A write also waits for all that was read before it.
    """
    stages: list[list[NativeCall]] = []
    stage_of: dict[int, int] = {}
    known_after: dict[str, int] = {}
    written_after: dict[str, int] = {}
    read_after = 0
    literals = set(_WORD.findall(code))
    moments = sorted(
        [(c.began, i) for i, c in enumerate(calls)] + [(c.ended, i) for i, c in enumerate(calls)]
    )
    for _, index in moments:
        call = calls[index]
        path = _relative(str(call.args.get("path", "")), root)
        if index not in stage_of:
            values = {path, os.path.basename(path), *_clues(call.args)} - literals
            waits = [known_after.get(value, 0) for value in values]
            stage = stage_of[index] = max(
                *waits, written_after.get(path, 0), read_after * (call.name in _WRITES)
            )
            stages += [[] for _ in range(stage + 1 - len(stages))]
            stages[stage].append(call)
        elif call.name in _WRITES:
            written_after[path] = stage_of[index] + 1
        else:
            read_after = max(read_after, stage_of[index] + 1)
            for text in _scalars(call.value):
                for value in filter(None, (text, *_WORD.findall(text))):
                    known_after[value] = min(known_after.get(value, len(calls)), stage_of[index] + 1)
    return stages


def _clues(args: dict[str, Any]) -> Iterator[str]:
    """Whole arguments, and the paths and ids inside them. Short ones would match by chance."""
    for text in _scalars([*args.values()]):
        parts = (text, *(word for word in _WORD.findall(text) if not word.strip(".").isalpha()))
        yield from (part.rstrip(".") for part in parts if len(part) >= _SHORTEST_CLUE)


def _relative(path: str, root: str | None) -> str:
    return os.path.normpath(path).removeprefix(f"{root}/") if path else ""


def _scalars(value: Any) -> Iterator[str]:
    """A dict's keys count too, since a folder's listing has its names there."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _scalars(item)
    elif isinstance(value, bytes):
        yield value.decode(errors="replace")
    elif value is not None and not isinstance(value, bool):
        yield value_text(value)
