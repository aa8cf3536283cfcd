"""Running totals along an axis."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING

from tensorir import te
from tensorir._core.ir.dtype import as_dtype
from tensorir._core.ir.nodes import Buffer, Expr, Stmt
from tensorir.te import Tensor
from tensorir.topi.loops import Body, grid, is_worth_threads, loop, scratch, store
from tensorir.topi.precision import accumulator_type, total_type
from tensorir.topi.shapes import as_tensor, axis_number, shape_of
from tensorir.topi.transform import reshape

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike
    from tensorir._core.ir.nodes import ExprLike

__all__ = ["cumprod", "cumsum", "scanop"]


def scanop(
    data: Tensor,
    binop: Callable[[Expr, Expr], Expr],
    identity_value: ExprLike,
    op_name: str,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    exclusive: bool | None = None,
) -> Tensor:
    """Each element combined with all before it along `axis`, or in the flattened tensor for None.

    With `exclusive`, the element itself is left out.
    """
    if axis is None and as_tensor(data).ndim != 1:
        data = reshape(data, -1)
    shape = shape_of(data)
    at = axis_number(axis or 0, len(shape), op_name)
    result_type = as_dtype(dtype or data.dtype)
    wide = accumulator_type(result_type)

    def body(ins: list[Buffer], outs: list[Buffer]) -> Stmt:
        # The axes after `at` are walked innermost, each with a total of its own.
        def run(outer: tuple[Expr, ...], totals: Buffer) -> Body:
            def step(k: Expr, inner: tuple[Expr, ...]) -> Body:
                point = (*outer, k, *inner)
                add = store(totals, inner, binop(totals[inner], ins[0][point].astype(wide)))
                write = store(outs[0], point, totals[inner])
                return [write, add] if exclusive else [add, write]

            return [
                grid(totals.shape, lambda *j: store(totals, j, identity_value), "j"),
                loop("k", shape[at], lambda k: grid(totals.shape, lambda *j: step(k, j), "j")),
            ]

        return grid(
            shape[:at],
            lambda *i: scratch([("totals", shape[at + 1 :], wide)], lambda totals: run(i, totals)),
            parallel=is_worth_threads(*shape),
        )

    return te.extern([data.shape], [data], body, op_name, result_type)


def cumsum(
    data: Tensor,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    exclusive: bool | None = None,
) -> Tensor:
    dtype = dtype or total_type(as_tensor(data).dtype)
    return scanop(data, operator.add, 0, "cumsum", axis, dtype, exclusive)


def cumprod(
    data: Tensor,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    exclusive: bool | None = None,
) -> Tensor:
    dtype = dtype or total_type(as_tensor(data).dtype)
    return scanop(data, operator.mul, 1, "cumprod", axis, dtype, exclusive)
