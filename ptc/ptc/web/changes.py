"""A session's file changes, within a size that a page can hold."""

from pathlib import Path
from typing import TypedDict

import msgspec

from ptc.web.display import shown
from ptc_runtime.errors import PtcError
from ptc_runtime.sessions.log import read_events
from ptc_runtime.sessions.redaction import Markers, markers_for
from ptc_runtime.sessions.store import secrets_of
from ptc_runtime.settings import Settings
from ptc_runtime.undo.finished import file_diffs
from ptc_runtime.undo.pruning import PRUNED

MOST_CHARACTERS = 10_000_000


class FileChange(TypedDict):
    """`status` is added, deleted or modified. `diff` is a unified diff; `note` tells what it can't."""

    path: str
    status: str
    diff: str
    note: str


class Changes(TypedDict):
    """`problem` says why the changes can't be shown, if so."""

    files: list[FileChange]
    problem: str


def read_changes(folder: Path, room: int = MOST_CHARACTERS) -> Changes:
    if (folder / PRUNED).exists():
        return Changes(files=[], problem="This session's changes were pruned.")
    try:
        diffs, markers = file_diffs(folder), _markers(folder)
    except (PtcError, OSError) as error:
        return Changes(files=[], problem=shown(str(error)))
    files = []
    for each in diffs:
        diff, note = each["diff"], each["note"]
        for secret, marker in markers:
            diff = diff.replace(secret.decode(), marker.decode())
        if len(diff) > room:
            diff, note = "", "left out: the diffs are too large for one page"
        room -= len(diff)
        path = shown(each["path"]) + "/" * (each["kind"] == "dir")
        files.append(
            FileChange(path=path, status=each["status"], diff=shown(diff, len(diff)), note=shown(note))
        )
    return Changes(files=files, problem="")


def _markers(folder: Path) -> Markers:
    """Diffs are exported with the log, so they hide the same API keys."""
    providers = next(read_events(folder))["settings"].get("providers", {})
    return markers_for(secrets_of(msgspec.convert({"providers": providers}, Settings)), folder.name)
