"""Tells whether a replayed call is the one in the log, which has only the start of long arguments."""

import zlib
from typing import Any

import msgspec

from ptc_guest.values import flatten
from ptc_runtime.sessions.log import encode

_pack_in_order = msgspec.msgpack.Encoder(order="deterministic").encode


def fingerprint(name: str, positional: Any, named: dict[str, Any]) -> int:
    try:
        return zlib.crc32(_pack_in_order((name, positional, named)))
    except TypeError, ValueError, OverflowError, RecursionError:
        try:
            return zlib.crc32(encode(_with_sorted_sets(flatten([name, positional, named]))))
        except TypeError, ValueError, RecursionError:
            return 0


def _with_sorted_sets(flat: Any) -> Any:
    if type(flat) is list:
        return [_with_sorted_sets(item) for item in flat]
    if type(flat) is not dict:
        return flat
    if "$" in flat and flat["$"][0] in ("set", "frozenset"):
        return sorted(map(_with_sorted_sets, flat["$"]), key=encode)
    return {key: _with_sorted_sets(item) for key, item in flat.items()}
