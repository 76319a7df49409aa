"""Memory shared by host and worker, through which a short frame goes when its reader is polling.

That spares the system calls of a socket. The socket remains for all else, and for whenever a reader
has stopped listening.
"""

import mmap
import os
from collections.abc import Callable
from typing import NamedTuple

from ptc_sandbox.confine.kernel import memory_file

_SLOT_BYTES = 16_384
_LETTER_AT = 128
# 32-bit words. The reader writes the first pair and the sender the second, each in its own cache line.
_LISTENING, _TAKEN, _POSTED, _SIZE = 0, 1, 16, 17
_LOOKS = (None,) * 400  # about 10 microseconds
_GLANCE = (None,)
# A letter must be seen before the word that announces it, and Python has no fence to ask for that.
_STORES_KEEP_ORDER = os.uname().machine == "x86_64"

Buffer = bytes | bytearray | memoryview


class Slot:
    """One direction. The reader listens under an odd ticket, and alone decides whether it took a letter.

    The other side may write anything here. That can garble its own frames, which are untrusted anyway.
    """

    def __init__(self, memory: memoryview) -> None:
        self._use(memory)

    def _use(self, memory: memoryview) -> None:
        self._memory = memory
        self._words, self._letter = memory[:_LETTER_AT].cast("I"), memory[_LETTER_AT:]

    def borrow(self) -> Slot:
        """The same slot, for use with one worker, whose predecessor may have left either side listening."""
        self.stop_listening(self._words[_LISTENING] | 1)
        return Slot(self._memory)

    def give_back(self) -> None:
        """A thread that is still at work for a dead worker must not meet the next one here."""
        self._use(memoryview(bytearray(_SLOT_BYTES)))

    def listen(self) -> int:
        ticket = self._words[_LISTENING] = ((self._words[_LISTENING] | 1) + 2) & 0xFFFFFFFF
        return ticket

    def look(self, ticket: int, linger: bool = True) -> bytes:
        """Watch for a moment, or just glance. Empty means that nothing came."""
        words = self._words
        for _ in _LOOKS if linger else _GLANCE:
            if words[_POSTED] == ticket:
                letter = self._letter[: words[_SIZE]].tobytes()
                words[_TAKEN] = ticket
                return letter
        return b""

    def stop_listening(self, ticket: int) -> None:
        if self._words[_LISTENING] == ticket:  # A thread left behind by an earlier run may be late.
            self._words[_LISTENING] = (ticket + 1) & 0xFFFFFFFF

    def post(self, letter: Buffer, pause: Callable[[int], object]) -> bool:
        """False means that it must go by the socket. `pause(times so far)` runs while the reader is slow."""
        words = self._words
        ticket, size = words[_LISTENING], len(letter)
        if not (ticket & 1 and size <= _SLOT_BYTES - _LETTER_AT and _STORES_KEEP_ORDER):
            return False
        self._letter[:size] = letter
        words[_SIZE] = size
        words[_POSTED] = ticket
        pauses = 0
        while True:
            for _ in _LOOKS:
                if words[_LISTENING] != ticket:
                    return words[_TAKEN] == ticket
            pause(pauses)
            pauses += 1


class Mailbox(NamedTuple):
    to_host: Slot
    to_worker: Slot

    @classmethod
    def over(cls, descriptor: int | None) -> Mailbox:
        """With no descriptor, it is one that nobody else sees."""
        size = 2 * _SLOT_BYTES
        memory = memoryview(
            bytearray(size) if descriptor is None else mmap.mmap(descriptor, size, trackfd=False)
        )
        return cls(Slot(memory[:_SLOT_BYTES]), Slot(memory[_SLOT_BYTES:]))


def mailbox_file() -> int | None:
    """A worker closes it before any script runs, so that nothing can shrink the file under the host."""
    try:
        return memory_file(bytes(2 * _SLOT_BYTES))
    except OSError:  # as under a low `ulimit -f`; the socket then carries everything
        return None
