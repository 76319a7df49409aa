"""Turns a conversation into request bytes that strict servers accept."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from ptc_runtime.models.base import Message

# Raw values are checked but not built, so a long script costs little on every later request.
_decode_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def encode(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        # File names that are not UTF-8 carry lone surrogates, which servers refuse even when escaped.
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def is_json_object(text: str) -> bool:
    try:
        _decode_object(text)
    except ValueError, RecursionError:
        return False
    return True


def sendable(messages: Sequence[Message]) -> list[Message]:
    """Servers parse the history again, and one bad turn would fail every later request."""
    return [_sendable_message(message) for message in messages]


def alternating(messages: Sequence[Message]) -> list[Message]:
    """For chat templates that refuse a user message after anything but the model's turn."""
    joined: list[Message] = []
    for message in messages:
        before = joined[-1]["role"] if joined and message["role"] == "user" else None
        if before == "user":
            joined[-1] = {**joined[-1], "content": f"{joined[-1]['content']}\n\n{message['content']}"}
        elif before == "tool":
            # Joined to the result, the user's words would pass for a tool's output.
            joined += [{"role": "assistant", "content": "Noted."}, message]
        else:
            joined.append(message)
    return joined


def _sendable_message(message: Message) -> Message:
    if not message.get("content"):
        message = {**message, "content": "(no output)" if message.get("role") == "tool" else ""}
    if calls := message.get("tool_calls"):
        message = {**message, "tool_calls": [_sendable_call(call) for call in calls]}
    return message


def _sendable_call(call: Message) -> Message:
    function = call["function"]
    if is_json_object(function["arguments"]):
        return call
    return {**call, "function": {**function, "arguments": encode(_salvaged(function["arguments"])).decode()}}


def _salvaged(arguments: str) -> Message:
    # A raw line break inside a string did not stop the call, so the history shows it as it ran.
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(arguments, strict=False), dict):
            return parsed
    return {"invalid_json": arguments}
