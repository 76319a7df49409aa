import contextlib
import dbm.dumb
import os
import shelve
import shutil
import sqlite3
import tempfile
from pathlib import Path


def attempt(action, *args, **kwargs):
    try:
        print(list(action(*args, **kwargs)))
    except sqlite3.Error as error:
        print(type(error).__name__, error)


def rows(name, table="item"):
    with contextlib.closing(sqlite3.connect(name)) as connection:
        return connection.execute(f"SELECT * FROM {table}").fetchall()


os.chdir(tempfile.mkdtemp())
first = sqlite3.connect("shop.db", timeout=0)
print(os.path.getsize("shop.db"), isinstance(first, sqlite3.Connection))
first.execute("CREATE TABLE item(name TEXT PRIMARY KEY, count INT)")
second = sqlite3.connect(Path("shop.db"), timeout=0)
first.executemany("INSERT INTO item VALUES (?, ?)", [("pen", 1), ("ink", 2)])
attempt(second.execute, "SELECT * FROM item")
attempt(second.execute, "DELETE FROM item")
second.rollback()
first.commit()
attempt(second.execute, "SELECT * FROM item")
with second:
    second.cursor().execute("UPDATE item SET count = count + 10")
with contextlib.suppress(sqlite3.IntegrityError), first:
    first.execute("INSERT INTO item VALUES ('cap', 3)")
    first.execute("INSERT INTO item VALUES ('pen', 4)")
attempt(first.execute, "SELECT * FROM item")
first.execute("DELETE FROM item")
shutil.copy("shop.db", "copy.db")
first.close()
print(rows("shop.db"), rows("copy.db"))

second.executescript("ATTACH 'more.db' AS more; CREATE TABLE more.item AS SELECT name FROM item; -- a; b")
second.execute("DETACH more")
second.execute("VACUUM INTO ?", ("vacuumed.db",))
second.execute("PRAGMA user_version = 7")
with contextlib.closing(sqlite3.connect("backup.db")) as backup:
    second.backup(backup)
print(rows("more.db"), rows("vacuumed.db"), rows("backup.db"))
attempt(sqlite3.connect("shop.db").execute, "PRAGMA user_version")

memory = sqlite3.connect(":memory:")
memory.execute("ATTACH DATABASE ? AS shop", ("shop.db",))
attempt(memory.execute, "SELECT count(*) FROM shop.item")
reader = sqlite3.connect("file:shop.db?mode=ro", uri=True)
reader.row_factory = sqlite3.Row
print(dict(reader.execute("SELECT * FROM item").fetchone()))
attempt(reader.execute, "DELETE FROM item")
attempt(reader.execute, "CREATE TEMP TABLE scratch(x)")
attempt(sqlite3.connect, "file:absent.db?mode=rw", uri=True)
attempt(sqlite3.connect, "no/folder.db")
Path("text.db").write_text("not a database, but long enough to have a header" * 20)
attempt(sqlite3.connect("text.db").execute, "SELECT * FROM sqlite_master")

large = sqlite3.connect("large.db", isolation_level=None)
large.execute("CREATE TABLE item AS SELECT zeroblob(3000000) AS x")
for number in range(5):
    large.execute("INSERT INTO item VALUES (?)", (number,))
attempt(large.execute, "INSERT INTO item VALUES (5) RETURNING x")
large.execute("BEGIN")
large.execute("INSERT INTO item VALUES (6)")
print(rows("large.db")[1:])
large.execute("COMMIT")
print(rows("large.db")[1:])

with shelve.open("shelf") as shelf:
    shelf["key"] = {"a": [1, 2]}
with shelve.open("shelf", "r") as shelf:
    print(dict(shelf))
with dbm.dumb.open("dumb") as store:
    store["a"] = "b"
print(dbm.dumb.open("dumb")["a"])
shutil.rmtree(os.getcwd())
