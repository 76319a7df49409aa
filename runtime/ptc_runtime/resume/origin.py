"""Notes the files that a session's settings came from, for a resume to read again."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ptc_runtime.files.digest import digest


def describe_origin(preset: str | None, patches: Iterable[str], mcp_config: str | None) -> dict[str, Any]:
    preset_file = _absolute(preset) if preset and os.path.isfile(os.path.expanduser(preset)) else None
    patch_files, mcp_file = list(map(_absolute, patches)), mcp_config and _absolute(mcp_config)
    digests = {path: file_digest(path) for path in (preset_file, *patch_files, mcp_file) if path}
    return {"preset": preset_file, "patches": patch_files, "mcp_config": mcp_file, "digests": digests}


def file_digest(path: str) -> str | None:
    """None for what can't be read twice, such as a pipe."""
    try:
        return digest(Path(path).read_bytes()) if os.path.isfile(path) else None
    except OSError:
        return None


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))
