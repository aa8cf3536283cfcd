"""What expressions mean: NumPy's answers as data, exact ones as indices."""

import itertools
import math

import ml_dtypes
import numpy as np
import pytest

from tensorir import TensorIRError, tir
from tensorir._core.ir.dtype import as_dtype
from tensorir._core.ir.ops import OPS
from tensorir.interpreter import evaluate, expressions, scalars
from tests.support.builders import buffer, call, on_small_stack

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
i, j = tir.Var("i"), tir.Var("j")


def edge_values(dtype):
    numpy = as_dtype(dtype).numpy
    if dtype == "bool":
        return np.array([False, True])
    if dtype in FLOATS:
        info = ml_dtypes.finfo(numpy)
        special = [np.nan, np.inf, -np.inf, info.max, info.smallest_subnormal]
        return np.array([0.0, -0.0, 1, -1.5, 0.1, 7, *special], numpy)
    info = np.iinfo(numpy)
    return np.array([0, 1, 2, 7, info.bits, info.max, info.min, info.min + 1, info.max - 6], numpy)


def op(name):
    return lambda *args: call(name, *args)


ON_ALL = [
    (tir.Add, np.add), (tir.Mul, np.multiply), (tir.Min, np.minimum), (tir.Max, np.maximum),
    (tir.EQ, np.equal), (tir.NE, np.not_equal), (tir.LT, np.less), (tir.LE, np.less_equal),
    (tir.GT, np.greater), (tir.GE, np.greater_equal),
]  # fmt: skip
ON_BITS = [(op(name), getattr(np, name)) for name in ("bitwise_and", "bitwise_or", "bitwise_xor")]
ON_NUMBERS = [(tir.Sub, np.subtract), (tir.Mod, np.fmod), (tir.FloorMod, np.remainder)]
ON_INTEGERS = [
    (tir.FloorDiv, np.floor_divide), (op("shift_left"), np.left_shift),
    (op("shift_right"), np.right_shift),
]  # fmt: skip
ON_FLOATS = [(tir.Div, np.divide), (op("copysign"), np.copysign), (op("nextafter"), np.nextafter)]


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, *FLOATS])
def test_data_arithmetic_is_numpys(dtype):
    table = ON_ALL + (ON_FLOATS if dtype in FLOATS else ON_BITS)
    table += (ON_NUMBERS if dtype != "bool" else []) + (ON_INTEGERS if dtype in INTEGERS else [])
    x, y = tir.Var("x", dtype), tir.Var("y", dtype)
    for make, expected in table:
        for a, b in itertools.product(edge_values(dtype), repeat=2):
            if dtype in INTEGERS and b == 0 and make in (tir.FloorDiv, tir.Mod, tir.FloorMod):
                continue
            with np.errstate(all="ignore"):
                wanted = expected(a, b).item()
            got = evaluate(make(x, y), {x: a, y: b}, as_index=False)
            assert got == wanted or (got != got and wanted != wanted), (expected, a, b)


@pytest.mark.parametrize("make", [tir.Div, tir.Mod, tir.FloorDiv, tir.FloorMod])
def test_a_zero_divisor_raises(make):
    with pytest.raises(ZeroDivisionError):
        evaluate(make(i, j), {i: 1, j: 0})


def test_the_divisions_differ_in_how_they_round():
    results = [evaluate(make(i, j), {i: -7, j: 2}) for make in (tir.Div, tir.Mod, tir.FloorDiv)]
    assert results == [-3, -1, -4]
    assert evaluate(i // j, {i: -(2**31), j: -1}, as_index=False) == -(2**31)


def test_an_index_is_exact_and_data_wraps():
    values = {i: 100_000}
    wrapped = 10**10 % 2**32
    assert evaluate(i * i, values) == 10**10
    assert evaluate(i * i, values, as_index=False) == wrapped
    assert evaluate(call("as_data", i * i) + 1, values) == wrapped + 1
    assert evaluate((i * i).astype("int64").astype("int32"), values) == 10**10
    assert evaluate((i * i).astype("int64"), values, as_index=False) == wrapped
    assert evaluate(i.astype("int8"), values) == -96
    assert evaluate(i, {i: 2**32 + 5}, as_index=False) == 5


def test_arithmetic_on_a_load_wraps_in_an_index():
    A = buffer("A", (1,))
    assert evaluate(A[0] * 4, {A: np.array([2**30], "int32")}) == 0


def test_a_condition_is_an_index_inside_data():
    choice = tir.Select(i * i > 0, 1, 2)
    assert evaluate(choice, {i: 50_000}, as_index=False) == 1
    assert evaluate(i * i > 0, {i: 50_000}, as_index=False) is False


def test_a_let_of_an_index_takes_the_mode_of_each_use():
    expr = tir.Let(j, i * i, tir.Select(j > 0, j // 2, 0))
    assert evaluate(expr, {i: 50_000}, as_index=False) == (50_000**2 - 2**32) // 2
    assert (
        evaluate(tir.Let(j, 1 // i, call("if_then_else", i > 0, j, 9, dtype="int32")), {i: 0}) == 9
    )


def test_a_let_of_data_is_data():
    assert evaluate(tir.Let(j, call("as_data", i), tir.Select(j * j > 0, 1, 2)), {i: 50_000}) == 2


def test_lets_may_share_a_variable_and_a_body():
    body = j * j + i
    assert evaluate(tir.Let(j, 2, body) * tir.Let(j, 3, body), {i: 1}) == 50
    assert evaluate(tir.Let(j, 2, body + tir.Let(j, 3, body) + body), {i: 1}) == 20


@pytest.mark.parametrize(
    ("source", "value", "target", "wanted"),
    [
        ("float32", math.nan, "int32", 0),
        ("float32", -math.inf, "int8", -128),
        ("float32", 1e30, "uint64", 2**64 - 1),
        ("float32", -2.9, "int32", -2),
        ("float32", -2.9, "uint8", 0),
        ("float32", math.nan, "bool", True),
        ("int32", 256, "bool", True),
        ("float32", 65520, "float16", math.inf),
        ("int64", 2**60 + 2**36 + 1, "float32", 2**60 + 2**37),  # float64 would make this a tie
        ("float64", 1 + 2**-8 + 2**-40, "bfloat16", 1 + 2**-7),  # and float32 this
    ],
)
def test_casts(source, value, target, wanted):
    x = tir.Var("x", source)
    assert evaluate(tir.Cast(target, x), {x: value}) == wanted


@pytest.mark.parametrize(
    ("name", "dtype", "args", "wanted"),
    [
        ("popcount", "int16", (-1,), 16),
        ("clz", "uint32", (1,), 31),
        ("clz", "int8", (0,), 8),
        ("bitwise_not", "uint8", (5,), 250),
        ("pow", "int8", (3, 5), -13),
        ("pow", "int32", (-1, 3), -1),
        ("round", "float32", (2.5,), 2),
        ("sigmoid", "float64", (-720,), math.exp(-720)),
        ("rsqrt", "float32", (0,), math.inf),
        ("log", "float32", (0,), -math.inf),
        ("exp", "float16", (1,), 2.71875),
        ("exp10", "float32", (3,), 1000),
        ("fma", "float64", (1 + 2**-30, 1 - 2**-30, -1), -(2**-60)),
        ("fma", "float64", (1e308, 10, -math.inf), -math.inf),
    ],
)
def test_ops(name, dtype, args, wanted):
    values = {tir.Var("x", dtype): value for value in args}
    assert evaluate(call(name, *values), values) == wanted


def test_every_op_has_a_meaning():
    known = {*expressions._SPECIAL_OPS, *scalars._on_floats(as_dtype("float32"))}
    assert set(OPS) <= known | set(scalars._on_integers(as_dtype("int32"), True))


def test_reinterpret_keeps_the_bytes():
    x = tir.Var("x", "float32")
    assert evaluate(call("reinterpret", x, dtype="uint32"), {x: 1.0}) == 0x3F800000
    assert evaluate(call("reinterpret", x, dtype="bfloat16x2"), {x: 1.0}) == (0.0, 1.0)


def test_only_select_evaluates_what_it_does_not_need():
    failing, values = 1 // i, {i: 0}
    assert evaluate(call("if_then_else", i > 0, failing, 5, dtype="int32"), values) == 5
    assert evaluate(tir.And(i > 0, failing > 0), values) is False
    assert evaluate(tir.Or(i < 1, failing > 0), values) is True
    with pytest.raises(ZeroDivisionError):
        evaluate(tir.Select(i > 0, failing, 5), values)


def test_vectors_are_guarded_lane_by_lane():
    A, lanes = buffer("A", (3,)), tir.Ramp(1, 1, 4)
    values = {A: np.array([5, 6, 7], "int32")}
    guarded = call("if_then_else", lanes < 3, A[lanes], tir.Broadcast(-1, 4), dtype="int32x4")
    assert evaluate(guarded, values) == (6, 7, -1, -1)
    assert evaluate(tir.BufferLoad(A, [lanes], lanes < 3), values) == (6, 7, 0, 0)
    assert evaluate(tir.Shuffle([lanes, A[0]], [4, 0, 3]), values) == (5, 1, 4)
    with pytest.raises(IndexError, match=r"A\[3\]"):
        evaluate(A[lanes], values)


def test_checked_raises_the_error_that_it_names():
    expr = call("checked", i, i < 3, "IndexError", "too far")
    assert evaluate(expr, {i: 2}) == 2
    with pytest.raises(IndexError, match="too far"):
        evaluate(expr, {i: 3})


def test_a_variable_without_a_value_is_named():
    with pytest.raises(TensorIRError, match="j is used where it is not defined"):
        evaluate(i + j, {i: 0})


def test_deep_and_shared_expressions():
    chain = shared = lets = i
    for _ in range(5000):
        chain = tir.Add(1, chain)
    for _ in range(1500):
        shared = call("if_then_else", shared > 0, shared + shared, shared, dtype="int32") - shared
    for _ in range(1500):
        var = tir.Var("t")
        lets = tir.Let(var, lets, var + lets - i)
    results = on_small_stack(lambda: [evaluate(e, {i: 3}) for e in (chain, shared, lets)])
    assert results == [5003, 3, 3]
