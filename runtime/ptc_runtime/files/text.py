"""Turns a file's bytes into text and back, and says where its lines end."""

import codecs
from functools import lru_cache
from typing import Any

import webencodings

from ptc_runtime.errors import ToolError

BINARY = "binary"

_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
# Python counts these as text encodings, but no file is saved in them and they take quadratic time.
_NOT_FOR_FILES = ("idna", "punycode")


@lru_cache(maxsize=64)
def _codec(name: str) -> Any:
    """Names mean what they mean to Python. On the web, `latin-1` and `ascii` would mean cp1252."""
    try:
        "".encode(name)
        info = codecs.lookup(name)
    except LookupError, ValueError:
        info = None
    if info is None or info.name in _NOT_FOR_FILES:
        raise ToolError(f"{name!r} is not a known text encoding, such as utf-8 or cp1252", "bad_arguments")
    return webencodings.Encoding(info.name, info)


def decode(data: bytes, encoding: str | None, errors: str = "strict") -> str:
    """A BOM outranks `encoding` and is no part of the text."""
    codec = _codec(encoding or "utf-8")
    if codec.name.startswith("utf-32"):  # Its BOM starts like UTF-16's.
        return data.decode(codec.name, errors)
    text: str = webencodings.decode(data, codec, errors)[0]
    return text


def text_of_file(data: bytes, encoding: str | None, path: str) -> str:
    try:
        text = decode(data, encoding)
    except UnicodeError as error:
        problem = f"is not {encoding or 'UTF-8'} text ({error})"
    else:
        if encoding or "\0" not in text:
            return text
        problem = "holds NUL bytes, so it is binary, or text in an encoding such as utf-16-le"
    raise ToolError(
        f'{path} {problem}. Pass its `encoding`, such as "cp1252"; read gives bytes for "binary".'
    )


def encode(text: str, encoding: str) -> bytes:
    try:
        return text.encode(_codec(encoding).name)
    except UnicodeError as error:
        raise ToolError(f"The text can't be saved in the `encoding` {encoding}: {error}") from None


def encode_like(start: bytes, text: str, encoding: str | None) -> bytes:
    """Encode `text` with the BOM, if any, of the file that begins with `start`."""
    if not start.startswith(codecs.BOM_UTF32_LE):
        for bom, name in _BOMS.items():
            if start.startswith(bom):
                return bom + encode(text.removeprefix("\ufeff"), name)
    name = _codec(encoding or "utf-8").name
    return encode(text, "utf-8" if name == "utf-8-sig" else name)


def line_end(text: str) -> str:
    """Lines end at LF, as for grep and sed, but at CR in a file that has no LF."""
    return "\r" if "\n" not in text and "\r" in text else "\n"


def lines_of(text: str) -> list[str]:
    """Each with its line end."""
    end = line_end(text)
    *whole, last = text.split(end)
    lines = [line + end for line in whole]
    return [*lines, last] if last else lines
