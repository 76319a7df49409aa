"""Where ptc keeps its own files."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Holds what can be rebuilt: compiled images, packages and indexes."""
    return platformdirs.user_cache_path("ptc")


def home_folder() -> Path:
    """Holds the user's settings, sessions and undo data."""
    return Path(os.environ.get("PTC_HOME") or "~/.ptc").expanduser().absolute()
