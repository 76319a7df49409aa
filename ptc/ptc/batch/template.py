"""Fills an input into a task."""

import json
import re

from ptc.batch.inputs import Input
from ptc_runtime.errors import PtcError

_PLACE = re.compile(r"\{\{([^{}]+)\}\}|\{([^{}]+)\}")
_NAME = re.compile(r"\w[\w -]*")


def filled(template: str, given: Input) -> str:
    """`{{name}}` gives `{name}`. Other braces, such as those of JSON, stay as they are."""
    fields = {"item": given.item, **({"path": given.item} if given.is_file else {})}
    if isinstance(given.item, dict):
        fields |= given.item
    used = []

    def replacement(place: re.Match[str]) -> str:
        name = place[1] or place[2]
        if name not in fields and not _NAME.fullmatch(name):
            return place[0]
        if place[1]:
            return place[0][1:-1]
        if name not in fields:
            raise PtcError(
                f"The task has {place[0]}, but {given.name} has only {_listed(fields)}. "
                f"For the braces themselves, write {{{place[0]}}}."
            )
        used.append(name)
        value = fields[name]
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    task = _PLACE.sub(replacement, template)
    if not used:
        raise PtcError(f"The task would be the same for every input. Put in one of {_listed(fields)}.")
    return task


def _listed(fields: dict[str, object]) -> str:
    return ", ".join(f"{{{name}}}" for name in list(fields)[:30])
