"""Tells a script's code from the library's."""

import sys
from typing import Any


def is_library(namespace: dict[str, Any]) -> bool:
    """Whether these are the globals of a standard-library module or of ptc's own."""
    package = str(namespace.get("__name__")).partition(".")[0]
    return package in ("ptc_guest", "ptc_sandbox") or package in sys.stdlib_module_names


def is_called_by_library() -> bool:
    return is_library(sys._getframe(2).f_globals)
