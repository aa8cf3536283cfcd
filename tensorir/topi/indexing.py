"""Reading at indices that are data. Negative ones count from the end, and bad ones raise."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tensorir import te
from tensorir._core.errors import IRTypeError
from tensorir._core.ir.nodes import Expr
from tensorir._core.ir.operators import as_expr, where
from tensorir.te import Tensor
from tensorir.topi.shapes import (
    Checks,
    Size,
    axis_number,
    constant,
    exact,
    rank_of,
    read_broadcast,
    replaced,
    shape_of,
)
from tensorir.topi.transform import reshape

__all__ = ["adv_index", "gather", "gather_nd", "take"]


def _widened(index: Size, user: str) -> Expr:
    """In int64, where adding an extent cannot wrap."""
    value = as_expr(index)
    if not value.dtype.is_integer:
        raise IRTypeError(f"the indices of {user} must be integers, not {value.dtype}")
    return (te.min(value, 2**63 - 1) if value.dtype == "uint64" else value).astype("int64")


def _from_start(extent: Size, index: Size, user: str) -> tuple[Expr, Expr]:
    """The position that `index` names, and whether there is one."""
    value = _widened(index, user)
    position = where(value < 0, value + exact(extent), value)
    return position, (position >= 0) & (position < exact(extent))


def position_in(extent: Size, index: Size, user: str) -> Expr:
    """The check is in the index, so it stays if the tensor that is read is inlined away."""
    position, is_inside = _from_start(extent, index, user)
    return te.checked(position, is_inside, "IndexError", f"an index of {user} is out of range")


def take(
    a: Tensor, indices: Tensor, axis: int | None = None, batch_dims: int = 0, mode: str = "fast"
) -> Tensor:
    """`a` at `indices` along `axis`, or in the flattened tensor for None.

    An index out of range raises IndexError in the mode "fast" or "raise", and gives NaN in "nan".
    "clip" clamps every index, and "wrap" takes it modulo the extent. The first `batch_dims` axes
    of `a` and `indices` go together.
    """
    if axis is None:
        return take(reshape(a, -1), indices, 0, batch_dims, mode)
    shape, index_shape = shape_of(a), shape_of(indices)
    at = axis_number(axis, len(shape), "take")
    batch = batch_dims + len(index_shape) if batch_dims < 0 else batch_dims
    checks = Checks("take")
    modes = ("fast", "raise", "clip", "wrap", "nan")
    checks.require(mode in modes, "the mode {!r} is not one of {}", mode, modes)
    checks.require(mode != "nan" or a.dtype.is_float, "the mode 'nan' needs floats")
    checks.require(0 <= batch <= min(at, len(index_shape)), "batch_dims is out of range")
    checks.same_shape(shape[:batch], index_shape[:batch], "the batch axes")
    extent, after = shape[at], at + len(index_shape) - batch

    def element(*i: Expr) -> Expr:
        def read(position: Expr) -> Expr:
            return a(*i[:at], position, *i[after:])

        index = _widened(indices(*i[:batch], *i[at:after]), "take")
        if mode == "nan":
            position, is_inside = _from_start(extent, index, "take")
            return te.if_then_else(is_inside, read(position), math.nan)
        if mode == "clip":
            return read(te.max(te.min(index, exact(extent) - 1), 0))
        if mode == "wrap":
            return read(index % te.max(exact(extent), 1))
        return read(position_in(extent, index, "take"))

    return te.compute(replaced(shape, at, *index_shape[batch:]), element, "T_take", requires=checks)


def gather(data: Tensor, axis: int, indices: Tensor) -> Tensor:
    """`out[i, j, k] = data[i, indices[i, j, k], k]`, here for axis 1."""
    axis = axis_number(axis, rank_of(data), "gather")
    checks = Checks("gather")
    require_within(checks, indices, data, axis)

    def element(*i: Expr) -> Expr:
        return data(*replaced(i, axis, position_in(data.shape[axis], indices(*i), "gather")))

    return te.compute(indices.shape, element, "T_gather", requires=checks)


def require_within(checks: Checks, indices: Tensor, data: Tensor, axis: int | None) -> None:
    """`indices` has the rank of `data`, and is no larger except along `axis`."""
    checks.require(rank_of(indices) == rank_of(data), "the indices need {} axes", data.ndim)
    for number, (used, extent) in enumerate(zip(indices.shape, data.shape, strict=True)):
        if number != axis and used is not extent:
            checks.require(used <= extent, "axis {} of the indices exceeds {}", number, extent)


def gather_nd(a: Tensor, indices: Tensor, batch_dims: int = 0) -> Tensor:
    """`out[y..., x...] = a[indices[0, y...], indices[1, y...], ..., x...]`.

    The first `batch_dims` of the axes `y` index `a` too, ahead of the coordinates.
    """
    shape, index_shape = shape_of(a), shape_of(indices)
    checks = Checks("gather_nd")
    checks.require(0 <= batch_dims < len(index_shape), "the indices have too few axes")
    count = constant(index_shape[0], "the first extent of gather_nd's indices")
    checks.require(batch_dims + count <= len(shape), "{} coordinates are too many", count)
    checks.same_shape(shape[:batch_dims], index_shape[1 : batch_dims + 1], "the batch axes")
    places = len(index_shape) - 1

    def element(*i: Expr) -> Expr:
        point = [
            position_in(shape[batch_dims + k], indices(k, *i[:places]), "gather_nd")
            for k in range(count)
        ]
        return a(*i[:batch_dims], *point, *i[places:])

    result = (*index_shape[1:], *shape[batch_dims + count :])
    return te.compute(result, element, "T_gather_nd", requires=checks)


def adv_index(data: Tensor, indices: Sequence[Tensor]) -> Tensor:
    """NumPy's `data[indices[0], indices[1], ...]`."""
    checks = Checks("adv_index")
    checks.require(0 < len(indices) <= rank_of(data), "takes 1 to {} tensors of indices", data.ndim)
    places = checks.broadcast(*map(shape_of, indices))

    def element(*i: Expr) -> Expr:
        place = i[: len(places)]
        point = [
            position_in(extent, read_broadcast(index, place), "adv_index")
            for extent, index in zip(data.shape, indices, strict=False)
        ]
        return data(*point, *i[len(places) :])

    result = (*places, *data.shape[len(indices) :])
    return te.compute(result, element, "T_adv_index", requires=checks)
