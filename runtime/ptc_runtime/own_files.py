"""Writes under ptc's home and cache, which only their user may read."""

import os
from pathlib import Path

from ptc_sandbox.folders import home_folder


def make_home_folder(*names: str) -> Path:
    """Level by level, since `mkdir` gives its mode to the last one alone."""
    folder = home_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in names:
        folder /= name
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def write_whole(path: Path, data: bytes) -> None:
    """Another process reads the old content or the new, never a part."""
    draft = path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
