"""Reductions, running totals and contractions."""

import numpy as np
import pytest

from tensorir import te, topi
from tests.support.operators import check, sample

REDUCTIONS = ["sum", "prod", "max", "min", "all", "any", "mean", "variance", "std"]


def check_names(names, x, symbolic=True, **options):
    def reference(x):
        return [getattr(np, name.removesuffix("iance"))(x, **options) for name in names]

    check(
        lambda x: [getattr(topi, n)(x, **options) for n in names], reference, x, symbolic=symbolic
    )


@pytest.mark.parametrize(
    ("shape", "axis", "keepdims"),
    [
        ((2, 3, 4), None, False),
        ((2, 3, 4), 1, True),
        ((2, 3, 4), (-1, 0), False),
        ((2, 1), 1, False),
        ((3,), (), False),
        ((), None, False),
        ((0, 3), 1, False),
    ],
)
def test_axes(shape, axis, keepdims):
    check_names(REDUCTIONS, sample(shape, low=-2, high=2), axis=axis, keepdims=keepdims)


def test_special_values():
    x = np.float32([[1, np.nan, 2], [np.inf, 0, -np.inf], [-np.inf] * 3, [np.inf, 1, 1]])
    check_names(REDUCTIONS, x, axis=1, symbolic=False)


def test_empty_axes_give_identities():
    identities = [0, 1, -np.inf, np.inf, True, False, np.nan, np.nan, np.nan]
    check(
        lambda x: [getattr(topi, name)(x, 1) for name in REDUCTIONS],
        lambda x: [np.full(2, v, "bool" if type(v) is bool else "float32") for v in identities],
        sample((2, 0)),
    )


def test_integers_keep_their_type_and_bools_are_counted():
    check(
        lambda x: [topi.sum(x), topi.prod(x), topi.mean(x), topi.variance(x, correction=1)],
        lambda x: [x.sum(dtype="int8"), x.prod(dtype="int8"), *np.float32([100, x.var(ddof=1)])],
        np.int8([99, 100, 101]),
    )
    check_names(["sum", "prod", "max", "min", "cumsum"], sample((2, 5), "bool"), axis=1)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_narrow_floats_accumulate_in_float32(dtype):
    x = sample((600,), dtype, 0, 1)
    x[0] = 2048  # each later element is lost if it is added in the narrow type

    def define(lib, x):
        return [lib.sum(x), lib.mean(x), lib.cumsum(x), lib.matmul(x, lib.full_like(x, 1))]

    def reference(x):
        return [result.astype(x.dtype) for result in define(np, x.astype("float64"))]

    check(lambda x: define(topi, x), reference, x, symbolic=False)


def test_variance_does_not_cancel():
    x = sample((50,), low=999, high=1001)
    check(topi.variance, lambda x: x.astype("float64").var().astype("float32"), x)


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize(
    "x",
    [
        np.float32([[1, np.nan, 5, np.nan], [-np.inf] * 4, [3, 0, 3, -0.0]]),
        np.int8([[-128, -128, -128], [127, 1, 127]]),
        np.array([[False, True, True], [False, False, False]]),
    ],
)
def test_positions_of_extremes(x, axis):
    def define(x):
        last = topi.argmax(x, axis, select_last_index=True, dtype="int64")
        return [topi.argmax(x, axis), topi.argmin(x, axis, keepdims=True), last]

    def reference(x):
        last = (x.size if axis is None else x.shape[axis]) - 1 - np.flip(x, axis).argmax(axis)
        return [np.int32(x.argmax(axis)), x.argmin(axis, keepdims=True).astype("int32"), last]

    check(define, reference, x, symbolic=x.dtype == "float32")


def test_counts_past_int32_are_exact():
    x = te.placeholder((2**16, 2**16))
    assert topi.mean(x).op.body[0].b.value == 2**32


def test_collapse_sum():
    x = sample((2, 3, 4))
    check(lambda x: topi.collapse_sum(x, (3, 1)), lambda x: x.sum((0, 2))[:, None], x)


@pytest.mark.parametrize(
    ("shape", "axis"), [((2, 3, 4), 1), ((2, 3), -1), ((2, 3), None), ((), None), ((2, 0), 1)]
)
def test_running_totals(shape, axis):
    def define(x):
        before = topi.cumsum(x, axis, "float64", exclusive=True)
        return [topi.cumsum(x, axis), topi.cumprod(x, axis), before]

    def reference(x):
        total = x.cumsum(axis, "float64")
        return [x.cumsum(axis), x.cumprod(axis), total - x.reshape(total.shape)]

    check(define, reference, sample(shape))


@pytest.mark.parametrize(
    ("left", "right", "dtype"),
    [
        ((2, 3), (3, 4), "float32"),
        ((2, 1, 2, 3), (4, 3, 1), "float64"),
        ((3,), (2, 3, 4), "int32"),
        ((2, 3), (3,), "bool"),
        ((2, 1), (1, 3), "float16"),
        ((2, 0), (0, 3), "float32"),
        ((0, 2), (2, 3), "uint8"),
    ],
)
def test_matmul(left, right, dtype):
    check(topi.matmul, np.matmul, sample(left, dtype), sample(right, dtype))


def test_linear_layers():
    def define(x, w, b):
        return [
            topi.matmul(w, w, transp_a=True),
            topi.nn.dense(x[0], w, b, "int32"),
            topi.nn.matmul(x, w, None, "int32", transpose_b=True),
            topi.nn.batch_matmul(x, x[:1], out_dtype="int32"),
            topi.nn.flatten(x),
        ]

    def reference(x, w, b):
        wide = x.astype("int32")
        return [w.T @ w, wide[0] @ w.T + b, wide @ w.T, wide @ wide[0].T, x.reshape(2, -1)]

    x, w = sample((2, 3, 5), "int8", -128, 128), sample((4, 5), "int8", -128, 128)
    check(define, reference, x, w, sample((4,), "int32"))


@pytest.mark.parametrize("axes", [0, 1, ([0, 2], [2, 0]), (1, 1)])
def test_tensordot(axes):
    a, b = sample((2, 3, 4)), sample((4, 3, 2))
    check(lambda a, b: topi.tensordot(a, b, axes), lambda a, b: np.tensordot(a, b, axes), a, b)


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ii", [(3, 3)]),
        ("ii->i", [(3, 3)]),
        ("ba", [(2, 3)]),
        ("i, j", [(2,), (3,)]),
        (",i...->...", [(), (2, 3)]),
        ("...ij,...jk", [(2, 1, 2, 3), (4, 3, 2)]),
        ("ij,ij->j", [(1, 3), (2, 3)]),
        ("ab,bc,cd,a->da", [(2, 3), (3, 4), (4, 2), (2,)]),
    ],
)
def test_einsum(subscripts, shapes):
    arrays = [sample(shape, "float64") for shape in shapes]
    check(lambda *x: topi.einsum(subscripts, *x), lambda *x: np.einsum(subscripts, *x), *arrays)
