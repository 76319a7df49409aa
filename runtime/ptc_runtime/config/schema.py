"""Checks a document against `Settings`, and flattens it into one entry for each value it sets."""

import functools
import math
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args, get_origin

import msgspec

from ptc_runtime.config.documents import ConfigError, Document, Key, suggestion
from ptc_runtime.settings import Settings

VERSION = 1
_MAY_BE_ZERO = {
    "retries",
    "subagents",
    "subagent_depth",
    "goal_rounds",
    "keep_days",
    "max_mb",
    "catalog_bytes",
    "input",
    "cached",
    "output",
}
_KIND_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


class Entry(NamedTuple):
    """`operation` is "=" to replace, "+" to add to a list, or "-" to take from one."""

    key: Key
    value: Any
    origin: str
    operation: str = "="


@functools.cache
def fields_of(section: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(section)}


def dotted(key: Key) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).lstrip(".")


def entries_of(document: Document, is_preset: bool = False) -> list[Entry]:
    checker = _Checker(document)
    values = dict(checker.mapping(document.values, ()))
    checker.version(values.pop("version", VERSION))
    fields = fields_of(Settings) | {"version": int}
    if is_preset and not values:
        raise checker.mistake((), "the preset is empty; start it with `extends: ptc`")
    if is_preset:
        fields["extends"] = str
        del fields["preset"]
    elif "extends" in values:
        raise checker.mistake(("extends",), "only a preset extends another; choose one with 'preset'")
    return list(checker.section(values, fields, ()))


def read_record[Record: msgspec.Struct](document: Document, kind: type[Record]) -> Record:
    """For a file that is not settings, with the same checks and messages."""
    checker = _Checker(document, kind)
    values = dict(checker.mapping(document.values, ()))
    checker.version(values.pop("version", VERSION))
    return msgspec.convert(checker.record(values, kind, ()), kind)


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, msgspec.Struct)


def _all_keys(section: type[msgspec.Struct], prefix: Key = ()) -> Iterator[Key]:
    for name, kind in fields_of(section).items():
        yield (*prefix, name)
        if _is_section(kind):
            yield from _all_keys(kind, (*prefix, name))


class _Checker:
    def __init__(self, document: Document, root: type[msgspec.Struct] = Settings) -> None:
        self._where = document.where
        self._root = root

    def version(self, version: object) -> None:
        if str(version) != str(VERSION):
            raise self.mistake(("version",), f"this ptc reads version {VERSION}, not {version!r}")

    def mistake(self, key: Key, text: str) -> ConfigError:
        return ConfigError(f"{self._where(key)}: {text}")

    def mapping(self, value: Any, key: Key) -> dict[str, Any]:
        if value is not None and not isinstance(value, dict):
            raise self._wrong_kind(value, "`key: value` lines", key)
        return value or {}

    def section(self, values: Any, fields: dict[str, Any], prefix: Key) -> Iterator[Entry]:
        for written, value in self.mapping(values, prefix).items():
            name = written.rstrip("+-")
            key, at = (*prefix, name), (*prefix, written)
            kind, operation = self._field(name, fields, at), written[len(name) :] or "="
            if operation != "=" and (len(operation) > 1 or kind != tuple[str, ...]):
                raise self.mistake(at, f"+ and - are for lists of names, and {dotted(key)} is not one")
            if _is_section(kind):
                yield from self.section(value, fields_of(kind), key)
            elif get_origin(kind) is dict:
                for item_name, item in self.mapping(value, key).items():
                    item_key = (*key, item_name)
                    checked = None if item is None else self._value(item, get_args(kind)[1], item_key)
                    yield Entry(item_key, checked, self._where(item_key))
            elif value is not None or type(None) in get_args(kind):
                yield Entry(key, self._value(value, kind, at), self._where(at), operation)

    def _field(self, name: str, fields: dict[str, Any], at: Key) -> Any:
        if name in fields:
            return fields[name]
        advice = suggestion(name, fields)
        elsewhere = [dotted(key) for key in _all_keys(self._root) if name in (key[-1], dotted(key))]
        if elsewhere and name != "preset":
            advice = f"did you mean {' or '.join(map(repr, elsewhere))} (as nested keys)?"
        elif name in ("api_key", "key"):
            advice = "keys stay out of files: name a variable in providers.NAME.api_key_env"
        raise self.mistake(at, f"unknown key {dotted(at)!r}; {advice}")

    def _value(self, value: Any, kind: Any, key: Key) -> Any:
        if isinstance(value, msgspec.Struct):
            value = msgspec.to_builtins(value)
        options = get_args(kind)
        if kind is Any:
            return value
        if type(None) in options:
            return None if value is None else self._value(value, options[0], key)
        if _is_section(kind):
            return self.record(value, kind, key)
        if get_origin(kind) is dict:
            items = self.mapping(value, key).items()
            return {name: self._value(item, options[1], (*key, name)) for name, item in items}
        if get_origin(kind) is tuple:
            if isinstance(value, str) and "," in value:
                raise self._wrong_kind(value, "a list such as [a, b]", key)
            listed = value if isinstance(value, list | tuple) else [value]
            return [self._value(item, options[0], (*key, index)) for index, item in enumerate(listed)]
        if get_origin(kind) is Literal:
            choice = str(value).strip().lower().replace("_", "-")
            if choice not in options:
                raise self.mistake(key, f"{dotted(key)} can't be {value!r}; {suggestion(choice, options)}")
            return choice
        return self._scalar(value, kind, key)

    def record(self, value: Any, kind: type[msgspec.Struct], key: Key) -> dict[str, Any]:
        record = {
            name: self._value(item, self._field(name, fields_of(kind), (*key, name)), (*key, name))
            for name, item in self.mapping(value, key).items()
        }
        try:
            msgspec.convert(record, kind)
        except msgspec.ValidationError as error:
            raise self.mistake(key, f"{dotted(key) or 'the file'}: {error}") from None
        return record

    def _scalar(self, value: Any, kind: type, key: Key) -> Any:
        try:
            converted: Any = msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError:
            quoting = kind is str and isinstance(value, bool | int | float)
            raise self._wrong_kind(value, "text in quotes" if quoting else _KIND_NAMES[kind], key) from None
        if kind in (int, float):
            lowest = "0 or more" if key[-1] in _MAY_BE_ZERO else "above 0"
            if not (0 < converted < math.inf or (converted == 0 and key[-1] in _MAY_BE_ZERO)):
                raise self._wrong_kind(value, f"a number {lowest}", key)
        if key[-1] == "api_key_env" and not re.fullmatch(r"\w*", converted):
            # The value is left out, since it is probably the key itself.
            raise self.mistake(key, f"{dotted(key)} takes the name of an environment variable, not a key")
        return converted

    def _wrong_kind(self, value: Any, wanted: str, key: Key) -> ConfigError:
        found = {dict: "a mapping", list: "a list", type(None): "empty"}.get(type(value)) or repr(value)[:60]
        hint = "; write it as model: {name: ...}" if key == ("model",) else ""
        return self.mistake(key, f"{dotted(key) or 'the file'} must be {wanted}, not {found}{hint}")
