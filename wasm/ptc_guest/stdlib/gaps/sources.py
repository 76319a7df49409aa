"""Lets `inspect` and `doctest` find the source of a script's classes, since `__main__` has no file."""

import linecache
import re
import sys
from typing import Any

from ptc_guest.stdlib.on_import import on_import


def _scripts_newest_first() -> list[str]:
    return [name for name in reversed(linecache.cache) if name.startswith("<script")]


def _adjust(inspect: Any) -> None:
    find_file = inspect.getfile

    def getfile(object: Any) -> Any:
        if object is sys.modules["__main__"]:
            return _scripts_newest_first()[0]
        if not isinstance(object, type) or object.__module__ != "__main__":
            return find_file(object)
        definition = re.compile(rf"\s*class\s+{re.escape(object.__name__)}\b")
        for name in _scripts_newest_first():
            if any(map(definition.match, linecache.getlines(name))):
                return name
        raise OSError("source code not available")

    inspect.getfile = getfile


def install() -> None:
    on_import("inspect", _adjust)
