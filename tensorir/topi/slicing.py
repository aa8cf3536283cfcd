"""Slices, with Python's rules: negative bounds count from the end, and bounds are clamped."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tensorir import te
from tensorir._core.errors import IRTypeError, IRValueError, OutOfBoundsError
from tensorir._core.ir.nodes import Expr, SizeVar, Var
from tensorir._core.ir.operators import where
from tensorir.te import Tensor
from tensorir.topi.indexing import position_in, take
from tensorir.topi.shapes import (
    Checks,
    Size,
    axis_number,
    axis_numbers,
    ceil_divide,
    constant,
    greatest,
    least,
    placed,
    rank_of,
    replaced,
    require_rank,
    shape_of,
    simplified,
)

if TYPE_CHECKING:
    from tensorir._core.ir.nodes import ExprLike

__all__ = ["dynamic_strided_slice", "slice_scatter", "split", "strided_slice"]


class _Run(NamedTuple):
    """The indices `start`, `start + step`, ..., `length` of them."""

    start: Size
    step: int
    length: Size

    def at(self, index: Expr) -> Expr:
        return self.start + index * self.step if self.step > 0 else self.start - index * -self.step


def _bound(value: Any, extent: Size, low: int | None, high: Size | None) -> Size:
    """A bound counted from the start, and clamped on the sides that are not None."""
    bound = simplified(value)
    if isinstance(bound, int):
        if bound < 0:
            return simplified(extent + bound) if low is None else greatest(extent + bound, low)
        return bound if high is None else least(bound, high)
    if not isinstance(bound, SizeVar):
        bound = where(bound < 0, bound + extent, bound)
    bound = bound if low is None else greatest(bound, low)
    return bound if high is None else least(bound, high)


def _is_past_the_end(bound: Any, extent: Size, direction: int) -> bool:
    """Whether the axis cannot reach that far: programs pass the largest integer for "no bound"."""
    value = None if bound is None else simplified(bound)
    limit = 2**31 - 1 if isinstance(extent, Var) and extent.dtype == "int32" else 2**62
    return isinstance(value, int) and (value >= limit if direction > 0 else value < -limit)


def _run(extent: Size, begin: Any, end: Any, stride: Any) -> _Run:
    """A bound is clamped only on the side where that matters, to keep indices plain."""
    step = 1 if stride is None else constant(stride, "the step of a slice")
    if step == 0:
        raise IRValueError("the step of a slice cannot be zero")
    if _is_past_the_end(begin, extent, step) or _is_past_the_end(end, extent, -step):
        return _Run(0, 1, 0)
    if _is_past_the_end(end, extent, step):
        end = None
    if _is_past_the_end(begin, extent, -step):
        begin = None
    if step > 0:
        start = 0 if begin is None else _bound(begin, extent, 0, None)
        span = (extent if end is None else _bound(end, extent, None, extent)) - start
    else:
        last = simplified(extent - 1)
        start = last if begin is None else _bound(begin, extent, None, last)
        span = start - (-1 if end is None else _bound(end, extent, -1, None))
    if begin is None and end is None:
        return _Run(start, step, ceil_divide(extent, abs(step)))
    count = greatest(ceil_divide(span, abs(step)), 0)
    return _Run(0, 1, 0) if count == 0 else _Run(start, step, count)


def _sliced(a: Tensor, axes: Sequence[int], runs: Sequence[_Run], name: str) -> Tensor:
    def element(*i: Expr) -> Expr:
        return a(*placed(i, axes, [run.at(i[axis]) for axis, run in zip(axes, runs, strict=True)]))

    return te.compute(placed(a.shape, axes, [run.length for run in runs]), element, name)


def strided_slice(
    a: Tensor,
    begin: Sequence[Size | None],
    end: Sequence[Size | None],
    strides: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    slice_mode: str = "end",
    assume_inbound: bool = True,
) -> Tensor:
    """`a[begin:end:stride]` along each of `axes`, by default the first ones.

    With `slice_mode="size"`, `end` holds lengths, with -1 for the rest, and strides are ignored.
    Bounds are clamped whatever `assume_inbound` says.
    """
    shape = shape_of(a)
    checks = Checks("strided_slice")
    checks.require(slice_mode in ("end", "size"), "slice_mode is 'end' or 'size'")
    strides = strides if slice_mode == "end" and strides is not None else ()
    bounds = list(itertools.zip_longest(begin, end, strides))
    numbers = axis_numbers(range(len(bounds)) if axes is None else axes, a.ndim, "strided_slice")
    checks.require(len(numbers) == len(bounds), "needs a begin and an end for each of the axes")
    runs = []
    for axis, (start, stop, stride) in zip(numbers, bounds, strict=True):
        if slice_mode == "size":
            run = _run(shape[axis], start, None, 1)
            is_rest = stop is None or stop == -1
            runs.append(
                run if is_rest else run._replace(length=least(run.length, simplified(stop)))
            )
        else:
            runs.append(_run(shape[axis], start, stop, stride))
    return _sliced(a, numbers, runs, "T_strided_slice")


def dynamic_strided_slice(
    a: Tensor, begin: Tensor, end: Tensor, strides: Tensor, output_shape: Sequence[Size]
) -> Tensor:
    """A slice of the first axes whose bounds are vectors. It must have `output_shape`."""
    shape = shape_of(a)
    checks = Checks("dynamic_strided_slice")
    require_rank(begin, 1, checks.user)
    count = constant(begin.shape[0], "the length of begin")
    checks.require(count <= len(shape), "{} bounds are too many for {} axes", count, len(shape))
    checks.require(len(output_shape) == len(shape), "output_shape needs {} axes", len(shape))
    for vector in (end, strides):
        checks.same_shape(shape_of(vector), [count], "the shapes of begin, end and strides")
    checks.same_shape(shape[count:], output_shape[count:], "the axes that are not sliced")

    def first_index(axis: int) -> Expr:
        extent, step = shape[axis], strides(axis).astype("int64")
        backwards = (step < 0).astype("int64")
        start, stop = (
            te.min(te.max(where(x < 0, x + extent, x), -backwards), extent - backwards)
            for x in (begin(axis).astype("int64"), end(axis).astype("int64"))
        )
        length = te.max(-((start - stop) // where(step == 0, 1, step)), 0)
        problem = f"dynamic_strided_slice: axis {axis} of the slice does not match output_shape"
        return te.checked(
            start, (step != 0) & (length == output_shape[axis]), "ValueError", problem
        )

    def start_of(axis: int) -> Tensor:
        return te.compute((), lambda: first_index(axis), "T_slice_start")

    starts = [start_of(axis) for axis in range(count)]

    def element(*i: Expr) -> Expr:
        moved = [start() + strides(k).astype("int64") * i[k] for k, start in enumerate(starts)]
        return a(*moved, *i[count:])

    return te.compute(output_shape, element, "T_dynamic_strided_slice", requires=checks)


def split(ary: Tensor, indices_or_sections: int | Sequence[Size], axis: int = 0) -> list[Tensor]:
    """That many equal parts, or the parts between those indices."""
    axis = axis_number(axis, rank_of(ary), "split")
    extent = shape_of(ary)[axis]
    if isinstance(indices_or_sections, (list, tuple)):
        cuts = itertools.pairwise([None, *indices_or_sections, None])
        return [_sliced(ary, [axis], [_run(extent, a, b, 1)], "T_split") for a, b in cuts]
    count = constant(indices_or_sections, "the number of sections")
    checks = Checks("split")
    checks.require(count > 0, "the number of sections must be positive")
    checks.require(extent % count == 0, "{} does not divide into {} equal parts", extent, count)
    size = simplified(extent // count)

    def part(start: Size) -> Tensor:
        return te.compute(
            replaced(ary.shape, axis, size),
            lambda *i: ary(*replaced(i, axis, i[axis] + start)),
            "T_split",
            requires=checks,
        )

    return [part(size * number) for number in range(count)]


def slice_scatter(
    input_tensor: Tensor, src: Tensor, start: Size | None, end: Size | None, step: int, axis: int
) -> Tensor:
    """`input_tensor`, with `src` in place of the slice `start:end:step` of `axis`."""
    shape = shape_of(input_tensor)
    axis = axis_number(axis, len(shape), "slice_scatter")
    run = _run(shape[axis], start, end, step)
    checks = Checks("slice_scatter")
    checks.same_shape(
        shape_of(src), replaced(shape, axis, run.length), "src's shape and the slice's"
    )

    def element(*i: Expr) -> Expr:
        offset = i[axis] - run.start if run.step > 0 else run.start - i[axis]
        place = offset // abs(run.step)
        inside = te.all(offset >= 0, place < run.length, offset % abs(run.step) == 0)
        update = src(*replaced(i, axis, place)).astype(input_tensor.dtype)
        return te.if_then_else(inside, update, input_tensor(*i))

    return te.compute(shape, element, "T_slice_scatter", requires=checks)


def subscript(a: Tensor, items: Sequence[Any]) -> Tensor:
    """`a[items]`: integers, slices, None and `...`, or slices and one tensor of indices."""
    shape = shape_of(a)
    used = sum(item is not None and item is not ... for item in items)
    ellipses = [at for at, item in enumerate(items) if item is ...]
    if used > len(shape) or len(ellipses) > 1:
        raise IRValueError(f"tensor {a.name} has {len(shape)} axes, too few for these indices")
    rest = [slice(None)] * (len(shape) - used)
    items = replaced(items, ellipses[0] if ellipses else len(items), *rest)

    gathers = [at for at, item in enumerate(items) if isinstance(item, Tensor) and item.shape]
    if gathers:
        at = gathers[0]
        others = replaced(items, at, slice(None))
        if not all(item is None or isinstance(item, slice) for item in others):
            raise IRTypeError("a tensor of indices goes with slices only: use topi.adv_index")
        return take(subscript(a, others), items[at], at)

    extents = iter(shape)
    result: list[Size] = []
    sources: list[tuple[int, _Run] | ExprLike] = []  # for each axis of `a`
    for item in items:
        if item is None:
            result.append(1)
        elif isinstance(item, slice):
            run = _run(next(extents), item.start, item.stop, item.step)
            sources.append((len(result), run))
            result.append(run.length)
        else:
            sources.append(_single(item, next(extents), a.name))

    def element(*i: Expr) -> Expr:
        return a(*[s[1].at(i[s[0]]) if isinstance(s, tuple) else s for s in sources])

    return te.compute(result, element, "T_strided_slice")


def _single(item: Any, extent: Size, name: str) -> Size:
    if isinstance(item, bool):
        raise IRTypeError(f"a bool cannot index tensor {name}")
    index = simplified(item)
    if not isinstance(index, int) or not isinstance(extent, int):
        return position_in(extent, index, f"tensor {name}")
    if not -extent <= index < extent:
        raise OutOfBoundsError(f"index {index} is outside an axis of {extent} in tensor {name}")
    return index % extent
