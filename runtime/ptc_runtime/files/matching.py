"""Finds the lines of a file that match a regular expression, in time linear in the file's size."""

from collections.abc import Callable, Iterator

import re2

from ptc_runtime.errors import ToolError

MAX_PATTERN = 100_000

_STRETCH_BYTES = 1 << 16
_SPECIAL = frozenset("\\.+*?()|[]{}^$\n")


class LineMatcher:
    def __init__(self, pattern: str, check_time: Callable[[], None]) -> None:
        self._check_time = check_time
        if len(pattern) > MAX_PATTERN:
            raise ToolError(f"A pattern may have at most {MAX_PATTERN} characters", "limit")
        self._literal = None if _SPECIAL.intersection(pattern) else pattern.encode(errors="replace")
        options = re2.Options()
        options.log_errors = False
        options.never_nl = True
        options.never_capture = True
        try:
            self._search = re2.compile(b"(?m)" + pattern.encode(errors="replace"), options).search
        except re2.error as error:
            problem = error.args[0].decode(errors="replace").replace("(?m)", "", 1)
            raise ToolError(
                f"Bad pattern ({problem}). It is RE2 syntax, which has no lookaround or backreferences.",
                "bad_arguments",
            ) from None

    def lines(self, utf8: bytes) -> Iterator[tuple[int, str]]:
        """Each matching line's number, and its text without the line end."""
        if b"\r" in utf8:
            utf8 = utf8.replace(b"\r\n" if b"\n" in utf8 else b"\r", b"\n")
        number, position = 1, 0
        while position < len(utf8) and (at := self._find(utf8, position)) >= 0:
            start = utf8.rfind(b"\n", 0, at) + 1
            if start == len(utf8):
                return
            end = utf8.find(b"\n", at)
            end = len(utf8) if end < 0 else end
            number += utf8.count(b"\n", position, start)
            yield number, utf8[start:end].decode(errors="replace")
            number, position = number + 1, end + 1

    def _find(self, utf8: bytes, position: int) -> int:
        if self._literal is not None:  # A call into RE2 costs more than searching a small file.
            return utf8.find(self._literal, position)
        # Linear time can still be long, so a large file is searched in stretches of whole lines.
        while (end := utf8.find(b"\n", position + _STRETCH_BYTES)) >= 0:
            self._check_time()
            if match := self._search(utf8, position, end):
                return int(match.start())
            position = end + 1
        match = self._search(utf8, position)
        return -1 if match is None else int(match.start())
