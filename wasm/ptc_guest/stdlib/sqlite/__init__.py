"""Makes `sqlite3.connect` work on workspace files, which SQLite itself can't reach."""

import sqlite3

from ptc_guest import loop
from ptc_guest.stdlib.files import gate
from ptc_guest.stdlib.files.replacing import replace
from ptc_guest.stdlib.sqlite import connection, mirror


def install() -> None:
    replace(sqlite3, {name: getattr(connection, name) for name in ("connect", "Connection", "Cursor")})
    loop.before_sleep.append(_save_commits)


def _save_commits() -> None:
    for database in [each for each in gate.unsaved if isinstance(each, mirror.Mirror)]:
        database.save_quietly()


def end_run() -> None:
    failures = []
    for database in list(mirror.mirrors):
        try:
            database.end_run()
        except sqlite3.OperationalError as failure:
            failures.append(failure)
    if failures:
        raise failures[0]
