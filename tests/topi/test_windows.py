"""Convolution, pooling and resizing, against direct loops over random geometries."""

import math
import random

import numpy as np
import pytest

from tensorir import topi
from tensorir.topi import nn
from tests.support.operators import check, sample


def taps_of(x, taps, stride, dilation):
    """[N, C, places..., taps...] of a channels-first array."""
    spans = [(k - 1) * d + 1 for k, d in zip(taps, dilation, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, range(2, x.ndim))
    return windows[:, :, *[slice(None, None, step) for step in (*stride, *dilation)]]


def padded(x, widths, value=0):
    pairs = zip(widths[: x.ndim - 2], widths[x.ndim - 2 :], strict=True)
    return np.pad(x, [(0, 0), (0, 0), *pairs], constant_values=value)


def convolved(x, w, stride, widths, dilation, groups=1):
    windows = taps_of(padded(x, widths), w.shape[2:], stride, dilation)
    axes = [1, *range(x.ndim, windows.ndim)], range(1, w.ndim)
    pairs = zip(np.split(windows, groups, 1), np.split(w, groups), strict=True)
    return np.moveaxis(np.concatenate([np.tensordot(*pair, axes) for pair in pairs], -1), -1, 1)


class Geometry:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.rank = [1, 2, 2, 3, 1][seed % 5]
        self.letters = "DHW"[-self.rank :]
        most = 2 if self.rank == 3 else 4
        self.taps, self.stride = self.each(1, most), self.each(1, most)
        self.dilation = [self.rng.choice([1, 1, 2]) for _ in self.letters]
        self.widths = [self.rng.randint(0, taps // 2) for taps in self.taps * 2]
        spare = zip(self.taps, self.dilation, self.each(1, most), strict=True)
        self.extents = [(taps - 1) * dilation + more for taps, dilation, more in spare]

    def each(self, low, high):
        return [self.rng.randint(low, high) for _ in self.letters]


@pytest.mark.parametrize("seed", range(10))
def test_convolution_in_both_layouts(seed):
    g = Geometry(seed)
    groups, depth, per_group = (g.rng.randint(1, 2) for _ in range(3))
    options = g.stride, g.widths, g.dilation, groups
    spatial = range(2, 2 + g.rank)

    def define(x, w):
        last = topi.transpose(x, (0, *spatial, 1)), topi.transpose(w, (*spatial, 1, 0))
        return [
            nn.conv(x, w, *options, "NC" + g.letters),
            nn.conv(*last, *options, f"N{g.letters}C"),
        ]

    def reference(x, w):
        result = convolved(x, w, *options)
        return [result, np.moveaxis(result, 1, -1)]

    x = sample((2, groups * depth, *g.extents), low=-1, high=1)
    check(define, reference, x, sample((groups * per_group, depth, *g.taps)), symbolic=seed < 5)


@pytest.mark.parametrize("seed", range(15))
def test_transposed_convolution(seed):
    g = Geometry(seed)
    groups, extents = g.rng.randint(1, 2), g.each(2, 3)
    extra = [g.rng.randrange(step) for step in g.stride]

    def reference(x, w):
        axes = list(zip(extents, g.taps, g.stride, g.dilation, extra, strict=True))
        full = np.zeros(
            (1, 3 * groups, *[(n - 1) * s + (k - 1) * d + 1 + e for n, k, s, d, e in axes])
        )
        for channel, _, *tap in np.ndindex(len(w), 1, *g.taps):
            first = channel // 2 * 3
            spots = [
                slice(t * d, t * d + (n - 1) * s + 1, s)
                for t, (n, _, s, d, _) in zip(tap, axes, strict=True)
            ]
            full[0, first : first + 3, *spots] += np.multiply.outer(
                w[channel, :, *tap], x[0, channel]
            )
        kept = map(slice, g.widths[: g.rank], [-width or None for width in g.widths[g.rank :]])
        return full[:, :, *kept].astype("float32")

    def define(x, w):
        return nn.conv_transpose(
            x, w, g.stride, g.widths, extra, g.dilation, groups, "NC" + g.letters
        )

    x, w = sample((1, 2 * groups, *extents)), sample((2 * groups, 3, *g.taps))
    check(define, reference, x, w, symbolic=set(extents) - {3} if seed < 5 else False)


def test_convolutions_by_name():
    def define(x, w):
        last = topi.transpose(x, (0, 2, 3, 1))
        return [
            nn.conv2d(x, w, 1, "SAME", 1, out_dtype="int32"),
            nn.conv2d_nhwc(last, topi.transpose(w, (2, 3, 1, 0)), 2, (1, 0), 1, "int32"),
            nn.depthwise_conv2d_nchw(x, w, 1, "VALID", 1, "int32"),
            nn.depthwise_conv2d_nhwc(
                last, topi.transpose(w, (2, 3, 0, 1)), 1, 0, 1, "HWOI", "int32"
            ),
            nn.conv1d(x[:, :, 0], w[:, :, 0], out_dtype="int32"),
            nn.conv2d_transpose_nchw(x, w[:, :, :1, :1], 1, 0, "int32", 0),
        ]

    def reference(x, w):
        x, w = x.astype("int32"), w.astype("int32")
        depthwise = convolved(x, w.reshape(4, 1, 2, 3), (1, 1), [0] * 4, (1, 1), 2)
        return [
            convolved(x, w, (1, 1), (1, 1, 0, 1), (1, 1)),
            np.moveaxis(convolved(x, w, (2, 2), (1, 0, 1, 0), (1, 1)), 1, -1),
            depthwise,
            np.moveaxis(depthwise, 1, -1),
            convolved(x[:, :, 0], w[:, :, 0], [1], [0, 0], [1]),
            np.einsum("nchw,cf->nfhw", x, w[:, :, 0, 0]),
        ]

    x, w = sample((1, 2, 4, 5), "int8", -128, 128), sample((2, 2, 2, 3), "int8", -128, 128)
    check(define, reference, x, w, symbolic=[4, 5])


@pytest.mark.parametrize("seed", range(15))
def test_pooling(seed):
    g = Geometry(seed)
    ceil_mode = seed % 3 != 0
    pool = getattr(nn, f"pool{g.rank}d")

    def define(x):
        options = g.taps, g.stride, g.dilation, g.widths
        averages = [pool(x, *options, "avg", ceil_mode, count_include_pad=b) for b in (True, False)]
        return [pool(x, *options, "max", ceil_mode), *averages]

    def windows(x, border):
        """NaN stands for what does not count."""
        overhang = [0] * g.rank + [(step - 1) * ceil_mode for step in g.stride]
        wide = padded(padded(x, g.widths, border), overhang, np.nan)
        axes = zip(g.extents, g.widths, g.stride, strict=False)
        kept = [slice(math.ceil((n + before) / s) if ceil_mode else None) for n, before, s in axes]
        found = taps_of(wide, g.taps, g.stride, g.dilation)[:, :, *kept]
        return found.reshape(*found.shape[: x.ndim], -1)

    def reference(x):
        averages = [np.nanmean(windows(x, border), -1) for border in (0, np.nan)]
        return [np.nanmax(windows(x, -np.inf), -1), *averages]

    check(define, reference, sample((1, 2, *g.extents)), symbolic=seed < 5)


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (4, 3), (7, 5)])
def test_adaptive_pooling(size):
    def reduced(x, reduce):
        for axis, m in enumerate(size, 1):
            n = x.shape[axis]
            runs = [range(i * n // m, math.ceil((i + 1) * n / m)) for i in range(m)]
            x = np.stack([reduce(x.take(run, axis), axis) for run in runs], axis)
        return x

    check(
        lambda x: [nn.adaptive_pool(x, size, kind, "NHWC") for kind in ("max", "avg")],
        lambda x: [reduced(x, np.max), reduced(x, np.mean)],
        sample((1, 6, 4, 2)),
    )


def test_an_average_of_integers_does_not_wrap():
    x = np.int8([100, 101, 102, 120]).reshape(1, 1, 2, 2)
    check(lambda x: nn.global_pool(x, "avg"), lambda x: np.full((1, 1, 1, 1), 105, "int8"), x)


COORDINATES = {
    "half_pixel": lambda i, n, m: (2 * i + 1) * n / (2 * m) - 0.5,
    "pytorch_half_pixel": lambda i, n, m: ((2 * i + 1) * n / (2 * m) - 0.5) * (m > 1),
    "tf_half_pixel_for_nn": lambda i, n, m: (2 * i + 1) * n / (2 * m),
    "asymmetric": lambda i, n, m: i * n / m,
    "align_corners": lambda i, n, m: i * (n - 1) / max(m - 1, 1),
}


def keys_kernel(d, a=-0.75):
    far = a * d**3 - 5 * a * d**2 + 8 * a * d - 4 * a
    return np.where(d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, far * (d < 2))


def resampled(x, size, coordinate, weight, excludes=False):
    for axis, m in enumerate(size, 2):
        n = x.shape[axis]
        pixels = np.arange(-3, n + 3)
        weights = weight(coordinate(np.arange(m), n, m)[:, None], pixels).astype("float64")
        if excludes:
            weights *= (pixels >= 0) & (pixels < n)
            weights /= weights.sum(1, keepdims=True)
        x = np.moveaxis(
            np.tensordot(x.take(pixels, axis, mode="clip"), weights, (axis, 1)), -1, axis
        )
    return x.astype("float32")


@pytest.mark.parametrize(
    ("mode", "size"), [*zip(COORDINATES, [(6, 3), (1, 7), (2, 8), (5, 2), (5, 1)], strict=True)]
)
def test_resize(mode, size):
    methods = {
        ("nearest_neighbor", "floor", 0): lambda at, p: np.floor(at) == p,
        ("nearest_neighbor", "ceil", 0): lambda at, p: np.ceil(at) == p,
        ("nearest_neighbor", "round_prefer_floor", 0): lambda at, p: np.ceil(at - 0.5) == p,
        ("nearest_neighbor", "round_prefer_ceil", 0): lambda at, p: np.floor(at + 0.5) == p,
        ("nearest_neighbor", "round", 0): lambda at, p: np.round(at) == p,
        ("linear", "", 0): lambda at, p: np.maximum(1 - abs(at - p), 0),
        ("cubic", "", 0): lambda at, p: keys_kernel(abs(at - p)),
        ("cubic", "", 1): lambda at, p: keys_kernel(abs(at - p)),
    }

    def define(x):
        return [
            topi.image.resize2d(x, None, size, "NCHW", method, mode, rounding, -0.75, excludes)
            for method, rounding, excludes in methods
        ]

    def reference(x):
        return [resampled(x, size, COORDINATES[mode], f, key[2]) for key, f in methods.items()]

    check(define, reference, sample((1, 2, 3, 4)), symbolic=mode == "half_pixel")


def test_a_flat_integer_image_stays_flat():
    x = np.full((1, 1, 7), 255, "uint8")
    check(
        lambda x: topi.image.resize1d(x, None, [23], method="cubic"),
        lambda x: np.full((1, 1, 23), 255, "uint8"),
        x,
    )


def test_crop_and_resize():
    def define(x):
        options = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9}
        return [topi.image.resize1d(x, (0.4, 1.3), [size], **options) for size in (4, 1)]

    def reference(x):
        spots = np.linspace(0.4, 1.3, 4) * 4, [0.85 * 4]
        return [np.float32([[np.interp(at, range(5), x[0, 0], right=9)]]) for at in spots]

    check(define, reference, sample((1, 1, 5)))
