"""Operators that rearrange the elements of tensors."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

from tensorir import te
from tensorir._core.errors import IRValueError
from tensorir._core.ir.nodes import Expr
from tensorir._core.ir.operators import common_type
from tensorir.te import Tensor
from tensorir.topi.shapes import (
    Axes,
    Checks,
    Size,
    as_list,
    axis_number,
    axis_numbers,
    constant,
    placed,
    product,
    rank_of,
    replaced,
    same_size,
    shape_of,
    simplified,
)

__all__ = [
    "concatenate", "expand_dims", "expand_like", "flip", "repeat", "reshape", "sliding_window",
    "squeeze", "stack", "tile", "transpose",
]  # fmt: skip


def _rearranged(
    a: Tensor,
    shape: Sequence[Size],
    source: Callable[[Sequence[Expr]], Sequence[Size]],
    name: str,
    checks: Checks | tuple[()] = (),
) -> Tensor:
    """The tensor whose element `i` is `a[source(i)]`."""
    if any(extent == 0 for extent in shape):  # `source` may divide by an extent
        return te.compute(shape, lambda *i: te.const(0, a.dtype), name, requires=checks)
    return te.compute(shape, lambda *i: a(*source(i)), name, requires=checks)


# ---- Reshaping


def reshape(a: Tensor, newshape: Sequence[Size] | Size) -> Tensor:
    """The same elements in row-major order. One extent may be -1, for what the others leave."""
    old, new = shape_of(a), [simplified(extent) for extent in as_list(newshape)]
    checks = Checks("reshape")
    unknown = [axis for axis, extent in enumerate(new) if extent == -1]
    checks.require(len(unknown) < 2, "only one extent may be -1")
    for axis in unknown:
        new[axis] = _quotient(old, replaced(new, axis), checks)
    checks.same(product(old), product(new), "the numbers of elements")

    def source(i: Sequence[Expr]) -> list[Size]:
        indices: list[Size] = [0] * len(old)
        for old_axes, new_axes in _matching_runs(old, new):
            flat: Size = 0
            for axis in new_axes:
                flat = flat * new[axis] + i[axis]
            for axis in reversed(old_axes[1:]):
                flat, indices[axis] = flat // old[axis], flat % old[axis]
            indices[old_axes[0]] = flat
        return indices

    if any(extent == 0 for extent in old):
        return te.compute(new, lambda *i: te.const(0, a.dtype), "T_reshape", requires=checks)
    return _rearranged(a, new, source, "T_reshape", checks)


def _quotient(factors: Sequence[Size], divisors: Sequence[Size], checks: Checks) -> Size:
    """One product over another, with their common factors cancelled."""
    left, uncancelled = list(factors), []
    for divisor in divisors:
        matches = [at for at, factor in enumerate(left) if factor is divisor]
        if matches and isinstance(divisor, Expr):
            del left[matches[0]]
        else:
            uncancelled.append(divisor)
    divisor = product(uncancelled)
    checks.require(divisor > 0, "-1 has no meaning beside extents whose product is {}", divisor)
    fixed = product(factor for factor in left if isinstance(factor, int))
    if isinstance(divisor, int) and fixed % divisor == 0:
        return product([*(factor for factor in left if isinstance(factor, Expr)), fixed // divisor])
    return simplified(product(left) // divisor)


def _matching_runs(old: list[Size], new: list[Size]) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of axes with equal products, so that few indices need a division."""
    old_axes = [axis for axis, extent in enumerate(old) if extent != 1]
    new_axes = [axis for axis, extent in enumerate(new) if extent != 1]
    while old_axes:
        old_sizes = itertools.accumulate((old[axis] for axis in old_axes), lambda a, b: a * b)
        new_sizes = itertools.accumulate((new[axis] for axis in new_axes), lambda a, b: a * b)
        pairs = itertools.product(enumerate(old_sizes, 1), enumerate(new_sizes, 1))
        matches = ((m, n) for (m, a), (n, b) in pairs if same_size(a, b))
        taken, given = next(matches, (len(old_axes), len(new_axes)))
        if taken == len(old_axes):
            given = len(new_axes)
        yield old_axes[:taken], new_axes[:given]
        old_axes, new_axes = old_axes[taken:], new_axes[given:]


def expand_dims(a: Tensor, axis: int, num_newaxis: int = 1) -> Tensor:
    """Inserts axes of extent 1."""
    axis = axis_number(axis, rank_of(a) + 1, "expand_dims")
    Checks("expand_dims").require(num_newaxis >= 0, "num_newaxis cannot be negative")
    shape = shape_of(a)
    shape[axis:axis] = [1] * num_newaxis
    return _rearranged(a, shape, lambda i: (*i[:axis], *i[axis + num_newaxis :]), "T_expand_dims")


def expand_like(a: Tensor, shape_like: Tensor, axis: Axes) -> Tensor:
    """`a`, repeated along the given axes of `shape_like`."""
    shape = shape_of(shape_like)
    added = axis_numbers(axis, len(shape), "expand_like")
    kept = [axis for axis in range(len(shape)) if axis not in added]
    checks = Checks("expand_like")
    checks.same_shape(shape_of(a), [shape[axis] for axis in kept], "the shapes without those axes")
    return _rearranged(a, shape, lambda i: [i[axis] for axis in kept], "T_expand_like", checks)


def squeeze(a: Tensor, axis: Axes = None) -> Tensor:
    """Drops the given axes, or all whose extent is the constant 1."""
    shape = shape_of(a)
    dropped = axis_numbers(axis, a.ndim, "squeeze")
    if axis is None:
        dropped = [axis for axis in dropped if shape[axis] == 1]
    checks = Checks("squeeze")
    for number in dropped:
        checks.require(shape[number] == 1, "axis {} has the extent {}", number, shape[number])
    kept = [axis for axis in range(a.ndim) if axis not in dropped]
    new = [a.shape[axis] for axis in kept]
    return _rearranged(a, new, lambda i: placed([0] * a.ndim, kept, i), "T_squeeze", checks)


def transpose(a: Tensor, axes: Sequence[int] | None = None) -> Tensor:
    """Axis `k` of the result is `axes[k]` of `a`. By default the axes are reversed."""
    order = axis_numbers(axes, rank_of(a), "transpose")[:: -1 if axes is None else 1]
    Checks("transpose").require(len(order) == a.ndim, "{} does not order {} axes", axes, a.ndim)
    shape = [a.shape[axis] for axis in order]
    return _rearranged(a, shape, lambda i: placed(i, order, i), "T_transpose")


def flip(a: Tensor, axis: Axes = 0) -> Tensor:
    """Reverses the given axes, or all of them for None."""
    axes = axis_numbers(axis, rank_of(a), "flip")
    return _rearranged(
        a, a.shape, lambda i: placed(i, axes, [a.shape[k] - 1 - i[k] for k in axes]), "T_flip"
    )


# ---- Repeating


def tile(a: Tensor, reps: Sequence[Size] | Size) -> Tensor:
    """`reps[k]` copies of the whole along each axis `k`, counted from the last."""
    counts, old = [simplified(count) for count in as_list(reps)], shape_of(a)
    added = max(len(counts) - len(old), 0)
    counts = [1] * (len(old) - len(counts)) + counts
    shape = [extent * count for extent, count in zip([1] * added + old, counts, strict=True)]

    def source(i: Sequence[Expr]) -> list[Size]:
        axes = zip(i[added:], old, counts[added:], strict=True)
        return [index if count == 1 else index % extent for index, extent, count in axes]

    return _rearranged(a, shape, source, "T_tile")


def repeat(a: Tensor, repeats: Size, axis: int | None) -> Tensor:
    """Each element `repeats` times along `axis`, or in the flattened tensor for None."""
    if axis is None:
        return repeat(reshape(a, -1), repeats, 0)
    at, count = axis_number(axis, rank_of(a), "repeat"), simplified(repeats)
    shape = replaced(a.shape, at, shape_of(a)[at] * count)
    return _rearranged(a, shape, lambda i: replaced(i, at, i[at] // count), "T_repeat")


def sliding_window(
    data: Tensor, axis: int, window_shape: Sequence[Size], strides: Sequence[int]
) -> Tensor:
    """Windows over the axes from `axis` on: first where each one is, then its elements."""
    first = axis_number(axis, rank_of(data), "sliding_window")
    count = data.ndim - first
    checks = Checks("sliding_window")
    checks.require(
        len(window_shape) == len(strides) == count, "needs {} extents and strides", count
    )
    places = []
    for extent, window, stride in zip(shape_of(data)[first:], window_shape, strides, strict=True):
        checks.require(constant(stride, "a stride") > 0, "a stride must be positive")
        checks.require(window <= extent, "a window of {} is wider than {}", window, extent)
        places.append(simplified((extent - window) // stride + 1))

    def source(i: Sequence[Expr]) -> list[Size]:
        axes = zip(i[first : data.ndim], strides, i[data.ndim :], strict=True)
        return [*i[:first], *[place * stride + offset for place, stride, offset in axes]]

    shape = (*data.shape[:first], *places, *window_shape)
    return _rearranged(data, shape, source, "T_sliding_window", checks)


# ---- Joining


def concatenate(a_tuple: Sequence[Tensor], axis: int = 0) -> Tensor:
    """The tensors end to end along `axis`, in their common type."""
    parts = _some_tensors(a_tuple, "concatenate")
    axis = axis_number(axis, rank_of(parts[0]), "concatenate")
    checks = Checks("concatenate")
    others: Sequence[Size] = replaced(shape_of(parts[0]), axis, 1)
    for part in parts:
        checks.require(rank_of(part) == len(others), "the tensors' ranks differ")
        others = checks.same_shape(others, replaced(shape_of(part), axis, 1), "the other axes")
    dtype = functools.reduce(common_type, [part.dtype for part in parts])
    parts = [part for part in parts if part.shape[axis] != 0] or parts[:1]
    extents = [shape_of(part)[axis] for part in parts]
    starts = list(itertools.accumulate([0, *extents], lambda a, b: simplified(a + b)))

    def element(*i: Expr) -> Expr:
        def read(k: int) -> Expr:
            return parts[k](*replaced(i, axis, i[axis] - starts[k])).astype(dtype)

        return _piecewise(i[axis], starts, read, 0, len(parts))

    return te.compute(replaced(others, axis, starts[-1]), element, "T_concat", requires=checks)


def stack(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    """The tensors side by side along a new axis, in their common type."""
    parts = _some_tensors(tensors, "stack")
    axis = axis_number(axis, rank_of(parts[0]) + 1, "stack")
    checks = Checks("stack")
    shape = shape_of(parts[0])
    for part in parts:
        shape = checks.same_shape(shape, shape_of(part), "the tensors' shapes")
    dtype = functools.reduce(common_type, [part.dtype for part in parts])

    def element(*i: Expr) -> Expr:
        def read(k: int) -> Expr:
            return parts[k](*replaced(i, axis)).astype(dtype)

        return _piecewise(i[axis], range(len(parts)), read, 0, len(parts))

    shape.insert(axis, len(parts))
    return te.compute(shape, element, "T_stack", requires=checks)


def _some_tensors(tensors: Sequence[Tensor], user: str) -> list[Tensor]:
    if not isinstance(tensors, (list, tuple)) or not tensors:
        raise IRValueError(f"{user} needs a list of one tensor or more")
    return list(tensors)


def _piecewise(
    index: Expr, starts: Sequence[Size], piece: Callable[[int], Expr], begin: int, end: int
) -> Expr:
    """The piece whose range holds `index`, found by bisection."""
    if end - begin == 1:
        return piece(begin)
    middle = (begin + end) // 2
    return te.if_then_else(
        index < starts[middle],
        _piecewise(index, starts, piece, begin, middle),
        _piecewise(index, starts, piece, middle, end),
    )
