"""Elementwise, broadcast and creating operators."""

import math

import numpy as np
import pytest

from tensorir import topi
from tests.support.operators import FLOATS, INTEGERS, SPECIAL_VALUES, check, sample

IN_NUMPY = [
    "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "sin", "cos", "tan", "sinh",
    "cosh", "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh",
]  # fmt: skip
MATHS = {
    **{name: getattr(np, name) for name in IN_NUMPY},
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": np.vectorize(math.erf),
}
EXACT = ["floor", "ceil", "trunc", "round", "abs", "negative", "sign"]
TESTS = ["isnan", "isinf", "isfinite", "logical_not"]
ANY_TYPE = [
    "add", "multiply", "maximum", "minimum", "equal", "not_equal", "less", "less_equal", "greater",
    "greater_equal", "logical_and", "logical_or", "logical_xor",
]  # fmt: skip
BITWISE = ["bitwise_and", "bitwise_or", "bitwise_xor"]
NUMPY_NAMES = {"floor_mod": "mod", "mod": "fmod", "log_add_exp": "logaddexp"}


def check_names(names, *arrays, symbolic=False):
    check(
        lambda *x: [getattr(topi, name)(*x) for name in names],
        lambda *x: [getattr(np, NUMPY_NAMES.get(name, name))(*x) for name in names],
        *arrays,
        symbolic=symbolic,
    )


def specials(dtype):
    return np.array(SPECIAL_VALUES).astype(sample((), dtype).dtype)


@pytest.mark.parametrize("dtype", [*FLOATS, "int32"])
def test_maths(dtype):
    x = specials(dtype) if dtype in FLOATS else sample((6,), dtype)
    result = x.dtype if dtype in FLOATS else "float32"
    check(
        lambda x: [getattr(topi, name)(x) for name in MATHS],
        lambda x: [f(x.astype("float64")).astype(result) for f in MATHS.values()],
        x,
        symbolic=False,
    )


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floats_with_special_values(dtype):
    x = specials(dtype)
    check_names(EXACT + TESTS, x)
    arithmetic = ["subtract", "divide", "floor_divide", "floor_mod", "mod", "power"]
    check_names([*ANY_TYPE, *arithmetic, "atan2", "hypot", "log_add_exp"], x[:, None].copy(), x)
    check_names(["copysign", "nextafter"], x[:, None].copy(), x[1:])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap(dtype):
    limits = np.iinfo(dtype)
    a = np.array([[limits.min], [limits.max], [0], [7], [limits.max // 2 + 2]], dtype)
    check_names(["abs", "negative", "sign", "bitwise_not", *TESTS], a)
    rest = ["subtract", "floor_divide", "floor_mod", "mod", "power", "left_shift", "right_shift"]
    check_names(ANY_TYPE + BITWISE + rest, a, np.array([1, 3, 70], dtype))


def test_bools():
    a, b = np.array([[False], [True]]), np.array([False, True])
    check_names(ANY_TYPE + BITWISE, a, b)
    check_names(["abs", "bitwise_not", *TESTS], b)


def test_integer_division_truncates():
    check(lambda a: topi.divide(a, 2), lambda a: np.int32([-3, 3]), np.int32([-7, 7]))


@pytest.mark.parametrize(
    ("left", "right"),
    [((), ()), ((), (3,)), ((2, 1, 3), (4, 1)), ((0, 3), (1, 3)), ((2, 0), (0,)), ((1,), (1, 1))],
)
def test_broadcasting(left, right):
    a, b = sample(left), sample(right, seed=1)
    check(
        lambda a, b: [topi.add(a, b), topi.broadcast_to(a, (a + b).shape)],
        lambda a, b: [a + b, np.broadcast_to(a, (a + b).shape)],
        a,
        b,
    )


def test_selecting_and_casting():
    def define(lib, x, y):
        clips = [lib.clip(x, -1, 2), lib.clip(x, None, y), lib.clip(x, y, None)]
        return [*clips, lib.where(x, y, 0.5), lib.where(x > 0, 1, y)]

    check(
        lambda *x: define(topi, *x), lambda *x: define(np, *x), specials("float32"), sample((11,))
    )
    check(
        lambda x: [topi.cast(x, "int8"), topi.reinterpret(x, "int32"), topi.elemwise_sum([x] * 3)],
        lambda x: [np.int8([-1, 127, 0]), x.view("int32"), x * 3],
        np.float32([-1.9, 1e9, np.nan]),
    )


@pytest.mark.parametrize("dtype", ["float32", "int8", "bool"])
def test_creation(dtype):
    def define(x):
        n, m = x.shape
        filled = [topi.full((n, 2), dtype, 1), topi.full_like(x, 0), topi.identity(x)]
        return [*filled, topi.eye(n, m, 1, dtype), topi.trilu(x, 1, True), topi.trilu(x, -1, False)]

    def reference(x):
        filled = [np.ones((3, 2), dtype), np.zeros_like(x), x]
        return [*filled, np.eye(3, 4, 1, dtype), np.triu(x, 1), np.tril(x, -1)]

    check(define, reference, sample((3, 4), dtype))


def test_arange_and_shapes():
    def define(lib, x):
        n = x.shape[0]
        bounds = [(n,), (n, 0, -2), (2, n, 2), (n, 1), (0.5, 2, 0.4), (1, 9, n), (2**40, 2**40 + 2)]
        return [lib.arange(*bound, dtype="float64") for bound in bounds]

    check(lambda x: define(topi, x), lambda x: define(np, x), sample((5,)))
    check(
        lambda x: [topi.shape(x), topi.tensor_size(x, "int64")],
        lambda x: [np.int32(x.shape), np.int64(x.size)],
        sample((2, 3)),
    )


@pytest.mark.parametrize("dtype", ["int8", "uint64"])
def test_one_hot(dtype):
    def reference(i):
        hot = np.where(i[..., None] == np.arange(3), 2, -1).astype("float32")
        return [hot, np.moveaxis(hot, -1, 0)]

    indices = sample((2, 4), dtype, -1, 5)
    check(lambda i: [topi.one_hot(i, 2, -1, 3, k, "float32") for k in (-1, 0)], reference, indices)


@pytest.mark.parametrize("indexing", ["ij", "xy"])
def test_meshgrid(indexing):
    vectors = [sample((n,)) for n in (2, 3, 4)]
    check(
        lambda *v: topi.meshgrid(v, indexing),
        lambda *v: np.meshgrid(*v, indexing=indexing),
        *vectors,
    )
