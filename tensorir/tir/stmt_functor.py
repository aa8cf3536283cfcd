"""Walking and rewriting statements and expressions from Python.

An expression that occurs many times is one object, and is visited once. Buffers, and variables at
the place that defines them, are not visited.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir import nodes, traverse
from tensorir._core.ir.callbacks import CallbackMutator, CallbackVisitor
from tensorir._core.ir.nodes import Node, PrimFunc, Var
from tensorir._core.ir.operators import as_expr, const

__all__ = ["ir_transform", "post_order_visit", "pre_order_visit", "renew_defs", "substitute"]

_N = TypeVar("_N", bound=Node)


def _node(value: _N) -> _N:
    if not isinstance(value, Node):
        raise IRTypeError(f"expected a statement or an expression, not {type(value).__name__}")
    return value


def _kind(name: str) -> type:
    found = getattr(nodes, name.rpartition(".")[2], None)
    if not (isinstance(found, type) and issubclass(found, Node)):
        raise IRValueError(f"{name!r} is no kind of node: write 'tir.For' and the like")
    return found


def post_order_visit(stmt: Node, fvisit: Callable[[Any], object]) -> None:
    """Calls `fvisit` on each node, after its children."""
    CallbackVisitor(None, fvisit)(_node(stmt))


def pre_order_visit(stmt: Node, fvisit: Callable[[Any], bool]) -> None:
    """Calls `fvisit` on each node, and then on its children if it returned True."""
    CallbackVisitor(fvisit, None)(_node(stmt))


def ir_transform(
    stmt: _N,
    preorder: Callable[[Any], Any] | None,
    postorder: Callable[[Any], Any] | None,
    only_enable: Sequence[str] | None = None,
) -> _N:
    """Rewrites `stmt`. A function returns the node's replacement, or None to keep it.

    What `preorder` returns is final. Otherwise the children are rewritten, and then `postorder` is
    called. `only_enable`, such as `["tir.For"]`, limits both to some kinds of node.
    """
    classes = tuple(map(_kind, only_enable)) if only_enable else (Node,)
    return CallbackMutator(preorder, postorder, classes)(_node(stmt))


def substitute(node: _N, vmap: Mapping[Any, Any]) -> _N:
    """Replaces variables by expressions or numbers of their type, and buffers by buffers."""

    def replacement(old: Any, new: Any) -> Any:
        if not isinstance(_node(old), Var):
            return new
        return const(new, old.dtype) if type(new) in (int, float) else as_expr(new)

    return traverse.substitute(_node(node), {old: replacement(old, vmap[old]) for old in vmap})


def renew_defs(func: PrimFunc) -> PrimFunc:
    """A structurally equal function that shares no variable or buffer with `func`."""
    if not isinstance(func, PrimFunc):
        raise IRTypeError(f"expected a PrimFunc, not {type(func).__name__}")
    buffers = traverse.find(func, nodes.Buffer)
    parts = [func, *(part for buffer in buffers for part in traverse.children_of(buffer))]
    used = {var for part in parts for var in traverse.variables(part)}
    return traverse.substitute(func, {var: var.replace() for var in used})
