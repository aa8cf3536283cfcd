"""The tir functions and reducers."""

import math

import numpy as np
import pytest

from tensorir import TensorIRError, te, tir
from tensorir._core.ir.ops import OPS
from tensorir.interpreter import evaluate
from tests.support.operators import check, sample


def test_every_maths_operation_has_a_function():
    for name, op in OPS.items():
        if op.signature[0] == "F":
            arguments = [tir.Var("x", "float64")] * op.signature.index(">")
            assert getattr(tir, name)(*arguments).op is op


def test_integers_become_float32_but_round_to_themselves():
    i = tir.Var("i", "int64")
    assert tir.exp(i).dtype == tir.atan2(i, 1).dtype == "float32"
    assert tir.floor(i) is tir.ceil(i) is tir.round(i) is tir.trunc(i) is i
    assert tir.isnan(i) is tir.isinf(i) is tir.const(False)
    assert tir.isfinite(i) is tir.const(True)


def test_a_literal_takes_the_other_operands_type_unrounded():
    x = tir.Var("x", "float64")
    assert tir.atan2(0.1, x).args[0].value == tir.fma(x, x, 0.1).args[2].value == 0.1


@pytest.mark.parametrize("value", [1.5, math.inf, -math.inf, math.nan])
def test_classifying_floats(value):
    x = tir.Var("x", "float32")
    answers = [evaluate(test(x), {x: value}) for test in (tir.isnan, tir.isinf, tir.isfinite)]
    assert answers == [math.isnan(value), math.isinf(value), math.isfinite(value)]


def test_divisions_and_conditions():
    divisions = (tir.div, tir.truncmod, tir.indexdiv, tir.indexmod, tir.ceildiv)
    assert [divide(-7, 2).value for divide in divisions] == [-3, -1, -4, 1, -3]
    assert evaluate(tir.fmod(-7.5, 2.0)) == -1.5
    i = tir.Var("i")
    assert [evaluate(join(i > 0, i < 2), {i: 3}) for join in (tir.all, tir.any)] == [False, True]
    assert (tir.all().value, tir.any().value) == (1, 0)


def test_a_reducer_also_combines_operands():
    assert [join(3, 9, 5).value for join in (tir.sum, tir.min, tir.max)] == [17, 3, 9]


def test_an_empty_reduction_gives_the_identity():
    def define(x):
        k = te.reduce_axis((0, x.shape[0]))
        return te.compute((), lambda: [f(x[k], k) for f in (te.sum, te.min, te.max)])

    check(define, lambda x: list(np.float32([0, np.inf, -np.inf])), sample((0,)))
    check(define, lambda x: list(np.int8([0, 127, -128])), sample((0,), "int8"))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x, k: tir.exp(x, x), "takes 1 arguments"),
        (lambda x, k: tir.infinity("int32"), "no infinity"),
        (lambda x, k: tir.popcount(x), "must be an integer"),
        (lambda x, k: tir.sum(x), "either axis"),
        (lambda x, k: tir.sum(x, axis=0), "reduce_axis"),
        (lambda x, k: tir.sum(x, axis=[k, k]), "twice"),
        (lambda x, k: tir.sum(x, axis=k, init=(0, 0)), "init has 2 values"),
    ],
)
def test_bad_calls(build, message):
    with pytest.raises(TensorIRError, match=message):
        build(tir.Var("x", "float32"), te.reduce_axis((0, 3)))
