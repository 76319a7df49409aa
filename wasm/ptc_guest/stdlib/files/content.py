"""The bytes behind an open file."""

import errno
import os
import stat
from typing import Any

from ptc_guest.stdlib.files import gate, status
from ptc_guest.stdlib.files.errors import error

FIRST_READ = 256 << 10
_SCATTERED_READ = 64 << 10
_STREAMING_READ = 1 << 20
# Each further read repeats this much, which shows whether the path still names the same content.
_OVERLAP = 64
# The io stack asks twice before it believes in the end. Whoever asks again is waiting for more.
_ENDS_TRUSTED = 2
MOST_HELD = 8 << 20

_held = 0


class Content:
    """Behaves as /dev/null. An `offset` of None is the end, and a negative `size` is all the rest."""

    path = ""
    seekable = True

    def read(self, offset: int, size: int) -> bytes:
        return b""

    def write(self, offset: int | None, data: Any) -> None:
        """May hold the data back until `save`."""

    def save(self) -> None:
        pass

    def end_of_write(self) -> int:
        """The position after the latest write."""
        return 0

    def truncate(self, size: int) -> None:
        pass

    def stat(self) -> os.stat_result:
        return status.made_up(stat.S_IFCHR | 0o666, id(self))

    def close(self) -> None:
        self.save()


class NamedFile(Content):
    """A file on the host, read ahead and written behind."""

    _window = b""
    _window_start = 0
    _window_seen = -1
    _window_ends_file = False
    _ends_trusted = 0
    _next_offset = -1

    _pending: bytearray | None = None
    _pending_start: int | None = None
    _emptied = False
    _end_of_write = 0
    _failure: OSError | None = None

    # Whether `path` is known to have no symbolic link or `..` in it.
    resolved = False

    def __init__(self, path: str, shown: Any) -> None:
        self.path = path
        self._shown = shown

    def open_for_reading(self) -> None:
        self._fetch(0, FIRST_READ)

    def empty(self) -> None:
        """The original stays whole until something can replace it, or could see that it is gone."""
        self._emptied = True
        gate.unsaved[self] = None
        self._invalidate()

    def read(self, offset: int, size: int) -> bytes:
        data = self._read_piece(offset, size)
        if len(data) == size or not data or self._window_is_last():
            return data
        pieces, count = [data], len(data)
        while data and count != size and not self._window_is_last():
            data = self._read_piece(offset + count, size - count if size > 0 else -1)
            pieces.append(data)
            count += len(data)
        return b"".join(pieces)

    def write(self, offset: int | None, data: Any) -> None:
        global _held
        if self._window_seen >= 0:
            self.forget()
        if len(data) >= MOST_HELD:
            if self._pending is not None:
                self.save()
            self._send(offset, data)
            return
        if not self._extend_pending(offset, data):
            if self._pending is not None or self._failure:
                self.save()
            if not gate.unsaved:
                _held = 0
            self._pending, self._pending_start = bytearray(data), offset
            gate.unsaved[self] = None
            forget_reads(self.path)
        _held += len(data)
        if _held > MOST_HELD:
            _held = 0
            self.save()
            gate.save_all()

    def save(self) -> None:
        if self._failure:
            failure, self._failure = self._failure, None
            raise failure
        if self._pending is not None or self._emptied:
            data, self._pending = self._pending, None
            self._send(0 if data is None else self._pending_start, data or b"")

    def save_quietly(self) -> None:
        try:
            self.save()
        except OSError as failure:
            self._failure = failure

    def end_of_write(self) -> int:
        self.save()
        return self._end_of_write

    def truncate(self, size: int) -> None:
        self.save()
        gate.change("fs.truncate", self.path, None, size=size)
        self._invalidate()

    def stat(self) -> os.stat_result:
        return status.of_path(self.path, self._shown)

    def whole(self) -> bytes | None:
        """The content, where that takes no call."""
        known = self._window_start == 0 and self._window_is_last() and not gate.unsaved
        return self._window if known else None

    def forget(self) -> None:
        """Drops what was read ahead."""
        self._window, self._window_ends_file, self._ends_trusted = b"", False, 0
        self._window_seen = self._next_offset = -1

    def _invalidate(self) -> None:
        self.forget()
        forget_reads(self.path)

    def _window_is_last(self) -> bool:
        return self._window_ends_file and self._window_seen == gate.changes

    def _read_piece(self, offset: int, size: int) -> bytes:
        # A reader in mid-stream keeps its read-ahead, as it would keep a buffer. Rereading asks again.
        continuing = offset == self._next_offset
        fresh = self._window_seen == gate.changes and (offset > 0 or self._next_offset < 0)
        skip = offset - self._window_start
        if skip == len(self._window) and fresh and self._ends_trusted:
            self._ends_trusted -= 1
            return b""
        if not (0 <= skip < len(self._window) and (continuing or fresh)):
            gate.save_all()
            continuing = offset == self._next_offset
            least = _STREAMING_READ if continuing else _SCATTERED_READ
            self._refill(offset, gate.LARGEST_PIECE if size < 0 else max(size, least), continuing)
            skip = offset - self._window_start
        data = self._window[skip:] if size < 0 else self._window[skip : skip + size]
        self._next_offset = offset + len(data)
        if not data:
            self._ends_trusted = 0
        return data

    def _refill(self, offset: int, size: int, continuing: bool) -> None:
        window, start, ended = self._window, self._window_start, self._window_ends_file
        overlap = window[-_OVERLAP:] if continuing and offset == start + len(window) else b""
        try:
            self._fetch(offset - len(overlap), min(size + len(overlap), gate.LARGEST_PIECE))
            if self._window.startswith(overlap):
                return
        except FileNotFoundError, NotADirectoryError:
            pass
        # Something else has removed or replaced the file. Only what was read of the old one is left.
        self._window, self._window_start, self._window_ends_file = window, start, ended
        if not ended or offset < start:
            self._window_seen = 0
            raise error(
                errno.ESTALE, self._shown, reason="The file was replaced or removed while it was read"
            )
        self._window_seen = gate.changes

    def _fetch(self, offset: int, size: int) -> None:
        self._window = gate.ask("fs.read", self.path, self._shown, offset=offset, size=size)
        self._window_start = offset
        self._window_seen = gate.changes
        self._window_ends_file = len(self._window) < size
        self._ends_trusted = _ENDS_TRUSTED if self._window_ends_file else 0

    def _extend_pending(self, offset: int | None, data: Any) -> bool:
        if self._pending is None or (offset is None) != (self._pending_start is None):
            return False
        skip = len(self._pending) if offset is None else offset - (self._pending_start or 0)
        if not 0 <= skip <= len(self._pending):
            return False
        self._pending[skip : skip + len(data)] = data
        return True

    def _send(self, offset: int | None, data: Any) -> None:
        gate.unsaved.pop(self, None)
        self._invalidate()
        done = 0
        if self._emptied:
            self._emptied = False
            first = b"" if offset else bytes(data[: gate.LARGEST_PIECE])
            gate.change("fs.write", self.path, None, data=first)
            done = self._end_of_write = len(first)
        for skip in range(done, len(data), gate.LARGEST_PIECE):
            piece = bytes(data[skip : skip + gate.LARGEST_PIECE])
            start = None if offset is None else offset + skip
            self._end_of_write = gate.change("fs.write_at", self.path, None, offset=start, data=piece)


# Those that have read anything, to be told of the script's own writes.
readers: set[NamedFile] = set()


def forget_reads(path: str) -> None:
    name = path.rpartition("/")[2]
    for file in [file for file in readers if file.path.endswith(name)]:
        if os.path.normpath(file.path) == os.path.normpath(path):
            file.forget()


class RandomBytes(Content):
    def read(self, offset: int, size: int) -> bytes:
        if size < 0:
            raise MemoryError
        return os.urandom(size)


class StandardStream(Content):
    """Descriptors 0, 1 and 2 are the script's own streams."""

    seekable = False

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def read(self, offset: int, size: int) -> bytes:
        binary = getattr(self._stream, "buffer", None)
        data: bytes = binary.read(size) if binary else self._stream.read(size).encode()
        return data

    def write(self, offset: int | None, data: Any) -> None:
        self._stream.flush()
        if binary := getattr(self._stream, "buffer", None):
            binary.write(bytes(data))
        else:
            self._stream.write(str(data, "utf-8", "replace"))
        self._stream.flush()

    def truncate(self, size: int) -> None:
        raise error(errno.EINVAL)

    def stat(self) -> os.stat_result:
        return status.made_up(stat.S_IFIFO | 0o600, id(self))
