"""Values as JSON with tags: how they leave the guest, and how the session log keeps them.

A tag is `{"$": [name, ...]}`. Reading one builds plain data and never runs code.
"""

import base64
import dataclasses
import datetime as dt
import os
from collections import UserString
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from types import SimpleNamespace
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

MAX_DEPTH = 256
_LONGEST_INLINE_TEXT = 8192
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}


class Blobs:
    """Bytes and long text ride behind the JSON, which spares them escaping."""

    def __init__(self) -> None:
        self.parts: list[bytes] = []
        self.size = 0

    def add(self, data: bytes) -> tuple[int, int]:
        self.parts.append(data)
        self.size += len(data)
        return self.size - len(data), self.size


def _zone(zone: dt.tzinfo | None, offset: dt.timedelta | None) -> str | float | None:
    if isinstance(zone, ZoneInfo) and zone.key:
        return zone.key
    return None if offset is None else offset.total_seconds()


def _moment(value: dt.datetime | dt.time) -> list[Any]:
    return [value.replace(tzinfo=None).isoformat(), _zone(value.tzinfo, value.utcoffset()), value.fold]


def _moment_from(kind: Any) -> Callable[..., Any]:
    def build(text: str, zone: str | float | None, fold: int) -> Any:
        if isinstance(zone, str):
            return kind.fromisoformat(text).replace(tzinfo=ZoneInfo(zone), fold=fold)
        offset = None if zone is None else dt.timezone(dt.timedelta(seconds=zone))
        return kind.fromisoformat(text).replace(tzinfo=offset, fold=fold)

    return build


# For each type: its tag, how to take it apart, and how to build it again.
SCALARS: dict[type, tuple[str, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    int: ("int", lambda v: [hex(v)], lambda text: int(text, 16)),
    float: ("float", lambda v: [repr(v)], lambda text: float(str(text))),
    complex: ("complex", lambda v: [repr(v)], lambda text: complex(str(text))),
    bytes: ("base64", lambda v: [base64.b64encode(v).decode()], base64.b64decode),
    Decimal: ("decimal", lambda v: [str(v)], lambda text: Decimal(str(text))),
    Fraction: (
        "fraction",
        lambda v: [hex(v.numerator), hex(v.denominator)],
        lambda n, d: Fraction(int(n, 16), int(d, 16)),
    ),
    UUID: ("uuid", lambda v: [v.hex], lambda text: UUID(text)),
    dt.datetime: ("datetime", _moment, _moment_from(dt.datetime)),
    dt.time: ("time", _moment, _moment_from(dt.time)),
    dt.date: ("date", lambda v: [v.isoformat()], dt.date.fromisoformat),
    dt.timedelta: (
        "timedelta",
        lambda v: [v.days, v.seconds, v.microseconds],
        lambda *parts: dt.timedelta(*parts),
    ),
}
_BUILDERS = {tag: build for tag, _, build in SCALARS.values()}


def simplify(value: Any) -> Any:
    """The plain equivalent of an object that can't cross as it is, one level deep."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, type):
        raise TypeError(f"the class {value.__name__} can't cross the sandbox boundary")
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if names := getattr(type(value), "__struct_fields__", None):  # msgspec
        return {name: getattr(value, name) for name in names}
    if fields := getattr(type(value), "__attrs_attrs__", None):
        return {field.name: getattr(value, field.name) for field in fields}
    if isinstance(value, SimpleNamespace):
        return dict(vars(value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    for method in ("model_dump", "tolist"):  # pydantic; numpy and array
        if hasattr(type(value), method):
            return getattr(value, method)()
    for kind, (_, take_apart, build) in SCALARS.items():
        if isinstance(value, kind):
            return kind(value) if kind in (int, float) else build(*take_apart(value))  # type: ignore[call-overload, arg-type]
    if isinstance(value, UserString):
        return str(value)
    for family, plain in ((Mapping, dict), (tuple, tuple), (frozenset, frozenset), (set, set), (Set, list)):
        if isinstance(value, family):
            return plain(value)
    if isinstance(value, Iterable) and hasattr(value, "__len__") and not hasattr(value, "columns"):
        return list(value)
    if type(value).__module__.startswith(
        ("pydantic.networks", "pydantic.types", "pydantic_core", "ipaddress")
    ):
        return str(value)
    if isinstance(value, Iterator):
        raise TypeError(f"a {type(value).__name__} can't cross the sandbox boundary; put list() around it")
    raise TypeError(
        f"a {type(value).__name__} can't cross the sandbox boundary; "
        "use plain data such as str, bytes, numbers, dates, lists and dicts"
    )


def stays_hashable(value: Any) -> bool:
    """Whether it can still be a key once it is plain. A frozen dataclass, which becomes a dict, can't."""
    kind = type(value)
    if kind is str or kind in SCALARS or kind is bool or value is None:
        return True
    if isinstance(value, tuple | frozenset):
        return all(map(stays_hashable, value))
    plain = simplify(value)
    return not isinstance(plain, dict | list | set) and stays_hashable(plain)


def with_descriptions(value: Any, above: tuple[int, ...] = ()) -> Any:
    """The value with a `repr` in place of each part that can't cross. Raises ValueError for a cycle."""
    if id(value) in above or len(above) > MAX_DEPTH // 4:
        raise ValueError("the value is nested too deeply, or contains itself")
    kind, above = type(value), (*above, id(value))
    try:
        if kind is str or kind in SCALARS or kind is bool or value is None:
            return value
        if kind is dict:
            return {_as_key(key): with_descriptions(item, above) for key, item in value.items()}
        if kind in (list, tuple):
            return kind(with_descriptions(item, above) for item in value)
        if kind in (set, frozenset):
            return kind(map(_as_key, value))
        return with_descriptions(simplify(value), above)
    except TypeError:
        return repr(value)


def _as_key(value: Any) -> Any:
    try:
        return value if stays_hashable(value) else repr(value)
    except TypeError:
        return repr(value)


def flatten(value: Any, blobs: Blobs | None = None, depth: int = 4) -> Any:
    """Return what JSON can hold exactly. Raises TypeError or ValueError where there is no such form."""
    kind = type(value)
    if kind is str:
        if blobs is None or len(value) <= _LONGEST_INLINE_TEXT:
            return value
        return {"$": ["text", *blobs.add(value.encode("utf-8", "surrogatepass"))]}
    if kind is int:
        if -0x20000000000000 < value < 0x20000000000000:
            return value
    elif value is None or kind is bool or (kind is float and value - value == 0):
        return value
    if depth > MAX_DEPTH - 4:
        raise ValueError("the value is nested too deeply, or contains itself")
    if kind is dict:
        for key in value:
            if type(key) is not str or key == "$":
                if not all(map(stays_hashable, value)):
                    raise TypeError("a dict's keys must be plain data, such as str, numbers or tuples")
                pairs = [flatten(part, blobs, depth + 2) for pair in value.items() for part in pair]
                return {"$": ["dict", *pairs]}
        return {key: flatten(item, blobs, depth + 1) for key, item in value.items()}
    if kind is list or ((kind is set or kind is frozenset) and not all(map(stays_hashable, value))):
        return [flatten(item, blobs, depth + 1) for item in value]
    if kind is tuple or kind is set or kind is frozenset:
        return {"$": [kind.__name__, *[flatten(item, blobs, depth + 2) for item in value]]}
    if kind is bytes and blobs is not None:
        return {"$": ["bytes", *blobs.add(value)]}
    if kind in SCALARS:
        tag, take_apart, _ = SCALARS[kind]
        return {"$": [tag, *take_apart(value)]}
    return flatten(simplify(value), blobs, depth + 1)


def untag(found: dict[str, Any], read_blob: Callable[[int, int], bytes] | None = None) -> Any:
    """An `object_hook` for `json.loads` that undoes `flatten`."""
    if "$" not in found:
        return found
    tag, *parts = found["$"]
    if tag == "dict":
        return dict(zip(parts[::2], parts[1::2], strict=True))
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](parts)
    if read_blob and tag in ("bytes", "text"):
        data = read_blob(*parts)
        return data if tag == "bytes" else data.decode("utf-8", "surrogatepass")
    return _BUILDERS[tag](*parts)
