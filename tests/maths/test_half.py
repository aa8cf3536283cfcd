"""float16 and bfloat16, on all their values."""

import operator

import numpy as np
import pytest

from tensorir import tir
from tests.support.maths import (
    BINARY,
    UNARY,
    all_pairs,
    assert_same,
    evaluate,
    operation,
    random_bits,
    reference,
    special_values,
    ulp_errors,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.fixture(params=["float16", "bfloat16"])
def half(request):
    return request.param


def every_value(dtype):
    return np.arange(1 << 16, dtype="uint16").view(dtype)


def operand_pairs(dtype):
    a, b = all_pairs(special_values(dtype))
    x = every_value(dtype)
    return np.concatenate([a, x, x]), np.concatenate(
        [b, random_bits(dtype, len(x)), np.roll(x, 77)]
    )


def cast(dtype, x, **options):
    return evaluate(lambda value: value.astype(dtype), x, **options)


def ties(dtype):
    """Each point halfway between two positive values, with those two and the even one of them."""
    x = every_value(dtype)[: 1 << 15]
    x = x[~np.isnan(x)]
    exact = x.astype("float64")
    exact[-1] = 2 * exact[-2] - exact[-3]  # infinity stands one step past the last finite value
    below, above = x[:-1], x[1:]
    return (exact[:-1] + exact[1:]) / 2, below, above, np.where(below.view("u2") & 1, above, below)


@pytest.mark.parametrize("lanes", [1, 16])
@pytest.mark.parametrize("dtype", ["float32", "float64", "bool"])
def test_widening(half, dtype, target, lanes):
    x = every_value(half)
    assert_same(cast(dtype, x, target=target, lanes=lanes), x.astype("float32").astype(dtype), x)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_casts_to_integers_saturate(half, dtype):
    x, info = every_value(half), np.iinfo(dtype)
    values = np.nan_to_num(x.astype("float64")).clip(-1e30, 1e30).tolist()
    expected = np.array([min(max(int(value), info.min), info.max) for value in values], dtype)
    assert_same(cast(dtype, x), expected, x)


@pytest.mark.parametrize("lanes", [1, 16])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floats_are_rounded_once(half, dtype, target, lanes):
    middle, below, above, even = ties(half)
    middle, special = middle.astype(dtype), special_values(dtype)
    least_nan = (np.array([np.inf], dtype).view(f"u{middle.itemsize}") + 1).view(dtype)
    x = [middle, np.nextafter(middle, 0), np.nextafter(middle, np.inf), special, least_nan]
    x = np.concatenate(x)
    expected = np.concatenate([even, below, above, special.astype(half), np.full(1, np.nan, half)])
    x, expected = np.append(x, -x), np.append(expected, -expected)
    assert_same(cast(half, x, target=target, lanes=lanes), expected, x)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_rounded_once(half, dtype, target):
    info = np.iinfo(dtype)
    cases = [(n, np.float64(n).astype(half)) for n in (0, 1, 100, info.max, info.min)]
    for middle, below, above, even in zip(*ties(half), strict=True):
        if 1 < middle < info.max and middle.is_integer():
            cases += [(int(middle), even), (int(middle) - 1, below), (int(middle) + 1, above)]
    cases += [(-n, -value) for n, value in cases if n > 0 and info.min < 0]
    numbers, expected = zip(*cases, strict=True)
    x = np.array(numbers, dtype)
    assert_same(cast(half, x, target=target), np.array(expected, half), x)


def test_casts_from_bool_and_the_other_half(half, target):
    other = every_value("float16" if half == "bfloat16" else "bfloat16")
    assert_same(cast(half, other, target=target), other.astype("float32").astype(half), other)
    assert_same(cast(half, np.array([False, True]), target=target), np.array([0, 1], half))


ARITHMETIC = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv")},
    **{name: getattr(operator, name) for name in ("floordiv", "mod", "lt", "ge", "eq", "ne")},
    "rounds_each_step": lambda a, b: (a * b + a) - b,
    "negative": lambda a, b: -a,
    "absolute": lambda a, b: abs(a),
}


@pytest.mark.parametrize("name", ARITHMETIC)
def test_arithmetic(half, name, target):
    a, b = operand_pairs(half)
    assert_same(evaluate(ARITHMETIC[name], a, b, target=target), ARITHMETIC[name](a, b), a, b)


@pytest.mark.parametrize(("ours", "numpys"), [(tir.Min, np.minimum), (tir.Max, np.maximum)])
def test_min_and_max_propagate_nan(half, ours, numpys):
    a, b = operand_pairs(half)
    expected = numpys(a.astype("float32"), b.astype("float32"))
    np.testing.assert_array_equal(evaluate(ours, a, b).astype("float32"), expected)


@pytest.mark.parametrize("name", ["sqrt", "floor", "ceil", "trunc", "round", "isnan"])
def test_exact_functions(half, name):
    x = every_value(half)
    expected = getattr(np, name)(x.astype("float32"))
    assert_same(evaluate(getattr(tir, name), x), expected.astype(bool if name == "isnan" else half))


@pytest.mark.parametrize("name", [*UNARY, *BINARY])
def test_maths_is_all_but_correctly_rounded(half, name):
    inputs = operand_pairs(half) if name in BINARY else [every_value(half)]
    vector = evaluate(operation(name), *inputs)
    assert ulp_errors(vector, reference(name, *inputs)).max() < 0.501
    assert_same(evaluate(operation(name), *inputs, lanes=1), vector, *inputs)


def test_constants_are_rounded_to_the_type(half, target):
    x = every_value(half)
    assert_same(evaluate(lambda v: v * 0.1, x, target=target), x * np.array(0.1, half), x)
