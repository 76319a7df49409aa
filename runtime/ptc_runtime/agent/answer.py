"""Reads a subagent's answer as a value that fits a JSON schema."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import re2
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from ptc_runtime.errors import ToolError

_FENCED = re.compile(r"```(?:json)?\s*(.*?)```", re.DOTALL | re.IGNORECASE)
_QUIET = re2.Options()
_QUIET.log_errors = False


class Misfit(Exception):
    """Its message tells the model what to mend."""


class AnswerSchema:
    def __init__(self, schema: dict[str, Any]) -> None:
        dialect = validators.validator_for(schema, Draft202012Validator)
        try:
            dialect.check_schema(schema)
        except SchemaError as error:
            raise ToolError(f"`schema` is not a JSON schema: {error.message}", "bad_arguments") from None
        safe = validators.extend(dialect, {"pattern": _pattern})  # type: ignore[no-untyped-call]
        plain = {key: value for key, value in schema.items() if key != "$schema"}
        self._validator = safe(plain, registry=Registry())  # An empty registry fetches nothing.
        self._takes_bare_text = schema.get("type") == "string" or "enum" in schema

    def value_of(self, answer: str) -> Any:
        problems = []
        for value in self._readings(answer):
            try:
                error = best_match(self._validator.iter_errors(value))
            except Unresolvable as missing:
                raise ToolError(f"`schema` doesn't hold its $ref {missing.ref}", "bad_arguments") from None
            if error is None:
                return value
            problems.append(f"at {error.json_path}, {error.message[:500]}")
        raise Misfit(problems[0] if problems else "it is not JSON")

    def _readings(self, answer: str) -> Iterator[Any]:
        """Some servers leave the reasoning in the text, and models like to fence JSON."""
        text = answer.rpartition("</think>")[2].strip()
        for candidate in (answer, text, *_FENCED.findall(text)[-1:]):
            with suppress(ValueError, RecursionError):
                yield json.loads(candidate, parse_constant=_no_json)
        if self._takes_bare_text:
            yield text


def _no_json(word: str) -> None:
    raise ValueError(word)


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """With RE2, so that no pattern can hang the host."""
    try:
        if isinstance(instance, str) and not re2.search(pattern, instance, _QUIET):
            yield ValidationError(f"{instance!r} does not match {pattern!r}")
    except re2.error:
        raise ToolError(f"The pattern {pattern!r} in `schema` is no RE2 regex", "bad_arguments") from None
