"""A task: a prompt, a workspace to do it in, and a checker."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ptc_runtime.errors import ToolError
from ptc_runtime.files.temp import remove_folder
from ptc_runtime.files.text import text_of_file
from ptc_runtime.files.workspace import Workspace
from ptc_runtime.settings import Settings
from ptc_runtime.toolset import Supplied

MAX_CHECKED_BYTES = 256 << 20

_NUMBER = re.compile(r"(-?)(0|[1-9]\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.(\d+))?")
_SHOWN_ANSWER = 100


class Wrong(Exception):
    """What a checker raises. The message says what is wrong with the agent's work."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Wrong(otherwise)


def require_said(answer: str, phrase: str) -> None:
    require(says(answer, phrase), f"the answer does not say {phrase!r}: {answer[:_SHOWN_ANSWER]}")


def says(answer: str, phrase: str) -> bool:
    """Case and spacing are free. 1204 is found in 1,204.00, but not in 11204, 1204.5 or -1204."""
    phrase = phrase.strip()
    words = r"\s+".join(map(_spellings, phrase.split()))
    before = "(?<![a-z0-9])" * bool(re.match("[A-Za-z0-9]", phrase[0]))
    before += r"(?<!\d[.,])(?<!(?<!\w)-)" * phrase[0].isdigit()
    after = "(?![a-z0-9])" * bool(re.match("[A-Za-z0-9]", phrase[-1])) + r"(?![.,]\d)" * phrase[-1].isdigit()
    return bool(re.search(before + words + after, answer, re.IGNORECASE))


def _spellings(word: str) -> str:
    """A number may have its thousands marked, and end in zeros, but not so that 42 is found in 42.000."""
    if not (number := _NUMBER.fullmatch(word)):
        return re.escape(word)
    whole = re.sub(r"\B(?=(\d{3})+$)", "[,\u00a0\u202f]?", number[2].replace(",", ""))
    decimals = (number[3] or "").rstrip("0")
    fraction = rf"\.{decimals}0*" if decimals else rf"(?:\.(?:00?|{number[3] or 0}))?"
    return number[1] + whole + fraction


@contextmanager
def fresh_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="ptc-trial-")).resolve()
    try:
        yield folder
    finally:
        remove_folder(folder)


@dataclass(frozen=True)
class Outcome:
    """What a checker sees, once the agent and all its processes have ended."""

    answer: str
    folder: Path
    settings: Settings
    tools: tuple[str, ...]
    calls: int
    subagents: int

    def data(self, path: str) -> bytes:
        """Read as a tool would, so that no link or pipe left by the agent leads out or hangs."""
        try:
            data = Workspace(self.folder).read_bytes(path, 0, MAX_CHECKED_BYTES + 1)
        except OSError as error:
            raise Wrong(f"{path}: {error.strerror}") from None
        require(len(data) <= MAX_CHECKED_BYTES, f"{path} is over {MAX_CHECKED_BYTES >> 20} MiB")
        return data

    def text(self, path: str) -> str:
        try:
            return text_of_file(self.data(path), None, path)
        except ToolError:
            raise Wrong(f"{path} is not UTF-8 text") from None


class Task:
    """Tasks are pickled to the workers. `needs` names the tools without which an arm can't try it."""

    name: str
    prompt: str
    needs: tuple[str, ...] = ()
    is_checked = True

    def prepare(self, store: Path) -> None:
        """Called before the trials. `store` is private, and lasts until the last of them has run."""

    def populate(self, folder: Path) -> None:
        """Fill an empty folder, in the same way for every trial."""

    def fingerprint(self) -> object:
        """Its `repr` changes when the task does."""
        return self.name, self.prompt

    def tools(self) -> list[Supplied]:
        """Every arm gets these besides its own."""
        return []

    def check(self, outcome: Outcome) -> None:
        """Raises `Wrong`."""
        raise NotImplementedError
