"""Folders in the cache that are made once, and the removal of what is no longer used."""

import contextlib
import shutil
import time
from collections.abc import Callable, Iterable
from pathlib import Path

Show = Callable[[str], None]
_KEEP_UNUSED_SECONDS = 30 * 86_400


def kept(folder: Path, title: str, fill: Callable[[Path, Show], None]) -> Path:
    """The folder, which appears whole or not at all. If it is missing, `fill` makes its contents."""
    if not folder.is_dir():
        import filelock

        from ptc_sandbox.progress import progress

        folder.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with progress(title) as show, filelock.FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                scratch = Path(f"{folder}.partial")
                shutil.rmtree(scratch, ignore_errors=True)
                scratch.mkdir()
                try:
                    fill(scratch, show)
                    scratch.rename(folder)
                finally:
                    shutil.rmtree(scratch, ignore_errors=True)
    return folder


def remove_unused(markers: Iterable[Path]) -> None:
    """A marker is touched at each use. An old one goes, with all beside it that has the same stem."""
    for marker in list(markers):
        with contextlib.suppress(OSError):  # Another process may be at it too.
            if marker.stat().st_mtime < time.time() - _KEEP_UNUSED_SECONDS:
                for path in [path for path in marker.parent.iterdir() if path.stem == marker.stem]:
                    if path.is_dir():
                        shutil.rmtree(path)
                    else:
                        path.unlink()
