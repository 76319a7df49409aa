"""A database in the workspace never loses a commit, and never hides one."""

import contextlib
import shutil
import sqlite3
import threading

import pytest

import ptc

CONNECT = "import sqlite3; db = sqlite3.connect('data.db')\n"
SELECT = "[x for x, in db.execute('SELECT x FROM t')]"


@pytest.fixture
def host(workspace):
    with contextlib.closing(sqlite3.connect(workspace / "data.db", isolation_level=None)) as connection:
        connection.executescript("CREATE TABLE t(x); INSERT INTO t VALUES (1)")
        yield connection


def stored(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return [x for (x,) in connection.execute("SELECT x FROM t")]


def test_only_commits_reach_the_file_while_the_connection_stays_open(host, run, workspace):
    run(
        CONNECT
        + "db.execute('INSERT INTO t VALUES (2)'); db.commit(); db.execute('INSERT INTO t VALUES (3)'); 0"
    )
    assert stored(workspace / "data.db") == [1, 2]
    run("db.executemany('INSERT INTO t VALUES (zeroblob(?))', [(100_000,)] * 100); 0")
    assert stored(workspace / "data.db") == [1, 2]
    run("db.execute('DELETE FROM t WHERE length(x) > 9'); db.commit()")
    assert stored(workspace / "data.db") == [1, 2, 3]


def test_a_commit_outlasts_a_timeout(host, workspace):
    host.execute("CREATE TABLE padding AS SELECT zeroblob(3000000)")
    with ptc.Sandbox(workspace=workspace, limits=ptc.Limits(timeout=1)) as box:
        result = box.run(CONNECT + "with db: db.execute('INSERT INTO t VALUES (2)')\nwhile True: pass")
    assert result.error.kind == "timeout"
    assert stored(workspace / "data.db") == [1, 2]


@pytest.mark.parametrize(("padding", "ending"), [(0, "while True: pass"), (9_000_000, "time.sleep(60)")])
def test_the_last_of_many_commits_outlasts_a_killed_run(host, workspace, padding, ending):
    host.execute("CREATE TABLE padding AS SELECT zeroblob(?)", (padding,))
    commits = "for x in range(2, 400):\n with db: db.execute('INSERT INTO t VALUES (?)', (x,))\n"
    with ptc.Sandbox(workspace=workspace) as box:
        stop = threading.Timer(1, box.cancel)
        code = f"{CONNECT}{commits}import time; print('done')\n{ending}"
        assert box.run(code, on_output=lambda *_: stop.start()).error.kind == "cancelled"
    assert stored(workspace / "data.db") == list(range(1, 400))


def test_a_run_killed_among_grouped_commits_says_so_and_leaves_whole_transactions(host, workspace):
    host.execute("CREATE TABLE padding AS SELECT zeroblob(2000000)")
    commits = (
        "for x in range(2, 200, 2):\n with db: db.execute('INSERT INTO t VALUES (?), (?)', (x, x + 1))\n"
    )
    with ptc.Sandbox(workspace=workspace) as box:
        result = box.run(f"{CONNECT}{commits}print()\nwhile True: pass", on_output=lambda *_: box.cancel())
    assert result.error.kind == "cancelled" and "saved in groups" in result.notices[0]
    rows = stored(workspace / "data.db")
    assert rows == list(range(1, len(rows) + 1)) and len(rows) % 2 and len(rows) >= 199 - 2 * 8


def test_many_commits_to_a_large_database_are_saved_together(host, run, workspace):
    host.execute("CREATE TABLE padding AS SELECT zeroblob(20000000)")
    result = run(
        CONNECT + "for x in range(2, 500):\n with db: db.execute('INSERT INTO t VALUES (?)', (x,))\ndel db"
    )
    assert stored(workspace / "data.db") == list(range(1, 500))
    assert len(result.calls) < 200 and "saved in groups" in result.notices[0]
    assert [path.name for path in workspace.iterdir()] == ["data.db"]


def test_a_stored_default_uses_the_hosts_time_zone(host, run, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    host.execute("CREATE TABLE log (at DEFAULT (datetime('2020-01-01', 'localtime')))")
    code = "db.execute('INSERT INTO log DEFAULT VALUES RETURNING at').fetchall()"
    assert run(CONNECT + code).value == [("2020-01-01 09:00:00",)]


def test_reading_leaves_the_file_alone_and_sees_changes_from_outside(host, run, workspace):
    before = (workspace / "data.db").stat()
    assert run(CONNECT + SELECT).value == [1]
    assert (workspace / "data.db").stat().st_mtime_ns == before.st_mtime_ns
    host.execute("INSERT INTO t VALUES (zeroblob(9000))")
    assert run(SELECT).value == [1, bytes(9000)]


def test_a_commit_never_overwrites_a_change_from_outside(host, box, run, workspace):
    run(CONNECT + "db.execute('INSERT INTO t VALUES (2)'); 0")
    host.execute("INSERT INTO t VALUES (zeroblob(9000))")
    assert "database is locked" in box.run("db.commit()").error.message
    assert stored(workspace / "data.db") == run(SELECT).value == [1, bytes(9000)]


def test_commits_in_a_write_ahead_log_are_read(host, box, run, workspace):
    host.executescript("PRAGMA journal_mode = WAL; INSERT INTO t VALUES (2); PRAGMA cache_size = 1")
    host.executescript("BEGIN; INSERT INTO t VALUES (zeroblob(200000))")
    assert run(CONNECT + SELECT).value == [1, 2]
    assert "data.db-wal" in box.run("db.execute('DELETE FROM t')").error.message
    host.close()
    run("with db: db.execute('INSERT INTO t VALUES (3)')")
    assert stored(workspace / "data.db") == [1, 2, 3]
    assert (workspace / "data.db").read_bytes()[18:20] == b"\2\2"


def test_a_half_written_database_is_refused(host, box, workspace):
    host.executescript("PRAGMA cache_size = 1; BEGIN; INSERT INTO t VALUES (zeroblob(200000))")
    for suffix in ("", "-journal"):
        shutil.copy(workspace / f"data.db{suffix}", workspace / f"crashed.db{suffix}")
    assert "unfinished write" in box.run("import sqlite3; sqlite3.connect('crashed.db')").error.message


def test_random_numbers_differ_between_sandboxes():
    code = "import sqlite3; sqlite3.connect(':memory:').execute('SELECT random(), randomblob(8)').fetchone()"
    with ptc.Sandbox() as first, ptc.Sandbox() as second:
        assert len({*first.run(code).value, *second.run(code).value}) == 4
