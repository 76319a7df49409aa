"""Values on their way into the guest. The host is trusted, so they travel as pickles."""

import datetime as dt
import io
import json
import pickle
from operator import getitem
from typing import Any
from zoneinfo import ZoneInfo

from ptc_guest.values import SCALARS, flatten, simplify, untag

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


def pack(value: Any) -> tuple[Any, bytes]:
    """Return the value as the guest will see it, and its pickle. Raises TypeError if it can't cross."""
    if type(value) in _ATOMS:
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
