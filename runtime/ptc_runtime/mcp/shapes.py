"""Learns the shape of a tool's results from the results themselves. It keeps keys and types, no values."""

import re
from typing import Any

import msgspec

from ptc_runtime.stubs import shape
from ptc_runtime.tool import JsonSchema

_RESULTS_STUDIED = 50
_ITEMS_STUDIED = 20
_MOST_KEYS = 60
_DEEPEST = 6
_LONGEST_TEXT = 1200
_FIELD_NAME = re.compile(r"[@$]?[^\W\d][\w -]{0,39}")
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


class _Node:
    """All that was seen at one place in the results."""

    def __init__(self) -> None:
        self.types: dict[str, None] = {}
        self.items: _Node | None = None
        self.values: _Node | None = None
        self.fields: dict[str, _Node] = {}
        self.always: set[str] | None = None

    def add(self, value: Any, depth: int = 0) -> None:
        if isinstance(value, list):
            self.types["array"] = None
            self.items = self.items or _Node()
            for item in value[:_ITEMS_STUDIED] if depth < _DEEPEST else ():
                self.items.add(item, depth + 1)
        elif isinstance(value, dict):
            self.types["object"] = None
            if depth < _DEEPEST:
                self._add_object(value, depth + 1)
        else:
            self.types[_JSON_TYPES[type(value)]] = None

    def _add_object(self, value: dict[str, Any], depth: int) -> None:
        # Keys such as ids, dates and addresses are data, not fields.
        if (
            self.values
            or len({*value, *self.fields}) > _MOST_KEYS
            or not all(map(_FIELD_NAME.fullmatch, value))
        ):
            self.values = self.values or _Node()
            for item in list(value.values())[:_ITEMS_STUDIED]:
                self.values.add(item, depth)
            return
        self.always = set(value) if self.always is None else self.always & value.keys()
        for key, item in value.items():
            self.fields.setdefault(key, _Node()).add(item, depth)

    def schema(self, depth: int) -> JsonSchema:
        schema: JsonSchema = {"type": list(self.types)} if self.types else {}
        if self.items and depth:
            schema["items"] = self.items.schema(depth)
        if self.values and depth:
            schema["additionalProperties"] = self.values.schema(depth - 1)
        elif self.fields and depth:
            schema["properties"] = {key: node.schema(depth - 1) for key, node in self.fields.items()}
            schema["required"] = list(self.always or ())
        return schema

    def __str__(self) -> str:
        texts = (shape(self.schema(depth)) for depth in range(_DEEPEST, -1, -1))
        return next((text for text in texts if text != "Any" and len(text) <= _LONGEST_TEXT), "Any")


class SeenShape:
    def __init__(self) -> None:
        self._direct = _Node()
        self._in_text = _Node()
        self._studied = 0
        self._text = ""

    def __str__(self) -> str:
        return self._text

    def learn(self, value: Any) -> bool:
        """Whether this result changed what is known."""
        if self._studied >= _RESULTS_STUDIED:
            return False
        self._studied += 1
        parsed = _json_container(value)
        if parsed is None:
            self._direct.add(value)
        else:
            self._in_text.add(parsed)
        parts = [str(self._direct)] if self._direct.types else []
        if self._in_text.types:
            parts.append(f"JSON in a str, which json.loads makes {self._in_text}")
        before, self._text = self._text, ", or ".join(parts)
        return self._text != before


def _json_container(value: Any) -> Any:
    if not isinstance(value, str):
        return None
    try:
        return msgspec.json.decode(value, type=list[Any] | dict[str, Any])
    except ValueError, RecursionError:
        return None
