"""What a guest sends, decoded and checked. All of it is untrusted."""

import json
import re
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from ptc_guest import frames
from ptc_guest.values import MAX_DEPTH, untag

ErrorKind = Literal["syntax", "exception", "timeout", "memory", "limit", "crash", "cancelled"]
Ticket = Annotated[int, Meta(ge=0, lt=1 << 32)]
Readings = list[Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]]
# The ticket, the name, and the positional and named arguments.
Request = tuple[Ticket, Annotated[str, Meta(max_length=999)], list[Any], dict[str, Any]]

_GUEST_ERROR_KINDS = ("syntax", "exception", "memory", "crash")
_STRINGS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_BRACKETS = bytes.maketrans(b"{}", b"[]")
_OTHER_BYTES = bytes(set(range(256)) - set(b"[]{}"))
_decode_plain = json.JSONDecoder().raw_decode


class ScriptError(NamedTuple):
    """Why a run failed."""

    kind: ErrorKind
    message: str
    traceback: str = ""
    exit_code: int = 1

    def __str__(self) -> str:
        return self.traceback or self.message


class Stopped(Exception):
    """The run can't go on, and its worker must be replaced."""

    def __init__(self, kind: ErrorKind, message: str) -> None:
        super().__init__(message)
        self.error = ScriptError(kind, message)


class Turn(msgspec.Struct, array_like=True):
    """The guest waits for an answer: for a result, or at most `wait` seconds."""

    wait: Annotated[float, Meta(ge=0, lt=1e10)] | None
    calls: list[Request]
    cancelled: list[Ticket]
    clock: Readings
    sleeping: bool
    size: int


class Done(NamedTuple):
    value: Any
    error: ScriptError | None
    clock: list[int]


def decode(kind: int, text: bytes, blobs: bytes | memoryview) -> Turn | Done:
    try:
        data = _load(text, blobs)
        if kind == frames.DONE:
            return _done(data)
        if type(data) is not list or len(data) != 4 or kind not in (frames.TURN, frames.SLEEP):
            raise ValueError("not a turn")
        data += kind == frames.SLEEP, len(text) + len(blobs)
        return msgspec.convert(data, Turn)
    except (
        ValueError,
        TypeError,
        LookupError,
        ArithmeticError,
        AttributeError,
        RecursionError,
        OSError,
    ) as error:
        raise Stopped("crash", f"The sandbox sent a malformed message ({type(error).__name__}).") from error


def _load(text: bytes, blobs: bytes | memoryview) -> Any:
    if len(text) > MAX_DEPTH and text.count(b"[") + text.count(b"{") > MAX_DEPTH:
        _check_depth(text)
    source = text.decode("utf-8", "surrogatepass")
    if '"$"' not in source:
        return _decode_plain(source)[0]
    unread = len(blobs)

    def read_blob(start: int, end: int) -> bytes:
        nonlocal unread
        unread -= end - start  # Naming one blob many times must not multiply it.
        _require(0 <= start <= end <= len(blobs) and unread >= 0)
        return bytes(blobs[start:end])

    return json.loads(source, object_hook=partial(untag, read_blob=read_blob))


def _check_depth(text: bytes) -> None:
    """The JSON parser recurses in C, and the host may have raised its recursion limit."""
    brackets = _STRINGS.sub(b"", text).translate(_BRACKETS, _OTHER_BYTES)
    for _ in range(MAX_DEPTH):
        if not (brackets := brackets.replace(b"[]", b"")):
            return
    raise ValueError("nested too deeply")


def _done(data: dict[str, Any]) -> Done:
    error = data.get("error")
    if error is not None:
        error = ScriptError(**error)
        _require(error.kind in _GUEST_ERROR_KINDS and type(error.exit_code) is int)
        _require(type(error.message) is str and type(error.traceback) is str)
    return Done(data.get("value"), error, msgspec.convert(data.get("clock", []), Readings))


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("a field is malformed")
