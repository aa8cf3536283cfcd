"""The pass itself: what it leaves alone, and how it scales."""

import numpy as np
import pytest

import tensorir
from tensorir import tir
from tensorir._core.ir.traverse import find, post_order
from tensorir._core.passes.expand import needs_formula
from tensorir.codegen.maths import expand_maths
from tensorir.target import Target
from tests.support.maths import BINARY, UNARY, elementwise_func, evaluate, operation

BASELINE = Target.of("llvm -mtriple=x86_64-linux-gnu -mcpu=x86-64")


def chain(step, length):
    def formula(x):
        for _ in range(length):
            x = step(x)
        return x

    return formula


@pytest.mark.parametrize(
    ("formula", "dtype"),
    [
        (lambda x: tir.sqrt(x * x + 1), "float32"),
        (lambda x: x, "float16"),
        (lambda x: x % 3, "int8"),
    ],
)
def test_a_function_with_nothing_to_expand_is_returned(formula, dtype):
    func = elementwise_func(formula, [dtype])
    assert expand_maths(func, BASELINE) is func


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_nothing_is_left_to_expand(dtype):
    for name in [*UNARY, *BINARY, "nextafter"]:
        operands = [dtype] * (1 if name in UNARY else 2)
        expanded = expand_maths(elementwise_func(operation(name), operands), BASELINE)
        assert not any(map(needs_formula, find(expanded, tir.PrimExpr))), name


@pytest.mark.parametrize(
    ("step", "dtype"), [(lambda x: tir.tanh(x) + x, "float32"), (lambda x: x * x, "bfloat16")]
)
def test_a_deep_shared_chain_expands_in_linear_size(step, dtype):
    def size(length):
        func = elementwise_func(chain(step, length), [dtype])
        return len(post_order(expand_maths(func, BASELINE)))

    assert size(5000) < 11 * size(500)


def test_a_deep_chain_keeps_its_meaning():
    x = np.linspace(-2, 2, 16).astype("bfloat16")
    half, one = np.array([0.5, 1], "bfloat16")
    actual = evaluate(chain(lambda v: one - v * v * half, 100), x)
    np.testing.assert_array_equal(actual, chain(lambda v: one - v * v * half, 100)(x))


def test_an_operand_with_an_effect_is_evaluated_once():
    draw = tir.call_extern("float64", "drand48")
    expanded = expand_maths(elementwise_func(lambda x: tir.tanh(draw), ["float64"]), BASELINE)
    (binding,) = find(expanded, tir.Let)
    assert binding.value is draw
    assert not any(node is draw for node in post_order(binding.body))


@pytest.mark.parametrize(
    "spec",
    [
        "llvm -mtriple=aarch64-linux-gnu",
        "llvm -mtriple=x86_64-linux-gnu -mcpu=x86-64",
        "llvm -mtriple=x86_64-linux-gnu -mcpu=sapphirerapids",
    ],
)
@pytest.mark.parametrize("lanes", [1, 16])
def test_no_target_calls_a_helper_or_libm(spec, lanes):
    def formula(a, b, c):
        total = tir.exp(a).astype("float64") + tir.erf(b).astype("float64") + tir.log(c)
        return tir.tanh(total.astype("float16")).astype("bfloat16") * total.astype("bfloat16")

    func = elementwise_func(formula, ["float16", "bfloat16", "float64"], lanes)
    assembly = tensorir.build(func, spec, schedule="none").get_source("asm")
    for symbol in ("__trunc", "__extend", "__gnu_", "expf", "erff", "tanhf", "bf16", "bfcvt"):
        assert symbol not in assembly
