"""Python's operators: the casts that they insert, and folding that keeps every value."""

import itertools
import operator
from random import Random

import numpy as np
import pytest

from tensorir import TensorIRError, tir
from tensorir._core.ir import operators
from tensorir.interpreter import evaluate
from tests.support.builders import buffer, call
from tests.support.programs_values import DTYPES, FLOATS, INTEGERS, interesting

i, x = tir.Var("i"), tir.Var("x", "float32")


def var(dtype):
    return tir.Var("v", dtype)


def same(a, b):
    """Tells the zeros apart, and not the NaNs."""
    return repr(a + 0 if isinstance(a, bool) else a) == repr(b + 0 if isinstance(b, bool) else b)


def test_integers_meet_as_in_numpy():
    for a, b in itertools.product(DTYPES[:9], repeat=2):
        wanted = np.promote_types(a.numpy, b.numpy)
        if wanted.kind == "f":
            with pytest.raises(TypeError, match="no integer type holds both"):
                var(a) * var(b)
        else:
            assert (var(a) * var(b)).dtype == wanted.name


def test_an_integer_meets_a_float_as_that_float():
    for integer, floating in itertools.product(INTEGERS, FLOATS):
        assert (var(integer) + var(floating)).dtype is floating


@pytest.mark.parametrize(
    ("a", "b", "wanted"),
    [
        (var("float16"), var("float64"), "float64"),
        (var("float16"), var("bfloat16"), "float32"),
        (var("int8x4"), x, "float32x4"),
        (var("uint8"), 200, "uint8"),
        (var("float16"), 2, "float16"),
        (var("float64"), 0.1, "float64"),
        (var("int64"), 0.5, "float32"),
        (i, 2**31, "int64"),
        (var("float16"), np.float64(2), "float64"),
    ],
)
def test_promotion_on_either_side(a, b, wanted):
    assert (a + b).dtype == (b + a).dtype == wanted


def test_a_float_literal_is_rounded_only_to_the_other_type():
    assert (var("float64") + 0.1).b.value == 0.1


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: buffer("A", dtype="uint8")[0] + 256, "256 does not fit in uint8"),
        (lambda: i / 2, "ambiguous"),
        (lambda: i // 0, "zero"),
        (lambda: var("int32x2") + var("int32x4"), "lanes differ"),
        (lambda: var("handle") + 1, "cannot combine"),
        (lambda: var("bool") - var("bool"), "cannot be subtracted"),
        (lambda: i**-1, "negative power"),
        (lambda: 0 < i < 4, "no truth value"),
        (lambda: x & x, "integer or bool"),
    ],
)
def test_refusals(action, message):
    with pytest.raises(TensorIRError, match=message):
        action()


def test_expressions_can_sit_in_containers():
    assert i in [x, var("handle"), None, i]
    assert {i + 1: "found"}[i + 1] == "found"


def test_floats_are_not_rewritten():
    assert [type(e) for e in (x - x, x * 0, x + 0, ~(x <= 1))] == [
        tir.Sub,
        tir.Mul,
        tir.Add,
        tir.Not,
    ]


def test_overflow_is_not_folded():
    product = tir.const(2**30) * 8
    assert (evaluate(product), evaluate(product, as_index=False)) == (2**33, 0)


@pytest.mark.parametrize(
    "apply",
    [operator.add, operator.mul, operator.and_, operator.or_, operator.xor, operator.lt,
     operator.lshift, operator.pow, lambda a, b: ~a, lambda a, b: abs(a)],
)  # fmt: skip
def test_bools_work_as_in_numpy(apply):
    a, b = var("bool"), var("bool")
    for p, q in itertools.product([np.False_, np.True_], repeat=2):
        assert evaluate(apply(a, b), {a: p, b: q}) == apply(np.array(p), np.array(q))


BINARY = [
    operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.eq,
    operator.ne, operator.lt, operator.le, operator.gt, operator.ge, operators.truncdiv,
    operators.truncmod, operators.minimum, operators.maximum,
]  # fmt: skip


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS])
def test_folding_keeps_the_value_in_both_modes(dtype):
    rng, names = Random(str(dtype)), (var(dtype), var(dtype))
    pool = interesting(dtype) + [0, 1] * 3
    for apply in BINARY * 25:
        values = dict(zip(names, rng.choices(pool, k=2), strict=True))
        operands = [tir.const(values[v], dtype) if rng.random() < 0.8 else v for v in names]
        as_index = rng.random() < 0.5
        try:
            wanted = evaluate(apply(*names), values, as_index)
        except ZeroDivisionError:
            continue
        assert same(evaluate(apply(*operands), values, as_index), wanted), (
            apply,
            [*values.values()],
        )


@pytest.mark.parametrize("source", DTYPES)
def test_folded_casts_keep_the_value(source):
    name = var(source)
    past_a_tie = [2**60 + 2**36 + 1] if source == "int64" else []
    for target, value in itertools.product(DTYPES, interesting(source)[-14:] + past_a_tie):
        wanted = evaluate(name.astype(target), {name: value})
        assert same(evaluate(tir.const(value, source).astype(target)), wanted), (target, value)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_python_int_is_rounded_once(dtype):
    for value in (2**60 + 2**36 + 1, -(2**60 + 2**52 + 1), 2**60 + 2**36):
        wide = var("int64")
        assert tir.const(value, dtype).value == evaluate(wide.astype(dtype), {wide: value})


def test_folding_keeps_calls_with_effects():
    effect = call("call_extern", "f", dtype="int32")
    assert isinstance(effect * 0, tir.Mul)
    assert isinstance((effect > 0) & False, tir.And)
