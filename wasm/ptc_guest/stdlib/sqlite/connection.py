"""A `sqlite3.Connection` that tells its mirrors of every statement."""

import _sqlite3
import functools
import os
import re
from collections.abc import Callable, Iterator
from sqlite3 import DatabaseError, OperationalError, complete_statement
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from ptc_guest.stdlib.sqlite import dates
from ptc_guest.stdlib.sqlite.mirror import EMPTY, Mirror, mirrors, run, serialized, write_image

_NOISE = re.compile(r"""--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]""", re.DOTALL)
_FIRST_WORD = re.compile(r"(?:[\s;]+|--[^\n]*|/\*.*?\*/)*+(\w*)", re.DOTALL)
_CHANGES_ROWS = re.compile(r"\b(insert|update|delete)\b|\breplace\s+into\b", re.IGNORECASE)
_STORED_PRAGMA = re.compile(
    r"(user_version|application_id|schema_version)\s*[=(]|vacuum|optimize", re.IGNORECASE
)
_TEMPORARY = re.compile(r"\s*create\s+temp", re.IGNORECASE)
_ATTACH = re.compile(r"\s+(?:database\s+)?(.+)\s+as\s+(\S+?)[\s;]*$", re.IGNORECASE | re.DOTALL)
_DETACH = re.compile(r"\s+(?:database\s+)?(\S+?)[\s;]*$", re.IGNORECASE)
_VACUUM_INTO = re.compile(r"\s+(?:(\w+)\s+)?into\s+(.+?)[\s;]*$", re.IGNORECASE | re.DOTALL)
_NAMES_A_FILE = re.compile(r"\b(attach|detach|vacuum)\b", re.IGNORECASE)
_QUOTES = "'\"`[]"
_READS = ("", "select", "values", "explain", "begin", "savepoint", "rollback")
_KINDS = {"commit": "commit", "end": "commit", "release": "commit", "attach": "attach", "detach": "detach"}


@functools.lru_cache(maxsize=256)
def _classify(sql: str) -> tuple[str, int]:
    """What a statement does to files, and where its first word ends."""
    found = _FIRST_WORD.match(sql)
    word, end = (found[1].lower(), found.end()) if found else ("", 0)
    if word == "with":
        writes = bool(_CHANGES_ROWS.search(_NOISE.sub("", sql)))
    elif word == "pragma":
        writes = bool(_STORED_PRAGMA.search(sql))
    elif word == "vacuum" and _VACUUM_INTO.match(sql, end):
        return "copy", end
    else:
        writes = word not in _READS and not _TEMPORARY.match(sql)
    return _KINDS.get(word, "write" if writes else "read"), end


def locate(database: Any, uri: bool) -> tuple[str, str]:
    """The file that a database name stands for, if any, and the mode in which to open it."""
    name, mode = os.fsdecode(database), "rwc"
    if uri and name.startswith("file:"):
        parts = urlsplit(name)
        options = dict(parse_qsl(parts.query))
        name, mode = (
            unquote(parts.path),
            "ro" if options.get("immutable") == "1" else options.get("mode", mode),
        )
        if options.get("vfs") == "memdb":
            mode = "memory"
    return ("", mode) if name in ("", ":memory:") or mode == "memory" else (os.path.realpath(name), mode)


class Cursor(_sqlite3.Cursor):
    connection: Any

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        kind, end = _classify(sql)
        if kind in ("attach", "detach", "copy"):
            super().execute("")
            if getattr(self.connection, f"_{kind}")(sql, end, parameters):
                return self
        return self._mirrored(kind, _sqlite3.Cursor.execute, sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> Any:
        return self._mirrored("write", _sqlite3.Cursor.executemany, sql, parameters)

    def executescript(self, script: str, /) -> Any:
        if not _NAMES_A_FILE.search(script):
            writes = any(_classify(part)[0] != "read" for part in _NOISE.sub(" ", script).split(";"))
            if self.connection.in_transaction:
                self._mirrored("commit", _sqlite3.Cursor.executescript, "")
            return self._mirrored("script" if writes else "read", _sqlite3.Cursor.executescript, script)
        self._mirrored("commit", _sqlite3.Cursor.executescript, "")
        level, self.connection.isolation_level = self.connection.isolation_level, None
        try:
            for statement in _statements(script):
                self.execute(statement).fetchall()
        finally:
            if level is not None:
                self.connection.isolation_level = level
        return self

    def _mirrored(self, kind: str, method: Any, *arguments: Any) -> Any:
        connection = self.connection
        dates.before_statement(connection, arguments[0], kind != "read")
        if not connection._mirrors:
            return method(self, *arguments)
        if self.description is not None:
            _sqlite3.Cursor.execute(self, "")  # Its earlier rows would stand in the way of a refresh.
        if kind != "commit":
            connection._prepare(kind != "read")
        try:
            return method(self, *arguments)
        finally:
            if kind != "read":
                connection._written(committed=kind == "script")
                if self.description is not None:
                    connection._save_later()  # With RETURNING, it commits when the last row is fetched.


def _statements(script: str) -> Iterator[str]:
    statement = ""
    for part in script.split(";"):
        statement += part + ";"
        if complete_statement(statement):
            yield statement
            statement = ""
    yield statement


class Connection(_sqlite3.Connection):
    _mirrors: tuple[Mirror, ...] = ()
    _has_our_dates = False

    def __init__(self, database: Any, *args: Any, uri: bool = False, **kwargs: Any) -> None:
        path, mode = locate(database, uri)
        if path:
            database = EMPTY
        elif not uri:
            database = ":memory:"
        # It would begin a transaction at once, and the file must be loaded first.
        autocommit = {"autocommit": kwargs.pop("autocommit")} if "autocommit" in kwargs else {}
        super().__init__(database, *args, uri=True, **kwargs)  # type: ignore[misc]
        run(self, "PRAGMA temp_store = MEMORY")
        # SQLite's own generator would repeat itself in every sandbox forked from one image.
        self.create_function("random", 0, lambda: int.from_bytes(os.urandom(8), signed=True))
        self.create_function("randomblob", 1, lambda size: os.urandom(max(1, int(size or 1))))
        dates.replace_keywords(self)
        if path:
            self._mirror("main", path, mode)
        for name, value in autocommit.items():
            setattr(self, name, value)

    def cursor(self, factory: Any = Cursor) -> Any:
        return super().cursor(factory)

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        return super().cursor(Cursor).execute(sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> Any:
        return super().cursor(Cursor).executemany(sql, parameters)

    def executescript(self, script: str, /) -> Any:
        return super().cursor(Cursor).executescript(script)

    def commit(self) -> None:
        super().commit()
        self._after_commit()

    def __exit__(self, *failure: Any) -> Any:
        super().__exit__(*failure)
        self._after_commit()
        return False

    def backup(self, target: Any, **options: Any) -> None:
        self._prepare(False)
        target._prepare(True)
        super().backup(target, **options)
        target._written()

    def blobopen(self, *args: Any, readonly: bool = False, **options: Any) -> Any:
        self._prepare(not readonly)
        self._save_later()
        return super().blobopen(*args, readonly=readonly, **options)

    def deserialize(self, data: Any, /, *, name: str = "main") -> None:
        self._leave(name, lambda: _sqlite3.Connection.deserialize(self, data, name=name))

    def close(self) -> None:
        closing, self._mirrors = self._mirrors, ()
        mirrors.difference_update(closing)
        try:
            for mirror in closing:
                mirror.save()
        finally:
            super().close()

    def _prepare(self, writes: bool) -> None:
        # With several files it is not known which one a statement writes.
        writable = [mirror for mirror in self._mirrors if mirror.writable] or self._mirrors
        for mirror in self._mirrors:
            mirror.before_statement(writes and mirror in writable, self.in_transaction)

    def _written(self, committed: bool = False) -> None:
        for mirror in self._mirrors:
            if committed or not self.in_transaction:
                mirror.committed()
            mirror.locked = self.in_transaction

    def _save_later(self) -> None:
        for mirror in self._mirrors:
            mirror.save_later()

    def _leave(self, schema: str, disconnect: Callable[[], object]) -> None:
        leaving = [mirror for mirror in self._mirrors if mirror.schema.lower() == schema.lower()]
        for mirror in leaving:
            mirror.save()
        disconnect()
        mirrors.difference_update(leaving)
        self._mirrors = tuple(mirror for mirror in self._mirrors if mirror not in leaving)

    def _after_commit(self) -> None:
        for mirror in self._mirrors:
            if mirror.locked:
                mirror.committed()

    def _mirror(self, schema: str, path: str, mode: str) -> None:
        try:
            if mode == "rwc" and not os.path.exists(path):
                open(path, "ab").close()
            self._mirrors += (Mirror(self, schema, path, read_only=mode == "ro"),)
        except OSError as failure:
            reason = f" ({failure.strerror})" if isinstance(failure, PermissionError) else ""
            raise OperationalError(f"unable to open database file{reason}") from None
        try:
            run(self, f'PRAGMA "{schema}".cache_spill = OFF')
        except DatabaseError:
            return  # The file is no database, which SQLite says at the first statement.

    def _attach(self, sql: str, start: int, parameters: Any) -> bool:
        if not (found := _ATTACH.match(sql, start)):
            raise OperationalError("write ATTACH as: ATTACH DATABASE 'file' AS name")
        path, mode = locate(self._evaluate(found[1], parameters), uri=True)
        if path:
            schema = found[2].strip(_QUOTES)
            run(self, "ATTACH ? AS ?", (EMPTY, schema))
            try:
                self._mirror(schema, path, mode)
            except OperationalError:
                run(self, "DETACH ?", (schema,))
                raise
        return bool(path)

    def _detach(self, sql: str, start: int, parameters: Any) -> bool:
        found = _DETACH.match(sql, start)
        self._leave(found[1].strip(_QUOTES) if found else "", lambda: run(self, sql, parameters))
        return True

    def _copy(self, sql: str, start: int, parameters: Any) -> bool:
        schema, target = _VACUUM_INTO.match(sql, start).groups("main")  # type: ignore[union-attr]
        path, _ = locate(self._evaluate(target, parameters), uri=True)
        self._prepare(False)
        with open(path, "ab") as file:
            if file.tell():
                raise OperationalError("output file already exists")
        write_image(path, serialized(self, schema))
        return True

    def _evaluate(self, expression: str, parameters: Any) -> Any:
        return run(self, f"SELECT {expression}", parameters).fetchone()[0]


def connect(database: Any, *args: Any, factory: Any = Connection, **kwargs: Any) -> Any:
    return factory(database, *args, **kwargs)
