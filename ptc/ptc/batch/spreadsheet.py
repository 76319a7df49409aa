"""Writes CSV that a spreadsheet opens as text and numbers, never as formulas."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)*([eE][+-]?[0-9]+)?")


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Open `file` with `newline=""`, and as "utf-8-sig" so that Excel reads it as UTF-8."""
    # Quoting all text keeps it in one cell where a spreadsheet also splits at semicolons or tabs.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(cell, header))
    writer.writerows(map(cell, row) for row in rows)


def cell(value: Any) -> str | int | float:
    """Numbers stay numbers, None is empty, and all else but text is JSON."""
    if value is None:
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    text = text.encode("utf-8", "backslashreplace").decode().replace("\0", "\\x00")
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
