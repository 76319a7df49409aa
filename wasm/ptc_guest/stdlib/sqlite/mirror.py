"""Keeps a database in memory in step with its file.

Each connection has its own copy, in SQLite's memory file system. With cache spilling off, that copy
holds only what is committed, so it can be saved at any time, even during a transaction.
"""

import _sqlite3
import os
import weakref
import zlib
from sqlite3 import OperationalError
from typing import Any

from ptc_guest import link
from ptc_guest.stdlib.files import gate
from ptc_guest.stdlib.sqlite import dates, journals

EMPTY = "file:mirror?vfs=memdb"
# A save writes the whole file. Once a run has spent this on them, commits have to earn the next one,
# which each does where the database is small.
_BYTES_A_RUN = 64 << 20
_BYTES_A_COMMIT = 256 << 10
_Base: Any = _sqlite3.Connection

mirrors: weakref.WeakSet[Mirror] = weakref.WeakSet()


def write_image(path: str, image: bytes) -> None:
    if len(image) <= gate.LARGEST_PIECE:
        with open(path, "wb") as file:
            file.write(image)
        return
    # It takes several calls, and half a database is none.
    partial = f"{path}-partial"
    try:
        with open(partial, "wb") as file:
            file.write(image)
        os.chmod(partial, os.stat(path).st_mode)
        os.replace(partial, path)
    except OSError:
        if os.path.exists(partial):
            os.unlink(partial)
        raise


def run(connection: Any, sql: str, parameters: Any = ()) -> Any:
    """Runs a statement that no mirror hears of."""
    return _sqlite3.Cursor(connection).execute(sql, parameters)


def serialized(connection: Any, schema: str) -> bytes:
    try:
        image: bytes = _Base.serialize(connection, name=schema)
    except OperationalError:
        # It fails in the same way for a database that is empty and for one that there is no room to copy.
        if not connection.in_transaction and run(connection, f'PRAGMA "{schema}".page_count').fetchone()[0]:
            raise MemoryError from None
        return b""
    return image


class Mirror:
    def __init__(self, connection: Any, schema: str, path: str, read_only: bool) -> None:
        self.path = path
        self.schema = schema
        # Whether this connection's open transaction has written.
        self.locked = False
        self._connection = weakref.ref(connection)
        # Keeps a dropped connection alive until what it committed is saved.
        self._unsaved_connection: Any = None
        self.writable = not read_only
        self._written = False
        self._credit = _BYTES_A_RUN
        self._is_grouping = False
        self._uses_wal = False
        self._version: journals.Version = ()
        self._fingerprint = _fingerprint(b"")
        self._seen = -1
        self._failure: Exception | None = None
        self._load(first=True)
        mirrors.add(self)

    def before_statement(self, writes: bool, in_transaction: bool) -> None:
        if self._failure:
            failure, self._failure = self._failure, None
            raise failure
        if len(mirrors) > 1:
            self._yield_to_others(writes)
        if not in_transaction:
            self.locked = False
        if not self.locked and self._seen != gate.changes:
            self._refresh(in_transaction)
        if writes:
            self._check_writable()
            self._written = True

    def committed(self) -> None:
        self.locked = False
        if self._written:
            self._credit = min(self._credit + _BYTES_A_COMMIT, _BYTES_A_RUN)
            if self._credit >= 0:
                self.save()
                self._credit -= self._fingerprint[0]
                return
            if not self._is_grouping:
                self._is_grouping = True
                link.call("fs.grouping", path=gate.shorten(self.path))
            self.save_later()

    def save_later(self) -> None:
        self._unsaved_connection = self._connection()
        gate.unsaved[self] = None

    def end_run(self) -> None:
        self._credit, self._is_grouping = _BYTES_A_RUN, False
        self.save()
        self._written = self.locked

    def save(self) -> None:
        connection = self._connection()
        gate.unsaved.pop(self, None)
        self._unsaved_connection = None
        if self._failure:
            failure, self._failure = self._failure, None
            raise failure
        if not self._written or connection is None:
            return
        image = serialized(connection, self.schema)
        fingerprint = _fingerprint(image)
        if fingerprint == self._fingerprint:
            return
        if not image:
            raise MemoryError
        try:
            if self._seen != gate.changes and journals.version(self.path, self._uses_wal) != self._version:
                raise OperationalError(
                    f"database is locked: {gate.shorten(self.path)} was changed or removed meanwhile, "
                    "so this connection's latest changes are not saved"
                )
            write_image(
                self.path,
                b"".join((image[:18], b"\2\2", memoryview(image)[20:])) if self._uses_wal else image,
            )
            self._version = journals.version(self.path, self._uses_wal)
        except (OSError, OperationalError) as failure:
            # The next statement goes back to what the file holds.
            self._fingerprint, self._version, self._seen = fingerprint, (), -1
            if isinstance(failure, OperationalError):
                raise
            problem = (
                "attempt to write a readonly database"
                if isinstance(failure, PermissionError)
                else "disk I/O error"
            )
            raise OperationalError(f"{problem} ({failure.strerror})") from None
        self._fingerprint, self._seen = fingerprint, gate.changes

    def save_quietly(self) -> None:
        try:
            self.save()
        except OperationalError as failure:
            self._failure = failure
            # So that the end of the run can report it.
            self._unsaved_connection = self._connection()

    def _yield_to_others(self, writes: bool) -> None:
        for other in list(mirrors):
            if other is not self and other.path == self.path:
                if other in gate.unsaved:
                    other.save_quietly()
                connection = other._connection()
                if writes and other.locked and connection and connection.in_transaction:
                    raise OperationalError("database is locked")

    def _check_writable(self) -> None:
        if not self.writable or self._version[:1] == (None,):
            raise OperationalError("attempt to write a readonly database")
        if self._uses_wal and self._version[1:] != (None,):
            raise OperationalError(
                f"database is locked: {gate.shorten(self.path)}-wal shows that a program has it open, "
                "or had. A script can read it. To write, end that program, or query the database once "
                "with a program run by bash."
            )

    def _refresh(self, in_transaction: bool) -> None:
        try:
            found = journals.version(self.path, self._uses_wal)
            if found[0] is None:
                self._version = found
            elif found != self._version and in_transaction:
                raise OperationalError("database is locked: it was changed during this transaction")
            elif found != self._version:
                self._load(first=False)
        except OSError as failure:
            raise OperationalError(f"disk I/O error ({failure.strerror})") from None
        self._seen = gate.changes

    def _load(self, first: bool) -> None:
        connection = self._connection()
        self._version = journals.version(self.path, uses_wal=True)
        image = journals.read_committed(self.path)
        self._uses_wal = journals.is_wal(image)
        if self._uses_wal:
            image[18:20] = b"\1\1"  # The memory file system has no write-ahead log.
        else:
            self._version = self._version[:1]
        self._fingerprint = _fingerprint(image)
        if first and image:
            _Base.deserialize(connection, image, name=self.schema)
        elif not first:
            self._reload(connection, image)
        if image:
            dates.after_loading(connection, self.schema)
        self._seen = gate.changes

    def _reload(self, connection: Any, image: bytearray) -> None:
        """A backup refuses while a cursor is still reading, where `deserialize` would pull its pages away."""
        if self.schema != "main":
            raise OperationalError(
                f"attached database {self.schema} was changed by something else: attach it again"
            )
        source = _Base(EMPTY, uri=True)
        try:
            if image:
                source.deserialize(image)
            source.backup(connection)
        finally:
            source.close()
        self._fingerprint = _fingerprint(serialized(connection, self.schema))


def _fingerprint(image: bytes | bytearray) -> tuple[int, bytes, int]:
    """The header has SQLite's count of changes."""
    return len(image), bytes(image[:100]), zlib.crc32(image)
