"""The usual convolutions by name. Each is `conv` or `conv_transpose` with a fixed layout."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from tensorir.te import Tensor
from tensorir.topi.nn.convolution import conv, conv_transpose
from tensorir.topi.nn.windows import Layout, Padding, Steps
from tensorir.topi.shapes import require_rank, shape_of
from tensorir.topi.transform import reshape, transpose

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike

    OutType = DTypeLike | None

__all__ = [
    "conv1d", "conv1d_ncw", "conv1d_nwc", "conv1d_transpose_ncw", "conv2d", "conv2d_hwcn",
    "conv2d_nchw", "conv2d_nhwc", "conv2d_transpose_nchw", "conv3d_ncdhw", "conv3d_ndhwc",
    "conv3d_transpose_ncdhw", "depthwise_conv2d_nchw", "depthwise_conv2d_nhwc", "group_conv1d_ncw",
    "group_conv1d_nwc", "group_conv1d_transpose_ncw", "group_conv2d_nchw", "group_conv2d_nhwc",
    "group_conv2d_transpose_nchw", "group_conv3d_transpose_ncdhw",
]  # fmt: skip


# fmt: off
def conv1d(
    data: Tensor, kernel: Tensor, strides: Steps = 1, padding: Padding = "VALID",
    dilation: Steps = 1, groups: int = 1, data_layout: str = "NCW", kernel_layout: str = "",
    out_dtype: OutType = None,
) -> Tensor:
    require_rank(data, 3, "conv1d")
    return conv(
        data, kernel, strides, padding, dilation, groups, data_layout, kernel_layout, out_dtype
    )


def conv2d(
    input: Tensor, filter: Tensor, strides: Steps = 1, padding: Padding = 0, dilation: Steps = 1,
    data_layout: str = "NCHW", kernel_layout: str = "", out_dtype: OutType = None,
) -> Tensor:
    require_rank(input, 4, "conv2d")
    return conv(input, filter, strides, padding, dilation, 1, data_layout, kernel_layout, out_dtype)


def _plain_1d(layout: str) -> Callable[..., Tensor]:
    def convolve(
        data: Tensor, kernel: Tensor, strides: Steps = 1, padding: Padding = "VALID",
        dilation: Steps = 1, out_dtype: OutType = None,
    ) -> Tensor:
        return conv(data, kernel, strides, padding, dilation, 1, layout, "", out_dtype)

    return convolve


def _grouped_1d(layout: str) -> Callable[..., Tensor]:
    def convolve(
        data: Tensor, kernel: Tensor, strides: Steps = 1, padding: Padding = "VALID",
        dilation: Steps = 1, groups: int = 1, out_dtype: OutType = None,
    ) -> Tensor:
        return conv(data, kernel, strides, padding, dilation, groups, layout, "", out_dtype)

    return convolve


def _plain(layout: str) -> Callable[..., Tensor]:
    def convolve(
        Input: Tensor, Filter: Tensor, stride: Steps, padding: Padding, dilation: Steps,
        out_dtype: OutType = None,
    ) -> Tensor:
        return conv(Input, Filter, stride, padding, dilation, 1, layout, "", out_dtype)

    return convolve


def _grouped(layout: str) -> Callable[..., Tensor]:
    def convolve(
        Input: Tensor, Filter: Tensor, stride: Steps, padding: Padding, dilation: Steps,
        groups: int, out_dtype: OutType = None,
    ) -> Tensor:
        return conv(Input, Filter, stride, padding, dilation, groups, layout, "", out_dtype)

    return convolve


def _transposed(layout: str) -> Callable[..., Tensor]:
    def convolve(
        data: Tensor, kernel: Tensor, strides: Steps, padding: Padding, out_dtype: OutType = None,
        output_padding: Steps = 0, groups: int = 1,
    ) -> Tensor:
        return conv_transpose(
            data, kernel, strides, padding, output_padding, 1, groups, layout, "", out_dtype
        )

    return convolve


conv1d_ncw, conv1d_nwc = map(_plain_1d, ["NCW", "NWC"])
group_conv1d_ncw, group_conv1d_nwc = map(_grouped_1d, ["NCW", "NWC"])
conv2d_nchw, conv2d_nhwc, conv2d_hwcn = map(_plain, ["NCHW", "NHWC", "HWCN"])
group_conv2d_nchw, group_conv2d_nhwc = map(_grouped, ["NCHW", "NHWC"])
conv3d_ncdhw, conv3d_ndhwc = map(_grouped, ["NCDHW", "NDHWC"])
conv1d_transpose_ncw = group_conv1d_transpose_ncw = _transposed("NCW")
conv2d_transpose_nchw = group_conv2d_transpose_nchw = _transposed("NCHW")
conv3d_transpose_ncdhw = group_conv3d_transpose_ncdhw = _transposed("NCDHW")


def depthwise_conv2d_nchw(
    Input: Tensor, Filter: Tensor, stride: Steps, padding: Padding, dilation: Steps,
    out_dtype: OutType = None,
) -> Tensor:
    """`Filter` is [channels, multiplier, height, width]."""
    require_rank(Filter, 4, "depthwise_conv2d_nchw")
    channels, multiplier, *window = shape_of(Filter)
    kernel = Filter if multiplier == 1 else reshape(Filter, (channels * multiplier, 1, *window))
    return conv(Input, kernel, stride, padding, dilation, channels, "NCHW", "OIHW", out_dtype)


def depthwise_conv2d_nhwc(
    Input: Tensor, Filter: Tensor, stride: Steps, padding: Padding, dilation: Steps,
    kernel_layout: str = "HWOI", out_dtype: OutType = None,
) -> Tensor:
    """In `kernel_layout`, O is the channel and I the multiplier."""
    layout = Layout.of(Filter, kernel_layout, "depthwise_conv2d_nhwc", "OI")
    shape = shape_of(Filter)
    channels, multiplier = shape[layout.outer], shape[layout.channel]
    if multiplier != 1:
        window = [shape[axis] for axis in layout.spatial]
        ordered = transpose(Filter, [*layout.spatial, layout.outer, layout.channel])
        Filter, kernel_layout = reshape(ordered, (*window, channels * multiplier, 1)), "HWOI"
    return conv(
        Input, Filter, stride, padding, dilation, channels, "NHWC", kernel_layout, out_dtype
    )
# fmt: on
