"""Values from the log, as the script first got them."""

import pickle
from typing import Any

from ptc_guest.values import untag


class _SetInOrder:
    """Where items collide, a set's order follows the order in which they were put in."""

    def __init__(self, kind: type, items: list[Any]) -> None:
        self._parts = kind, (items,)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._parts


def packed(flat: Any) -> bytes:
    """The pickle of a value that `flatten` made."""
    return pickle.dumps(_built(flat), 5)


def unflattened(flat: Any) -> Any:
    return pickle.loads(packed(flat))


def _built(flat: Any) -> Any:
    if type(flat) is list:
        return [_built(item) for item in flat]
    if type(flat) is not dict:
        return flat
    built = {key: _built(item) for key, item in flat.items()}
    if "$" in built and built["$"][0] in ("set", "frozenset"):
        tag, *items = built["$"]
        return _SetInOrder(set if tag == "set" else frozenset, items)
    return untag(built)
