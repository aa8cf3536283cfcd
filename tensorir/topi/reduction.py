"""Reductions over some axes of a tensor. `axis=None` reduces them all."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tensorir import te
from tensorir._core.ir import operators
from tensorir._core.ir.dtype import DataType, as_dtype
from tensorir._core.ir.nodes import Expr
from tensorir.te import Requirement, Tensor
from tensorir.topi.broadcast import truth
from tensorir.topi.precision import (
    accumulator_type,
    converted,
    float_type,
    total_type,
    working_type,
)
from tensorir.topi.shapes import (
    Axes,
    Checks,
    Size,
    axis_numbers,
    exact,
    placed,
    product,
    reduction_over,
    shape_of,
)

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike

__all__ = [
    "all", "any", "argmax", "argmin", "collapse_sum", "max", "mean", "min", "prod", "std", "sum",
    "variance",
]  # fmt: skip

_product = te.comm_reducer(operator.mul, lambda dtype: 1, "prod")
_every = te.comm_reducer(operators.logical_and, lambda dtype: True, "all")
_some = te.comm_reducer(operators.logical_or, lambda dtype: False, "any")


class Reduction:
    """Some axes of a shape: makes stages that reduce them, and reads those stages back."""

    def __init__(self, data: Tensor, axis: Axes, user: str, keepdims: bool = False) -> None:
        self.source_shape = shape_of(data)
        self.axes = sorted(axis_numbers(axis, data.ndim, user))
        self.extents = [self.source_shape[axis] for axis in self.axes]
        self._keepdims = keepdims
        self._kept = [axis for axis in range(data.ndim) if axis not in self.axes]
        self.shape = self._of_result(self.source_shape, 1)

    def _of_result(self, items: Sequence[Size], reduced: int) -> Sequence[Size]:
        if self._keepdims:
            return placed(items, self.axes, [reduced] * len(self.axes))
        return [items[axis] for axis in self._kept]

    def read(self, result: Tensor, indices: Sequence[Size]) -> Expr:
        """The element of `result` that the source's element at `indices` went into."""
        return result(*self._of_result(indices, 0))

    def count(self, dtype: DataType) -> Expr:
        """How many elements go into each result."""
        return exact(product(self.extents)).astype(dtype)

    def stage(
        self,
        reducer: Callable[..., Any],
        value: Callable[..., Expr],
        name: str,
        requires: Sequence[Requirement] = (),
    ) -> Tensor:
        """Reduces `value(*indices)`, a function of the source's indices."""
        axes, reduced = reduction_over(self.extents)

        def element(*i: Expr) -> Expr:
            whole = i if self._keepdims else placed([0] * len(self.source_shape), self._kept, i)
            return reducer(value(*placed(whole, self.axes, reduced)), axis=axes)

        return te.compute(self.shape, element, name, requires=requires)

    def average(self, value: Callable[..., Expr], name: str, correction: float = 0) -> Tensor:
        total = self.stage(te.sum, value, f"{name}_sum")
        count = self.count(total.dtype)
        divisor = te.max(count - correction, 0) if correction else count
        return te.compute(self.shape, lambda *i: total(*i) / divisor, name)

    def moments(self, data: Tensor, name: str, correction: float = 0) -> tuple[Tensor, Tensor]:
        """The mean and the variance, in two passes so that a large mean cancels nothing."""
        dtype = working_type(data.dtype)
        centre = self.average(lambda *i: data(*i).astype(dtype), f"{name}_mean")

        def squared_distance(*i: Expr) -> Expr:
            return (data(*i).astype(dtype) - self.read(centre, i)) ** 2

        return centre, self.average(squared_distance, f"{name}_variance", correction)


def _total(reducer: Any, data: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    over = Reduction(data, axis, reducer.__name__, keepdims)
    dtype = total_type(data.dtype)
    wide = accumulator_type(dtype)
    total = over.stage(reducer, lambda *i: data(*i).astype(wide), f"{data.name}_red")
    return converted(total, dtype)


def sum(data: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """In the type of `data`, except that bools are counted in int64."""
    return _total(te.sum, data, axis, keepdims)


def prod(data: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _total(_product, data, axis, keepdims)


def max(data: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """NaN if any element is, and the type's lowest value if there are none."""
    return Reduction(data, axis, "max", keepdims).stage(te.max, data, f"{data.name}_red")


def min(data: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """NaN if any element is, and the type's highest value if there are none."""
    return Reduction(data, axis, "min", keepdims).stage(te.min, data, f"{data.name}_red")


def all(data: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    over = Reduction(data, axis, "all", keepdims)
    return over.stage(_every, lambda *i: truth(data(*i)), f"{data.name}_red")


def any(data: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    over = Reduction(data, axis, "any", keepdims)
    return over.stage(_some, lambda *i: truth(data(*i)), f"{data.name}_red")


def mean(data: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The mean of integers is float32."""
    over = Reduction(data, axis, "mean", keepdims)
    result = over.average(lambda *i: data(*i).astype(working_type(data.dtype)), "T_mean")
    return converted(result, float_type(data.dtype))


def variance(
    data: Tensor, axis: Axes = None, keepdims: bool = False, correction: float = 0
) -> Tensor:
    """The sum of squared distances from the mean, over the count less `correction`."""
    _, result = Reduction(data, axis, "variance", keepdims).moments(data, "T", correction)
    return converted(result, float_type(data.dtype))


def std(data: Tensor, axis: Axes = None, keepdims: bool = False, correction: float = 0) -> Tensor:
    """The square root of the variance."""
    _, spread = Reduction(data, axis, "std", keepdims).moments(data, "T", correction)
    dtype = float_type(data.dtype)
    return te.compute(spread.shape, lambda *i: te.sqrt(spread(*i)).astype(dtype), "T_std")


def _position_of(
    extreme: Any, data: Tensor, axis: Axes, keepdims: bool, last: bool, dtype: DTypeLike
) -> Tensor:
    """Finds the extreme, then where it is: two plain reductions, each free to be reordered."""
    user = f"arg{extreme.__name__}"
    over = Reduction(data, axis, user, keepdims)
    index_type, count = as_dtype(dtype), product(over.extents)
    checks = Checks(user)
    checks.require(index_type.is_signed, "positions need a signed integer type, not {}", dtype)
    checks.require(count > 0, "an empty axis has no extreme")
    checks.positions_fit(count, index_type)
    best = over.stage(extreme, data, f"{data.name}_{extreme.__name__}", checks)

    def position(*i: Expr) -> Expr:
        flat: Size = 0
        for axis, extent in zip(over.axes, over.extents, strict=True):
            flat = flat * extent + i[axis]
        is_best = (data(*i) == over.read(best, i)) | te.isnan(data(*i))
        elsewhere = -1 if last else te.max_value(index_type)
        return operators.where(is_best, _as_position(flat, index_type), elsewhere)

    return over.stage(te.max if last else te.min, position, f"{data.name}_red")


def _as_position(flat: Size, dtype: DataType) -> Expr:
    return exact(flat) if dtype.bits == 64 else operators.cast(dtype, flat)


def argmax(
    data: Tensor,
    axis: Axes = None,
    keepdims: bool = False,
    select_last_index: bool = False,
    dtype: DTypeLike = "int32",
) -> Tensor:
    """Where the first NaN is, or else the first maximum. Several axes are counted as one."""
    return _position_of(te.max, data, axis, keepdims, select_last_index, dtype)


def argmin(
    data: Tensor,
    axis: Axes = None,
    keepdims: bool = False,
    select_last_index: bool = False,
    dtype: DTypeLike = "int32",
) -> Tensor:
    """Where the first NaN is, or else the first minimum. Several axes are counted as one."""
    return _position_of(te.min, data, axis, keepdims, select_last_index, dtype)


def collapse_sum(data: Tensor, target_shape: Sequence[Size]) -> Tensor:
    """Sums the axes along which `target_shape` is broadcast to the shape of `data`."""
    checks = Checks("collapse_sum")
    checks.stretches_to(target_shape, shape_of(data))
    added = data.ndim - len(target_shape)
    stretched = [axis for axis, extent in enumerate(target_shape, added) if extent == 1]
    total = sum(data, [*range(added), *stretched], keepdims=True)
    return te.compute(
        total.shape[added:], lambda *i: total(*[0] * added, *i), "T_collapse_sum", requires=checks
    )
