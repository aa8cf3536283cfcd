"""Convolution in 1 to 3 dimensions and any layout, from one definition."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tensorir import te
from tensorir._core.ir.dtype import DataType
from tensorir._core.ir.nodes import Expr
from tensorir.te import Tensor
from tensorir.topi.contraction import result_type
from tensorir.topi.nn.padding import dilate
from tensorir.topi.nn.windows import (
    Layout,
    Padding,
    Steps,
    Window,
    pad_widths,
    padded_for,
    windows_over,
)
from tensorir.topi.precision import accumulator_type, converted
from tensorir.topi.shapes import (
    Checks,
    Size,
    as_list,
    constant,
    per_axis,
    placed,
    reduction_over,
    replaced,
    shape_of,
    simplified,
)

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike

__all__ = ["conv", "conv_transpose"]


def _kernel_layout(data_layout: str, first: str) -> str:
    """Channels first goes with OIHW, and channels last with HWIO."""
    spatial = data_layout.replace("N", "").replace("C", "")
    return first + spatial if data_layout.startswith("NC") else spatial + first[::-1]


def _share(channels: Size, groups: Size, checks: Checks) -> Size:
    """How many of the channels each group has."""
    if channels is groups:
        return 1
    checks.require(groups > 0, "the number of groups must be positive")
    checks.require(channels % groups == 0, "{} channels do not make {} groups", channels, groups)
    return simplified(channels // groups)


def _convolve(
    data: Tensor,
    layout: Layout,
    kernel: Tensor,
    kernel_layout: Layout,
    windows: Sequence[Window],
    groups: Size,
    dtype: DataType,
    name: str,
    checks: Checks,
) -> Tensor:
    """The result is left in the accumulator type."""
    shape, kernel_shape = shape_of(data), shape_of(kernel)
    filters, depth = kernel_shape[kernel_layout.outer], kernel_shape[kernel_layout.channel]
    checks.same(shape[layout.channel], depth * groups, "the input's channels and the kernel's")
    per_group = _share(filters, groups, checks)
    places = [window.places(checks) for window in windows]
    wide = accumulator_type(dtype)
    padded = padded_for(converted(data, wide), layout.spatial, windows, 0)
    kernel = converted(kernel, wide)
    axes, (channel, *taps) = reduction_over([depth, *[window.taps for window in windows]], "r")

    def element(i: Sequence[Expr], group: Size, filter: Expr) -> Expr:
        spots = map(Window.tap, windows, [i[axis] for axis in layout.spatial], taps)
        pixel = padded(*layout.arrange(i[layout.outer], group * depth + channel, list(spots)))
        weight = kernel(*kernel_layout.arrange(filter, channel, taps))
        return te.sum(pixel * weight, axis=axes)

    at = layout.channel
    result = layout.arrange(shape[layout.outer], filters, places)
    if groups == 1 or per_group == 1:
        return te.compute(
            result, lambda *i: element(i, 0 if groups == 1 else i[at], i[at]), name, requires=checks
        )

    # With an axis of their own for the groups, every index of the contraction is affine.
    grouped = te.compute(
        replaced(result, at, groups, per_group),
        lambda *i: element(replaced(i, at), i[at], i[at] * per_group + i[at + 1]),
        name,
        requires=checks,
    )
    return te.compute(
        result,
        lambda *i: grouped(*replaced(i, at, i[at] // per_group, i[at] % per_group)),
        f"{name}_merged",
    )


def conv(
    inp: Tensor,
    filt: Tensor,
    stride: Steps,
    padding: Padding,
    dilation: Steps,
    groups: Size,
    data_layout: str,
    kernel_layout: str = "",
    out_dtype: DTypeLike | None = None,
) -> Tensor:
    """The cross-correlation of `inp` with each filter, multiplied and summed in `out_dtype`.

    The kernel's layout is OIHW or the like for channels first, and HWIO for channels last.
    """
    layout = Layout.of(inp, data_layout, "conv")
    weights = Layout.of(filt, kernel_layout or _kernel_layout(data_layout, "OI"), "conv", "OI")
    checks = Checks("conv")
    checks.require(inp.ndim == filt.ndim, "the input and the kernel need the same number of axes")
    extents = [shape_of(inp)[axis] for axis in layout.spatial]
    taps = [shape_of(filt)[axis] for axis in weights.spatial]
    windows = windows_over(extents, taps, stride, dilation, padding, "conv")
    dtype = result_type([inp, filt], out_dtype)
    name = f"conv{len(extents)}d_{data_layout.lower()}"
    result = _convolve(inp, layout, filt, weights, windows, simplified(groups), dtype, name, checks)
    return converted(result, dtype)


def conv_transpose(
    data: Tensor,
    kernel: Tensor,
    stride: Steps,
    padding: Padding,
    output_padding: Steps = 0,
    dilation: Steps = 1,
    groups: int = 1,
    data_layout: str = "NCHW",
    kernel_layout: str = "",
    out_dtype: DTypeLike | None = None,
) -> Tensor:
    """The gradient of `conv` with respect to its input. The kernel is IOHW, or HWOI.

    It is a convolution with the flipped kernel over the input spread out by the stride. Where the
    stride and the kernel's extent have a common factor, that many phases of the output are
    computed as channels and then interleaved, so that the gaps are not multiplied.
    """
    checks = Checks("conv_transpose")
    layout = Layout.of(data, data_layout, checks.user)
    given = Layout.of(kernel, kernel_layout or _kernel_layout(data_layout, "IO"), checks.user, "OI")
    checks.require(
        data.ndim == kernel.ndim, "the input and the kernel need the same number of axes"
    )
    shape, kernel_shape, count = shape_of(data), shape_of(kernel), len(layout.spatial)
    inputs = checks.same(shape[layout.channel], kernel_shape[given.channel], "the input channels")
    depth = _share(inputs, groups, checks)
    per_group = constant(kernel_shape[given.outer], "the number of output channels")
    strides = per_axis(stride, count, "the stride of conv_transpose")
    dilations = per_axis(dilation, count, "the dilation of conv_transpose")
    extras = [extra for extra, _ in pad_widths(as_list(output_padding), count, checks.user)]
    widths = pad_widths(padding, count, checks.user)

    phases, windows, skipped, extents = [], [], [], []
    for k, (before, after) in enumerate(widths):
        extent, taps = shape[layout.spatial[k]], kernel_shape[given.spatial[k]]
        phase = math.gcd(taps, strides[k]) if isinstance(taps, int) and dilations[k] == 1 else 1
        reach = (taps - 1) * dilations[k] + extras[k] - after  # past the last input's position
        window = Window((extent - 1) * (strides[k] // phase) + 1, taps // phase, 1, dilations[k])
        left = simplified(window.span - 1 - before // phase)
        phases.append(phase)
        windows.append(window._replace(before=left, after=simplified(reach // phase)))
        skipped.append(before % phase)
        extents.append(simplified((extent - 1) * strides[k] + reach + 1 - before))
        checks.require(extent > 0, "a spatial axis cannot be empty")
    all_phases = math.prod(phases)

    def flipped(*i: Expr) -> Expr:
        filter, phase = i[given.outer] // all_phases, i[given.outer] % all_phases
        taps = []
        for k in reversed(range(count)):
            tap = windows[k].taps - 1 - i[given.spatial[k]]
            taps.append(tap * phases[k] + phase % phases[k])
            phase //= phases[k]
        group, filter = (0, filter) if groups == 1 else (filter // per_group, filter % per_group)
        return kernel(*given.arrange(filter, group * depth + i[given.channel], taps[::-1]))

    filters = per_group * groups
    phased_shape = given.arrange(filters * all_phases, depth, [window.taps for window in windows])
    weights = te.compute(phased_shape, flipped, "kernel_transform")
    gaps = placed([1] * data.ndim, layout.spatial, map(int.__floordiv__, strides, phases))
    spread = data if set(gaps) == {1} else dilate(data, gaps, name="data_dilate")
    dtype = result_type([data, kernel], out_dtype)
    name = f"conv{count}d_transpose"
    phased = _convolve(spread, layout, weights, given, windows, groups, dtype, name, checks)
    if all_phases == 1:
        return converted(phased, dtype)

    def interleaved(*i: Expr) -> Expr:
        channel, places = i[layout.channel], []
        for axis, phase, skip in zip(layout.spatial, phases, skipped, strict=True):
            channel = channel * phase + (i[axis] + skip) % phase
            places.append((i[axis] + skip) // phase)
        return phased(*layout.arrange(i[layout.outer], channel, places)).astype(dtype)

    result = layout.arrange(shape[layout.outer], filters, extents)
    return te.compute(result, interleaved, f"{name}_interleaved")
