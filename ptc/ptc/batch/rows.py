"""Reads the rows of a CSV or JSONL file, as people save them."""

import csv
import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ptc_runtime.errors import PtcError, ToolError
from ptc_runtime.files.text import decode

MAX_BYTES = 256_000_000
MAX_DEPTH = 100

_DELIMITERS = ",;\t|"
_ROWS_SAMPLED = 200
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)


class Row(NamedTuple):
    line: int
    value: Any


def read_rows(
    path: str,
    notify: Callable[[str], object],
    encoding: str | None = None,
    delimiter: str | None = None,
    skip_lines: int = 0,
) -> list[Row]:
    """A CSV row is a dict of text by column name. A JSONL row is whatever its line holds."""
    lines = io.StringIO(_text_of(path, encoding), newline="").readlines()
    lines[:skip_lines] = ["\n"] * min(skip_lines, len(lines))
    name = path.lower()
    first = next((line.lstrip() for line in lines if line.strip()), "")
    if name.endswith((".jsonl", ".ndjson", ".json")) or (first[:1] == "{" and not name.endswith("sv")):
        return list(_json_rows(path, lines))
    if lines and (declared := _SEPARATOR_LINE.fullmatch(lines[0])):
        lines[0], delimiter = "\n", delimiter or declared[1]
    if name.endswith(".tsv") and "\t" in first:
        delimiter = delimiter or "\t"
    return _table_rows(path, lines, delimiter or _delimiter_of(path, lines), notify)


def _text_of(path: str, encoding: str | None) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise PtcError(f"Can't read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise PtcError(f"{path} is over {MAX_BYTES // 10**6} MB. Split it.")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise PtcError(f"{path} is a workbook or an archive. Save it as CSV.")
    try:
        text = decode(data, encoding)
    except ToolError as error:
        raise PtcError(f"--encoding: {error.message}") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise PtcError(
            f"{path} is not {encoding or 'UTF-8'} (line {line}). Name its encoding, as in --encoding cp1252."
        ) from None
    if "\0" in text:
        raise PtcError(f"{path} holds NUL bytes. If it is text, name its encoding: --encoding utf-16-le.")
    return text


def _json_rows(path: str, lines: list[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            value = json.loads(line)
            if line.count("[") + line.count("{") > MAX_DEPTH and _is_deeper(value, MAX_DEPTH):
                raise RecursionError
        except ValueError as error:
            cause = getattr(error, "msg", error)
            raise PtcError(
                f"{path}, line {number}, is not JSON ({cause}). JSONL has one whole value a line."
            ) from None
        except RecursionError:
            raise PtcError(f"{path}, line {number}, is nested over {MAX_DEPTH} deep.") from None
        if isinstance(value, list) and path.lower().endswith(".json"):
            raise PtcError(f"{path} holds a JSON array. Give one value a line, as `jq -c '.[]'` does.")
        yield Row(number, value)


def _is_deeper(value: Any, depth: int) -> bool:
    if not isinstance(value, list | dict):
        return False
    parts = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_is_deeper(part, depth - 1) for part in parts)


def _records(lines: list[str], delimiter: str, strict: bool = True) -> Iterator[Row]:
    """Leaves out blank rows. Raises csv.Error with the line on which the broken row starts."""
    csv.field_size_limit(MAX_BYTES)
    is_padded = f"{delimiter} " in next((line for line in lines if line.strip()), "")
    reader = csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=is_padded)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise csv.Error(line) from None


def _delimiter_of(path: str, lines: list[str]) -> str:
    """The one that splits the header, and of several, the one that splits most rows alike."""
    fits: dict[str, float] = {}
    for delimiter in _DELIMITERS:
        sample = itertools.islice(_records(lines, delimiter, strict=False), _ROWS_SAMPLED)
        widths = [len(row.value) for row in sample]
        if widths and widths[0] > 1:
            fits[delimiter] = widths.count(widths[0]) / len(widths)
        elif len(widths) > 1 and min(widths[1:]) > 1 and delimiter != ",":
            fits[delimiter] = 0  # Perhaps there is a title above the header.
    best = [delimiter for delimiter, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1:
        choices = " or ".join(map(repr, best))
        raise PtcError(f"The columns of {path} may be split at {choices}. Choose with --delimiter.")
    return best[0] if best else ","


def _table_rows(path: str, lines: list[str], delimiter: str, notify: Callable[[str], object]) -> list[Row]:
    try:
        records = list(_records(lines, delimiter))
    except csv.Error as error:
        raise PtcError(
            f'{path}, line {error}, has a stray or unclosed quote. In a quoted cell, write " as "".'
        ) from None
    if not records:
        return []
    header, *body = records
    names = _column_names(path, header, body, delimiter)
    width = max(names) + 1
    if short := [row.line for row in body if len(row.value) < width]:
        notify(f"{path}: the missing cells of {len(short):,} short rows are empty (first: line {short[0]}).")
    return [
        Row(line, {name: cells[place] if place < len(cells) else "" for place, name in names.items()})
        for line, cells in body
    ]


def _column_names(path: str, header: Row, body: list[Row], delimiter: str) -> dict[int, str]:
    """By position. Only the first column, where pandas and R put an index, may have values but no name."""
    names = {place: name for place, cell in enumerate(header.value) if (name := cell.strip())}
    for line, cells in body:
        for place, cell in enumerate(cells):
            if place in names or not cell.strip():
                continue
            if place:
                raise PtcError(
                    f"{path}, line {line}, has a value in column {place + 1}, which line {header.line} does "
                    f"not name. Quote cells that hold {delimiter!r}, or reach the header with --skip-lines."
                )
            names[0] = "column 1"
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise PtcError(f"{path}, line {header.line}, has {count} columns named {name!r}. Rename one.")
    return dict(sorted(names.items()))
