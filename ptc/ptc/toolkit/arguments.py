"""Makes up arguments that fit a tool's schema, and that are harmless to try."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

from hypothesis import HealthCheck, Phase, configuration, given, settings
from hypothesis_jsonschema import from_schema

from ptc_runtime.stubs.annotations import resolve
from ptc_runtime.tool import JsonSchema
from ptc_sandbox.folders import cache_folder

_DEEPEST_REFERENCE = 3
_LARGEST_NUMBER = 100
_WORDS = ["a", "one two two", "Ünï 字"]
# Names under .invalid never resolve, and these addresses are reserved for documentation.
_OF_FORMAT = {
    **dict.fromkeys(("uri", "uri-reference", "iri", "iri-reference", "url"), "https://host.invalid/a"),
    **dict.fromkeys(("hostname", "idn-hostname", "host", "domain"), "host.invalid"),
    **dict.fromkeys(("email", "idn-email"), "name@host.invalid"),
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "duration": "PT1S",
}
_ADDRESS_NAME = re.compile(r"(url|uri|hostname|host|domain|email)s?$", re.IGNORECASE)
_HOLD_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")


def example_arguments(schema: JsonSchema, count: int, file_names: Sequence[str]) -> list[dict[str, Any]]:
    """The same ones on every run. The schema's own `examples` are among the values."""
    found: dict[str, dict[str, Any]] = {}
    tamed = _Tamer(schema, file_names).tame(schema, 0) | {"type": "object", "additionalProperties": False}

    def collect(arguments: Any) -> None:
        found[repr(arguments)] = arguments

    seeded = settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    configuration.set_hypothesis_home_dir(cache_folder() / "hypothesis")  # Its default is the current folder.
    with warnings.catch_warnings(action="ignore"):
        seeded(given(from_schema(tamed).filter(_stays_nearby))(collect))()
    return list(found.values())


class _Tamer:
    """Unrolls `$ref`, which the generator can't follow in circles, and keeps numbers and addresses tame."""

    def __init__(self, root: JsonSchema, file_names: Sequence[str]) -> None:
        self._root = root
        self._texts = [*file_names, *_WORDS]

    def tame(self, schema: Any, depth: int, name: str = "") -> Any:
        if isinstance(schema, list):
            return [self.tame(part, depth, name) for part in schema]
        if not isinstance(schema, dict):
            return schema
        schema = {k: v for k, v in schema.items() if k not in ("$defs", "definitions", "$schema", "$id")}
        if reference := schema.pop("$ref", None):
            if depth > _DEEPEST_REFERENCE:
                return False
            return self.tame({**(resolve(reference, self._root) or {}), **schema}, depth + 1, name)
        for key in schema.keys() & _HOLD_SCHEMAS:
            schema[key] = self.tame(schema[key], depth, name)
        if "prefixItems" in schema:  # The generator reads an older dialect.
            schema["items"] = schema.pop("prefixItems")
        if "properties" in schema:
            schema["properties"] = {k: self.tame(v, depth, k) for k, v in schema["properties"].items()}
            schema.setdefault("additionalProperties", False)
            return schema
        if (
            schema.get("type") == "string"
            and "enum" not in schema
            and (address := _ADDRESS_NAME.search(name))
        ):
            schema.setdefault("format", address[1].lower())
        return self._with_likely_values(schema)

    def _with_likely_values(self, schema: JsonSchema) -> JsonSchema:
        likely = list(schema.get("examples", ()))
        if schema.get("format") in _OF_FORMAT:
            return {"enum": likely or [_OF_FORMAT[schema["format"]]]}
        if "enum" in schema or "const" in schema:
            return schema
        if schema.get("type") in ("integer", "number"):
            low = schema.get("minimum", schema.get("exclusiveMinimum"))
            high = schema.get("maximum", schema.get("exclusiveMaximum"))
            schema.setdefault("minimum", min(0, high or 0) - _LARGEST_NUMBER)
            schema.setdefault("maximum", max(0, low or 0) + _LARGEST_NUMBER)
        elif schema.get("type") == "string" and "format" not in schema and not likely:
            return {"anyOf": [{**schema, "enum": self._texts}, schema]}
        return {"anyOf": [{"enum": likely}, schema]} if likely else schema


def _stays_nearby(value: Any) -> bool:
    """A tool that takes a string for a path must not be led out of the scratch workspace."""
    if isinstance(value, dict):
        return all(map(_stays_nearby, [*value, *value.values()]))
    if isinstance(value, list):
        return all(map(_stays_nearby, value))
    return not (isinstance(value, str) and (value.lstrip().startswith(("/", "~")) or ".." in value))
