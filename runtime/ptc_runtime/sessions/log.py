"""The append-only JSONL file of one session."""

from __future__ import annotations

import fcntl
import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptc_runtime.errors import PtcError

if TYPE_CHECKING:
    from ptc_runtime.sessions.recorder import Recorder

VERSION = 1
LOG_NAME = "log.jsonl"
Event = dict[str, Any]

_BUFFER_BYTES = 65_536
_SHORTEST_SECRET = 8
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class SessionLog:
    """Holds the session's lock while it is open. `listeners` get each event, on any thread."""

    def __init__(self, folder: Path, secrets: Iterable[str] = ()) -> None:
        self.folder = folder
        self.id = folder.name
        self.listeners: list[Callable[[Event], None]] = []
        self._secrets = [_encode(secret)[1:-1] for secret in secrets if len(secret) >= _SHORTEST_SECRET]
        self._lock = threading.Lock()
        self._buffer = bytearray()
        self._descriptor = os.open(folder / LOG_NAME, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._descriptor)
            raise PtcError(f"Session {self.id} is in use by another process") from None

    def recorder(self) -> Recorder:
        from ptc_runtime.sessions.recorder import Recorder

        return Recorder(self)

    def write(self, event: Event, now: bool = True) -> None:
        """With `now` false the event may wait in memory for the next one."""
        event["time"] = round(time.time(), 6)
        line = _encode(event)
        for secret in self._secrets:
            line = line.replace(secret, "[redacted]")
        with self._lock:
            self._buffer += f"{line}\n".encode("utf-8", "backslashreplace")
            if now or len(self._buffer) > _BUFFER_BYTES:
                self._drain()
        for listener in self.listeners:
            listener(event)

    def flush(self) -> None:
        with self._lock:
            self._drain()

    def close(self) -> None:
        with self._lock:
            if self._descriptor >= 0:
                try:
                    self._drain()
                finally:
                    os.close(self._descriptor)
                    self._descriptor = -1

    def _drain(self) -> None:
        while self._buffer and self._descriptor >= 0:
            del self._buffer[: os.write(self._descriptor, self._buffer)]


def read_events(folder: Path) -> Iterator[Event]:
    """A last line that a crash cut short is left out."""
    with open(folder / LOG_NAME, "rb") as lines:
        for number, line in enumerate(lines, 1):
            if not line.endswith(b"\n"):
                return
            try:
                event = json.loads(line)
            except ValueError:
                raise PtcError(f"Line {number} of {folder / LOG_NAME} is damaged") from None
            if number == 1 and event.get("version", 0) > VERSION:
                raise PtcError(f"Session {folder.name} was written by a newer ptc. Upgrade to open it.")
            yield event
