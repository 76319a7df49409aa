"""The results of a batch, as JSONL or CSV."""

import io
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from ptc.batch.spreadsheet import write_csv
from ptc_runtime.sessions.log import encode

Result = dict[str, Any]

_MOST_VALUE_COLUMNS = 200
_ALWAYS = ("ok", "value", "error")
_WHEN_PRESENT = ("stdout", "stderr", "traceback", "notices", "tokens")
_LONGEST_INT_BITS = 14_000


def plain(value: Any) -> Any:
    """The nearest that JSON has, and the same on every run."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int):
        return value if value.bit_length() < _LONGEST_INT_BITS else hex(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else repr(value)
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        items = [plain(item) for item in value]
        return sorted(items, key=lambda item: (0, item) if type(item) in (int, float) else (1, str(item)))
    return msgspec.to_builtins(value, enc_hook=str)


def row_of(item: Any, result: Result) -> Result:
    present = {name: result[name] for name in _WHEN_PRESENT if result.get(name)}
    return {"input": item, **{name: result.get(name) for name in _ALWAYS}, **present}


def write_results(rows: Callable[[], Iterable[Result]], path: str | None, as_csv: bool) -> None:
    """With no path, to stdout. `rows` may be called twice, so that they need not fit in memory."""
    with _opened(path) as file:
        if not as_csv:
            file.writelines(encode(row) + b"\n" for row in rows())
            return
        columns = _columns(rows())
        text = io.TextIOWrapper(file, "utf-8-sig" if path else "utf-8", newline="")
        cells = ([_part(row[field], name) for field, name in columns] for row in map(_whole, rows()))
        write_csv(text, _headings(columns), cells)
        text.detach()


@contextmanager
def _opened(path: str | None) -> Iterator[BinaryIO]:
    """A file is replaced in one step. A terminal gets controls spelled out."""
    if path is None:
        from ptc.cli.terminal import printable

        yield (target := io.BytesIO() if sys.stdout.isatty() else sys.stdout.buffer)
        if sys.stdout.isatty() and isinstance(target, io.BytesIO):
            sys.stdout.write(printable(target.getvalue().decode()))
        sys.stdout.flush()
        return
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as device:
            yield device
        return
    scratch = scratch_for(path)
    try:
        with open(scratch, "wb") as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), os.stat(path).st_mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(scratch, path)
    finally:
        Path(scratch).unlink(missing_ok=True)


def scratch_for(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name[:100]}.ptc.tmp")


def _whole(row: Result) -> Result:
    return dict.fromkeys(_WHEN_PRESENT) | row


def _columns(rows: Iterable[Result]) -> list[tuple[str, str | None]]:
    """Each is a field, with a key where the field's dicts are spread over columns."""
    keys: dict[str, dict[str | None, None]] = {name: {} for name in ("input", *_ALWAYS, *_WHEN_PRESENT)}
    for row in rows:
        for field, value in row.items():
            if value is not None:
                keys[field] |= dict.fromkeys(value if isinstance(value, dict) else [None])
    if len(keys["value"]) > _MOST_VALUE_COLUMNS or None in keys["value"]:
        keys["value"] = {}
    if None in keys["input"]:
        keys["input"] = {}
    del keys["traceback"]
    wanted = [field for field in keys if keys[field] or field in ("input", *_ALWAYS)]
    return [(field, key) for field in wanted for key in keys[field] or [None]]


def _headings(columns: list[tuple[str, str | None]]) -> list[str]:
    """The input's columns keep their names, unless one of them is also a result's."""
    full = [field if key is None else f"{field}.{key}" for field, key in columns]
    short = [
        key if field == "input" and key else name for (field, key), name in zip(columns, full, strict=True)
    ]
    return short if len(set(short)) == len(short) else full


def _part(value: Any, key: str | None) -> Any:
    return value if key is None or value is None else value.get(key)
