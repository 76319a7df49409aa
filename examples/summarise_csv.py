"""Summarises every CSV file in the workspace. It is plain Python, so it also runs without ptc.

The first row is taken as the header, and a number is what `float` accepts.

ptc exec examples/summarise_csv.py --workspace FOLDER
"""

import csv
import io
import math
from pathlib import Path


def number(cell: str) -> float | None:
    try:
        value = float(cell)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


files = rows_in_all = not_utf8 = 0
for path in sorted(Path().rglob("*.[cC][sS][vV]")):
    # Rows and numbers are the same in any ASCII-based encoding, so odd bytes are counted, not guessed at.
    text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    odd_bytes = sum("\udc80" <= character <= "\udcff" for character in text) if not text.isascii() else 0
    separator = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    table = csv.reader(io.StringIO(text), delimiter=separator)
    header, *rows = [row for row in table if "".join(row).strip()] or [[]]
    numbers = [value for row in rows for value in map(number, row) if value is not None]
    note = f", {odd_bytes} bytes that are not UTF-8" if odd_bytes else ""
    shape = f"{len(rows)} rows, {len(header)} columns"
    print(f"{path}: {shape}, {len(numbers)} numbers, sum {math.fsum(numbers):.2f}{note}")
    files += 1
    rows_in_all += len(rows)
    not_utf8 += bool(odd_bytes)
print(f"{files} files, {rows_in_all} rows, {not_utf8} not in UTF-8")
