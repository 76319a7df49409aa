"""The RestrictedPython policy: everyday Python passes as written, and so runs at full speed."""

import ast
import linecache
import sys
from collections.abc import Iterator
from typing import Any

from RestrictedPython.transformer import RestrictingNodeTransformer

from ptc_guest import script
from ptc_sandbox.backends.restricted import guards

_BY_NAME = ("getattr", "setattr", "delattr")
# What these stand for is known only when they run: `eval` may be the script's own, or a DataFrame's.
_GUARDED = frozenset({*guards.EVALUATORS, *_BY_NAME, "__import__", "import_module", "__subclasses__"})


class EverydayPolicy(RestrictingNodeTransformer):
    def __init__(self, tree: ast.Module, filename: str) -> None:
        super().__init__()
        self._tree, self._filename = tree, filename

    def visit(self, node: ast.AST) -> Any:
        """The stock rules for other nodes refuse ordinary code, or wrap each operation in a call."""
        rule = vars(EverydayPolicy).get(f"visit_{type(node).__name__}")
        return rule(self, node) if rule else self.node_contents_visit(node)

    def error(self, node: Any, info: str) -> None:
        text = linecache.getline(self._filename, node.lineno) or None
        raise SyntaxError(info, (self._filename, node.lineno, node.col_offset + 1, text))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if not isinstance(node.ctx, ast.Load) or node.id not in _GUARDED:
            return node
        # Refused before the script starts, where no `except` can hide it.
        if node.id in guards.EVALUATORS and not self._is_scripts_own(node.id):
            self.error(node, guards.no_evaluator(node.id))
        return _call(guards.CHECK_VALUE, node, at=node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self._check_attribute(node, node.attr)
        self.node_contents_visit(node)
        if isinstance(node.ctx, ast.Load) and node.attr in _GUARDED:
            return _call(guards.CHECK_VALUE, node, at=node)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match node:
            case ast.Call(ast.Name(function), [owner, ast.Constant(str(name)), *_]) if (
                function in _BY_NAME and name not in _GUARDED and not isinstance(owner, ast.Starred)
            ):
                self._check_attribute(node, name)
                node.args = [self.visit(argument) for argument in node.args]
                node.keywords = [self.visit(keyword) for keyword in node.keywords]
            case _:
                self.node_contents_visit(node)
        return node

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.pattern:
        """A pattern can hold no call."""
        for part in ast.walk(node):
            if isinstance(part, ast.Attribute):
                self._check_attribute(part, part.attr)
        return node

    def visit_MatchClass(self, node: ast.MatchClass) -> ast.pattern:
        for name in node.kwd_attrs:
            self._check_attribute(node, name)
        for pattern in (*node.patterns, *node.kwd_patterns):
            self.visit(pattern)
        return node

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        return _after_checks(node, [alias.name for alias in node.names])

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        for alias in node.names:
            self._check_attribute(node, alias.name)
            if node.module == "builtins" and alias.name in guards.EVALUATORS:
                self.error(node, guards.no_evaluator(alias.name))
        return _after_checks(node, [] if node.level or not node.module else [node.module])

    def _check_attribute(self, node: ast.AST, name: str) -> None:
        if name in guards.INTERPRETER_ATTRIBUTES:
            self.error(node, guards.no_attribute(name))

    def _is_scripts_own(self, name: str) -> bool:
        return name in vars(sys.modules["__main__"]) or name in _bound_names(self._tree)


def _bound_names(tree: ast.AST) -> Iterator[str | None]:
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                yield name
            case ast.alias(name, alias):
                yield alias or name
            case _:
                yield getattr(node, "name", None)


def _call(guard: str, argument: ast.expr, at: ast.AST) -> ast.expr:
    call = ast.Call(ast.Name(guard, ast.Load()), [argument], [])
    return ast.fix_missing_locations(ast.copy_location(call, at))


def _after_checks(statement: ast.stmt, modules: list[str]) -> list[ast.stmt]:
    """The checks run with the import, so that `except ImportError` works as ever."""
    unsure = (name for name in modules if not guards.is_always_allowed(name))
    calls = (_call(guards.CHECK_IMPORT, ast.Constant(name), at=statement) for name in unsure)
    return [*(ast.copy_location(ast.Expr(call), statement) for call in calls), statement]


def restrict(tree: ast.Module, filename: str) -> ast.Module:
    restricted: ast.Module = EverydayPolicy(tree, filename).visit(tree)
    return restricted


def install() -> None:
    script.rewrites.append(restrict)
