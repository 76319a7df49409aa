"""One run as the host sees it: the guest's turns, its output, and the time that it has used."""

import asyncio
import contextlib
import pickle
import threading
from collections.abc import Callable
from time import monotonic
from typing import Any

from ptc_guest import frames
from ptc_sandbox.channel import WORKER_DIED, Channel, readable
from ptc_sandbox.messages import Done, Stopped, Turn, decode
from ptc_sandbox.packing import Packed

OutputSink = Callable[[str, bytes], None]
_LONGEST_HOLD_OF_THE_LOOP = 0.002


class Execution:
    """Used from the event loop or from a thread, but by one of them at a time."""

    def __init__(
        self, channel: Channel, timeout: float, output_mb: float, on_output: OutputSink | None
    ) -> None:
        self._channel = channel
        self._timeout = timeout
        self._output_mb = output_mb
        self._output_room = output_mb * 1_000_000
        self._on_output = on_output
        self._unspent = timeout
        self._deadline = monotonic() + timeout
        self._yielded = monotonic()
        self._reading = threading.Lock()  # A run may be abandoned while a thread reads.
        self.stdout = bytearray()
        self.stderr = bytearray()

    def begin(self, setup: dict[str, Any]) -> None:
        self.answer([pickle.dumps(setup, 5)])

    async def next(self, eager: bool) -> Turn | Done:
        """Wait for the guest. `eager` allows polling, which suits a host with nothing else to do."""
        while True:
            if eager and monotonic() - self._yielded > _LONGEST_HOLD_OF_THE_LOOP:
                await asyncio.sleep(0)
                self._yielded = monotonic()
            if not (self._channel.patience.spin() if eager else await self._is_ready_after_others()):
                await readable(self._channel.connection, self._time_left())
                self._yielded = monotonic()
            if message := self._take():
                return message

    async def _is_ready_after_others(self) -> bool:
        """The guest often answers while other runs have their turn, which is far cheaper than waiting."""
        await asyncio.sleep(0)
        return self._channel.has_data()

    def poll(self, seconds: float) -> Turn | Done | None:
        """As `next`, for a thread. None means that the guest is still busy."""
        patience = self._channel.patience
        while patience.spin() or patience.poll(seconds * 1000):
            if message := self._take():
                return message
        return None

    def has_spoken(self) -> bool:
        """For the thread that has the channel: whether `poll` has something to read."""
        return bool(self._channel.patience.poll(0))

    def answer(self, results: list[Packed]) -> None:
        """`results` alternates a RESULT header and its pickle."""
        self._channel.send(results)
        self._deadline = monotonic() + self._unspent

    def allow(self, seconds: float) -> None:
        """Start the script's time afresh, as after a replay."""
        self._unspent, self._deadline = seconds, monotonic() + seconds

    async def sleep(self, seconds: float) -> None:
        """Let time pass on the script's own account."""
        if await readable(self._channel.connection, min(seconds, self._unspent)):
            raise Stopped("crash", WORKER_DIED)
        self._time_left()
        self._unspent = self._deadline - monotonic()

    def check_worker(self) -> None:
        """A guest that waits for an answer has nothing to say, so any sign of life is its end."""
        if self._channel.has_data():
            raise Stopped("crash", WORKER_DIED)

    def check_alive(self) -> None:
        """For the loop, while a thread has the channel."""
        if self._channel.hung_up():
            raise Stopped("crash", WORKER_DIED)

    def abandon(self) -> None:
        """Keep what the guest wrote before it was stopped."""
        with contextlib.suppress(Stopped):
            for _ in range(16):
                if not self._channel.has_data() or self._read():
                    return

    def _time_left(self) -> float:
        left = self._deadline - monotonic()
        if left <= 0:
            raise Stopped("timeout", f"The script ran past its time limit of {self._timeout:g} s.")
        return left

    def _take(self) -> Turn | Done | None:
        message = self._read()
        if type(message) is not Done:
            self._unspent = self._time_left()
        return message

    def _read(self) -> Turn | Done | None:
        message = None
        with self._reading:
            for kind, text, blobs in self._channel.read():
                if message is not None:
                    raise Stopped("crash", "The sandbox spoke out of turn.")
                if kind == frames.STDOUT:
                    self._output("stdout", self.stdout, blobs)
                elif kind == frames.STDERR:
                    self._output("stderr", self.stderr, blobs)
                else:
                    message = decode(kind, text, blobs)
        return message

    def _output(self, stream: str, kept: bytearray, data: bytes | memoryview) -> None:
        fits = data if len(data) <= self._output_room else data[: max(int(self._output_room), 0)]
        self._output_room -= len(data)
        kept += fits
        if self._on_output:
            self._on_output(stream, bytes(fits))
        if self._output_room < 0:
            raise Stopped(
                "limit", f"The script printed more than {self._output_mb:g} MB. Write bulk data to a file."
            )
