"""Removes old undo data and previews. The sessions' logs stay."""

import os
import time
from contextlib import closing, suppress
from pathlib import Path

from ptc_runtime.errors import PtcError
from ptc_runtime.files.temp import remove_folder
from ptc_runtime.sessions.file_calls import KEPT_READS
from ptc_runtime.sessions.store import sessions_folder
from ptc_runtime.settings import Undo
from ptc_runtime.undo.journal import JOURNAL
from ptc_runtime.undo.storage import AppendFile
from ptc_sandbox.folders import home_folder

PRUNED = "pruned"

_DAY = 86_400


def has_expired(path: Path, keep_days: float) -> bool:
    """Nothing expires on its first day."""
    return time.time() - path.stat().st_mtime > max(1, keep_days) * _DAY


def prune_daily(settings: Undo) -> None:
    stamp = home_folder() / PRUNED
    with suppress(OSError):
        if not stamp.exists() or has_expired(stamp, 1):
            stamp.touch()
            prune(sessions_folder(), settings)


def prune(sessions: Path, settings: Undo) -> None:
    """Keep what is under a day old. Of the rest, keep the newest that fit `keep_days` and `max_mb`."""
    journals = [path for kind in ("undo", "preview") for path in sessions.glob(f"*/{kind}/{JOURNAL}")]
    room = settings.max_mb * 1_000_000
    for changed, journal in sorted(((path.stat().st_mtime, path) for path in journals), reverse=True):
        age = time.time() - changed
        room -= _bytes_in(journal.parent)
        if age > _DAY and (room < 0 or age > settings.keep_days * _DAY):
            _remove_unless_in_use(journal)
    for reads in sessions.glob(f"*/{KEPT_READS}"):
        was_pruned = (reads.parent / PRUNED).exists()
        if was_pruned or has_expired(reads, settings.keep_days):
            with suppress(PtcError), closing(AppendFile(reads)) as lock:
                lock.open()
                reads.unlink()


def _bytes_in(folder: Path) -> int:
    return sum(os.lstat(f"{parent}/{name}").st_size for parent, _, names in os.walk(folder) for name in names)


def _remove_unless_in_use(journal: Path) -> None:
    with suppress(PtcError), closing(AppendFile(journal)) as lock:
        lock.open()
        (journal.parent.parent / PRUNED).touch()
        remove_folder(journal.parent)
