"""Finds the lines of a file that match a regular expression, in time linear in the file's size."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import re2

from ptc_runtime.errors import ToolError

MAX_PATTERN = 100_000

_STRETCH_BYTES = 1 << 16
# From this many matches on, if they lie this few lines apart, it is quicker to try every line.
_DENSE_MATCHES, _DENSE_LINES = 3, 4
_SPECIAL = frozenset("\\.+*?()|[]{}^$\n")


class LineMatcher:
    def __init__(self, pattern: str, check_time: Callable[[], None]) -> None:
        self._check_time = check_time
        if len(pattern) > MAX_PATTERN:
            raise ToolError(f"A pattern may have at most {MAX_PATTERN} characters", "limit")
        self._literal = None if _SPECIAL.intersection(pattern) else pattern.encode(errors="replace")
        self._is_line_wise = "\\A" not in pattern and "\\z" not in pattern and "-m" not in pattern
        self._pattern = b"(?m)" + pattern.encode(errors="replace")
        options = self._options = re2.Options()
        options.log_errors = False
        options.never_nl = True
        options.never_capture = True
        try:
            self._search = re2.compile(self._pattern, options).search
        except re2.error as error:
            problem = error.args[0].decode(errors="replace").replace("(?m)", "", 1)
            raise ToolError(
                f"Bad pattern ({problem}). It is RE2 syntax, which has no lookaround or backreferences.",
                "bad_arguments",
            ) from None

    def lines(self, utf8: bytes) -> Iterator[list[tuple[int, str]]]:
        """In groups, each matching line's number and its text without the line end."""
        if b"\r" in utf8:
            utf8 = utf8.replace(b"\r\n" if b"\n" in utf8 else b"\r", b"\n")
        number, position, close_together = 1, 0, 0
        while position < len(utf8) and (at := self._find(utf8, position)) >= 0:
            start = utf8.rfind(b"\n", 0, at) + 1
            if start == len(utf8):
                return
            skipped = utf8.count(b"\n", position, start)
            number += skipped
            close_together = close_together + 1 if skipped < _DENSE_LINES else 0
            is_dense = close_together >= _DENSE_MATCHES and self._is_line_wise
            end = utf8.find(b"\n", min(at + _STRETCH_BYTES, len(utf8) - 1) if is_dense else at)
            end = len(utf8) if end < 0 else end
            if is_dense:
                self._check_time()
                yield self._each_line(utf8[start:end], number)
                number, close_together = number + utf8.count(b"\n", start, end), 0
            else:
                yield [(number, utf8[start:end].decode(errors="replace"))]
            number, position = number + 1, end + 1

    def _each_line(self, stretch: bytes, first: int) -> list[tuple[int, str]]:
        lines = enumerate(stretch.decode(errors="replace").split("\n"), first)
        if self._literal is not None:
            literal = self._literal.decode()
            return [pair for pair in lines if literal in pair[1]]
        test, search = self._quick_test, self._search
        return [
            pair
            for pair, line in zip(lines, stretch.split(b"\n"), strict=True)
            if (len(found) > 1 if (found := test(line)) else search(line))
        ]

    @cached_property
    def _quick_test(self) -> Callable[[bytes], Any]:
        """A set finds no positions, so it is quicker. The empty pattern is missing only if it gave up."""
        patterns = re2.Set.SearchSet(self._options)
        try:
            patterns.Add(b"")
            patterns.Add(self._pattern)
            patterns.Compile()
        except re2.error:
            return lambda _: None
        return patterns.Match  # type: ignore[no-any-return]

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
