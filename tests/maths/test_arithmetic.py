"""Float division with a remainder, nextafter, and integer powers, against NumPy."""

import numpy as np
import pytest

from tensorir import tir
from tests.support.maths import (
    all_pairs,
    assert_same,
    compile_elementwise,
    evaluate,
    operation,
    random_bits,
    special_values,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def float_pairs(dtype):
    a, b = all_pairs(special_values(dtype))
    c, d = all_pairs((np.arange(-30, 31) / 10).astype(dtype))
    e, f = random_bits(dtype, 8000).reshape(2, -1)
    return np.concatenate([a, c, e]), np.concatenate([b, d, f])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("ours", "numpys"),
    [(tir.FloorDiv, np.floor_divide), (tir.FloorMod, np.remainder), (tir.Mod, np.fmod)],
)
def test_float_division(dtype, ours, numpys, target):
    a, b = float_pairs(dtype)
    assert_same(evaluate(ours, a, b, target=target, lanes=4), numpys(a, b), a, b)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_nextafter(dtype):
    a, b = float_pairs(dtype)
    expected = np.where(a == b, b, np.nextafter(a, b))  # as in C; NumPy's float16 alone gives a
    assert_same(evaluate(operation("nextafter"), a, b), expected, a, b)


@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_powers_wrap(dtype, lanes):
    small_x, small_y = all_pairs(np.arange(-70, 70).astype(dtype))
    x = np.append(small_x, random_bits(dtype, 1000))
    y = np.append(small_y, random_bits(dtype, 1000, seed=1)) & np.iinfo(dtype).max
    assert_same(evaluate(operation("pow"), x, y, lanes=lanes), x**y, x, y)


@pytest.mark.parametrize("exponent", [0, 1, 4, 13, 1001])
def test_integer_powers_by_a_constant(exponent):
    x = random_bits("int32", 100)
    actual = evaluate(lambda v: operation("pow")(v, tir.const(exponent)), x)
    assert_same(actual, x**exponent, x)


@pytest.mark.parametrize("lanes", [1, 4])
def test_a_negative_integer_exponent_is_an_error(lanes):
    power = compile_elementwise(operation("pow"), ["int32", "int32"], lanes=lanes)
    with pytest.raises(ValueError, match="negative power"):
        power(np.full(4, 2, "int32"), np.array([1, 2, -1, 3], "int32"))


@pytest.mark.parametrize("lanes", [1, 4])
def test_a_guard_keeps_a_negative_exponent_from_failing(lanes):
    y = np.array([1, -2, 5, -1], "int32")
    actual = evaluate(lambda v: tir.if_then_else(v >= 0, tir.pow(3, v), 0), y, lanes=lanes)
    assert actual.tolist() == [3, 0, 243, 0]
