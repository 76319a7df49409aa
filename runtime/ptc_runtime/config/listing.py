"""Settings as a flat list for people to read, with secrets masked."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec

from ptc_runtime.config.documents import Key
from ptc_runtime.config.layers import Resolved
from ptc_runtime.config.schema import dotted

MASK = "***"
_SECRET_WORD = r"[\w-]*(?:key|token|secret|password|auth|authorization)"
_SECRET_NAME = re.compile(_SECRET_WORD, re.IGNORECASE)
_SECRET_IN_TEXT = re.compile(
    rf"(://[^/@:\s]*:)[^/\s]*(?=@)|(://)[^/@:\s]+(?=@)|((?<![\w-]){_SECRET_WORD}=|\bBearer )[^&\s]+",
    re.IGNORECASE,
)
_VARIABLE = re.compile(r"(?:Bearer )?\$\{(?:env:)?\w+\}")


class Row(NamedTuple):
    key: str
    value: Any
    origins: list[str]


def rows(resolved: Resolved) -> Iterator[Row]:
    for key, value in _leaves(resolved.settings, ()):
        yield Row(dotted(key), _masked(value, key), resolved.origins.get(key, ["default"]))


def _leaves(section: msgspec.Struct, prefix: Key) -> Iterator[tuple[Key, Any]]:
    for name, value in msgspec.structs.asdict(section).items():
        key = (*prefix, name)
        if isinstance(value, msgspec.Struct):
            yield from _leaves(value, key)
        elif isinstance(value, dict) and value:
            yield from (((*key, item_name), msgspec.to_builtins(item)) for item_name, item in value.items())
        else:
            yield key, msgspec.to_builtins(value)


def _masked(value: Any, key: Key) -> Any:
    if isinstance(value, dict):
        return {name: _masked(item, (*key, name)) for name, item in value.items()}
    if isinstance(value, list | tuple):
        # In a command line, `--token X` names X.
        names = (flag if str(flag).startswith("-") else "" for flag, _ in pairwise(("", *value)))
        return [_masked(item, (*key, name)) for name, item in zip(names, value, strict=True)]
    if _VARIABLE.fullmatch(str(value)):
        return value
    in_server = key[0] == "mcp_servers" and {"env", "headers"} & set(key[2:])
    if in_server or _SECRET_NAME.fullmatch(str(key[-1])):
        return MASK
    if isinstance(value, str):
        return _SECRET_IN_TEXT.sub(lambda match: "".join(match.groups("")) + MASK, value)
    return value
