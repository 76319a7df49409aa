"""Builds one reply from a stream's chunks or a whole completion, in the shapes that servers really send."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ptc_runtime.models.base import Message, OnDelta, Reply, Usage
from ptc_runtime.models.wire import encode, is_json_object

_KIND_OF_TEXT = {
    "content": "text",
    "refusal": "text",
    "reasoning_content": "reasoning",
    "reasoning": "reasoning",
}
_NOT_REPLAYED = {"role", "index", "annotations", "token_id"}


class _PartialCall:
    def __init__(self, index: object, call_id: str) -> None:
        self.index = index
        self.id = call_id
        self.name = ""
        self.pieces: list[str] = []
        self.provider_fields: Message = {}

    @property
    def arguments(self) -> str:
        return "".join(self.pieces)

    def is_whole(self) -> bool:
        return bool(self.name) and is_json_object(self.arguments)


class Assembly:
    def __init__(self, on_delta: OnDelta | None = None) -> None:
        self.finish_reason = ""
        self._on_delta = on_delta
        self._texts: dict[str, list[str]] = {}
        self._provider_fields: Message = {}
        self._calls: list[_PartialCall] = []
        self._usage: Message = {}

    def add_chunk(self, chunk: Message) -> None:
        self._usage = chunk.get("usage") or self._usage
        for choice in chunk.get("choices") or ():
            if choice.get("index"):
                continue
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            self._usage = choice.get("usage") or self._usage
            if isinstance(choice.get("delta"), dict):
                self._add_fields(choice["delta"], whole=False)
            elif choice.get("message") and not (self._texts or self._calls):
                self.add_message(choice["message"])

    def add_message(self, message: Message) -> None:
        self._add_fields(message, whole=True)

    def reply(self, history: Sequence[Message], sent_bytes: int) -> Reply:
        texts = {name: _joined(pieces) for name, pieces in self._texts.items()}
        content = texts.pop("content", "") + texts.pop("refusal", "")
        message = {"role": "assistant", "content": content, **texts, **self._provider_fields}
        if calls := self._finished_calls(history):
            message["tool_calls"] = calls
        cut_off = self.finish_reason in ("length", "max_tokens", "model_length")
        usage = _reported_usage(self._usage) or Usage.from_bytes(sent_bytes, len(encode(message)))
        return Reply(message, usage, "length" if cut_off else "tool_calls" if calls else "stop")

    def _add_fields(self, fields: Message, whole: bool) -> None:
        for name, value in fields.items():
            if value is None or value == [] or name in _NOT_REPLAYED:
                continue
            if name == "tool_calls":
                for piece in value:
                    self._add_call(piece, whole)
            elif name == "function_call":
                if not fields.get("tool_calls"):
                    self._add_call({"function": value}, whole)
            elif name == "content" and isinstance(value, list):
                self._add_text(name, "".join(part.get("text") or "" for part in value))
            elif name in _KIND_OF_TEXT and isinstance(value, str):
                # vLLM sends the same reasoning under both names.
                self._add_text(
                    name, value, show=not (name == "reasoning" and fields.get("reasoning_content"))
                )
            elif name == "content":
                self._add_text(name, encode(value).decode())
            else:
                _merge(self._provider_fields, name, value)

    def _add_text(self, name: str, text: str, show: bool = True) -> None:
        self._texts.setdefault(name, []).append(text)
        if text and show and self._on_delta:
            self._on_delta(_KIND_OF_TEXT[name], text)

    def _add_call(self, piece: Message, whole: bool) -> None:
        function = piece.get("function") or {}
        index, call_id, name = piece.get("index"), str(piece.get("id") or ""), function.get("name") or ""
        arguments = function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else encode(arguments).decode()
        call = None if whole else self._continued_call(index, call_id, name)
        if call and name and arguments.strip() and call.is_whole():
            if call_id and arguments == call.arguments:
                return  # The finished call, sent once more.
            if not call_id or call.arguments != "{}" or name != call.name:
                call = None
        if call is None:
            call = _PartialCall(index, call_id)
            self._calls.append(call)
        call.id = call.id or call_id
        if name != call.name:
            call.name += name
        if arguments.strip() and call.pieces == ["{}"]:
            call.pieces.clear()  # A placeholder ahead of the real arguments.
        if arguments:
            call.pieces.append(arguments)
        for field, value in piece.items():
            if value is not None and field not in ("index", "id", "type", "function"):
                _merge(call.provider_fields, field, value)

    def _continued_call(self, index: object, call_id: str, name: str) -> _PartialCall | None:
        """`index` may be missing or always 0, and `id` missing, repeated, or new in every chunk."""
        candidates = [call for call in self._calls if index is None or call.index == index]
        if call_id and (same_id := [call for call in candidates if call.id == call_id]):
            return same_id[-1]
        if not candidates:
            return None
        latest = candidates[-1]
        if name and latest.name and ((call_id and latest.id) or (name != latest.name and latest.pieces)):
            return None
        if name and index is None and not call_id and latest.is_whole():
            return None
        return latest

    def _finished_calls(self, history: Sequence[Message]) -> list[Message]:
        if not self._calls:
            return []
        taken = {"", *(call["id"] for message in history for call in message.get("tool_calls") or ())}
        finished = []
        for call in self._calls:
            if not call.name and not call.pieces:
                continue
            # Nine letters and digits is the one form that every server takes.
            call_id = os.urandom(5).hex()[:9] if call.id in taken else call.id
            taken.add(call_id)
            function = {"name": call.name or "unnamed", "arguments": _plain_arguments(_joined(call.pieces))}
            finished.append({"id": call_id, "type": "function", "function": function, **call.provider_fields})
        return finished


def _joined(pieces: list[str]) -> str:
    # A chunk can end between the halves of a surrogate pair.
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _plain_arguments(text: str) -> str:
    if text.strip() in ("", "null"):
        return "{}"
    if text.startswith('"'):
        with suppress(ValueError):
            if is_json_object(encoded_twice := json.loads(text)):
                return str(encoded_twice)
    return text


def _merge(fields: Message, name: str, value: Any) -> None:
    earlier = fields.get(name)
    if isinstance(earlier, dict) and isinstance(value, dict):
        for key, item in value.items():
            _merge(earlier, key, item)
    elif isinstance(earlier, list) and isinstance(value, list):
        earlier.extend(value)
    elif isinstance(earlier, str) and isinstance(value, str) and earlier != value:
        fields[name] += value
    elif value is not None:
        fields[name] = value


def _reported_usage(usage: Message) -> Usage | None:
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    reported = Usage(
        input_tokens=int(usage.get("prompt_tokens") or 0),
        cached_tokens=int(cached or usage.get("prompt_cache_hit_tokens") or 0),
        output_tokens=int(usage.get("completion_tokens") or 0),
    )
    return reported if reported.total_tokens else None
