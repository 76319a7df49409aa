"""Gives SQLite the script's clock, so that a replay stores the same timestamps."""

import _sqlite3
import datetime as dt
import functools
import re
from contextlib import suppress
from typing import Any

_KEYWORDS = {"current_timestamp": "%Y-%m-%d %H:%M:%S", "current_date": "%Y-%m-%d", "current_time": "%H:%M:%S"}
_PLACE_OF_THE_TIME = {"date": 0, "time": 0, "datetime": 0, "julianday": 0, "unixepoch": 0, "strftime": 1}
_ASKS_FOR_NOW = re.compile(
    r"""['"]now['"]|\b(?:date|time|datetime|julianday|unixepoch)\(\s*\)|\bstrftime\(\s*'[^']*'\s*\)""",
    re.IGNORECASE,
)


def replace_keywords(connection: Any) -> None:
    for name, form in _KEYWORDS.items():
        connection.create_function(name, 0, functools.partial(_now, form), deterministic=True)


def before_writing(connection: Any, sql: str) -> None:
    """The replacements are slower than SQLite's own, so they wait for a change that needs them."""
    if not connection._has_our_dates and _asks_for_now(sql):
        with suppress(_sqlite3.OperationalError):  # Another statement is under way.
            for name in _PLACE_OF_THE_TIME:
                connection.create_function(name, -1, functools.partial(_evaluate, name), deterministic=True)
            connection._has_our_dates = True


@functools.lru_cache(maxsize=256)
def _asks_for_now(sql: str) -> bool:
    return bool(_ASKS_FOR_NOW.search(sql))


def _now(form: str) -> str:
    return dt.datetime.now(dt.UTC).strftime(form)


@functools.cache
def _plain_connection() -> Any:
    return _sqlite3.Connection(":memory:", check_same_thread=False)


def _evaluate(name: str, *given: Any) -> Any:
    arguments, place = list(given), _PLACE_OF_THE_TIME[name]
    if len(given) == place or (len(given) > place and str(given[place]).lower() == "now"):
        arguments[place : place + 1] = [_now("%Y-%m-%d %H:%M:%S.%f")[:-3]]
    query = f"SELECT {name}({', '.join('?' * len(arguments))})"
    return _plain_connection().execute(query, arguments).fetchone()[0]
