"""Statements for the operators that are loops and not formulas."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from tensorir._core.ir.buffers import decl_buffer
from tensorir._core.ir.build import sequence
from tensorir._core.ir.nodes import (
    Allocate,
    Buffer,
    BufferStore,
    DeclBuffer,
    Expr,
    For,
    ForKind,
    LetStmt,
    Stmt,
    Var,
)
from tensorir._core.ir.operators import as_expr, cast
from tensorir.topi.shapes import Size, product, simplified

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike
    from tensorir._core.ir.nodes import ExprLike

Body = Stmt | Sequence[Stmt]

# Fewer steps than this are done before a second thread could start on them.
_PARALLEL_WORK = 1 << 14


def _statement(body: Body) -> Stmt:
    return body if isinstance(body, Stmt) else sequence(body)


def store(buffer: Buffer, indices: Sequence[Size], value: ExprLike) -> Stmt:
    return BufferStore(buffer, cast(buffer.dtype, value), indices)


def let(name: str, value: Expr, body: Callable[[Var], Body]) -> Stmt:
    """Keeps `value` as it is now, whatever `body` stores."""
    var = Var(name, value.dtype)
    return LetStmt(var, value, _statement(body(var)))


def loop(name: str, extent: Size, body: Callable[[Expr], Body]) -> Stmt:
    return grid([extent], body, name)


def grid(
    extents: Sequence[Size], body: Callable[..., Body], name: str = "i", parallel: bool = False
) -> Stmt:
    """A loop for each extent. With `parallel`, the first that is not of 1 is shared out."""
    bounds = [as_expr(extent) for extent in extents]
    indices = [
        Var(f"{name}{axis}" if len(bounds) > 1 else name, bound.dtype)
        for axis, bound in enumerate(bounds)
    ]
    shared = next((i for i, bound in zip(indices, bounds, strict=True) if bound != 1), None)
    nest = _statement(body(*indices))
    for index, bound in zip(reversed(indices), reversed(bounds), strict=True):
        kind = ForKind.PARALLEL if parallel and index is shared else ForKind.SERIAL
        nest = For(index, 0, bound, kind, nest)
    return nest


def is_worth_threads(*steps: Size) -> bool:
    """Whether the product of `steps` may be enough work to share."""
    work = product(map(simplified, steps))
    return not isinstance(work, int) or work >= _PARALLEL_WORK


def scratch(
    layout: Sequence[tuple[str, Sequence[Size], DTypeLike]], body: Callable[..., Body]
) -> Stmt:
    """Runs `body` on an uninitialised buffer for each name, shape and type."""
    buffers = [decl_buffer(shape, dtype, name) for name, shape, dtype in layout]
    nest = _statement(body(*buffers))
    for buffer in reversed(buffers):
        nest = Allocate(buffer.data, buffer.dtype, buffer.shape, True, DeclBuffer(buffer, nest))
    return nest
