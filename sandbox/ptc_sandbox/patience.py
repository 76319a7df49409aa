"""Polls a socket for a moment before its reader blocks: waking a process costs more than a call."""

import os
import select
import socket
from collections.abc import Callable
from time import perf_counter

_WINDOW_SECONDS = 0.0003
_MOST_SKIPS = 64
_HAS_SPARE_CORE = len(os.sched_getaffinity(0)) > 1


def poller(connection: socket.socket) -> Callable[[float], list[tuple[int, int]]]:
    """A function that waits so many milliseconds for the socket to be readable."""
    watched = select.poll()
    watched.register(connection, select.POLLIN)
    return watched.poll


class Patience:
    """Backs off while polling doesn't pay, as with slow tools or too few cores."""

    def __init__(self, connection: socket.socket) -> None:
        self.poll = poller(connection)
        self._skips = 0
        self._penalty = 0

    def spin(self) -> bool:
        """Whether the socket became readable within the window."""
        if self._skips or not _HAS_SPARE_CORE:
            self._skips = max(self._skips - 1, 0)
            return False
        poll = self.poll
        deadline = perf_counter() + _WINDOW_SECONDS
        while not poll(0):
            if perf_counter() > deadline:
                self._skips, self._penalty = self._penalty, min(self._penalty * 2 + 1, _MOST_SKIPS)
                return False
            os.sched_yield()
        self._penalty = 0
        return True
