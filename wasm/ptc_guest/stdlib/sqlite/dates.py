"""Gives SQLite the script's time zone, and its clock, so that a replay stores the same timestamps."""

import _sqlite3
import datetime as dt
import functools
import re
import time
from contextlib import suppress
from typing import Any

_KEYWORDS = {"current_timestamp": "%Y-%m-%d %H:%M:%S", "current_date": "%Y-%m-%d", "current_time": "%H:%M:%S"}
_PLACE_OF_THE_TIME = {"date": 0, "time": 0, "datetime": 0, "julianday": 0, "unixepoch": 0, "strftime": 1}
_ASKS_FOR_NOW = re.compile(
    r"""['"]now['"]|\b(?:date|time|datetime|julianday|unixepoch)\(\s*\)|\bstrftime\(\s*'[^']*'\s*\)""",
    re.IGNORECASE,
)
# A modifier that is a parameter may be either word.
_MAY_NEED_ZONE = re.compile(
    r"""['"](?:localtime|utc)['"]|\b(?:date|time|datetime|julianday|unixepoch|strftime)\([^()]*,\s*[?:@$]""",
    re.IGNORECASE,
)
_NAMES_ITS_ZONE = re.compile(r"^now$|:[\d.]+\s*(?:z|[+-]\d\d:\d\d)\s*$", re.IGNORECASE)
_JULIAN_DAY_OF_1970 = 2440587.5
_MOST_ARGUMENTS = 16


def replace_keywords(connection: Any) -> None:
    for name, form in _KEYWORDS.items():
        connection.create_function(name, 0, functools.partial(_now, form), deterministic=True)


def before_statement(connection: Any, sql: str, writes: bool) -> None:
    """The replacements are slower than SQLite's own, so they wait for a statement that needs them."""
    if not connection._has_our_dates and _needs_ours(sql, writes):
        try:
            _replace_functions(connection, -1)
        except _sqlite3.OperationalError:  # While a statement is under way, they can only be overloaded.
            for count in range(_MOST_ARGUMENTS + 1):
                _replace_functions(connection, count)
        connection._has_our_dates = True


def after_loading(connection: Any, schema: str) -> None:
    """Defaults, views and triggers use these functions too."""
    with suppress(_sqlite3.DatabaseError):  # The script's first statement will report it.
        query = f'SELECT CAST(group_concat(sql) AS BLOB) FROM "{schema}".sqlite_master'
        definitions = _sqlite3.Cursor(connection).execute(query).fetchall()[0][0]
        before_statement(connection, (definitions or b"").decode("latin-1"), writes=False)


def _replace_functions(connection: Any, count: int) -> None:
    for name in _PLACE_OF_THE_TIME:
        connection.create_function(name, count, functools.partial(_evaluate, name), deterministic=True)


@functools.lru_cache(maxsize=256)
def _needs_ours(sql: str, writes: bool) -> bool:
    return bool(_MAY_NEED_ZONE.search(sql) or (writes and _ASKS_FOR_NOW.search(sql)))


def _now(form: str) -> str:
    return dt.datetime.now(dt.UTC).strftime(form)


@functools.cache
def _plain_connection() -> Any:
    return _sqlite3.Connection(":memory:", check_same_thread=False)


def _evaluate(name: str, *given: Any) -> Any:
    arguments, place = list(given), _PLACE_OF_THE_TIME[name]
    if len(given) == place or (len(given) > place and str(given[place]).lower() == "now"):
        arguments[place : place + 1] = [_now("%Y-%m-%d %H:%M:%S.%f")[:-3]]
    zone = "utc" if len(given) > place and _NAMES_ITS_ZONE.search(str(given[place])) else None
    for index in range(place + 1, len(arguments)):
        if (wanted := str(arguments[index]).lower()) in ("localtime", "utc"):
            if (day := _built_in("julianday", arguments[place:index])) is None:
                return None
            seconds = round((day - _JULIAN_DAY_OF_1970) * 86_400, 3)
            shift = _offset(seconds) if wanted == "localtime" else _shift_to_utc(seconds)
            arguments[index], zone = f"{0 if zone == wanted else shift:+} seconds", wanted
    return _built_in(name, arguments)


def _offset(seconds: float) -> int:
    return time.localtime(seconds).tm_gmtoff or 0


def _shift_to_utc(local: float) -> int:
    shift = 0
    for _ in range(3):  # The offset is that of the moment which is being looked for.
        shift = -_offset(local + shift)
    return shift


def _built_in(name: str, arguments: list[Any]) -> Any:
    query = f"SELECT {name}({', '.join('?' * len(arguments))})"
    return _plain_connection().execute(query, arguments).fetchone()[0]
