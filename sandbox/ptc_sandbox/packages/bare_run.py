"""The request for a run of ptc's own."""

import os
from typing import Any


def bare_run(code: str, **variables: Any) -> dict[str, Any]:
    """What a guest is told, for a run that has no workspace and no tools."""
    setup = {"code": code, "filename": "<packages>", "cwd": None, "tools": {}, "variables": variables}
    return {**setup, "seed": os.urandom(32), "reseed": True}
