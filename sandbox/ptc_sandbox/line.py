"""A worker's end of its connection to the host."""

import socket

from ptc_sandbox.mailbox import Buffer, Mailbox
from ptc_sandbox.patience import Patience, give_way

_UNSHARED = Mailbox.over(None)


class Line:
    def __init__(self, connection: socket.socket, mailbox: Mailbox = _UNSHARED) -> None:
        self.connection = connection
        self._outgoing = mailbox.to_host
        self._patience = Patience(connection, mailbox.to_worker)
        self._has_sent_output = False

    def transfer(self, data: Buffer, room: memoryview) -> int:
        """Send `data`; then, if there is room, wait for bytes and count them. EOFError means no host."""
        if not room:
            self._has_sent_output = True
            self.connection.sendall(data)
            return 0
        if data:
            # A letter would overtake output that is still in the socket.
            if self._has_sent_output or not self._outgoing.post(data, give_way):
                self.connection.sendall(data)
            self._has_sent_output = False
            if self._patience.spin() and (letter := self._patience.take_letter()):
                room[: len(letter)] = letter
                return len(letter)
        if received := self.connection.recv_into(room):
            return received
        raise EOFError
