"""Reshaping, joining, slicing and padding."""

import random

import numpy as np
import pytest

from tensorir import TensorIRError, te, tir, topi
from tensorir._core.ir.traverse import find
from tests.support.operators import check, check_raises, sample, trace


def check_both(define, *arrays, **options):
    """For the operators that NumPy calls the same way."""
    check(lambda *x: define(topi, *x), lambda *x: define(np, *x), *arrays, **options)


def random_shape(rng, factors):
    shape = [1] * rng.randint(1, 4)
    for factor in factors:
        shape[rng.randrange(len(shape))] *= factor
    return tuple(shape)


@pytest.mark.parametrize("seed", range(8))
def test_random_reshapes(seed):
    rng = random.Random(seed)
    factors = rng.choices([1, 2, 2, 3], k=4)
    old, *news = (random_shape(rng, factors) for _ in range(4))
    news.append((-1, *news[0][1:]))
    check_both(lambda lib, x: [lib.reshape(x, new) for new in news], sample(old))


def test_reshaping_empty_and_0d_tensors():
    check_both(lambda lib, x: [lib.reshape(x, (3, 0)), lib.reshape(x, -1)], sample((2, 0)))
    check_both(lambda lib, x: [lib.reshape(x, (1, 1)), lib.reshape(x[None], ())], sample(()))


def test_splitting_an_axis_needs_no_division():
    x = te.placeholder((te.var("n"), 12, 1, 5))
    (load,) = topi.reshape(x, (-1, 3, 4, 5)).op.body
    assert not find(load, tir.FloorDiv) and not find(load, tir.FloorMod)


@pytest.mark.parametrize("shape", [(2, 1, 3), (2, 1, 0)])
def test_rearranging(shape):
    def define(lib, x):
        return [
            *[lib.transpose(x, axes) for axes in (None, (2, 0, 1))],
            *[lib.squeeze(x, axis) for axis in (None, -2)],
            *[lib.flip(x, axis) for axis in (0, None)],
            *[lib.tile(x, reps) for reps in (2, (2, 1, 3, 1), (0, 1))],
            *[lib.repeat(x, count, axis) for count, axis in ((2, -1), (3, None), (0, 0))],
            lib.expand_dims(x, -1),
        ]

    check_both(define, sample(shape, "int16"))


def test_windows_and_expansion():
    def reference(x):
        windows = np.lib.stride_tricks.sliding_window_view(x, (2, 3), (1, 2))[:, :, ::2]
        return [windows, np.broadcast_to(x[:, :1], x.shape)]

    check(
        lambda x: [topi.sliding_window(x, 1, (2, 3), (1, 2)), topi.expand_like(x[:, 0], x, [1])],
        reference,
        sample((2, 3, 6)),
    )


def test_joining_and_splitting():
    def define(lib, a, b, empty):
        return [
            lib.concatenate([a, empty, b, a, b], -1),
            lib.concatenate([empty, empty]),
            lib.concatenate([a, a.astype("float64")]),
            *[lib.stack([a, -a, a * 2], axis) for axis in (0, -1)],
            *lib.split(b, 2, 1),
            *lib.split(b, [1, -1, 9], 1),
        ]

    check_both(define, sample((2, 3)), sample((2, 4)), sample((2, 0)))


@pytest.mark.parametrize("seed", range(8))
def test_random_slices(seed):
    rng = random.Random(seed)
    bounds = [None, None, *range(-7, 8), 2**31 - 1, 2**63 - 1, -(2**63)]
    cuts = [slice(*rng.choices(bounds, k=2), rng.choice([1, 2, 3, -1, -2])) for _ in range(10)]
    check(lambda x: [x[cut] for cut in cuts], None, sample((rng.choice([0, 2, 5, 6]),)))


def test_slices_with_the_largest_bounds():
    far = [2**31 - 1, 2**63 - 1, -(2**31), -(2**63)]
    cuts = [slice(*ends, step) for b in far for ends in ((b, 2), (2, b)) for step in (2, -1)]
    check(lambda x: [y[cut] for y in (x, x[1:]) for cut in cuts], None, sample((5,)))


def test_slices_with_symbolic_bounds():
    def define(x, y):
        n = y.shape[0]
        return [x[n:], x[:-n], x[n - 5 : n + 9], x[n::-1], x[n * 3 : -n : -2]]

    check(define, None, sample((6,)), sample((2,)))


def test_strided_slice_and_its_inverse():
    def define(x):
        return [
            topi.strided_slice(x, [1, -1], [9, 0], [1, -2]),
            topi.strided_slice(x, [1], [3], axes=[-1]),
            topi.strided_slice(x, [1, 1], [-1, 2], slice_mode="size"),
            topi.slice_scatter(x, -x[:, 1::2], 1, None, 2, 1),
            topi.slice_scatter(x, x[:2], -1, 0, -1, 0),
        ]

    def reference(x):
        odd, backwards = x.copy(), x.copy()
        odd[:, 1::2] *= -1
        backwards[-1:0:-1] = x[:2]
        return [x[1:9, -1:0:-2], x[:, 1:3], x[1:, 1:3], odd, backwards]

    check(define, reference, sample((3, 5)))


def test_dynamic_slices():
    def define(x, *bounds):
        return topi.dynamic_strided_slice(x, *bounds, (3, 2, x.shape[2]))

    x, bounds = sample((4, 5, 3)), np.int64([[-3, 99], [99, 1], [1, -2]])
    check(define, lambda x, *_: x[-3:99, 99:1:-2], x, *bounds, symbolic=[4, 5, 3])
    bounds[0, 0] = 0
    check_raises(TensorIRError, "does not match", trace(define, [x, *bounds]), x, *bounds)


@pytest.mark.parametrize(("before", "after"), [((1, 0), (2, 3)), ((7, 1), (0, 9))])
@pytest.mark.parametrize("shape", [(3, 4), (1, 2)])
def test_pads(shape, before, after):
    pads = {
        "constant": topi.nn.pad,
        "symmetric": topi.nn.mirror_pad,
        "reflect": topi.nn.reflect_pad,
        "edge": topi.nn.replicate_pad,
        "wrap": topi.nn.circular_pad,
    }
    check(
        lambda x: [pad(x, before, after) for pad in pads.values()],
        lambda x: [np.pad(x, list(zip(before, after, strict=True)), mode) for mode in pads],
        sample(shape, "int32", 0, 99),
    )


def test_constant_pads_crop_fill_and_dilate():
    def define(x, empty):
        cropped = topi.nn.pad(x, (-1, 0), (1, -2), 7)
        return [cropped, topi.nn.pad(empty, (1,), pad_value=7), topi.nn.dilate(x, (1, 3), 7)]

    def reference(x, empty):
        spread = np.full((3, 10), 7, "float32")
        spread[:, ::3] = x
        return [np.pad(x[1:, :2], ((0, 1), (0, 0)), constant_values=7), spread[0, 1:3], spread]

    check(define, reference, sample((3, 4)), sample((0,)))
