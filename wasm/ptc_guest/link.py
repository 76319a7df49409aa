"""The guest's one connection to the host: calls go out, results come back."""

import gc
import json
import json.encoder
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn, Protocol

from ptc_guest import clock, frames
from ptc_guest.frames import HEADER, LENGTH, RESULT
from ptc_guest.values import Blobs, flatten, with_descriptions

_INBOX_BYTES = 65_536
_CALLS_A_TURN = 1024
_FULL_OUTBOX = 16 << 20

Settle = Callable[[bool, Any], None]


class Transport(Protocol):
    """What a backend supplies."""

    def allocate(self, size: int, prefix: Any) -> Any:
        """A buffer that starts with `prefix`, for `transfer` to fill."""

    def transfer(self, data: bytes, buffer: Any, start: int, end: int) -> int:
        """Send all of `data`; then, if end > start, wait for bytes, store them there and count them."""


class ToolError(Exception):
    """A failed tool call."""

    __module__ = "builtins"

    def __init__(self, message: str, kind: str = "failed", tool: str = "", errno: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.kind = kind
        self.tool = tool
        self.errno = errno


before_call: list[Callable[[], None]] = []
waiting: dict[int, Settle] = {}

_transfer: Callable[[bytes, Any, int, int], int]
_allocate: Callable[[int, Any], Any]
_inbox: Any = None
_calls: list[str] = []
_cancelled: list[int] = []
_blobs = Blobs()
_ticket = 0
_in_before_call = False

# `json.dumps` would build this encoder anew for every call.
_chunks = json.encoder.c_make_encoder(  # type: ignore[attr-defined]
    None, None, json.encoder.encode_basestring, None, ":", ",", False, False, True
)


def connect(transport: Transport) -> None:
    global _transfer, _allocate, _inbox
    _transfer, _allocate = transport.transfer, transport.allocate
    _inbox = _allocate(_INBOX_BYTES, b"")


def next_request() -> dict[str, Any]:
    global _ticket, _blobs
    _ticket = 0
    _blobs = Blobs()
    waiting.clear()
    _calls.clear()
    _cancelled.clear()
    with collector_paused():  # Between runs there is no host to answer a finalizer's call.
        request: dict[str, Any] = pickle.loads(_exchange(b""))
    return request


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def queue(name: str, positional: tuple[Any, ...], named: dict[str, Any], settle: Settle) -> int:
    """Put a call in the next turn. `settle(ok, value or error)` runs when its result is in."""
    global _ticket, _in_before_call
    if before_call and not _in_before_call:
        _in_before_call = True
        try:
            for hook in before_call:
                hook()
        finally:
            _in_before_call = False
    if len(_calls) >= _CALLS_A_TURN or _blobs.size > _FULL_OUTBOX:
        take_turn(0)  # The host works on these while the script makes more.
    try:
        listed = [flatten(item, _blobs) for item in positional] if positional else ()
        keyed = flatten(named, _blobs) if named else named
    except (TypeError, ValueError) as error:
        raise ToolError(f"{name}: Bad arguments: {error}", "bad_arguments", name) from None
    ticket = _ticket = _ticket + 1  # A finalizer may draw the next one at any allocation.
    _calls.append("".join(_chunks((ticket, name, listed, keyed), 0)))
    waiting[ticket] = settle
    return ticket


def cancel(ticket: int) -> None:
    if waiting.pop(ticket, None):
        _cancelled.append(ticket)


def has_news() -> bool:
    """Whether a turn would tell the host, or could tell the guest, anything."""
    return bool(waiting or _cancelled)


def call_with(name: str, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
    outcome: dict[bool, Any] = {}
    queue(name, positional, named, outcome.__setitem__)
    while not outcome:
        take_turn(None)
    if True in outcome:
        return outcome[True]
    raise outcome.pop(False)  # Left there, it would keep the caller's frames and open files alive.


def call(name: str, /, **args: Any) -> Any:
    """Make one call and wait for it."""
    return call_with(name, (), args)


def take_turn(wait: float | None, kind: int = frames.TURN) -> None:
    """Send the queued calls and settle those that the host answers."""
    readings = clock.take_readings() if clock.readings else "[]"
    text = f"[{'null' if wait is None else wait},[{','.join(_calls)}],{_cancelled or '[]'},{readings}]"
    frame = _frame(kind, text)
    _calls.clear()
    _cancelled.clear()
    answer = _exchange(frame)
    position, end = 0, len(answer)
    settled = []
    try:
        while position < end:
            ticket, ok, size = RESULT.unpack_from(answer, position)
            position += 9 + size
            load = pickle.loads if size < _INBOX_BYTES else _load_large
            settled.append((ticket, ok, load(answer[position - size : position])))
    except MemoryError:
        _give_up_for_memory()
    for ticket, ok, value in settled:
        if settle := waiting.pop(ticket, None):
            settle(ok, value if ok else ToolError(*value))
        elif not ticket:  # A replay sends the next turn's clock readings as ticket 0.
            clock.play(value)


def _load_large(packed: memoryview) -> Any:
    with collector_paused():  # It would walk the half-built value again and again, and free nothing.
        return pickle.loads(packed)


def send_output(kind: int, data: bytes) -> None:
    _transfer(HEADER.pack(kind, 0, len(data)) + data, _inbox, 0, 0)


def send_outcome(value: Any, has_value: bool, error: dict[str, Any] | None) -> None:
    try:
        flat = flatten(value, _blobs)
    except MemoryError:
        raise
    except Exception:
        flat = _described(value)
    outcome = {"value": flat, "has_value": has_value, "error": error, "clock": clock.take_readings()}
    _transfer(_frame(frames.DONE, "".join(_chunks(outcome, 0))), _inbox, 0, 0)


def _described(value: Any) -> Any:
    for describe in (with_descriptions, repr):
        with suppress(Exception):
            return flatten(describe(value), _blobs)
    return object.__repr__(value)


def _frame(kind: int, text: str) -> bytes:
    global _blobs
    encoded = text.encode("utf-8", "surrogatepass")
    if not _blobs.parts:
        return HEADER.pack(kind, len(encoded), 0) + encoded
    blobs, _blobs = _blobs, Blobs()
    return b"".join([HEADER.pack(kind, len(encoded), blobs.size), encoded, *blobs.parts])


def _exchange(frame: bytes) -> memoryview:
    # A finalizer's call or output would go out of turn, or overwrite the answer.
    was_enabled = gc.isenabled()  # `collector_paused` would cost too much here.
    gc.disable()
    try:
        have = _transfer(frame, _inbox, 0, _INBOX_BYTES)
        while have < 4:
            have += _transfer(b"", _inbox, have, _INBOX_BYTES)
        end = LENGTH.unpack_from(_inbox)[0] + 4
        # A copy, since a finalizer may take a turn of its own while this answer is being read.
        return memoryview(_inbox[4:end]) if have == end else _receive_rest(have, end)
    finally:
        if was_enabled:
            gc.enable()


def _receive_rest(have: int, end: int) -> memoryview:
    try:
        rest = _allocate(end, _inbox[:have])
    except MemoryError:
        while have < end:
            have += _transfer(b"", _inbox, 0, _INBOX_BYTES)
        _give_up_for_memory()
    while have < end:
        have += _transfer(b"", rest, have, end)
    return memoryview(rest)[4:]


def _give_up_for_memory() -> NoReturn:
    """A result is lost, so the script must not get to catch this and carry on."""
    message = "A tool's result did not fit in the sandbox's memory. Fetch less at a time."
    send_outcome(None, False, {"kind": "memory", "message": message, "traceback": ""})
    while True:
        _transfer(b"", _inbox, 0, _INBOX_BYTES)
