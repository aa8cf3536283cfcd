"""What convolution and pooling share: layouts, padding, and where a sliding window goes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from tensorir._core.errors import IRValueError
from tensorir._core.ir.nodes import Expr
from tensorir.te import Tensor
from tensorir.topi.nn.padding import pad
from tensorir.topi.shapes import (
    Checks,
    Size,
    as_list,
    ceil_divide,
    least,
    per_axis,
    placed,
    require_rank,
    simplified,
)

if TYPE_CHECKING:
    from tensorir._core.ir.nodes import ExprLike

Steps: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | str | Sequence[Size]


class Layout(NamedTuple):
    """Where the axes of a layout such as "NHWC" or "OIHW" are."""

    outer: int  # N, or a kernel's O
    channel: int  # C, or a kernel's I
    spatial: list[int]  # in the order D, H, W

    @staticmethod
    def of(tensor: Tensor, layout: str, user: str, named: str = "NC") -> Layout:
        letters = "DHW"[max(5 - len(layout), 0) :]
        if not letters or sorted(layout) != sorted(named + letters):
            raise IRValueError(
                f"{user}: the layout {layout!r} is not an ordering of {named} and W, HW or DHW"
            )
        require_rank(tensor, len(layout), f"{user} in the layout {layout}")
        outer, channel, *spatial = map(layout.index, named + letters)
        return Layout(outer, channel, spatial)

    def arrange(self, outer: Size, channel: Size, spatial: Sequence[Size]) -> tuple[Size, ...]:
        """Indices or extents, in this layout's order."""
        items = (outer, channel, *spatial)
        return placed(items, (self.outer, self.channel, *self.spatial), items)


class Window(NamedTuple):
    """A window that slides along one axis."""

    extent: Size
    taps: Size
    stride: int
    dilation: int
    before: Size = 0
    after: Size = 0

    @property
    def span(self) -> Size:
        return (self.taps - 1) * self.dilation + 1

    def places(self, checks: Checks, ceil_mode: bool = False) -> Size:
        """With `ceil_mode`, a last window may overhang if it starts before the end padding."""
        room = simplified(self.extent + self.before + self.after - self.span)
        room += self.stride - 1 if ceil_mode else 0
        checks.require(room >= 0, "a window of {} is wider than its padded axis", self.span)
        count = simplified(room // self.stride + 1)
        return (
            least(count, ceil_divide(self.extent + self.before, self.stride))
            if ceil_mode
            else count
        )

    def tap(self, place: Expr, number: Size) -> Expr:
        """Its position in the padded axis."""
        return place * self.stride + number * self.dilation


def pad_widths(padding: Padding, count: int, user: str) -> list[tuple[Size, Size]]:
    """From one width, one for each axis, or all those before and then all those after."""
    widths = [0] if isinstance(padding, str) and padding == "VALID" else as_list(padding)
    if isinstance(widths[0] if widths else "", str) or len(widths) not in (1, count, 2 * count):
        raise IRValueError(f"{user}: the padding {padding!r} does not suit {count} spatial axes")
    widths = [simplified(width) for width in widths] * (2 * count // len(widths))
    if any(isinstance(width, int) and width < 0 for width in widths):
        raise IRValueError(f"{user}: the padding {padding!r} cannot be negative")
    return list(zip(widths[:count], widths[count:], strict=True))


def windows_over(
    extents: Sequence[Size],
    taps: Sequence[Size],
    stride: Steps,
    dilation: Steps,
    padding: Padding,
    user: str,
) -> list[Window]:
    """ "SAME" pads by one less than the window's span, with the larger half before."""
    count = len(extents)
    strides = per_axis(stride, count, f"the stride of {user}")
    dilations = per_axis(dilation, count, f"the dilation of {user}")
    plain = list(map(Window, extents, taps, strides, dilations))
    if isinstance(padding, str) and padding == "SAME":
        widths = [(w.span // 2, (w.span - 1) // 2) for w in plain]
    else:
        widths = pad_widths(padding, count, user)
    return [w._replace(before=a, after=b) for w, (a, b) in zip(plain, widths, strict=True)]


def padded_for(
    data: Tensor, axes: Sequence[int], windows: Sequence[Window], value: ExprLike
) -> Tensor:
    """`data` itself if the windows need no border."""
    if all(window.before == 0 and window.after == 0 for window in windows):
        return data
    before = placed([0] * data.ndim, axes, [window.before for window in windows])
    after = placed([0] * data.ndim, axes, [window.after for window in windows])
    return pad(data, before, after, value, "pad_temp")
