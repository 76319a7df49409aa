"""Values on their way into the guest. The host is trusted, so they travel as pickles."""

import datetime as dt
import io
import json
import pickle
from collections.abc import Iterator
from operator import getitem
from typing import Any
from zoneinfo import ZoneInfo

from ptc_guest.values import SCALARS, flatten, simplify, untag

LONG = 1 << 20
_PIECE = 120_000  # The allocator reuses blocks of this size.
_ATOMS = frozenset({str, bytes, int, float, bool, type(None)})
_GUEST_HAS = frozenset({*SCALARS, dt.timezone, ZoneInfo})


class _PlainPickler(pickle.Pickler):
    """Consulted only for what pickle has no opcode for, so plain data goes at the speed of C."""

    simplified = False

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is ZoneInfo and value.key:
            return ZoneInfo, (value.key,)
        if kind in (dt.datetime, dt.time) and value.tzinfo and not _guest_has_zone(value.tzinfo):
            offset = value.utcoffset()
            return getitem, ((value.replace(tzinfo=None if offset is None else dt.timezone(offset)),), 0)
        if kind in _GUEST_HAS or value is getitem or (isinstance(value, type) and value in _GUEST_HAS):
            return NotImplemented
        self.simplified = True
        return getitem, ((simplify(value),), 0)


def _guest_has_zone(zone: dt.tzinfo) -> bool:
    return type(zone) is dt.timezone or (type(zone) is ZoneInfo and zone.key is not None)


class LongPickle:
    """The pickle of long bytes or ASCII text, made piece by piece, since a whole copy needs fresh pages."""

    def __init__(self, value: str | bytes) -> None:
        self._value = value
        kind = pickle.BINUNICODE8 if isinstance(value, str) else pickle.BINBYTES8
        self._head = pickle.PROTO + b"\5" + kind + len(value).to_bytes(8, "little")

    def __len__(self) -> int:
        return len(self._head) + len(self._value) + len(pickle.STOP)

    def __iter__(self) -> Iterator[bytes]:
        yield self._head
        for start in range(0, len(self._value), _PIECE):
            piece = self._value[start : start + _PIECE]
            yield piece.encode() if isinstance(piece, str) else piece
        yield pickle.STOP


Packed = bytes | LongPickle


def pack(value: Any) -> tuple[Any, Packed]:
    """Return the value as the guest will see it, and its pickle. Raises TypeError if it can't cross."""
    if type(value) in _ATOMS:
        if (type(value) is bytes or (type(value) is str and value.isascii())) and len(value) >= LONG:
            return value, LongPickle(value)
        return value, pickle.dumps(value, 5)
    buffer = io.BytesIO()
    pickler = _PlainPickler(buffer, 5)
    try:
        pickler.dump(value)
    except RecursionError:
        raise TypeError("the value is nested too deeply, or contains itself") from None
    packed = buffer.getvalue()
    if not pickler.simplified:
        return value, packed
    try:
        return pickle.loads(packed), packed
    except TypeError:  # What was hashable has become a dict, and `flatten` makes a list of such a set.
        return pack(json.loads(json.dumps(flatten(value)), object_hook=untag))
