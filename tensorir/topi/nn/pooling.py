"""The maximum or the average of each window."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from tensorir import te
from tensorir._core.ir.dtype import as_dtype
from tensorir._core.ir.nodes import Expr
from tensorir.te import Tensor
from tensorir.tir.reducer import lowest
from tensorir.topi.nn.windows import Layout, Padding, Steps, Window, padded_for, windows_over
from tensorir.topi.precision import accumulator_type
from tensorir.topi.shapes import (
    Checks,
    Size,
    as_list,
    ceil_divide,
    exact,
    per_axis,
    placed,
    reduction_over,
    shape_of,
    simplified,
)

__all__ = [
    "adaptive_pool", "adaptive_pool1d", "adaptive_pool3d", "global_pool", "pool1d", "pool2d",
    "pool3d",
]  # fmt: skip


def _pooled(
    source: Tensor,
    axes: Sequence[int],
    places: Sequence[Size],
    taps: Sequence[Size],
    position: Callable[[int, Expr, Size], tuple[Size, Expr | bool]],
    count: Callable[[int, Expr], Size],
    pool_type: str,
    checks: Checks,
) -> Tensor:
    """Along axis number `k`, the window at `place` has `count(k, place)` elements.

    `position(k, place, tap)` gives where a tap is, and whether it is part of the window.
    """
    checks.require(pool_type in ("max", "avg"), "pool_type is 'max' or 'avg', not {!r}", pool_type)
    reduce_axes, numbers = reduction_over(taps, "r")
    wide = accumulator_type(source.dtype) if source.dtype.is_float else as_dtype("int64")

    def reduced(*i: Expr) -> Expr:
        spots = [position(k, i[axis], numbers[k]) for k, axis in enumerate(axes)]
        value = source(*placed(i, axes, [spot for spot, _ in spots]))
        counts = te.all(*[is_inside for _, is_inside in spots])
        if pool_type == "max":
            return te.max(value, axis=reduce_axes, where=counts)
        return te.sum(value.astype(wide), axis=reduce_axes, where=counts)

    shape = placed(source.shape, axes, places)
    name = "pool_max" if pool_type == "max" else "pool_sum"
    total = te.compute(shape, reduced, name, requires=checks)
    if pool_type == "max":
        return total

    def average(*i: Expr) -> Expr:
        size = exact(math.prod(count(k, i[axis]) for k, axis in enumerate(axes)))
        divisor = size.astype(wide) if wide.is_float else te.max(size, 1)
        return te.truncdiv(total(*i), divisor).astype(source.dtype)

    return te.compute(shape, average, "pool_avg")


def _taps_between(window: Window, place: Expr, begin: Size, end: Size) -> Size:
    """How many of the window's taps lie in that range of the padded axis."""
    start = window.tap(place, 0)
    below_end = te.min(te.ceildiv(end - start, window.dilation), window.taps)
    if begin == 0:
        return below_end
    return te.max(below_end - te.max(te.ceildiv(begin - start, window.dilation), 0), 0)


def _sliding_pool(default_layout: str) -> Callable[..., Tensor]:
    def pool(
        data: Tensor,
        kernel: Steps,
        stride: Steps,
        dilation: Steps,
        padding: Padding,
        pool_type: str,
        ceil_mode: bool = False,
        layout: str = default_layout,
        count_include_pad: bool = True,
    ) -> Tensor:
        """Padding never wins a maximum. An average of integers is truncated."""
        checks = Checks(f"pool{len(default_layout) - 2}d")
        checks.require(len(layout) == len(default_layout), "cannot have the layout {!r}", layout)
        axes = Layout.of(data, layout, checks.user).spatial
        extents = [shape_of(data)[axis] for axis in axes]
        taps = per_axis(kernel, len(axes), f"the kernel of {checks.user}")
        windows = windows_over(extents, taps, stride, dilation, padding, checks.user)
        places = [window.places(checks, ceil_mode) for window in windows]
        reaches = list(map(_reach, windows, places)) if ceil_mode else windows
        padded = padded_for(data, axes, reaches, lowest(data.dtype) if pool_type == "max" else 0)

        def count(k: int, place: Expr) -> Size:
            window = windows[k]
            end = window.before + window.extent
            if not count_include_pad and not (window.before == 0 and reaches[k].after == 0):
                return _taps_between(window, place, window.before, end)
            if reaches[k] is window:
                return window.taps
            return _taps_between(window, place, 0, end + window.after)

        def position(k: int, place: Expr, tap: Size) -> tuple[Expr, bool]:
            return windows[k].tap(place, tap), True

        return _pooled(padded, axes, places, taps, position, count, pool_type, checks)

    return pool


def _reach(window: Window, places: Size) -> Window:
    """The window with enough padding after it for a last place that overhangs."""
    needed = simplified((places - 1) * window.stride + window.span - window.extent - window.before)
    if isinstance(needed, int) and isinstance(window.after, int):
        return window if needed <= window.after else window._replace(after=needed)
    return window._replace(after=window.after + window.stride - 1)


pool1d, pool2d, pool3d = map(_sliding_pool, ["NCW", "NCHW", "NCDHW"])


def adaptive_pool(
    data: Tensor, output_size: Size | Sequence[Size], pool_type: str, layout: str = "NCHW"
) -> Tensor:
    """Windows that are spread evenly, to give `output_size`."""
    checks = Checks("adaptive_pool")
    axes = Layout.of(data, layout, checks.user).spatial
    extents = [shape_of(data)[axis] for axis in axes]
    places = [simplified(size) for size in as_list(output_size)]
    places *= len(axes) if len(places) == 1 else 1
    checks.require(len(places) == len(axes), "needs {} output extents", len(axes))
    for size in places:
        checks.require(size > 0, "the output extents must be positive")
    is_even = [simplified(n % m) == 0 for n, m in zip(extents, places, strict=True)]
    taps = [
        simplified(n // m) if even else ceil_divide(n + m - 1, m)
        for n, m, even in zip(extents, places, is_even, strict=True)
    ]

    def bounds(k: int, place: Expr) -> tuple[Expr, Expr]:
        return place * extents[k] // places[k], te.ceildiv((place + 1) * extents[k], places[k])

    def position(k: int, place: Expr, tap: Size) -> tuple[Size, Expr | bool]:
        if is_even[k]:
            return tap if places[k] == 1 else place * taps[k] + tap, True
        begin, end = bounds(k, place)
        return begin + tap, begin + tap < end

    def count(k: int, place: Expr) -> Size:
        begin, end = bounds(k, place)
        return taps[k] if is_even[k] else end - begin

    return _pooled(data, axes, places, taps, position, count, pool_type, checks)


def adaptive_pool1d(
    data: Tensor, output_size: Size | Sequence[Size], pool_type: str, layout: str = "NCW"
) -> Tensor:
    return adaptive_pool(data, output_size, pool_type, layout)


def adaptive_pool3d(
    data: Tensor, output_size: Size | Sequence[Size], pool_type: str, layout: str = "NCDHW"
) -> Tensor:
    return adaptive_pool(data, output_size, pool_type, layout)


def global_pool(data: Tensor, pool_type: str, layout: str = "NCHW") -> Tensor:
    """One window over the spatial axes, which keep an extent of 1."""
    return adaptive_pool(data, 1, pool_type, layout)
