"""Tensors made from their indices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorir import te
from tensorir._core.errors import IRValueError
from tensorir._core.ir import operators
from tensorir._core.ir.nodes import Expr, FloatImm, IntImm
from tensorir.te import Tensor
from tensorir.topi.shapes import (
    Checks,
    Size,
    axis_number,
    ceil_divide,
    exact,
    greatest,
    product,
    rank_of,
    replaced,
    require_rank,
    shape_of,
    simplified,
)

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike
    from tensorir._core.ir.nodes import ExprLike

__all__ = [
    "arange", "eye", "full", "full_like", "meshgrid", "one_hot", "shape", "tensor_size", "trilu",
]  # fmt: skip


def full(shape: Sequence[Size], dtype: DTypeLike, fill_value: ExprLike) -> Tensor:
    return te.compute(shape, lambda *i: operators.cast(dtype, fill_value), "T_full")


def full_like(x: Tensor, fill_value: ExprLike) -> Tensor:
    return full(shape_of(x), x.dtype, fill_value)


def eye(n: Size, m: Size | None = None, k: Size = 0, dtype: DTypeLike = "float32") -> Tensor:
    """Ones on the diagonal that lies `k` above the main one."""
    one, zero = te.const(1, dtype), te.const(0, dtype)
    extents = (n, n if m is None else m)
    return te.compute(extents, lambda i, j: operators.where(i + k == j, one, zero), "T_eye")


def arange(
    start: ExprLike, stop: ExprLike | None = None, step: ExprLike = 1, dtype: DTypeLike = "float32"
) -> Tensor:
    """`start`, `start + step`, ... up to but without `stop`. Integers may be symbolic."""
    begin, end, stride = map(_number, (0, start, step) if stop is None else (start, stop, step))
    checks = Checks("arange")
    checks.require(stride != 0, "the step cannot be zero")
    if not any(isinstance(x, float) for x in (begin, end, stride)):
        span = te.if_then_else(stride > 0, end - begin, begin - end)
        count = greatest(ceil_divide(simplified(span), simplified(abs(stride))), 0)
        first, stride = exact(begin), exact(stride)
    elif all(isinstance(x, (int, float)) and math.isfinite(x) for x in (begin, end, stride)):
        count = max(math.ceil((end - begin) / stride), 0)
        first, stride = te.const(begin, "float64"), te.const(stride, "float64")
    else:
        raise IRValueError("arange with a float bound or step needs finite constants")
    return te.compute(
        (count,), lambda i: (first + stride * i).astype(dtype), "T_arange", requires=checks
    )


def _number(value: Any) -> Any:
    if isinstance(value, (IntImm, FloatImm)):
        return value.value
    if isinstance(value, Expr) and not value.dtype.is_integer:
        raise IRValueError("arange with a float bound or step needs finite constants")
    return value.item() if isinstance(value, np.generic) else value


def one_hot(
    indices: Tensor,
    on_value: ExprLike,
    off_value: ExprLike,
    depth: Size,
    axis: int,
    dtype: DTypeLike,
) -> Tensor:
    """A new axis of `depth` that is on at each index. An index outside it switches nothing on."""
    axis = axis_number(axis, rank_of(indices) + 1, "one_hot")
    on, off = operators.cast(dtype, on_value), operators.cast(dtype, off_value)

    def element(*i: Expr) -> Expr:
        index = indices(*replaced(i, axis))
        return operators.where(index == i[axis].astype(_comparable(index)), on, off)

    return te.compute((*indices.shape[:axis], depth, *indices.shape[axis:]), element, "T_one_hot")


def _comparable(index: Expr) -> str:
    """A type for positions that can meet `index`: no signed one can meet uint64."""
    return index.dtype if index.dtype.is_integer and index.dtype.bits == 64 else "int32"


def trilu(data: Tensor, k: ExprLike, upper: bool) -> Tensor:
    """Zeroes what lies below (if `upper`) or above diagonal `k` of the last two axes."""
    Checks("trilu").require(rank_of(data) >= 2, "needs two axes or more")

    def element(*i: Expr) -> Expr:
        diagonal = i[-1] - i[-2]
        kept = diagonal >= k if upper else diagonal <= k
        return operators.where(kept, data(*i), te.const(0, data.dtype))

    return te.compute(data.shape, element, "T_trilu")


def meshgrid(a_tuple: Sequence[Tensor], indexing: str) -> list[Tensor]:
    """Each vector, spread over the grid of them all. "xy" swaps the first two axes of "ij"."""
    Checks("meshgrid").require(indexing in ("ij", "xy"), "indexing is 'ij' or 'xy'")
    axes = list(range(len(a_tuple)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    for vector in a_tuple:
        require_rank(vector, 1, "meshgrid")
    grid = [a_tuple[axis].shape[0] for axis in axes]

    def spread(vector: Tensor, axis: int) -> Tensor:
        return te.compute(grid, lambda *i: vector(i[axis]), "T_meshgrid")

    return list(map(spread, a_tuple, axes))


def shape(array: Tensor, dtype: DTypeLike = "int32") -> Tensor:
    """The extents of `array`, as a vector."""

    def extent(i: Expr) -> Expr:
        result = te.const(0, dtype)
        for axis, size in enumerate(shape_of(array)):
            result = operators.where(i == axis, exact(size).astype(dtype), result)
        return result

    return te.compute((rank_of(array),), extent, "T_shape")


def tensor_size(array: Tensor, dtype: DTypeLike = "int32") -> Tensor:
    """The number of elements, as a 0-d tensor."""
    return te.compute((), lambda: exact(product(shape_of(array))).astype(dtype), "T_tensor_size")
