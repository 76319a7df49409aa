"""Turns logged values and scripts into bounded text and tokens. Nothing here makes markup."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

from pygments.lexers.python import PythonLexer
from pygments.token import Token

from ptc.cli.terminal import printable
from ptc_guest.values import untag

LONGEST_TEXT = 200_000
_LONGEST_HIGHLIGHTED = 50_000
_LINE = 88
_BRACKETS = {"list": "[]", "tuple": "()", "dict": "{}", "set": "{}", "frozenset": "{}"}
_STYLES = (
    (Token.Comment, "comment"),
    (Token.String, "string"),
    (Token.Number, "number"),
    (Token.Keyword, "keyword"),
    (Token.Operator.Word, "keyword"),
    (Token.Name.Function, "name"),
    (Token.Name.Class, "name"),
    (Token.Name.Decorator, "name"),
    (Token.Name.Builtin, "name"),
    (Token.Name.Exception, "name"),
)
_lexer = PythonLexer()

Members = Iterable[tuple[str, Any]]


def shown(text: str, room: int = LONGEST_TEXT) -> str:
    """Control characters are spelled out, so that text can't hide or reorder what is beside it."""
    if len(text) > room:
        text = f"{text[:room]}… ({len(text):,} characters in all)"
    return printable(text)


def literal(flat: Any, room: int) -> str:
    """A value in `flatten` form as Python would write it, on one line."""
    return _within(_inline(flat, room), room)


def arguments(flat: dict[str, Any], room: int) -> str:
    return _within(_joined(((f"{name}=", value) for name, value in flat.items()), room), room)


def spread(flat: Any, room: int) -> str:
    """Text as it is; any other value over as many lines as it needs."""
    return shown(flat, room) if isinstance(flat, str) else _within(_indented(flat, "", room), room)


@functools.lru_cache(maxsize=256)
def highlighted(code: str) -> list[tuple[str, str]]:
    """Pairs of a style, which may be empty, and text."""
    code = shown(code).replace("\r\n", "\n").strip("\n")
    if len(code) > _LONGEST_HIGHLIGHTED:
        return [("", code)]
    pairs: list[tuple[str, str]] = []
    for _, kind, text in _lexer.get_tokens_unprocessed(code):
        style = _style_of(kind)
        if pairs and pairs[-1][0] == style:
            text = pairs.pop()[1] + text
        pairs.append((style, text))
    return pairs


@functools.cache
def _style_of(kind: Any) -> str:
    return next((style for family, style in _STYLES if kind in family), "")


def _within(pieces: Iterable[str], room: int) -> str:
    text = ""
    for piece in pieces:
        text += piece
        if len(text) > room:
            return printable(text[:room]) + "…"
    return printable(text)


def _opened(flat: Any) -> tuple[str, Members] | None:
    """A collection's brackets, and each member with what is written before it."""
    if type(flat) is list:
        return "[]", (("", item) for item in flat)
    if type(flat) is not dict:
        return None
    if "$" not in flat:
        return "{}", ((f"{key!r}: ", item) for key, item in flat.items())
    tag, *parts = flat["$"]
    if tag == "dict":
        pairs = zip(parts[::2], parts[1::2], strict=True)
        return "{}", ((f"{literal(key, _LINE)}: ", item) for key, item in pairs)
    return (_BRACKETS[tag], (("", item) for item in parts)) if tag in _BRACKETS and parts else None


def _inline(flat: Any, room: int) -> Iterator[str]:
    if opened := _opened(flat):
        brackets, members = opened
        yield brackets[0]
        yield from _joined(members, room)
        yield "," * (brackets == "()" and len(flat["$"]) == 2) + brackets[1]
        return
    try:
        value = untag(flat) if type(flat) is dict else flat
        yield repr(value[:room] if isinstance(value, str | bytes) else value)
    except ValueError, LookupError:  # an int too long to print, or a time zone that this machine lacks
        yield f"({flat['$'][0]})"


def _joined(members: Members, room: int) -> Iterator[str]:
    for position, (prefix, item) in enumerate(members):
        yield ", " + prefix if position else prefix
        yield from _inline(item, room)


def _indented(flat: Any, margin: str, room: int) -> Iterator[str]:
    opened = _opened(flat)
    if opened is None or len(literal(flat, _LINE)) <= _LINE:
        yield from _inline(flat, room)
        return
    brackets, members = opened
    yield brackets[0]
    for prefix, item in members:
        yield f"\n{margin}  {prefix}"
        yield from _indented(item, margin + "  ", room)
        yield ","
    yield f"\n{margin}{brackets[1]}"
