"""The host's handle on one sandbox's worker, and on the standby that can take its place."""

import asyncio
import contextlib
import os
import signal
import socket
import struct

from ptc_sandbox import forkserver
from ptc_sandbox.channel import Channel, readable
from ptc_sandbox.forkserver import MESSAGE
from ptc_sandbox.mailbox import Mailbox

_GREETING_SECONDS = 120
_CHECKPOINT_SECONDS = 5
_REPEAT_SECONDS = 0.05
_CREDENTIALS = struct.Struct("3i")


class Worker:
    """`runs` counts the runs whose variables it holds."""

    channel: Channel

    def __init__(self, control: socket.socket, mailbox: Mailbox) -> None:
        self._control = control
        self._mailbox = mailbox
        self._pid = 0
        self._checkpointed = 0
        self._promotions = 0
        self.runs = 0

    async def start(self) -> bool:
        """False means that the worker died first."""
        return await self._greeting()

    def commit(self) -> None:
        """Have the worker fork a standby with its present state."""
        self.runs += 1
        with contextlib.suppress(OSError):  # If it has died, the next run finds out.
            self.channel.connection.send(forkserver.COMMIT, socket.MSG_NOSIGNAL)

    async def roll_back(self) -> bool:
        """Kill the worker and let the standby take over. False means that there was none."""
        # Killing a worker that is still forking its standby would lose the last run's variables.
        while self._checkpointed < self.runs and await self._hear(_CHECKPOINT_SECONDS) is not None:
            pass
        self._kill()
        self._checkpointed = 0
        return self.runs > 0 and await self._promote()

    def catch_up(self) -> None:
        """Read the checkpoint reports that have come, so that they never fill the socket."""
        with contextlib.suppress(OSError):
            while self._checkpointed < self.runs and self._read() is not None:
                pass

    def close(self) -> None:
        self._kill()
        self._control.close()  # which ends the standby

    def let_go(self) -> None:
        self.channel.close()
        self._control.close()

    def _kill(self) -> None:
        if self._pid:
            # A dead worker's pid may be someone else's by now.
            if not self.channel.hung_up():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self._pid, signal.SIGKILL)
            self.channel.close()
            self._pid = 0

    def _tell(self, kind: int, number: int) -> bool:
        try:
            self._control.send(MESSAGE.pack(kind, number), socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
        except OSError:
            return False
        return True

    async def _promote(self) -> bool:
        number, pause = self._promotions, _REPEAT_SECONDS
        self._promotions += 1
        while self._tell(forkserver.PROMOTE, number) and pause < _GREETING_SECONDS:
            if await readable(self._control, pause) and await self._hear(0) is None:
                break
            if self._pid:
                return True
            pause *= 2
        return False

    async def _greeting(self) -> bool:
        while not self._pid:
            if await self._hear(_GREETING_SECONDS) is None:
                return False
        return True

    async def _hear(self, seconds: float) -> int | None:
        deadline = asyncio.get_running_loop().time() + seconds
        while True:
            try:
                return self._read()
            except BlockingIOError:
                if not await readable(self._control, deadline - asyncio.get_running_loop().time()):
                    return None
            except OSError:
                return None

    def _read(self) -> int | None:
        flags = socket.MSG_DONTWAIT | socket.MSG_CMSG_CLOEXEC
        message, extras, _, _ = self._control.recvmsg(MESSAGE.size, socket.CMSG_LEN(4), flags)
        connection = socket.socket(fileno=struct.unpack("i", extras[0][2])[0]) if extras else None
        heard: tuple[int | None, int] = MESSAGE.unpack(message) if len(message) == MESSAGE.size else (None, 0)
        kind, runs = heard
        if connection and kind == forkserver.HELLO and not self._pid:
            credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
            pid = _CREDENTIALS.unpack(credentials)[0]
            if pid > 1 and pid != os.getpid():
                self._pid, self.runs, self.channel = pid, runs, Channel(connection, self._mailbox)
                return kind
        if connection:
            connection.close()
            return None
        self._checkpointed = runs
        return kind
