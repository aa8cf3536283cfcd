"""Base classes for walking and rewriting IR in Python.

Override `visit_for_`, `visit_buffer_load_`, `visit_add_` and so on, one method for each kind of
statement and expression. The inherited method visits the node's children.
"""

from __future__ import annotations

import re
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from tensorir._core.errors import IRTypeError
from tensorir._core.ir.kinds import KINDS
from tensorir._core.ir.nodes import Expr, Node, Stmt
from tensorir._core.passes.dispatch import Dispatcher

__all__ = ["PyStmtExprMutator", "PyStmtExprVisitor", "mutator", "visitor"]

_C = TypeVar("_C", bound=type)

_METHODS = {
    kind: f"visit_{re.sub('(?<=[a-z])(?=[A-Z])', '_', kind.__name__).lower()}_"
    for kind in KINDS
    if issubclass(kind, Expr | Stmt)
}


class _Functor:
    _rewrites: ClassVar[bool]
    _depth = 0

    def __init_subclass__(cls) -> None:
        for name in vars(cls):
            if re.fullmatch(r"visit_\w+_", name) and name not in _METHODS.values():
                raise IRTypeError(f"{name} names no kind of node: write visit_for_ and the like")

    @cached_property
    def _dispatcher(self) -> Dispatcher:
        handlers = {
            kind: getattr(self, name)
            for kind, name in _METHODS.items()
            if getattr(type(self), name) is not _Functor._visit_children
        }
        return Dispatcher(handlers, self._rewrites)

    def _visit_children(self, op: Node) -> Any:
        return self._dispatcher.visit_children(op)

    def _visit(self, node: Node) -> Any:
        if not isinstance(node, Node):
            raise IRTypeError(f"expected a statement or an expression, not {type(node).__name__}")
        if not self._depth:
            self._dispatcher.forget()
        self._depth += 1
        try:
            return self._dispatcher(node)
        finally:
            self._depth -= 1

    visit_stmt = visit_expr = _visit


for _name in _METHODS.values():
    setattr(_Functor, _name, _Functor._visit_children)


class PyStmtExprVisitor(_Functor):
    """Start it with `visit_stmt` or `visit_expr`. A shared expression is seen once a statement."""

    _rewrites = False


class PyStmtExprMutator(_Functor):
    """Like the visitor, but each method returns what takes the place of its node."""

    _rewrites = True


def visitor(cls: _C) -> _C:
    """TVM needs this decorator on such a class. Here it is optional."""
    return cls


mutator = visitor
