"""A capability, declared once: its schemas, validation and flags."""

from __future__ import annotations  # so that `inspect.signature` works on the public names

import copy
import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from types import MethodType
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

from ptc_runtime.errors import ToolError
from ptc_runtime.names import python_names
from ptc_runtime.type_hints import names_around

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime
    from ptc_runtime.typed_function import TypedFunction

JsonSchema = dict[str, Any]
Renderer = Callable[[Any, dict[str, Any]], str]


class Context:
    """What a tool gets in a first parameter annotated `Context`. Models never see that parameter."""

    __slots__ = ("call_id", "runtime")

    def __init__(self, runtime: Runtime, call_id: int) -> None:
        self.runtime = runtime
        self.call_id = call_id


class ToolOptions(TypedDict, total=False):
    name: str
    description: str
    read_only: bool
    timeout: float
    render: Renderer
    confined: bool
    serial: bool
    route_of: str


class Tool:
    """A typed function as a capability. Subclass it for tools that are described by a JSON schema.

    Args:
        read_only: It changes nothing, so it also runs in read-only mode, plan mode and previews.
        timeout: Seconds, in place of `Limits.tool_timeout`. `math.inf` is for a tool that times itself.
        render: Makes a native call's text from the value and the arguments. Scripts get the value.
        confined: It keeps to `runtime.mode` and to previews by itself, as the file tools and bash do.
        serial: A sync tool whose calls run one at a time, in order with those of other serial tools.
        route_of: It is hidden from models and serves the standard library in place of the named tool,
            whose presence and permission rules it shares. An empty name means that it needs no tool.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        description: str | None = None,
        read_only: bool = False,
        timeout: float | None = None,
        render: Renderer | None = None,
        confined: bool = False,
        serial: bool = False,
        route_of: str | None = None,
    ) -> None:
        plain = getattr(function, "func", function)
        self.function = function
        self.__doc__ = plain.__doc__
        self.name: str = name or getattr(plain, "__name__", type(plain).__name__)
        self.read_only = read_only
        self.timeout = timeout
        self.render = render
        self.confined = confined
        self.serial = serial
        self.route_of = route_of
        self.is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        self._description = description
        self._local_names = names_around(function)

    def __get__(self, instance: object, owner: type | None = None) -> Tool:
        """`@tool` on a method gives each instance a tool of its own."""
        code = getattr(inspect.unwrap(self.function), "__code__", None)
        if (
            instance is None
            or code is None
            or inspect.ismethod(self.function)
            or code.co_varnames[:1] != ("self",)
        ):
            return self
        bound = copy.copy(self)
        bound.function = MethodType(self.function, instance)
        for derived in ("typed", "parameters", "parameter_names", "_declared_names"):
            vars(bound).pop(derived, None)
        return bound

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the plain function, past the gate."""
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<tool {self.name}>"

    @cached_property
    def typed(self) -> TypedFunction:
        # Importing pydantic takes as long as the rest of start-up, so it waits for the first use.
        from ptc_runtime.typed_function import TypedFunction

        return TypedFunction(self.function, self.name, self._local_names)

    @cached_property
    def description(self) -> str:
        return self.typed.description if self._description is None else self._description

    @cached_property
    def parameters(self) -> JsonSchema:
        """The JSON schema of the arguments, as one object."""
        return self.typed.parameters_schema()

    @cached_property
    def returns(self) -> JsonSchema | None:
        """The JSON schema of the value, or None where the tool declares none."""
        return self.typed.return_schema()

    @cached_property
    def parameter_names(self) -> list[str]:
        """In the order that positional arguments take."""
        return self.typed.names

    @cached_property
    def variadic(self) -> str | None:
        """The parameter that is written `*name`. By its name, it takes a list."""
        return self.typed.variadic if self.parameter_names and "typed" in vars(self) else None

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments as `invoke` takes them, or raise ValueError saying what is wrong."""
        return self.typed.validate(arguments)

    def invoke(self, runtime: Runtime, call_id: int, arguments: dict[str, Any]) -> Any:
        """Run with validated arguments. An async tool returns its coroutine."""
        if self.typed.takes_context:
            return self.typed.by_keyword(Context(runtime, call_id), **arguments)
        return self.typed.by_keyword(**arguments)

    def bind(self, positional: Sequence[Any], named: dict[str, Any]) -> dict[str, Any]:
        """Put a call's arguments under their declared names."""
        if self._declared_names:
            named = {self._declared_names.get(name, name): value for name, value in named.items()}
        if not positional:
            return named
        names = self.parameter_names
        if self.variadic and len(positional) > (star := names.index(self.variadic)):
            positional = [*positional[:star], list(positional[star:])]
        if len(positional) > len(names):
            raise ValueError(f"it takes at most {len(names)} arguments, not {len(positional)}")
        bound = dict(zip(names, positional, strict=False))
        if named and (twice := bound.keys() & named.keys()):
            raise ValueError(f"{min(twice)} is given twice")
        bound.update(named)
        return bound

    def bad_arguments(self, problem: object) -> ToolError:
        from ptc_runtime.stubs import signature

        return ToolError(
            f"Bad arguments: {problem}. Call it as {signature(self)}", "bad_arguments", self.name
        )

    @cached_property
    def _declared_names(self) -> dict[str, str]:
        return {alias: name for name, alias in python_names(self.parameter_names).items() if alias != name}


@overload
def tool(function: Callable[..., Any], /, **options: Unpack[ToolOptions]) -> Tool: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None, /, **options: Unpack[ToolOptions]
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Declare a typed function, sync or async, as a tool. Its docstring is the description."""
    if function is None:
        return lambda decorated: Tool(decorated, **options)
    return Tool(function, **options)


def as_tool(candidate: Callable[..., Any]) -> Tool:
    return candidate if isinstance(candidate, Tool) else Tool(candidate)
