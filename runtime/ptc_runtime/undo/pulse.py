"""Keeps the time until which programs ran, so that a later change is not taken for theirs."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_BEAT_SECONDS = 0.02
# A program dies a moment after its host does, and the last beat may have come late.
_AFTER_A_BEAT_NS = 120_000_000


class Pulse:
    """The time is also a file's mtime, where it outlasts a kill."""

    def __init__(self, path: Path) -> None:
        self.idle_since_ns: int | None = None
        self._path = path
        self._lock = threading.Lock()
        self._stopped = threading.Event()

    def start(self, on_idle: Callable[[], object]) -> None:
        """`on_idle` is called at each beat while no program runs."""
        self._path.touch()
        self.set_running(True)
        self._stopped = stopped = threading.Event()
        threading.Thread(target=self._beat, args=(stopped, on_idle), name="ptc-undo", daemon=True).start()

    def set_running(self, running: bool) -> None:
        with self._lock:
            self.idle_since_ns = None if running else self.idle_since_ns or time.time_ns()
            self._store()

    def pause(self) -> None:
        self._stopped.set()

    def stop(self) -> None:
        self.pause()
        self._path.unlink(missing_ok=True)

    def load(self) -> bool:
        """Take over from a process that died while watching, if there was one."""
        with suppress(FileNotFoundError):
            self.idle_since_ns = self._path.stat().st_mtime_ns
        return self.idle_since_ns is not None

    def _store(self) -> None:
        until = self.idle_since_ns or time.time_ns() + _AFTER_A_BEAT_NS
        with suppress(OSError):
            os.utime(self._path, ns=(until, until))

    def _beat(self, stopped: threading.Event, on_idle: Callable[[], object]) -> None:
        while not stopped.wait(_BEAT_SECONDS):
            if self.idle_since_ns is not None:
                on_idle()
            else:
                with self._lock:
                    self._store()
