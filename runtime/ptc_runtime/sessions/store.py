"""Where sessions are kept: one private folder each, named so that they sort by age."""

import itertools
import os
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ptc_runtime.errors import PtcError
from ptc_runtime.own_files import make_home_folder
from ptc_runtime.sessions.log import LOG_NAME, VERSION, DamagedLog, Event, SessionLog, read_events
from ptc_runtime.settings import Settings
from ptc_sandbox.folders import home_folder


class StoredSession(NamedTuple):
    id: str
    folder: Path
    header: Event


def sessions_folder() -> Path:
    return home_folder() / "sessions"


def new_id() -> str:
    now = datetime.now(UTC)
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond:05x}{os.urandom(2).hex()}"


def named_by(part: str, folders: Iterable[Path]) -> list[Path]:
    """An id may be given by its start or its end."""
    return [folder for folder in folders if folder.name.startswith(part) or folder.name.endswith(part)]


def create_session(
    kind: str, settings: Settings, workspace: str | None, folder: Path | None = None, **details: Any
) -> SessionLog:
    """`details` go into the header. `folder` is for a log that lies inside another session's."""
    sessions = make_home_folder("sessions")
    folder = folder or sessions / new_id()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    log = SessionLog(folder, secrets_of(settings))
    stored = msgspec.to_builtins(settings) | {"mcp_servers": {name: {} for name in settings.mcp_servers}}
    header = {"type": "session", "version": VERSION, "id": log.id, "kind": kind, "workspace": workspace}
    log.write(header | details | {"settings": stored})
    return log


def secrets_of(settings: Settings) -> list[str]:
    names = {"OPENAI_API_KEY", *(provider.api_key_env for provider in settings.providers.values())}
    return [os.environ[name].strip() for name in names if name in os.environ]


def list_sessions(workspace: str | os.PathLike[str] | None = None) -> Iterator[StoredSession]:
    """Newest first."""
    wanted = None if workspace is None else os.path.realpath(workspace)
    for folder in _folders():
        try:
            session = _stored(folder)
        except PtcError:
            continue
        if wanted in (None, session.header.get("workspace")):
            yield session


def find_session(session_id: str | None, workspace: str | os.PathLike[str] | None = None) -> StoredSession:
    """The session with this id, or this start or end of one; with no id, the workspace's latest."""
    if not session_id:
        latest = next(list_sessions(workspace), None)
        if latest is None:
            raise PtcError(f"There is no session for {os.path.realpath(workspace or '.')}")
        return latest
    found = named_by(session_id, _folders())
    if len(found) != 1:
        problem = f"{len(found)} sessions match" if found else "There is no session"
        raise PtcError(f"{problem} {session_id!r}. See `ptc sessions list`.")
    return _stored(found[0])


def is_undone(session_id: str) -> bool:
    """Whether `ptc undo` took it back, and that was not undone in turn."""
    later = itertools.takewhile(lambda session: session.id > session_id, list_sessions())
    return any(
        session.header["kind"] == "undo"
        and session.header.get("of") == session_id
        and not is_undone(session.id)
        for session in later
    )


def find_resumable(
    session_id: str | None, workspace: str | os.PathLike[str] | None, kinds: tuple[str, ...]
) -> StoredSession:
    """As `find_session`, among the sessions of these kinds."""
    if session_id:
        found = find_session(session_id)
        if found.header["kind"] not in kinds:
            raise PtcError(
                f"Session {found.id} is of the kind {found.header['kind']}, not {' or '.join(kinds)}"
            )
        return found
    latest = next((each for each in list_sessions(workspace) if each.header["kind"] in kinds), None)
    if latest is None:
        raise PtcError(f"There is no session to carry on in {os.path.realpath(workspace or '.')}")
    return latest


def session_ids() -> list[str]:
    """Newest first."""
    try:
        return sorted(os.listdir(sessions_folder()), reverse=True)
    except FileNotFoundError:
        return []


def _folders() -> Iterator[Path]:
    top = sessions_folder()
    return (top / name for name in session_ids() if os.path.exists(f"{top}/{name}/{LOG_NAME}"))


def _stored(folder: Path) -> StoredSession:
    try:
        header = next(read_events(folder), None)
    except DamagedLog:
        if (header := _header_from_undo(folder)) is None:
            raise
    if header is None:
        raise PtcError(f"Session {folder.name} is empty")
    return StoredSession(folder.name, folder, header)


def _header_from_undo(folder: Path) -> Event | None:
    """Its changes can still be undone, and an older session must not pass for the latest."""
    from ptc_runtime.files.tracking import UNDO_FOLDER
    from ptc_runtime.undo.journal import History

    root = History(folder / UNDO_FOLDER).root
    header = {"type": "session", "id": folder.name, "kind": "script", "workspace": root, "dry_run": False}
    return header | {"settings": msgspec.to_builtins(Settings())} if root else None
