"""What the bundled tasks share."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path
from random import Random

from ptc.compare.scripted import Steps, View, run_code
from ptc.compare.task import Outcome, Task, Wrong, require


class BundledTask(Task):
    """`generate` makes `files` and whatever the checker needs, from the seed alone.

    `script` is the solution under the ptc presentation, whose output is the answer. `native` is the other.
    """

    script: str

    def __init__(self, seed: int) -> None:
        self.files: dict[str, str] = {}
        self.generate(Random(f"{seed} {self.name}"))

    def generate(self, random: Random) -> None:
        pass

    def populate(self, folder: Path) -> None:
        for path, text in self.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(text.encode())

    @classmethod
    def solve(cls, view: View) -> Steps:
        """A class method, which can't reach the generated data."""
        if "run_code" not in view.offered:
            return (yield from cls.native(view))
        (output,) = yield run_code(cls.script)
        return output

    @staticmethod
    def native(view: View) -> Steps:
        raise NotImplementedError

    def require_files(self, outcome: Outcome, changed: dict[str, str] | None = None) -> None:
        """Every generated file is as it was, or as `changed` has it."""
        for path, text in (self.files | (changed or {})).items():
            should = "was changed" if text == self.files.get(path) else "is not as it should be"
            require(outcome.data(path) == text.encode(), f"{path} {should}")


def require_same(what: str, found: Iterable[object], expected: Iterable[object]) -> None:
    """The order is free."""
    found, expected = list(found), list(expected)
    for item in expected:
        require(item in found, f"{what} lacks {item}")
        found.remove(item)
    if found:
        raise Wrong(f"{what} should not have {found[0]}")


def require_named(answer: str, pattern: str, expected: Iterable[str]) -> None:
    require_same("the answer", sorted(set(re.findall(pattern, answer))), expected)


def csv_rows(outcome: Outcome, path: str, header: str) -> list[tuple[str, ...]]:
    try:
        rows = [tuple(map(str.strip, row)) for row in csv.reader(io.StringIO(outcome.text(path))) if row]
    except csv.Error as error:
        raise Wrong(f"{path} is not CSV: {error}") from None
    require(rows and ",".join(rows[0]) == header, f"{path} does not start with {header}")
    return rows[1:]
