"""Small pieces of the text that people and models read."""

from collections.abc import Sequence

_NAMED = 5


def one_line(text: str) -> str:
    if not text.isprintable():
        text = "".join(c if c.isprintable() else " " for c in text)
    return " ".join(text.split())


def clipped(text: str, length: int) -> str:
    """At most `length` characters, the ellipsis included."""
    return text if len(text) <= length else f"{text[: length - 1]}…"


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def first_few(names: Sequence[str]) -> str:
    """Such as "a, b, c, d, e and 2 more"."""
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
