"""Writes text that came from models, tools or files to a terminal, as text."""

import re
import sys

_CONTROLS = re.compile(
    r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey rather than show."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(text: str) -> None:
    """Progress and errors go to stderr."""
    print(printable(text), file=sys.stderr, flush=True)
