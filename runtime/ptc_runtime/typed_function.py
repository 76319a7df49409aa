"""Derives schemas and validation from a function's annotations and docstring."""

import annotationlib
import inspect
import typing
from collections.abc import Callable
from functools import cached_property, partial
from typing import Annotated, Any, NotRequired

import typing_extensions  # for `extra_items`, which `typing` has from 3.15
from pydantic import (
    ConfigDict,
    Field,
    PydanticUndefinedAnnotation,
    PydanticUserError,
    TypeAdapter,
    ValidationError,
    with_config,
)
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from ptc_runtime.errors import PtcError
from ptc_runtime.tool import Context, JsonSchema
from ptc_runtime.type_hints import Resolver, as_returned

_PROBLEMS_SHOWN = 5
_NO_SCHEMA = (NameError, PydanticUserError, PydanticUndefinedAnnotation)


class _WithoutFieldTitles(GenerateJsonSchema):
    """A field's title repeats its name, and every request would pay for it."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class TypedFunction:
    """`names` are the parameters that a caller may give, and `variadic` is the one written with a star."""

    def __init__(self, function: Callable[..., Any], name: str, local_names: dict[str, Any]) -> None:
        self._function = function
        self._name = name
        self._resolver = Resolver(function, local_names)
        signature = _signature(function)
        self._returned = signature.return_annotation
        # What a partial has bound is the host's business, and may be a secret.
        bound = function.keywords if isinstance(function, partial) else {}
        self._bound = bound.keys()
        parameters = [p for p in signature.parameters.values() if p.name not in bound]
        self.takes_context = bool(parameters) and self._is_context(parameters[0])
        parameters = parameters[self.takes_context :]
        self._more = next((p for p in parameters if p.kind is p.VAR_KEYWORD), None)
        self._parameters = [p for p in parameters if p is not self._more]
        self.variadic = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), None)
        by_position = [p for p in parameters if p.kind < p.VAR_POSITIONAL]
        self._leading = [p for p in by_position if self.variadic or p.kind is p.POSITIONAL_ONLY]
        self.by_keyword = self._call_by_position if self._leading or self.variadic else function
        self._adapter = self._build_adapter()
        self._validate = self._adapter.validator.validate_python
        self.names = [p.name for p in self._parameters]

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if self._bound and (fixed := self._bound & arguments.keys()):
            raise ValueError(f"there is no parameter {min(fixed)}")
        try:
            return self._validate(arguments)  # type: ignore[no-any-return]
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
        """None too for a type that has no schema, whose values may cross all the same."""
        if self._returned is inspect.Signature.empty:
            return None
        try:
            returned = as_returned(self._resolver.resolve(self._returned))
            if returned is Any:
                return None
            return self._adapter_for(returned).json_schema(
                mode="serialization", by_alias=False, schema_generator=_WithoutFieldTitles
            )
        except _NO_SCHEMA:
            return None

    def return_adapter(self) -> TypeAdapter[Any]:
        """For a function that has a `return_schema`."""
        return self._adapter_for(self._resolver.resolve(self._returned))

    def _is_context(self, parameter: inspect.Parameter) -> bool:
        try:
            return self._type_of(parameter) is Context
        except NameError as error:
            return error.name == "Context"  # imported under `if TYPE_CHECKING`

    def _type_of(self, parameter: inspect.Parameter) -> Any:
        return (
            Any if parameter.annotation is parameter.empty else self._resolver.resolve(parameter.annotation)
        )

    def _field(self, parameter: inspect.Parameter) -> Any:
        kind = self._type_of(parameter)
        if parameter.kind is parameter.VAR_POSITIONAL:
            return NotRequired[list[kind]]  # type: ignore[valid-type]
        if isinstance(parameter.default, FieldInfo):
            return Annotated[kind, parameter.default, Field()]
        if (
            parameter.default is None
            and isinstance(typing.get_origin(kind) or kind, type)
            and kind is not Any
        ):
            kind = typing.Optional[kind] if typing.get_origin(kind) is not Annotated else kind  # noqa: UP045
        return kind if parameter.default is parameter.empty else NotRequired[kind]

    def _build_adapter(self) -> TypeAdapter[Any]:
        try:
            return self._arguments_adapter(self._parameters, self._more)
        except _NO_SCHEMA:
            self._parameters = list(filter(self._can_be_given, self._parameters))
            return self._arguments_adapter(
                self._parameters, self._more and self._more.replace(annotation=Any)
            )

    def _can_be_given(self, parameter: inspect.Parameter) -> bool:
        """A parameter such as `db: Database = shared` is left to its default."""
        try:
            self._arguments_adapter([parameter], None)
        except _NO_SCHEMA as error:
            if isinstance(error, NameError):
                raise PtcError(
                    f"The parameter {parameter.name} of tool {self._name} has a type that can't be found: "
                    f"{error.name}. Define or import it at the top of the module."
                ) from error
            if parameter.default is not parameter.empty:
                return False
            raise PtcError(
                f"The parameter {parameter.name} of tool {self._name} has no schema: "
                f"{error.message.partition('. ')[0]}"
            ) from error
        return True

    def _arguments_adapter(
        self, parameters: list[inspect.Parameter], more: inspect.Parameter | None
    ) -> TypeAdapter[Any]:
        fields = {parameter.name: self._field(parameter) for parameter in parameters}
        extra = {"extra_items": kind} if more and (kind := self._type_of(more)) is not Any else {}
        config = ConfigDict(extra="allow" if more else "forbid", allow_inf_nan=True)
        arguments = typing_extensions.TypedDict("Arguments", fields, **extra)  # type: ignore[misc]
        return self._adapter_for(with_config(config)(arguments))

    def _adapter_for(self, kind: Any) -> TypeAdapter[Any]:
        adapter: TypeAdapter[Any] = TypeAdapter(kind)
        adapter.rebuild(_types_namespace=self._resolver.names)  # where a local type names another
        return adapter

    def _call_by_position(self, /, *context: Context, **arguments: Any) -> Any:
        leading = [arguments.pop(p.name, p.default) for p in self._leading]
        return self._function(*context, *leading, *arguments.pop(self.variadic or "", ()), **arguments)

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


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    except ValueError:  # as with some built-in functions
        return inspect.signature(lambda *args: None)


def _problem(error: Any) -> str:
    where = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return f"{where} is missing"
    if error["type"] == "extra_forbidden":
        return f"there is no parameter {where}"
    message = error["msg"].removeprefix("Input ").removeprefix("Value error, ")
    return f"{where} {message} (got {type(error['input']).__name__})"
