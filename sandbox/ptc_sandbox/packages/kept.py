"""Folders in the cache that are made once."""

import shutil
from collections.abc import Callable
from pathlib import Path

Show = Callable[[str], None]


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
