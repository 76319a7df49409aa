"""Frames on the socket between the host and a worker."""

import asyncio
import select
import socket
import struct
from collections.abc import Callable, Iterator

from ptc_guest import frames
from ptc_guest.frames import HEADER, LENGTH
from ptc_sandbox.mailbox import Mailbox
from ptc_sandbox.messages import Stopped
from ptc_sandbox.packing import LONG, Packed
from ptc_sandbox.patience import Patience, give_way, poller

_CHUNK = 65_536
_MOST_PAUSES = 30_000  # about ten seconds, like a send on the socket
_SEND_TIMEOUT = struct.pack("ll", 10, 0)
WORKER_DIED = "The sandbox's worker process died."


async def readable(connection: socket.socket, seconds: float) -> bool:
    loop = asyncio.get_running_loop()
    woken: asyncio.Future[bool] = loop.create_future()

    def wake(ready: bool) -> None:
        if not woken.done():
            woken.set_result(ready)

    descriptor = connection.fileno()
    loop.add_reader(descriptor, wake, True)
    timer = loop.call_later(min(seconds, 1e6), wake, False)
    try:
        return await woken
    finally:
        timer.cancel()
        loop.remove_reader(descriptor)


def _has_hung_up(poll: Callable[[float], list[tuple[int, int]]]) -> bool:
    return any(events & select.POLLHUP for _, events in poll(0))


class Channel:
    def __init__(self, connection: socket.socket, mailbox: Mailbox) -> None:
        connection.setblocking(True)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, _SEND_TIMEOUT)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 << 20)
        self.connection = connection
        self._incoming, self._outgoing = mailbox.to_host.borrow(), mailbox.to_worker.borrow()
        self.patience = Patience(connection, self._incoming)
        self._came_by_mail = False
        self._glance = poller(connection)  # its own, since two threads can't share one
        self._partial = bytearray()
        self._needed = 0

    def send(self, parts: list[Packed]) -> None:
        size = sum(map(len, parts))
        try:
            if size < LONG:
                frame = b"".join([LENGTH.pack(size), *parts])  # type: ignore[list-item]  # no LongPickle
                # A turn that came by mail shows that both sides have a core, so posting won't have to wait.
                if not (self._came_by_mail and self._outgoing.post(frame, self._wait_for_reader)):
                    self.connection.sendall(frame, socket.MSG_NOSIGNAL)
            else:
                for part in (LENGTH.pack(size), *parts):
                    for piece in (part,) if isinstance(part, bytes) else part:
                        self.connection.sendall(piece, socket.MSG_NOSIGNAL)
        except OSError:
            raise Stopped("crash", WORKER_DIED) from None

    def read(self) -> Iterator[tuple[int, bytes, bytes | memoryview]]:
        """The kind, JSON and blobs of each frame that is complete after one read. Never blocks."""
        data: bytes | bytearray = self.patience.take_letter()
        self._came_by_mail = bool(data)
        try:
            data = data or self.connection.recv(_CHUNK * (4 if self._needed else 1), socket.MSG_DONTWAIT)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            raise Stopped("crash", WORKER_DIED)
        if self._partial:
            self._partial += data
            if len(self._partial) < self._needed:
                return
            data, self._partial, self._needed = self._partial, bytearray(), 0
        start, size = 0, len(data)
        while size - start >= HEADER.size:
            kind, json_size, blob_size = HEADER.unpack_from(data, start)
            if json_size > frames.MAX_JSON or blob_size > frames.MAX_FRAME:
                raise Stopped(
                    "limit", "The script sent over 256 MiB of values, or 1 GiB of text or bytes, at once."
                )
            middle = start + HEADER.size + json_size
            if middle + blob_size > size:
                self._needed = middle + blob_size - start
                break
            text = bytes(data[start + HEADER.size : middle])
            start = middle + blob_size
            yield kind, text, memoryview(data)[middle:start] if blob_size else b""
        if start < size:
            self._partial = bytearray(data[start:])

    def _wait_for_reader(self, times: int) -> None:
        if times > _MOST_PAUSES or _has_hung_up(self.patience.poll):
            raise Stopped("crash", WORKER_DIED)
        give_way(times)

    def has_data(self) -> bool:
        return bool(self._glance(0))

    def hung_up(self) -> bool:
        return _has_hung_up(self._glance)

    def close(self) -> None:
        self._incoming.give_back()
        self._outgoing.give_back()
        self.connection.close()
