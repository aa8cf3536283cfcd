"""Writing at indices that are data. Updates are applied in order, so the last of two wins."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from tensorir import te
from tensorir._core.ir.build import sequence
from tensorir._core.ir.nodes import Buffer, Expr, Stmt
from tensorir._core.ir.operators import maximum, minimum
from tensorir.te import Tensor
from tensorir.topi.broadcast import elementwise
from tensorir.topi.creation import full
from tensorir.topi.indexing import position_in, require_within
from tensorir.topi.loops import grid, store
from tensorir.topi.precision import accumulator_type, converted
from tensorir.topi.shapes import Checks, Size, axis_number, constant, rank_of, replaced, shape_of

__all__ = ["scatter_elements", "scatter_nd"]

_COMBINERS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "update": lambda old, new: new,
    "add": operator.add,
    "mul": operator.mul,
    "min": minimum,
    "max": maximum,
}


def _scatter(
    data: Tensor,
    indices: Tensor,
    updates: Tensor,
    domain: Sequence[Size],
    target: Callable[[Buffer, Sequence[Expr]], Sequence[Expr]],
    mode: str,
    checks: Checks,
) -> Tensor:
    """A copy of `data`, with `updates[i]` combined in at `target(indices, i)` for each `i`."""
    checks.require(mode in _COMBINERS, "there is no way to combine called {!r}", mode)
    dtype = accumulator_type(data.dtype) if mode in ("add", "mul") else data.dtype

    def body(ins: list[Buffer], outs: list[Buffer]) -> Stmt:
        (source, places, values), (out,) = ins, outs

        def update(*i: Expr) -> Stmt:
            point = tuple(target(places, i))
            return store(out, point, _COMBINERS[mode](out[point], values[i].astype(dtype)))

        copy = grid(data.shape, lambda *i: store(out, i, source[i]))
        return sequence([copy, grid(domain, update)])

    inputs = [data, indices, updates]
    result = te.extern([data.shape], inputs, body, checks.user, dtype, requires=checks)
    return converted(result, data.dtype)


def scatter_elements(
    data: Tensor, indices: Tensor, updates: Tensor, axis: int = 0, reduction: str = "update"
) -> Tensor:
    """`data`, with `updates[i, j]` going to `[indices[i, j], j]`, here for axis 0.

    `reduction` is "update", "add", "mul", "min", "max", or "mean", which counts the old element.
    """
    at = axis_number(axis, rank_of(data), "scatter_elements")
    if reduction == "mean":
        wide = accumulator_type(data.dtype)
        total = scatter_elements(converted(data, wide), indices, updates, at, "add")
        ones = [full(tensor.shape, "int64", 1) for tensor in (data, indices)]
        count = scatter_elements(ones[0], indices, ones[1], at, "add")
        divide = operator.truediv if wide.is_float else operator.floordiv
        mean = elementwise(divide, total, count, name="scatter_mean")
        return converted(mean, data.dtype)
    checks = Checks("scatter_elements")
    require_within(checks, indices, data, at)
    require_within(checks, indices, updates, None)

    def target(places: Buffer, i: Sequence[Expr]) -> Sequence[Expr]:
        return replaced(i, at, position_in(data.shape[at], places[i], checks.user))

    return _scatter(data, indices, updates, indices.shape, target, reduction, checks)


def scatter_nd(data: Tensor, indices: Tensor, updates: Tensor, mode: str = "update") -> Tensor:
    """`data`, with `updates[y..., x...]` going to `[indices[0, y...], indices[1, y...], x...]`.

    `mode` is "update", "add", "mul", "min" or "max".
    """
    shape, checks = shape_of(data), Checks("scatter_nd")
    checks.require(rank_of(indices) > 0, "the indices need one axis or more")
    first, *places = shape_of(indices)
    count = constant(first, "the first extent of scatter_nd's indices")
    checks.require(count <= len(shape), "{} coordinates are too many", count)
    wanted = (*places, *shape[count:])
    checks.same_shape(shape_of(updates), wanted, "the shape of the updates and of their targets")

    def target(coordinates: Buffer, i: Sequence[Expr]) -> Sequence[Expr]:
        place = i[: len(places)]
        point = [position_in(shape[k], coordinates[k, *place], checks.user) for k in range(count)]
        return (*point, *i[len(places) :])

    return _scatter(data, indices, updates, wanted, target, mode, checks)
