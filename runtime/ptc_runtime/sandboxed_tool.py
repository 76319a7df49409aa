"""A tool made from source that is not trusted. The host only parses it; each call runs in a sandbox."""

import ast
import inspect
import math
import operator
from functools import reduce
from typing import Any, Literal

from ptc_runtime.errors import ToolError
from ptc_runtime.tool import Context, Tool

_MOST_NESTED = 8
_LONGEST_SOURCE = 100_000
_TYPES: dict[str, Any] = {
    kind.__name__: kind for kind in (str, int, float, bool, bytes, list, dict, tuple, set)
}
_TYPES |= {"Any": Any, "List": list, "Dict": dict}


def sandboxed_tool(source: str) -> Tool:
    """The last public function in `source` is the tool. It can call what its caller can, and no more."""
    function = _last_function(source)
    awaited = "await " if isinstance(function, ast.AsyncFunctionDef) else ""
    script = f"{source}\n{awaited}{function.name}(**__arguments__)"

    async def run(ctx: Context, /, **arguments: Any) -> Any:
        caller = ctx.runtime
        if caller.depth >= _MOST_NESTED:
            raise ToolError(f"Defined tools may call each other {_MOST_NESTED} deep", "limit")
        child = caller.child(caller.agent_id, caller.tools)
        try:
            result = await child.scripts.run(script, ctx.call_id, variables={"__arguments__": arguments})
        finally:
            await child.close()
        if result.error:
            raise ToolError(str(result.error), "timeout" if result.error.kind == "timeout" else "failed")
        return result.stdout or None if result.value is None else result.value

    run.__signature__ = _signature(function)  # type: ignore[attr-defined]
    run.__doc__ = ast.get_docstring(function)
    return Tool(run, name=function.name, confined=True, timeout=math.inf)


def _last_function(source: str) -> ast.FunctionDef | ast.AsyncFunctionDef:
    if len(source) > _LONGEST_SOURCE:
        raise ToolError(f"A tool's source may have {_LONGEST_SOURCE:,} characters", "limit")
    try:
        body = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ToolError(f"The source doesn't parse: {error}", "bad_arguments") from None
    functions = [
        n for n in body if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef) and n.name[0] != "_"
    ]
    if not functions or not ast.get_docstring(functions[-1]):
        raise ToolError(
            "The source needs a function with a docstring, which becomes the tool", "bad_arguments"
        )
    return functions[-1]


def _signature(function: ast.FunctionDef | ast.AsyncFunctionDef) -> inspect.Signature:
    given = function.args
    if given.vararg or given.kwarg or given.posonlyargs:
        raise ToolError("A tool's parameters must all have names: no *args, **kwargs or /", "bad_arguments")
    defaults = [None] * (len(given.args) - len(given.defaults)) + given.defaults + given.kw_defaults
    parameters = [inspect.Parameter("__ctx__", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=Context)]
    for argument, default in zip(given.args + given.kwonlyargs, defaults, strict=True):
        value = inspect.Parameter.empty if default is None else _literal(default)
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters.append(
            inspect.Parameter(argument.arg, kind, default=value, annotation=_type(argument.annotation))
        )
    return inspect.Signature(parameters, return_annotation=_type(function.returns))


def _literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise ToolError(f"{ast.unparse(node)} in the signature must be a literal", "bad_arguments") from None


def _type(node: ast.expr | None) -> Any:
    """Builds an annotation from its syntax, since evaluating it would run the author's code."""
    match node:
        case None:
            return Any
        case ast.Constant(None):
            return type(None)
        case ast.Name(name) if name in _TYPES:
            return _TYPES[name]
        case ast.BinOp(left, ast.BitOr(), right):
            return reduce(operator.or_, (_type(left), _type(right)))
        case ast.Subscript(ast.Name("Optional"), inner):
            return _type(inner) | None
        case ast.Subscript(ast.Name("Literal"), inner):
            return Literal[_literal(inner)]
        case ast.Subscript(ast.Name(name), inner) if _TYPES.get(name) in (list, dict, tuple, set):
            parts = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            return _TYPES[name][tuple(... if ast.unparse(part) == "..." else _type(part) for part in parts)]
    raise ToolError(
        f"The type {ast.unparse(node)} is not one of {', '.join(_TYPES)} or Literal", "bad_arguments"
    )
