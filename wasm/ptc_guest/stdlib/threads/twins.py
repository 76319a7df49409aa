"""Compiles a function's resumable twin from its source, on first use in a thread."""

import __future__

import ast
import functools
import linecache
import warnings
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_ITERABLE_COROUTINE
from types import CodeType, ModuleType
from typing import Any

from ptc_guest import script
from ptc_guest.stdlib import callers
from ptc_guest.stdlib.threads import library
from ptc_guest.stdlib.threads.rewrite import HELPERS, make_resumable

_ASYNC = CO_COROUTINE | CO_ASYNC_GENERATOR | CO_ITERABLE_COROUTINE


def compile_twin(code: CodeType, namespace: dict[str, Any], helpers: ModuleType) -> CodeType | None:
    """None where the function never waits, or its exact source is not to be had."""
    if code.co_flags & _ASYNC:
        return None
    is_library = callers.is_library(namespace)
    if is_library:
        source = library.source_for(namespace["__name__"], code.co_qualname)
    else:
        source = "".join(linecache.getlines(code.co_filename, namespace))
    if not source:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            functions, imports = parse(source, code.co_filename, is_library)
            for node in functions.get((code.co_name, code.co_firstlineno), ()):
                if is_library or _is_source_of(code, node, imports):
                    twin = make_resumable(node, code.co_name, preempt=not is_library)
                    return _bind_helpers(_compile_like(code, twin, []), helpers) if twin else None
    except SyntaxError:
        pass
    return None


@functools.lru_cache(maxsize=16)
def parse(source: str, filename: str, is_library: bool) -> tuple[dict[tuple[str, int], list[Any]], list[Any]]:
    """A file's functions by name and first line, and its top-level imports."""
    tree = ast.parse(source, filename)
    for rewrite in () if is_library else script.rewrites:
        tree = rewrite(tree, filename)
    functions: dict[tuple[str, int], list[Any]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            first = min(part.lineno for part in (node, *node.decorator_list))  # type: ignore[attr-defined]
            functions.setdefault((node.name, first), []).append(node)
        elif isinstance(node, ast.Lambda):
            functions.setdefault(("<lambda>", node.lineno), []).append(node)
    imports = [
        node
        for node in script._top_level(tree)
        if isinstance(node, ast.Import | ast.ImportFrom) and getattr(node, "module", "") != "__future__"
    ]
    return functions, imports


def _is_source_of(code: CodeType, node: ast.FunctionDef | ast.Lambda, imports: list[ast.stmt]) -> bool:
    """A file may have changed since it was imported, and one line may hold several lambdas."""
    statement = ast.Expr(node) if isinstance(node, ast.Lambda) else node
    # Calls compile differently on names that the module imports at its top level.
    candidates = (_compile_like(code, statement, preamble) for preamble in (imports, []))
    return any(candidate.replace(co_flags=code.co_flags) == code for candidate in candidates)


def _compile_like(code: CodeType, definition: ast.stmt, preamble: list[ast.stmt]) -> CodeType:
    """Compile a definition in scopes like those of `code`, for the same closure and name mangling."""
    scopes = code.co_qualname.replace(".<locals>", "()").split(".")
    statement = definition
    for scope in reversed(scopes[:-1]):
        is_function = scope.endswith(("()", ">"))
        wrapper: Any = ast.parse("def f(): pass" if is_function else "class C: pass").body[0]
        wrapper.name, wrapper.body = scope.removesuffix("()"), [statement]
        statement = wrapper
    outermost: Any = ast.parse(f"def _scope({', '.join(code.co_freevars)}): pass").body[0]
    outermost.body = [ast.Global([scopes[0].removesuffix("()")]), statement]
    module = ast.fix_missing_locations(ast.Module([*preamble, outermost], []))
    flags = code.co_flags & __future__.annotations.compiler_flag
    compiled: CodeType = compile(module, code.co_filename, "exec", flags, dont_inherit=True)
    for name in (outermost.name, *(scope.removesuffix("()") for scope in scopes)):
        # The last of its name, since a lambda's default values come before it.
        named = [c for c in compiled.co_consts if isinstance(c, CodeType) and c.co_name == name]
        if not named:
            raise SyntaxError("the function's scopes could not be rebuilt")
        compiled = named[-1]
    return compiled


def _bind_helpers(code: CodeType, helpers: ModuleType) -> CodeType:
    def bound(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return _bind_helpers(constant, helpers)
        return helpers if isinstance(constant, str) and constant == HELPERS else constant

    return code.replace(co_consts=tuple(map(bound, code.co_consts)))
