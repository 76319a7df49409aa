"""Compiles a script, with top-level `await` and `return` and the value of its last expression."""

import ast
import linecache
import re
import textwrap
from collections.abc import Callable, Iterator
from inspect import CO_COROUTINE
from types import CodeType
from typing import Any

VALUE = "__value__"
_BODY = "<module>"
_FENCED = re.compile(r"\s*(`{3,}|~{3,})[\w+-]*[ \t]*\r?\n(.*?)(?:\s*\1)?\s*", re.DOTALL)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

# A backend's checks and rewrites, applied to the tree as the author wrote it.
rewrites: list[Callable[[ast.Module, str], ast.Module]] = []


class Script:
    def __init__(self, source: str, filename: str) -> None:
        source = source.removeprefix("\ufeff")
        if fenced := _FENCED.fullmatch(source):
            source = fenced[2]
        if source.lstrip("\r\n")[:1] in (" ", "\t") and not source.lstrip().startswith("#"):
            source = textwrap.dedent(source)
        lines = source.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        linecache.cache[filename] = (len(source), None, [line + "\n" for line in lines], filename)
        self._filename = filename
        tree = ast.parse(source, filename)
        for rewrite in rewrites:
            tree = rewrite(tree, filename)
        self._returns = "return" in source and any(isinstance(n, ast.Return) for n in _top_level(tree))
        self._code = self._as_function(tree) if self._returns else self._as_module(tree)

    def start(self, namespace: dict[str, Any]) -> tuple[Any, bool]:
        """Run it, or return its coroutine where it awaits at the top level; the flag says which."""
        started = eval(self._code, namespace)
        if not self._returns:
            return started, bool(self._code.co_flags & CO_COROUTINE)
        body = namespace.pop(_BODY)
        return body(), bool(body.__code__.co_flags & CO_COROUTINE)

    def _compile(self, tree: ast.Module) -> CodeType:
        code: CodeType = compile(
            tree, self._filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True
        )
        return code

    def _as_module(self, tree: ast.Module) -> CodeType:
        if tree.body and isinstance(last := tree.body[-1], ast.Expr):
            target = ast.copy_location(ast.Name(VALUE, ast.Store()), last)
            tree.body[-1] = ast.copy_location(ast.Assign([target], last.value), last)
        return self._compile(tree)

    def _as_function(self, tree: ast.Module) -> CodeType:
        """Only a real `return` leaves `with` and `try` properly, so the script becomes a function body."""
        futures = [n for n in tree.body if isinstance(n, ast.ImportFrom) and n.module == "__future__"]
        body = [_ForFunction().visit(node) for node in tree.body if node not in futures]
        if isinstance(last := body[-1], ast.Expr):
            body[-1] = ast.copy_location(ast.Return(last.value), last)
        awaits = any(map(_awaits, _top_level(tree)))
        function: Any = ast.parse(f"{'async ' * awaits}def body(): pass").body[0]
        function.name, function.body = _BODY, body
        module = ast.fix_missing_locations(ast.Module([*futures, function], []))
        (inner,) = (c for c in self._compile(module).co_consts if isinstance(c, CodeType))
        if inner.co_flags & 0x220:
            raise SyntaxError("'yield' outside function")
        if names := sorted({*inner.co_varnames, *inner.co_cellvars}):
            body.insert(0, ast.Global(names))
        return self._compile(ast.fix_missing_locations(module))


class _ForFunction(ast.NodeTransformer):
    """Rewrites the top-level statements that a function with only global names would refuse."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.AnnAssign):
            node.simple = 0
        elif getattr(node, "is_lazy", False):
            node.is_lazy = 0  # type: ignore[attr-defined]
        elif isinstance(node, ast.Global):
            return ast.copy_location(ast.Pass(), node)
        elif isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
            statement = ast.parse(f"exec({ast.unparse(node)!r}, globals())").body[0]
            return ast.increment_lineno(statement, node.lineno - 1)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
            _use_globals(node, node.func.id)
        elif isinstance(node, _COMPREHENSIONS):  # Only its first iterable is in this scope.
            node.generators[0].iter = self.visit(node.generators[0].iter)
            return node
        return node if isinstance(node, _SCOPES) else self.generic_visit(node)


def _use_globals(call: ast.Call, name: str) -> None:
    """At the top level these see the script's variables, which in its function are no locals."""
    found = ast.copy_location(ast.Call(ast.Name("globals", ast.Load()), [], []), call)
    if name in ("locals", "vars") and not call.args:
        call.func = found.func
    elif name == "dir" and not call.args:
        call.func, call.args = ast.Name("sorted", ast.Load()), [found]
    elif name == "exec" and len(call.args) == 1 and not isinstance(call.args[0], ast.Starred):
        call.args.append(found)


def _top_level(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, _SCOPES):
            yield child
            yield from _top_level(child)


def _awaits(node: ast.AST) -> bool:
    return isinstance(node, ast.Await | ast.AsyncFor | ast.AsyncWith) or bool(getattr(node, "is_async", 0))
