"""Borders around a tensor, and gaps within it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from tensorir import te
from tensorir._core.errors import IRValueError
from tensorir._core.ir.nodes import Expr
from tensorir._core.ir.operators import cast
from tensorir.te import Requirement, Tensor
from tensorir.topi.shapes import Checks, Size, greatest, per_axis, shape_of, simplified

if TYPE_CHECKING:
    from tensorir._core.ir.nodes import ExprLike

__all__ = ["circular_pad", "dilate", "mirror_pad", "pad", "reflect_pad", "replicate_pad"]

Widths = Sequence[Size]


def _borders(data: Tensor, before: Widths, after: Widths | None) -> list[tuple[Size, Size, Size]]:
    """For each axis: the width before, the extent, and the width after."""
    shape, after = shape_of(data), before if after is None else after
    if not len(before) == len(after) == len(shape):
        raise IRValueError(f"padding {data.name} needs a width for each of its {len(shape)} axes")
    return list(zip(map(simplified, before), shape, map(simplified, after), strict=True))


def _may_be_positive(width: Size) -> bool:
    return not isinstance(width, int) or width > 0


def pad(
    data: Tensor,
    pad_before: Widths,
    pad_after: Widths | None = None,
    pad_value: ExprLike = 0.0,
    name: str = "PadInput",
    *,
    requires: Sequence[Requirement] = (),
) -> Tensor:
    """A border of `pad_value`, by default as wide after as before. A negative width crops."""
    borders = _borders(data, pad_before, pad_after)
    value = cast(data.dtype, pad_value)

    def element(*i: Expr) -> Expr:
        inside, source = [], []
        for index, (before, extent, after) in zip(i, borders, strict=True):
            if extent == 0:
                return value
            if _may_be_positive(before):
                inside.append(index >= before)
            if _may_be_positive(after):
                inside.append(index < extent + before)
            source.append(index - before)
        return te.if_then_else(te.all(*inside), data(*source), value)

    shape = [simplified(before + extent + after) for before, extent, after in borders]
    return te.compute(shape, element, name, requires=requires)


def _pad_from_within(
    data: Tensor, before: Widths, after: Widths | None, source: Callable[..., Expr], name: str
) -> Tensor:
    """`source(position, extent, widest)` says which element stands at any position of an axis."""
    borders = _borders(data, before, after)
    checks = Checks(name)
    for left, extent, right in borders:
        checks.require(te.any(extent > 0, greatest(left, right) <= 0), "an empty axis has no edge")

    def element(*i: Expr) -> Expr:
        point = []
        for index, (left, extent, right) in zip(i, borders, strict=True):
            widest = greatest(left, right)
            position = index - left
            point.append(source(position, extent, widest) if _may_be_positive(widest) else position)
        return data(*point)

    shape = [simplified(left + extent + right) for left, extent, right in borders]
    return te.compute(shape, element, name, requires=checks)


def mirror_pad(
    data: Tensor,
    pad_before: Widths,
    pad_after: Widths | None = None,
    mode: str = "SYMMETRIC",
    name: str = "MirrorPadInput",
) -> Tensor:
    """A mirror image as the border. "SYMMETRIC" repeats the edge, and "REFLECT" does not."""
    Checks(name).require(mode in ("SYMMETRIC", "REFLECT"), "mode is 'SYMMETRIC' or 'REFLECT'")
    edge = int(mode == "SYMMETRIC")

    def source(position: Expr, extent: Size, widest: Size) -> Expr:
        period = 2 * (extent - 1 + edge)
        if isinstance(widest, int) and isinstance(extent, int) and widest < extent + edge:
            position = te.max(position, -edge - position)  # one reflection is enough
        else:
            position = position % greatest(period, 1)
        return te.min(position, period - edge - position)

    return _pad_from_within(data, pad_before, pad_after, source, name)


def reflect_pad(
    data: Tensor, pad_before: Widths, pad_after: Widths | None = None, name: str = "ReflectPadInput"
) -> Tensor:
    return mirror_pad(data, pad_before, pad_after, "REFLECT", name)


def replicate_pad(
    data: Tensor,
    pad_before: Widths,
    pad_after: Widths | None = None,
    name: str = "ReplicatePadInput",
) -> Tensor:
    """The nearest edge as the border."""
    return _pad_from_within(
        data, pad_before, pad_after, lambda at, extent, _: te.max(te.min(at, extent - 1), 0), name
    )


def circular_pad(
    data: Tensor,
    pad_before: Widths,
    pad_after: Widths | None = None,
    name: str = "CircularPadInput",
) -> Tensor:
    """The far end as the border."""
    return _pad_from_within(data, pad_before, pad_after, lambda at, extent, _: at % extent, name)


def dilate(
    data: Tensor, strides: Sequence[int], dilation_value: ExprLike = 0.0, name: str = "DilatedInput"
) -> Tensor:
    """Spreads the elements `strides` apart, with `dilation_value` between them."""
    shape = shape_of(data)
    steps = per_axis(strides, len(shape), "the strides of dilate")

    def element(*i: Expr) -> Expr:
        axes = list(zip(i, steps, strict=True))
        is_kept = te.all(*[index % step == 0 for index, step in axes])
        kept = data(*[index // step for index, step in axes])
        return te.if_then_else(is_kept, kept, cast(data.dtype, dilation_value))

    spread = [
        extent if step == 1 else greatest((extent - 1) * step + 1, 0)
        for extent, step in zip(shape, steps, strict=True)
    ]
    return te.compute(spread, element, name)
