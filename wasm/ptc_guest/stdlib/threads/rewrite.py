"""Rewrites a function's syntax tree into that of a coroutine that can pause wherever the function waits."""

import ast
import copy
from typing import Any

# Stands for the `calls` module, which takes this constant's place in the compiled code.
HELPERS = "<resumable calls>"

ITEM = ".item"  # the one variable that a twin adds
# Built-ins that cannot be made to pause. Calling them directly saves time.
_PLAIN_BUILTINS = frozenset(
    """abs all any bool bytes chr dict divmod enumerate float format frozenset getattr hasattr hash id int
    isinstance len list map max min open ord pow print range repr reversed round set sorted str sum super
    tuple type zip""".split()  # noqa: SIM905
)
_NESTED_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.GeneratorExp)


def make_resumable(function: ast.FunctionDef | ast.Lambda, name: str, preempt: bool) -> ast.stmt | None:
    """The twin's definition, or None where the function has no place to wait."""
    function = copy.deepcopy(function)
    body: list[ast.stmt]
    body = [ast.Return(function.body)] if isinstance(function, ast.Lambda) else function.body
    rewriter = _Rewriter(name, preempt)
    body = [rewriter.visit(statement) for statement in body]
    if not rewriter.may_wait:
        return None
    if rewriter.is_generator:
        body.insert(0, ast.Expr(ast.Await(_helper("emit", ast.Constant(None)))))
    else:
        # Leaving a coroutine would turn StopIteration into RuntimeError.
        caught = ast.Attribute(ast.Constant(HELPERS), "Stop", ast.Load())
        body = [ast.Try(body, [ast.ExceptHandler(caught, None, [ast.Return(_helper("Escaped"))])], [], [])]
    twin: Any = ast.parse("async def twin(): pass").body[0]
    twin.name, twin.args, twin.body = name, function.args, body
    return ast.copy_location(twin, function)  # type: ignore[no-any-return]


def _helper(name: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Constant(HELPERS), name, ast.Load()), list(args), [])


def _is_plain(node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        callee = node.func
        if isinstance(callee, ast.Attribute):
            return isinstance(callee.value, ast.Constant) and callee.value.value != HELPERS
        return isinstance(callee, ast.Name) and callee.id in _PLAIN_BUILTINS
    return isinstance(node, ast.Constant | ast.List | ast.Tuple)


def _keeps_every_item(node: ast.Call) -> bool:
    callee = node.func
    if isinstance(callee, ast.Attribute):
        return bool(node.args) and callee.attr == "join" and isinstance(callee.value, ast.Constant)
    return bool(node.args) and isinstance(callee, ast.Name) and callee.id in ("list", "sorted", "tuple")


def _gathered(items: ast.expr) -> ast.expr:
    """The same items, taken ahead of the call in a way that can pause."""
    if isinstance(items, ast.GeneratorExp):
        is_async = any(isinstance(n, ast.Await) or getattr(n, "is_async", 0) for n in ast.walk(items))
        return items if is_async else ast.ListComp(items.elt, items.generators)
    return items if _is_plain(items) else _helper("gather", items)


def _item_is(operator: ast.cmpop) -> ast.expr:
    waiting = ast.Attribute(ast.Constant(HELPERS), "WAITING", ast.Load())
    return ast.Compare(ast.Name(ITEM, ast.Load()), [operator], [waiting])


class _Rewriter(ast.NodeTransformer):
    def __init__(self, name: str, preempt: bool) -> None:
        self._name = name
        self._preempt = preempt
        self.may_wait = False
        self.is_generator = False

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, _NESTED_SCOPES):
            return node
        rewritten = super().visit(node)
        return ast.copy_location(rewritten, node) if rewritten is not node else node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        node.value = node.value and self.visit(node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if _keeps_every_item(node) and isinstance(
            items := node.args[0], ast.GeneratorExp | ast.Call | ast.Name
        ):
            node.args[0] = ast.copy_location(_gathered(items), items)
        is_plain = _is_plain(node)
        is_recursive = isinstance(node.func, ast.Name) and node.func.id == self._name
        self.generic_visit(node)
        if is_plain:
            return node
        if isinstance(node.func, ast.Name) and node.func.id in ("locals", "vars", "dir") and not node.args:
            return _helper("without_item", node)
        self.may_wait |= not is_recursive
        # The call itself stays in this frame, where tracebacks and logging look for it.
        node.func = _helper("pick", node.func)
        resumed = _helper("finish", ast.Await(_helper("take")))
        return ast.IfExp(_helper("is_done", node), _helper("take"), resumed)

    def visit_With(self, node: ast.With) -> ast.stmt:
        self.generic_visit(node)
        self.may_wait = True
        for item in node.items:
            item.context_expr = ast.copy_location(_helper("Managed", item.context_expr), item.context_expr)
        return ast.AsyncWith(node.items, node.body)

    def visit_While(self, node: ast.While) -> ast.stmt:
        self.generic_visit(node)
        self._allow_preemption(node)
        return node

    def visit_For(self, node: ast.For) -> ast.stmt:
        is_plain = _is_plain(node.iter)
        may_be_spinning = any(isinstance(inner, ast.Break | ast.Return) for inner in ast.walk(node))
        self.generic_visit(node)
        if may_be_spinning:
            self._allow_preemption(node)
        if not is_plain:
            self.may_wait = True
            pause: list[ast.stmt] = [ast.Expr(ast.Await(_helper("suspend"))), ast.Continue()]
            bind = ast.Assign([node.target], ast.Name(ITEM, ast.Load()))
            node.body[:0] = [ast.If(_item_is(ast.Is()), pause, []), ast.copy_location(bind, node.target)]
            node.target, node.iter = ast.Name(ITEM, ast.Store()), _helper("watch", node.iter)
        return node

    def _visit_comprehension(self, node: ast.ListComp | ast.SetComp | ast.DictComp) -> ast.expr:
        is_plain = _is_plain(node.generators[0].iter)
        self.generic_visit(node)
        if not is_plain:
            self.may_wait = True
            first = node.generators[0]
            has_come = ast.BoolOp(ast.Or(), [_item_is(ast.IsNot()), ast.Await(_helper("suspend"))])
            items = ast.comprehension(
                ast.Name(ITEM, ast.Store()), _helper("watch", first.iter), [has_come], 0
            )
            first.iter = ast.List([ast.Name(ITEM, ast.Load())], ast.Load())
            node.generators.insert(0, items)
        return node

    visit_ListComp = visit_SetComp = visit_DictComp = _visit_comprehension

    def visit_Yield(self, node: ast.Yield) -> ast.expr:
        self.generic_visit(node)
        self.is_generator = True
        return ast.Await(_helper("emit", node.value or ast.Constant(None)))

    def visit_YieldFrom(self, node: ast.YieldFrom) -> ast.expr:
        self.generic_visit(node)
        self.is_generator = self.may_wait = True
        return ast.Await(_helper("emit_all", node.value))

    def _allow_preemption(self, node: ast.For | ast.While) -> None:
        if self._preempt:
            self.may_wait = True
            node.body.insert(0, ast.If(_helper("tick"), [ast.Expr(ast.Await(_helper("take_turns")))], []))
