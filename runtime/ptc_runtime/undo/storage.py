"""Append-only private files that a kill or a full disk can't leave half-written."""

import fcntl
import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ptc_runtime.errors import PtcError
from ptc_runtime.files.disk import blocks_of, write_all
from ptc_runtime.sessions.log import cut_torn_line, is_torn, sync_file, sync_timer

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class AppendFile:
    """Opened at the first append. What is appended reaches the disk within about a second."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self._fd: int | None = None
        self._timer: threading.Timer | None = None

    def open(self) -> int:
        if self._fd is None:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            fd = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
            try:
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(fd)
                raise PtcError(f"The session is still running: {self.path} is in use.") from None
            self._fd, self.size = fd, self._whole_size(fd)
        return self._fd

    def append(self, blocks: Iterable[bytes]) -> int:
        """Add all of the blocks or none, and return where they start."""
        fd = self.open()
        start = self.size
        try:
            for block in blocks:
                write_all(fd, block, self.size)
                self.size += len(block)
        except BaseException:
            self.cut(start)
            raise
        if self._timer is None:
            timer = self._timer = sync_timer(self._sync)
            timer.start()
        return start

    def cut(self, size: int) -> None:
        self.size = size
        os.ftruncate(self.open(), size)

    def blocks(self, start: int, size: int) -> Iterator[bytes]:
        if size:
            with open(self.path, "rb", buffering=0) as file:
                yield from blocks_of(file.fileno(), start, size)

    def close(self, sync: bool = True) -> None:
        if (timer := self._timer) is not None:
            timer.cancel()
            self._timer = None
            if sync:
                self._sync()
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def _whole_size(self, fd: int) -> int:
        return os.fstat(fd).st_size

    def _sync(self) -> None:
        self._timer = None
        with suppress(OSError):
            sync_file(self.path)


class RecordFile(AppendFile):
    """One JSON array a line. A torn last line is ignored, and cut off before the next append."""

    def add(self, *records: Any) -> None:
        self.append(["".join([_encode(record) + "\n" for record in records]).encode()])

    def records(self, start: int = 0) -> Iterator[tuple[Any, int]]:
        """Each record from byte `start` on, with the position after it."""
        with suppress(FileNotFoundError), open(self.path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            file.seek(start)
            for line in file:
                if is_torn(line, start + len(line) == size):
                    return
                try:
                    record = json.loads(line)
                except ValueError:
                    raise PtcError(f"{self.path} is damaged at byte {start}.") from None
                yield record, (start := start + len(line))

    def _whole_size(self, fd: int) -> int:
        return cut_torn_line(fd)
