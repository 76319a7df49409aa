"""Lists and searches sessions through an SQLite index, which is only a cache of their logs."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from ptc_runtime.errors import PtcError
from ptc_runtime.sessions.log import LOG_NAME, Event, read_events
from ptc_runtime.sessions.store import session_ids, sessions_folder
from ptc_runtime.sessions.summary import Summary, read_summary, with_present_status
from ptc_sandbox.folders import home_folder

Folder = str | os.PathLike[str]

VERSION = 1
MOST_CHARACTERS = 20_000_000
_LONGEST_QUERY = 1000
_SCHEMA = f"""
DROP TABLE IF EXISTS sessions;
DROP TABLE IF EXISTS words;
CREATE TABLE sessions (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE, stamp TEXT, has_words INTEGER, workspace BLOB, summary BLOB
);
CREATE VIRTUAL TABLE words USING fts5(text, tokenize = 'porter unicode61 remove_diacritics 2');
PRAGMA user_version = {VERSION};
"""
# These scripts put no spaces between words. Each character is indexed as a word, and sought as a phrase.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af]+")
_GAP = "\u200b"
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_TERM = re.compile(r'"([^"]*)"|(\S+)')


class Match(NamedTuple):
    summary: Summary
    excerpt: str


def index_path() -> Path:
    return home_folder() / "sessions.sqlite"


def list_summaries(workspace: Folder | None = None, limit: int | None = None) -> list[Summary]:
    """Newest first."""
    query = "SELECT summary FROM sessions WHERE (?1 IS NULL OR workspace = ?1) ORDER BY id DESC LIMIT ?2"
    values = _key(workspace), -1 if limit is None else limit
    return _with_index(lambda index: [_loaded(row) for (row,) in index.execute(query, values)])


def search(query: str, workspace: Folder | None = None, limit: int = 20) -> list[Match]:
    """The sessions that hold every word, best first. Quotes make a phrase; a final * makes a prefix."""
    if len(query) > _LONGEST_QUERY:
        raise PtcError(f"A query may have {_LONGEST_QUERY:,} characters")
    terms = [quoted or bare for quoted, bare in _TERM.findall(query)]
    phrases = [
        '"{}"{}'.format(_spaced(term).replace('"', '""'), "*" if term.endswith("*") else "")
        for term in terms
        if any(map(str.isalnum, term))
    ]
    if not phrases:
        raise PtcError("The query has no words to search for")

    def matches(index: sqlite3.Connection) -> list[Match]:
        _add_words(index)
        rows = index.execute(
            "SELECT summary, snippet(words, 0, '', '', '…', 24) FROM words "
            "JOIN sessions ON number = words.rowid WHERE words MATCH ?1 AND (?2 IS NULL OR workspace = ?2) "
            "ORDER BY rank LIMIT ?3",
            (" ".join(phrases), _key(workspace), limit),
        )
        return [Match(_loaded(row), " ".join(text.replace(_GAP, "").split())[:300]) for row, text in rows]

    return _with_index(matches)


def forget_index() -> None:
    """The next list or search builds it again from the logs."""
    for suffix in ("", "-journal"):
        Path(f"{index_path()}{suffix}").unlink(missing_ok=True)


def _with_index[T](use: Callable[[sqlite3.Connection], T]) -> T:
    try:
        return _use(str(index_path()), use)
    except sqlite3.OperationalError, OSError:  # such as a full disk, or a folder that is read-only
        return _use(":memory:", use)
    except sqlite3.DatabaseError, msgspec.DecodeError:
        forget_index()
        return _use(str(index_path()), use)


def _use[T](path: str, use: Callable[[sqlite3.Connection], T]) -> T:
    if path != ":memory:":
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as index:
        index.execute("BEGIN IMMEDIATE")
        if index.execute("PRAGMA user_version").fetchone()[0] != VERSION:
            for statement in _SCHEMA.split(";"):
                index.execute(statement)
        _catch_up(index)
        found = use(index)
        index.execute("COMMIT")
        return found


def _catch_up(index: sqlite3.Connection) -> None:
    known = dict(index.execute("SELECT id, stamp FROM sessions"))
    folder = sessions_folder()
    for session_id in session_ids():
        with suppress(OSError, PtcError):  # One damaged log must not hide the others.
            info = os.stat(f"{folder}/{session_id}/{LOG_NAME}")
            if known.get(session_id) != (stamp := f"{info.st_size} {info.st_mtime_ns}"):
                summary = read_summary(folder / session_id)
                _remove(index, session_id)
                index.execute(
                    "INSERT INTO sessions VALUES (NULL, ?, ?, 0, ?, ?)",
                    (session_id, stamp, summary.workspace and os.fsencode(summary.workspace), _dump(summary)),
                )
            known.pop(session_id, None)
    for session_id in known:
        _remove(index, session_id)


def _remove(index: sqlite3.Connection, session_id: str) -> None:
    index.execute("DELETE FROM words WHERE rowid = (SELECT number FROM sessions WHERE id = ?)", (session_id,))
    index.execute("DELETE FROM sessions WHERE id = ?", (session_id,))


def _add_words(index: sqlite3.Connection) -> None:
    for number, session_id in index.execute("SELECT number, id FROM sessions WHERE NOT has_words").fetchall():
        texts: dict[str, None] = {}
        room = MOST_CHARACTERS
        with suppress(OSError, PtcError):
            for event in read_events(sessions_folder() / session_id, ("turn", "clock", "result", "tools")):
                for text in _texts_of(event):
                    if isinstance(text, str) and text not in texts and len(text) <= room:
                        texts[text] = None
                        room -= len(text)
        index.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (number, _spaced("\n".join(texts))))
        index.execute("UPDATE sessions SET has_words = 1 WHERE number = ?", (number,))


def _texts_of(event: Event) -> Iterator[object]:
    """Prompts and instructions that ptc adds are left out, since every session has them."""
    if event["type"] == "message" and event["source"] in ("user", "model", "tool"):
        yield event["message"].get("content")
    elif event["type"] == "item":
        yield from (event.get("name"), *map(event["result"].get, ("value", "stdout", "error")))
    elif event["type"] == "call":
        yield event["name"]
        yield from event["args"].values()
    else:
        yield from map(event.get, ("title", "code", "value", "stdout", "stderr", "text"))
        error = event.get("error")
        yield error["message"] if isinstance(error, dict) else error


def _spaced(text: str) -> str:
    return _UNSPACED.sub(lambda run: _GAP + _GAP.join(run[0]) + _GAP, _UNSTORABLE.sub(" ", text))


def _key(workspace: Folder | None) -> bytes | None:
    return None if workspace is None else os.fsencode(os.path.realpath(workspace))


def _dump(summary: Summary) -> bytes:
    for name in ("workspace", "title", "error", "model"):
        if text := getattr(summary, name):
            summary = msgspec.structs.replace(summary, **{name: _UNSTORABLE.sub("\ufffd", text)})
    return msgspec.json.encode(summary)


def _loaded(stored: bytes) -> Summary:
    summary = msgspec.json.decode(stored, type=Summary)
    return with_present_status(summary, sessions_folder() / summary.id)
