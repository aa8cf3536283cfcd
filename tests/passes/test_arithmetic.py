"""Machine code gives NumPy's answers at the edges of every type, on old CPUs and on new."""

import itertools

import ml_dtypes  # noqa: F401
import numpy as np
import pytest

import tensorir
from tensorir import te, tir, topi
from tensorir.target import Target
from tests.support.builders import buffer, call, loop, store
from tests.support.programs import agree
from tests.support.programs_values import BOOL, DTYPES, FLOATS, INTEGERS, interesting

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(
    params=[("llvm", "SERIAL"), ("llvm", "VECTORIZED"), ("llvm -mcpu=x86-64", "VECTORIZED")],
    ids=" ".join,
)
def compute(request):
    """Runs each of the formulas on two arrays, in one kernel."""
    target, kind = request.param
    if target != "llvm" and Target.of(target).why_not_runnable():
        pytest.skip(f"this CPU cannot run code for {target}")

    def run(formulas, x, y):
        i, a, b = tir.Var("i", "int32"), *(buffer("x", x.shape, x.dtype.name) for _ in "ab")
        values = [formula(a[i], b[i]) for formula in formulas]
        outputs = [buffer("out", x.shape, value.dtype) for value in values]
        stores = [store(out, i, value) for out, value in zip(outputs, values, strict=True)]
        func = tir.PrimFunc([a, b, *outputs], loop(i, len(x), *stores, kind=tir.ForKind[kind]))
        return tensorir.build(func, target)(x, y)

    return run


def pairs(dtype) -> tuple[np.ndarray, np.ndarray]:
    x, y = zip(*itertools.product(interesting(dtype), repeat=2), strict=True)
    return np.array(x, dtype.numpy), np.array(y, dtype.numpy)


def assert_like_numpy(compute, table, x, y):
    results = compute([formula for formula, _ in table.values()], x, y)
    expected = [reference(x, y) for _, reference in table.values()]
    wrong = [name for name, *both in zip(table, results, expected, strict=True) if not agree(*both)]
    assert not wrong


def same(formula):
    return formula, formula


def nonzero(y):
    return y | 1


ORDERINGS = {
    "<": same(lambda x, y: x < y),
    "!=": same(lambda x, y: x != y),
    "not <=": same(lambda x, y: ~(x <= y)),
    "min": (tir.min, np.minimum),
    "max": (tir.max, np.maximum),
    "+": same(lambda x, y: x + y),
    "*": same(lambda x, y: x * y),
}


def truncating(x, y):
    return (x - np.fmod(x, y)) // y


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_floor_and_shift(compute, dtype):
    table = {
        **ORDERINGS,
        "-": same(lambda x, y: x - y),
        "//": same(lambda x, y: x // nonzero(y)),
        "%": same(lambda x, y: x % nonzero(y)),
        "constant //": same(lambda x, y: x // 7 + y % 8),
        "truncdiv": (lambda x, y: tir.truncdiv(x, nonzero(y)), lambda x, y: truncating(x, y | 1)),
        "truncmod": (lambda x, y: tir.truncmod(x, nonzero(y)), lambda x, y: np.fmod(x, y | 1)),
        "<<": same(lambda x, y: x << y),
        ">>": same(lambda x, y: x >> y),
        "no overflow rule": same(lambda x, y: (x + 1 > x) & (x * 2 // 2 == x)),
    }
    assert_like_numpy(compute, table, *pairs(dtype))


def test_bools(compute):
    table = {**ORDERINGS, "^": same(lambda x, y: x ^ y), "|": same(lambda x, y: x | ~y)}
    assert_like_numpy(compute, table, *pairs(BOOL))


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_are_ieee(compute, dtype):
    zero = dtype.numpy.type(0)
    table = {
        **ORDERINGS,
        "x - x": same(lambda x, y: x - x),
        "x * 0": (lambda x, y: x * 0.0, lambda x, y: x * zero),
        "/": same(lambda x, y: x / y),
        "relu": (lambda x, y: tir.max(x, 0.0), lambda x, y: np.maximum(x, zero)),
        "stored product": (lambda x, y: call("as_data", x * y) - x, lambda x, y: x * y - x),
    }
    assert_like_numpy(compute, table, *pairs(dtype))


def converted(x: np.ndarray, dtype) -> np.ndarray:
    if x.dtype.kind in "biu" or not dtype.is_integer:
        return x.astype(dtype.numpy)
    limits = np.iinfo(dtype.numpy)
    clipped = [min(max(value, limits.min), limits.max) for value in x.astype("f8").tolist()]
    return np.array([0 if value != value else int(value) for value in clipped], dtype.numpy)


@pytest.mark.parametrize("source", DTYPES)
def test_casts(compute, source):
    table = {
        dtype: (lambda x, y, to=dtype: x.astype(to), lambda x, y, to=dtype: converted(x, to))
        for dtype in DTYPES
    }
    values = np.array(interesting(source), source.numpy)
    assert_like_numpy(compute, table, values, values)


def test_two_roundings_are_not_merged(compute):
    def twice(sign, x, y):
        return sign(x, y).astype("float32").astype("float16")

    table = {
        "copysign": (lambda x, y: twice(tir.copysign, x, y), lambda x, y: twice(np.copysign, x, y)),
        "cast": same(lambda x, y: x.astype("float32").astype("float16")),
    }
    assert_like_numpy(compute, table, np.array([1 + 2**-11 + 2**-40, 1e9]), np.array([-1.0, 1.0]))


def test_a_ramp_wraps_in_data():
    result = te.compute((16,), lambda i: i.astype("int64") + (2**63 - 8) < 0)
    assert tensorir.build(te.create_prim_func([result]))().tolist() == [False] * 8 + [True] * 8


def test_data_that_is_inlined_into_an_index_still_wraps():
    table = te.placeholder((7,), "int32")
    hashes = te.compute((40,), lambda i: i * 1103515245)
    func = te.create_prim_func([table, te.compute((40,), lambda i: table[hashes[i] % 7])])
    expected = np.arange(40, dtype="int32") * np.int32(1103515245) % 7
    np.testing.assert_array_equal(tensorir.build(func)(np.arange(7, dtype="int32")), expected)


def test_nan_goes_through_reductions():
    x = te.placeholder((3, 40), "float32")
    kernel = tensorir.build(te.create_prim_func([x, topi.max(x, 1), topi.argmax(x, 1)]))
    array = np.ones((3, 40), "float32")
    array[0, [21, 33]], array[1, [5, 38]] = np.nan, 2
    greatest, place = kernel(array)
    np.testing.assert_array_equal(greatest, [np.nan, 2, 1])
    assert place.tolist() == [21, 5, 0]


def test_a_product_is_not_fused_across_a_store():
    x = te.placeholder((2, 40), "float32")
    kernel = tensorir.build(te.create_prim_func([x, topi.nn.softmax(x * 0.1)]))
    np.testing.assert_allclose(kernel(np.full((2, 40), 3.3e30, "float32")), 1 / 40, rtol=1e-6)
