"""The everyday places where a script would notice that the guest is a 32-bit machine."""

import csv
import random
import sys
from types import FunctionType
from typing import Any

from ptc_guest.stdlib.callers import is_called_by_library

_WORD_MAX = sys.maxsize
_field_size_limit = csv.field_size_limit


def _sys_attribute(name: str) -> Any:
    # Scripts use sys.maxsize as a number above any other; the library passes it to C.
    if name == "maxsize":
        return _WORD_MAX if is_called_by_library() else 2**63 - 1
    raise AttributeError(f"module 'sys' has no attribute {name!r}")


def field_size_limit(*new_limit: int) -> int:
    return _field_size_limit(*(min(limit, _WORD_MAX) for limit in new_limit))


def _length(items: Any) -> int:
    return items.index(items[-1]) + 1 if type(items) is range and items else len(items)


def install() -> None:
    del sys.maxsize
    vars(sys)["__getattr__"] = _sys_attribute
    csv.field_size_limit = field_size_limit  # type: ignore[assignment]
    # For random.sample(range(10**10), k): the same code, with a `len` that has no upper bound.
    sample = FunctionType(random.Random.sample.__code__, {**vars(random), "len": _length})
    sample.__kwdefaults__ = random.Random.sample.__kwdefaults__
    random.Random.sample = sample  # type: ignore[method-assign]
    random.sample = vars(random)["_inst"].sample
