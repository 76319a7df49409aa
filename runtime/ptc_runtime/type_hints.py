"""Turns a function's annotations, as people write them, into types that pydantic takes."""

import annotationlib
import builtins
import importlib
import inspect
import re
import typing
from collections import abc
from collections.abc import Callable
from typing import Any

# Linters move these imports under `if TYPE_CHECKING`, where they never run.
_USUAL_MODULES = ("collections.abc", "typing", "pathlib", "datetime", "decimal", "uuid")
_STREAMS = (
    abc.Iterable,
    abc.Iterator,
    abc.Generator,
    abc.AsyncIterable,
    abc.AsyncIterator,
    abc.AsyncGenerator,
)


def innermost(function: Callable[..., Any]) -> Any:
    """The function that was written, under any partial, decorator, method or callable object."""
    found = inspect.unwrap(function)
    for attribute in ("func", "__func__"):
        if callable(inner := getattr(found, attribute, None)):
            return innermost(inner)
    return type(found).__call__ if inspect.isfunction(type(found).__call__) else found


def written_annotations(function: Callable[..., Any]) -> list[str]:
    """As text, since they may name what is not defined yet, or only for a type checker."""
    return list(annotationlib.get_annotations(function, format=annotationlib.Format.STRING).values())


def names_around(function: Callable[..., Any]) -> dict[str, Any]:
    """The types that are local to the functions that define this one, while those are still running."""
    written = innermost(function)
    code = getattr(written, "__code__", None)
    if code is None or "<locals>" not in code.co_qualname:
        return {}
    mentioned = {word for text in written_annotations(written) for word in re.findall(r"\w+", text)}
    if mentioned <= vars(builtins).keys():
        return {}
    names: dict[str, Any] = {}
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        scope = frame.f_code.co_qualname
        if frame.f_code.co_filename == code.co_filename and code.co_qualname.startswith(f"{scope}."):
            names = dict(frame.f_locals) | names
    for name, cell in zip(code.co_freevars, written.__closure__ or (), strict=True):
        try:
            names[name] = cell.cell_contents
        except ValueError:  # It has no value yet.
            continue
    return {name: value for name, value in names.items() if name in mentioned or _may_be_in_a_type(value)}


def _may_be_in_a_type(value: Any) -> bool:
    return inspect.isclass(value) or inspect.ismodule(value) or typing.get_origin(value) is not None


class Resolver:
    def __init__(self, function: Callable[..., Any], local_names: dict[str, Any]) -> None:
        self._globals = getattr(innermost(function), "__globals__", {})
        self.names = dict(local_names)

    def resolve(self, annotation: Any) -> Any:
        """Raises NameError where a name is nowhere to be found."""

        def holder() -> None: ...

        holder.__annotations__ = {"it": annotation}
        while True:
            try:
                return typing.get_type_hints(holder, self._globals, self.names, include_extras=True)["it"]
            except NameError as error:
                name = error.name or ""
                if name == "Context":  # ptc's own, and not the one in `decimal`
                    raise
                found = [m for m in map(importlib.import_module, _USUAL_MODULES) if hasattr(m, name)]
                if not found or name in self.names:
                    raise
                self.names[name] = getattr(found[0], name)


def as_returned(kind: Any) -> Any:
    """What a tool yields reaches its caller as a list."""
    if (typing.get_origin(kind) or kind) in _STREAMS:
        return list[next(iter(typing.get_args(kind)), Any)]  # type: ignore[misc]
    return kind
