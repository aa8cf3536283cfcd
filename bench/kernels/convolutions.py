"""Convolution and pooling, with channels first."""

import functools

import numpy as np

from bench.kernels.table import kernel


def padded_windows(x, side, stride, fill=0.0):
    """Of the one image in the batch, as [channel, y, x, dy, dx]."""
    padded = np.pad(x[0], [(0, 0), *[(side // 2, side // 2)] * 2], constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, (side, side), (1, 2))[
        :, ::stride, ::stride
    ]


def conv_relu(name, sizes, side, stride, drawn=None):
    pad = side // 2

    def numpy(np, x, weight):
        windows = padded_windows(x, side, stride)
        columns = windows.transpose(0, 3, 4, 1, 2).reshape(weight[0].size, -1)
        product = weight.reshape(len(weight), -1) @ columns
        return np.maximum(product, 0, out=product).reshape(1, -1, *windows.shape[1:3])

    kernel(
        name,
        lambda channels, h, w, filters: [(1, channels, h, w), (filters, channels, side, side)],
        sizes,
        drawn=drawn,
        flops=lambda channels, h, w, filters: (
            2 * channels * filters * side**2 * -(-h // stride) * -(-w // stride)
        ),
        te=lambda c, x, weight: c.topi.nn.relu(c.topi.nn.conv2d_nchw(x, weight, stride, pad, 1)),
        numpy=numpy,
        torch=lambda torch, x, weight: torch.conv2d(x, weight, None, stride, pad).relu_(),
        xla=lambda jax, x, weight: jax.nn.relu(
            jax.lax.conv_general_dilated(x, weight, (stride, stride), [(pad, pad)] * 2)
        ),
    )


conv_relu("conv_relu", [(64, 56, 56, 64), (61, 53, 59, 67)], 3, 1, drawn=(100, 60, 60, 100))
conv_relu("conv_1x1", [(256, 28, 28, 128), (251, 13, 17, 509)], 1, 1)
conv_relu("conv_7x7_stride_2", [(3, 224, 224, 64), (3, 211, 227, 61)], 7, 2)


def numpy_depthwise(np, x, weight):
    windows = padded_windows(x, 3, 1)
    total = np.zeros_like(x)
    for dy, dx in np.ndindex(3, 3):
        total += windows[..., dy, dx] * weight[:, :, dy, dx, None]
    return total


def numpy_max_pool(np, x):
    windows = padded_windows(x, 3, 2, -np.inf)
    return functools.reduce(np.maximum, [windows[..., dy, dx] for dy, dx in np.ndindex(3, 3)])[None]


kernel(
    "depthwise",
    lambda channels, h, w: [(1, channels, h, w), (channels, 1, 3, 3)],
    [(128, 56, 56), (131, 29, 31)],
    flops=lambda channels, h, w: 18 * channels * h * w,
    te=lambda c, x, weight: c.topi.nn.depthwise_conv2d_nchw(x, weight, 1, 1, 1),
    numpy=numpy_depthwise,
    torch=lambda torch, x, weight: torch.conv2d(x, weight, padding=1, groups=len(weight)),
    xla=lambda jax, x, weight: jax.lax.conv_general_dilated(
        x, weight, (1, 1), "SAME", feature_group_count=len(weight)
    ),
)
kernel(
    "max_pool",
    lambda *size: [(1, *size)],
    [(64, 112, 112), (61, 109, 113)],
    te=lambda c, x: c.topi.nn.pool2d(x, (3, 3), (2, 2), (1, 1), (1, 1, 1, 1), "max"),
    numpy=numpy_max_pool,
    torch=lambda torch, x: torch.max_pool2d(x, 3, 2, 1),
    xla=lambda jax, x: jax.lax.reduce_window(
        x, -np.inf, jax.lax.max, (1, 1, 3, 3), (1, 1, 2, 2), [(0, 0), (0, 0), (1, 1), (1, 1)]
    ),
)
