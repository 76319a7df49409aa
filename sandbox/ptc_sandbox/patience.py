"""Polls for a moment before a reader blocks: waking a process costs more than a call."""

import os
import select
import socket
from collections.abc import Callable
from time import perf_counter, sleep

from ptc_sandbox.mailbox import Slot

_WINDOW_SECONDS = 0.0003
_MOST_SKIPS = 64
_YIELDS_BEFORE_SLEEPING = 100
_HAS_SPARE_CORE = len(os.sched_getaffinity(0)) > 1


def poller(connection: socket.socket) -> Callable[[float], list[tuple[int, int]]]:
    """A function that waits so many milliseconds for the socket to be readable."""
    watched = select.poll()
    watched.register(connection, select.POLLIN)
    return watched.poll


def give_way(times: int) -> None:
    """For a sender whose reader is listening, but has lost its core or waits for the interpreter."""
    if times < _YIELDS_BEFORE_SLEEPING:
        os.sched_yield()
    else:
        sleep(_WINDOW_SECONDS)


class Patience:
    """Backs off while polling doesn't pay, as with slow tools or too few cores."""

    def __init__(self, connection: socket.socket, incoming: Slot) -> None:
        self.poll = poller(connection)
        self._incoming = incoming
        self._letter = b""
        # While frames come by the socket, cores may be short, so it gives way at every look.
        self._gets_letters = False
        self._skips = 0
        self._penalty = 0

    def spin(self) -> bool:
        """Whether a letter came, or the socket became readable, within the window."""
        if self._skips or not _HAS_SPARE_CORE:
            self._skips = max(self._skips - 1, 0)
            return False
        incoming, poll = self._incoming, self.poll
        ticket = incoming.listen()
        try:
            deadline = perf_counter() + _WINDOW_SECONDS
            while not (letter := incoming.look(ticket, self._gets_letters)) and not poll(0):
                if perf_counter() > deadline:
                    self._skips, self._penalty = self._penalty, min(self._penalty * 2 + 1, _MOST_SKIPS)
                    return False
                os.sched_yield()
        finally:
            incoming.stop_listening(ticket)
        self._letter, self._gets_letters, self._penalty = letter, bool(letter), 0
        return True

    def take_letter(self) -> bytes:
        letter, self._letter = self._letter, b""
        return letter
