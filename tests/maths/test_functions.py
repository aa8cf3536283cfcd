"""The accuracy of float32 and float64 functions. bench/accuracy.py tries every float32."""

import functools

import numpy as np
import pytest

from tensorir import tir
from tests.support.maths import (
    BINARY,
    MAX_ULP,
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

FLOAT64_FORMULAS = ["exp", "exp2", "expm1", "sigmoid", "tanh", "log", "log2", "log1p", "rsqrt"]

needs_long_double = pytest.mark.skipif(
    np.finfo(np.longdouble).nmant < 63, reason="needs a reference wider than float64"
)


@functools.cache
def samples(dtype):
    rng, info = np.random.default_rng(1), np.finfo(dtype)
    limits = np.array([info.max, info.smallest_normal, info.smallest_subnormal], float)
    # Where exp overflows or turns denormal, a formula changes course, or sin and cos cancel.
    edges = np.concatenate([np.log(limits), np.log2(limits), [0.75, 1, 1.5, 4, 2**17]])
    steps = 1 + np.arange(-8, 9) * float(info.eps)
    parts = [
        special_values(dtype),
        random_bits(dtype, 4000),
        *(rng.uniform(-size, size, 2000) for size in (1, 4, 20, info.maxexp, 2e5)),
        np.outer([*edges, *-edges], steps).ravel(),
        rng.integers(1, 80000, 2000) * (np.pi / 2),
        rng.uniform(0, info.smallest_normal, 100),
    ]
    return np.concatenate([part.astype(dtype) for part in parts])


@functools.cache
def sample_pairs(dtype):
    rng = np.random.default_rng(2)
    base = np.exp(rng.normal(size=4000) * 10.0 ** rng.uniform(-6, 1, 4000)).astype(dtype)
    base = base[base != 1]
    parts = [
        all_pairs(special_values(dtype)),
        (random_bits(dtype, 4000), random_bits(dtype, 4000, seed=1)),
        (base, rng.uniform(-155, 130, len(base)) / np.log2(base)),  # powers of every size
        (rng.uniform(-3, 3, 4000), rng.integers(-60, 60, 4000) / 2),
    ]
    return tuple(np.concatenate([pair[i].astype(dtype) for pair in parts]) for i in (0, 1))


def inputs_of(name, dtype):
    return sample_pairs(dtype) if name in BINARY else (samples(dtype),)


def assert_accurate(actual, exact, *inputs):
    errors = ulp_errors(actual, exact)
    worst = errors.argmax()
    assert errors[worst] <= MAX_ULP, f"{[x[worst] for x in inputs]} gives {actual[worst]}"


def check(name, dtype, target):
    inputs = inputs_of(name, dtype)
    vector = evaluate(operation(name), *inputs, target=target)
    assert_accurate(vector, reference(name, *inputs), *inputs)
    assert_same(evaluate(operation(name), *inputs, target=target, lanes=1), vector, *inputs)


@pytest.mark.parametrize("name", [*UNARY, *BINARY])
def test_float32_is_accurate_with_the_same_bits_in_scalars_and_vectors(name, target):
    check(name, "float32", target)


@needs_long_double
@pytest.mark.parametrize("name", FLOAT64_FORMULAS)
def test_float64_is_accurate_with_the_same_bits_in_scalars_and_vectors(name, target):
    check(name, "float64", target)


@needs_long_double
@pytest.mark.parametrize("name", sorted({*UNARY, *BINARY} - {*FLOAT64_FORMULAS}))
def test_other_float64_functions_reach_libm(name):
    inputs = inputs_of(name, "float64")
    assert_accurate(evaluate(operation(name), *inputs, lanes=2), reference(name, *inputs), *inputs)


@pytest.mark.parametrize("lanes", [3, 8, 48])
@pytest.mark.parametrize("name", ["exp", "log", "sin"])
def test_any_lane_count_gives_the_same_bits(name, lanes):
    x = samples("float32")
    assert_same(evaluate(operation(name), x, lanes=lanes), evaluate(operation(name), x), x)


@pytest.mark.parametrize("name", ["exp", "exp2", "log", "tanh"])
def test_nothing_fuses_across_the_edge_of_a_formula(name):
    x, function = samples("float32"), operation(name)
    with np.errstate(all="ignore"):
        expected = evaluate(function, x * np.float32(0.7)) + np.float32(1e-39)
    assert_same(evaluate(lambda v: function(v * 0.7) + 1e-39, x, lanes=4), expected, x)


@pytest.mark.parametrize("name", ["tanh", "erf", "sin"])
def test_odd_functions_are_exactly_odd_and_within_one(name, target):
    x = samples("float32")
    x = x[np.isfinite(x)]
    result, mirrored = np.split(evaluate(operation(name), np.append(x, -x), target=target), 2)
    assert_same(mirrored, -result, x)
    assert np.abs(result).max() == 1


WHOLE = np.arange(11)
EXPONENTS = np.arange(-149, 128)


@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("exp", [0, -1e4, -1e9, 1e9], [1, 0, 0, np.inf]),
        ("exp2", EXPONENTS, 2.0**EXPONENTS),
        ("log2", 2.0**EXPONENTS, EXPONENTS),
        ("exp10", WHOLE, 10.0**WHOLE),
        ("log10", 10.0**WHOLE, WHOLE),
        ("expm1", [-20, -np.inf], [-1, -1]),
        ("sigmoid", [-np.inf, -200, 0, 20, np.inf], [0, 0, 0.5, 1, 1]),
        ("tanh", [10, np.inf], [1, 1]),
        ("erf", [4, np.inf], [1, 1]),
        ("cos", [0, np.pi], [1, -1]),
    ],
)
def test_exact_values(name, x, expected, target):
    x = np.array(x, "float32")
    assert_same(evaluate(operation(name), x, target=target), np.array(expected, "float32"), x)


def test_powers_that_float32_holds_are_exact(target):
    x, y = all_pairs(np.arange(-40, 41.0))
    x, y = x[y >= 0], y[y >= 0]
    is_held = np.abs(x**y) <= 2**24
    x, y, expected = (array[is_held].astype("float32") for array in (x, y, x**y))
    assert_same(evaluate(operation("pow"), x, y, target=target), expected, x, y)


@pytest.mark.parametrize("exponent", [-2, -1, -0.5, 0, 0.5, 1, 2, 2.5, 3, 4, 5])
def test_constant_exponents(exponent):
    x = samples("float32")
    actual = evaluate(lambda v: operation("pow")(v, tir.const(exponent, v.dtype)), x)
    assert_accurate(actual, reference("pow", x, np.full_like(x, exponent)), x)


@pytest.mark.parametrize("name", [*UNARY, *BINARY])
def test_a_constant_argument(name):
    constant = np.array([1.25 if name == "acosh" else 0.25], "float32")
    operands = [constant] * (2 if name in BINARY else 1)
    value = operation(name)(*(tir.const(x[0]) for x in operands))
    actual = evaluate(lambda v: v * value, np.ones(1, "float32"), lanes=1)
    assert_accurate(actual, reference(name, *operands))
