"""The append-only JSONL file of one session. docs/sessions.md describes its events."""

import contextlib
import fcntl
import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from ptc_runtime.errors import PtcError
from ptc_runtime.sessions.redaction import markers_for

if TYPE_CHECKING:
    from ptc_runtime.sessions.recorder import Recorder

VERSION = 1
LOG_NAME = "log.jsonl"
SYNC_SECONDS = 1.0
Event = dict[str, Any]

_BUFFER_BYTES = 65_536
_ON_OFFER = "idle"
_LOCK_ATTEMPTS = 10
_ATTEMPTS_AFTER_ASKING = 1000
_encode_quickly = msgspec.json.Encoder().encode
_decode_quickly = msgspec.json.Decoder().decode


class DamagedLog(PtcError):
    """A line other than the last is no event."""


@contextlib.contextmanager
def reporting_damage(folder: Path, *also: type[Exception]) -> Iterator[None]:
    """Around code that takes events apart: a line can be JSON and still lack a field."""
    faults: tuple[type[Exception], ...] = (LookupError, TypeError, AttributeError, *also)
    try:
        yield
    except faults as error:
        raise PtcError(f"The log of session {folder.name} is damaged ({error!r})") from None


class SessionLog:
    """Holds the session's lock while it is open. `listeners` get each event, on any thread."""

    def __init__(self, folder: Path, secrets: Iterable[str] = ()) -> None:
        self.folder = folder
        self.id = folder.name
        self.listeners: list[Callable[[Event], None]] = []
        self.markers = markers_for(secrets, self.id)
        self._lock = threading.Lock()
        self._buffer = bytearray()
        self._timer: threading.Timer | None = None
        self._descriptor = os.open(folder / LOG_NAME, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            self._take_lock()
            self.earlier_bytes = cut_torn_line(self._descriptor)
        except BaseException:
            os.close(self._descriptor)
            raise

    def recorder(self) -> Recorder:
        from ptc_runtime.sessions.recorder import Recorder

        return Recorder(self)

    def write(self, event: Event, now: bool = True) -> None:
        """With `now` false the event may wait in memory for the next one, or for a second."""
        event["time"] = round(time.time(), 6)
        line = encode(event)
        for secret, marker in self.markers:
            line = line.replace(secret, marker)
        self.write_line(line, now)
        for listener in self.listeners:
            listener(event)

    def write_line(self, line: bytes, now: bool = False) -> None:
        """For the events that only a replay reads: they hold no text, and listeners don't get them."""
        with self._lock:
            self._buffer += line + b"\n"
            if self._timer is None and self._descriptor >= 0:
                self._timer = sync_timer(self._sync)
                self._timer.start()
            if now or len(self._buffer) > _BUFFER_BYTES:
                self._drain()

    def flush(self) -> None:
        with self._lock:
            self._drain()

    def close(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            if self._descriptor >= 0:
                try:
                    self._drain()
                finally:
                    os.close(self._descriptor)
                    self._descriptor = -1

    @contextlib.contextmanager
    def on_offer(self) -> Iterator[Callable[[], bool]]:
        """For an idle holder. The function tells whether another process waits for it to close the log."""
        marker = self.folder / _ON_OFFER
        with contextlib.suppress(OSError):
            marker.touch()
        try:
            yield lambda: not marker.exists()
        finally:
            marker.unlink(missing_ok=True)

    def _take_lock(self) -> None:
        attempts = _LOCK_ATTEMPTS  # `is_in_use` holds it for a moment
        with contextlib.suppress(OSError):
            (self.folder / _ON_OFFER).unlink()
            attempts = _ATTEMPTS_AFTER_ASKING
        for _ in range(attempts):
            with contextlib.suppress(BlockingIOError):
                return fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.01)
        raise PtcError(f"Session {self.id} is in use by another process")

    def _drain(self) -> None:
        while self._buffer and self._descriptor >= 0:
            del self._buffer[: os.write(self._descriptor, self._buffer)]

    def _sync(self) -> None:
        with contextlib.suppress(OSError):  # The next intent reports a full disk.
            with self._lock:
                self._timer = None
                self._drain()
            sync_file(self.folder / LOG_NAME)


def sync_timer(sync: Callable[[], None]) -> threading.Timer:
    """Not started, so that its owner can note it before it fires."""
    timer = threading.Timer(SYNC_SECONDS, sync)
    timer.daemon = True
    return timer


def sync_file(path: Path) -> None:
    """Through a descriptor of its own, since the writer may close theirs meanwhile."""
    with open(path, "rb", buffering=0) as file:
        os.fsync(file.fileno())


def cut_torn_line(descriptor: int) -> int:
    """Returns the size that is left."""
    size = os.fstat(descriptor).st_size
    end = _after_last_newline(descriptor, size)
    if end and end == size:
        start = _after_last_newline(descriptor, end - 1)
        if start and not is_json(os.pread(descriptor, end - start, start)):
            end = start
    if end < size:
        os.ftruncate(descriptor, end)
    return end


def _after_last_newline(descriptor: int, end: int) -> int:
    while end:
        start = max(0, end - _BUFFER_BYTES)
        end = start + os.pread(descriptor, end - start, start).rfind(b"\n") + 1
        if end > start:
            break
    return end


def is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except RecursionError:
        pass
    except ValueError:
        return False
    return True


def is_torn(line: bytes, is_last: bool) -> bool:
    """Whether a crash spoilt this last line. A power cut can leave its end and lose its middle."""
    return line[-1] != ord("\n") or (is_last and not is_json(line))


def is_in_use(folder: Path) -> bool:
    with open(folder / LOG_NAME, "rb", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def encode(event: Any) -> bytes:
    try:
        return _encode_quickly(event)
    except UnicodeError:  # a lone surrogate, as in the name of a file that is not UTF-8
        text = json.dumps(event, ensure_ascii=False, separators=(",", ":"))
        return text.encode("utf-8", "backslashreplace")


def read_lines(folder: Path, start: int = 0, end: int | None = None) -> Iterator[tuple[int, bytes]]:
    """Each line with its position in the file. A last line that a crash cut short is left out."""
    with open(folder / LOG_NAME, "rb") as lines:
        size = os.fstat(lines.fileno()).st_size
        lines.seek(start)
        for line in lines:
            if (end is not None and start >= end) or is_torn(line, start + len(line) == size):
                return
            yield start, line
            start += len(line)


def decode(line: bytes, folder: Path, position: int) -> Event:
    try:
        event = _decode_quickly(line)
    except ValueError, RecursionError:
        try:
            event = json.loads(line)
        except ValueError, RecursionError:
            event = None
    if type(event) is not dict or "type" not in event:
        raise DamagedLog(f"{folder / LOG_NAME} is damaged at byte {position:,}")
    if position == 0 and event.get("version", 0) > VERSION:
        raise PtcError(f"Session {folder.name} was written by a newer ptc. Upgrade to open it.")
    return event


def read_events(folder: Path, without: Iterable[str] = ("turn", "clock")) -> Iterator[Event]:
    """By default, without the events that only a replay needs."""
    skipped = tuple(b'{"type":"%s"' % kind.encode() for kind in without)
    for position, line in read_lines(folder):
        if not line.startswith(skipped):
            yield decode(line, folder, position)
