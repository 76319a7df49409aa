"""Derives schemas and validation from a function's annotations and docstring."""

import inspect
import typing
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, NotRequired

from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, with_config
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import TypedDict

from ptc_runtime.errors import PtcError
from ptc_runtime.tool import Context, JsonSchema

_PROBLEMS_SHOWN = 5


class _WithoutFieldTitles(GenerateJsonSchema):
    """A field's title repeats its name, and every request would pay for it."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class TypedFunction:
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self._function = function
        self._name = name
        try:
            signature = inspect.signature(function, eval_str=True)
        except (NameError, ValueError) as error:
            raise PtcError(f"The signature of tool {name} can't be read: {error}") from error
        parameters = list(signature.parameters.values())
        self.takes_context = bool(parameters) and parameters[0].annotation is Context
        parameters = parameters[self.takes_context :]
        if any(p.kind is p.VAR_POSITIONAL for p in parameters):
            raise PtcError(f"Tool {name} takes *args, which a model can't name. Take a list instead.")
        self._parameters = [p for p in parameters if p.kind is not p.VAR_KEYWORD]
        self._takes_any_keyword = len(self._parameters) < len(parameters)
        self._returned = signature.return_annotation
        self._positional_only = [p for p in parameters if p.kind is p.POSITIONAL_ONLY]
        self.names = [p.name for p in self._parameters]
        self.by_keyword = self._call_with_positional_only if self._positional_only else function
        self._adapter = self._build_adapter()
        self._validate = self._adapter.validator.validate_python

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            return typing.cast("dict[str, Any]", self._validate(arguments))
        except ValidationError as error:
            raise ValueError("; ".join(map(_problem, error.errors()[:_PROBLEMS_SHOWN]))) from None

    @property
    def description(self) -> str:
        return self._documentation[0]

    def parameters_schema(self) -> JsonSchema:
        schema = self._adapter.json_schema(schema_generator=_WithoutFieldTitles)
        schema.pop("title", None)
        for parameter in self._parameters:
            field = schema["properties"][parameter.name]
            if described := self._documentation[1].get(parameter.name):
                field.setdefault("description", described)
            if parameter.default is None or type(parameter.default) in (bool, int, float, str):
                field["default"] = parameter.default
        return schema

    def return_schema(self) -> JsonSchema | None:
        if self._returned in (inspect.Signature.empty, Any):
            return None
        try:
            adapter = TypeAdapter(self._returned)
            return adapter.json_schema(
                mode="serialization", by_alias=False, schema_generator=_WithoutFieldTitles
            )
        except PydanticUserError as error:
            raise PtcError(
                f"The return type of tool {self._name} has no schema: {error.message.partition('. ')[0]}"
            ) from error

    def _build_adapter(self) -> TypeAdapter[Any]:
        fields = {parameter.name: _field(parameter) for parameter in self._parameters}
        config = ConfigDict(extra="allow" if self._takes_any_keyword else "forbid")
        try:
            return TypeAdapter(with_config(config)(TypedDict("Arguments", fields)))  # type: ignore[operator]
        except PydanticUserError as error:
            raise PtcError(
                f"A parameter of tool {self._name} has no schema: {error.message.partition('. ')[0]}"
            ) from error

    def _call_with_positional_only(self, /, **arguments: Any) -> Any:
        leading = [arguments.pop(p.name, p.default) for p in self._positional_only]
        return self._function(*leading, **arguments)

    @cached_property
    def _documentation(self) -> tuple[str, dict[str, str]]:
        import docstring_parser

        text = inspect.getdoc(getattr(self._function, "func", self._function)) or ""
        parsed = docstring_parser.parse(text)
        if not parsed.params:
            return text, {}
        returns = f"Returns: {parsed.returns.description}" if parsed.returns else ""
        description = "\n".join(filter(None, [(parsed.description or "").strip(), returns]))
        return description, {p.arg_name: " ".join((p.description or "").split()) for p in parsed.params}


def _field(parameter: inspect.Parameter) -> Any:
    annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
    if isinstance(parameter.default, FieldInfo):
        return Annotated[annotation, parameter.default, Field()]
    return annotation if parameter.default is parameter.empty else NotRequired[annotation]


def _problem(error: Any) -> str:
    where = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return f"{where} is missing"
    if error["type"] == "extra_forbidden":
        return f"there is no parameter {where}"
    message = error["msg"].removeprefix("Input ").removeprefix("Value error, ")
    return f"{where} {message} (got {type(error['input']).__name__})"
