"""Checks a value against a JSON schema that someone else wrote, and says what is wrong in plain words."""

import reprlib
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry

from ptc_runtime.stubs import shape

_MOST_PROBLEMS = 100


class Problem(NamedTuple):
    path: tuple[Any, ...]
    text: str


class SchemaCheck:
    """A part of the schema that is itself broken, or refers to another document, accepts anything."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = schema
        declared = isinstance(schema.get("$schema"), str)
        dialect = validators.validator_for(schema if declared else {}, Draft202012Validator)
        # Patterns are in JavaScript's dialect, and a slow one would stall every other call.
        lenient = validators.extend(dialect, {"pattern": lambda *_: ()})  # type: ignore[no-untyped-call]
        plain = {key: value for key, value in schema.items() if key != "$schema"}
        self._validator = lenient(plain, registry=Registry())  # An empty registry fetches nothing.

    def problems(self, value: Any) -> list[Problem]:
        found: dict[Problem, None] = {}
        try:
            for error in islice(self._validator.iter_errors(value), _MOST_PROBLEMS):
                found.update(dict.fromkeys(self._explain(error)))
        except Exception:  # A broken schema raises whatever its faulty keyword runs into.
            pass
        return list(found)

    def _explain(self, error: ValidationError) -> Iterator[Problem]:
        error = best_match([error])
        path = tuple(error.absolute_path)
        where = ".".join(map(str, path))
        within = f"{where}." if where else ""
        schema: Any = error.schema
        instance: Any = error.instance
        if error.validator == "required":
            for name in schema["required"]:
                if name not in instance:
                    yield Problem(path, f"{within}{name} is missing")
        elif error.validator == "additionalProperties" and "patternProperties" not in schema:
            for name in instance:
                if name not in schema.get("properties", ()):
                    yield Problem(path, f"there is no {'key' if where else 'parameter'} {within}{name}")
        elif error.validator in ("type", "enum", "const", "anyOf"):
            expected = shape(schema, self._schema)
            yield Problem(path, f"{where or 'it'} should be {expected} (got {reprlib.repr(instance)})")
        else:
            text = error.message.replace(repr(instance), reprlib.repr(instance))
            yield Problem(path, f"{where}: {text}" if where else text)
