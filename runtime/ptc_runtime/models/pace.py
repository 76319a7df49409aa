"""The request rate that all callers of one model share."""

import asyncio
import time


class Pace:
    def __init__(self, requests_per_minute: float | None) -> None:
        self._interval = 60 / requests_per_minute if requests_per_minute else 0.0
        self._next_start = 0.0

    def pause(self, seconds: float) -> None:
        """Hold back every caller, as `Retry-After` asks."""
        self._next_start = max(self._next_start, time.monotonic() + seconds)

    async def wait_turn(self) -> None:
        # No turn is booked ahead, so a pause also holds those who are already waiting.
        while (delay := self._next_start - time.monotonic()) > 0:
            await asyncio.sleep(delay)
        self._next_start = time.monotonic() + self._interval
