"""Deep expressions, DAGs that unfold to huge trees, and long chains of reshapes.

Work that grew with the tree would never end here.
"""

import itertools
import math
import random

import numpy as np
import pytest

from tensorir import arith, ir, te, tir
from tensorir._core.ir.traverse import post_order
from tensorir.interpreter import evaluate
from tests.support.builders import on_small_stack

i, j = tir.Var("i", "int32"), tir.Var("j", "int32")
n = te.size_var("n")
A = tir.decl_buffer((8,), "int32", "A")
POINT = {i: 5, j: 3, n: 7, A: np.arange(8, dtype="int32")}

STEPS = {
    "sum": lambda x, step: x + (i if step % 2 else j),
    "digits": lambda x, step: x * 3 % 1009 if step % 2 else (x + j) // 2 + step,
    "symbolic digits": lambda x, step: (x + i) % (n + step) if step % 2 else x * j // n,
    "extremes": lambda x, step: tir.min(x + j, n + step) if step % 2 else tir.max(x - i, j - step),
    "choices": lambda x, step: tir.if_then_else(i * step % 7 < j, step, x),
    "loads": lambda x, step: A[x % 8] + step,
    "shared digits": lambda x, step: x % 6 * 7 + x // 6 % 7 if step % 2 else x % 21 * 2 + x // 21,
    "shared symbolic digits": lambda x, step: (x % n * (j + 1) + x // n + i) % (n * n + step),
    "shared extremes": lambda x, step: tir.min(x + j, n - x) if step % 2 else tir.max(x, i - x),
    "shared choices": lambda x, step: tir.Select(x < j + step, x + 1, x - i),
    "shared products": lambda x, step: (x * x + i) % 11,
    "shared logic": lambda x, step: tir.all(x < step, tir.any(x > j, x == i)).astype("int32") + x,
}
DEEPEST = ("sum", "digits", "extremes", "loads", "shared logic")


def ask_everything(expr):
    analyzer = arith.Analyzer()
    analyzer.bind(i, ir.Range(0, n))
    analyzer.bind(j, ir.Range(0, 4))
    answers = (
        analyzer.simplify(expr),
        analyzer.simplify(expr, as_index=False),
        analyzer.const_int_bound(expr),
        analyzer.modular_set(expr),
        analyzer.int_set(expr),
    )
    value = evaluate(expr, POINT)
    assert not analyzer.can_prove(expr != value)
    with analyzer.constraint_scope(expr == value):
        assert not analyzer.can_prove(i != POINT[i])
    return value, *answers


@pytest.mark.parametrize("name", STEPS)
def test_deep(name):
    expr, step = i, 0
    while expr.depth < (5000 if name in DEEPEST else 600):
        expr, step = STEPS[name](expr, step), step + 1
    value, index, data, bound, congruence, ends = on_small_stack(lambda: ask_everything(expr))
    assert evaluate(index, POINT) == value
    assert evaluate(data, POINT, as_index=False) == evaluate(expr, POINT, as_index=False)
    assert len(post_order(index)) <= 4 * len(post_order(expr))
    assert bound.min_value <= value <= bound.max_value
    assert (value % congruence.coeff if congruence.coeff else value) == congruence.base
    assert ends.max_value is arith.pos_inf() or value <= evaluate(ends.max_value, POINT)


def reshaped(index, shape, new_shape):
    flat = 0
    for digit, extent in zip(index, shape, strict=True):
        flat = flat * extent + digit
    digits = []
    for extent in reversed(new_shape[1:]):
        flat, digits = flat // extent, [flat % extent, *digits]
    return [flat, *digits]


def looping_over(shape):
    analyzer, index = arith.Analyzer(), [tir.Var(f"i{axis}", "int32") for axis in range(len(shape))]
    for var, extent in zip(index, shape, strict=True):
        analyzer.bind(var, ir.Range(0, extent))
    return analyzer, index


@pytest.mark.parametrize("symbolic", [0, 2, 4], ids="{} symbolic extents".format)
@pytest.mark.parametrize("seed", range(6))
def test_36_reshapes_and_transposes_of_the_same_factors_collapse(seed, symbolic):
    rng = random.Random(seed)
    factors = [te.size_var(name) for name in "abcd"[:symbolic]] + [2, 3, 4, 5][symbolic:]
    analyzer, digits = looping_over(factors)
    index, groups = digits, [[axis] for axis in range(4)]

    def shape(groups):
        return [math.prod(factors[axis] for axis in group) for group in groups]

    for _ in range(18):
        axes = [axis for group in groups for axis in group]
        cuts = [0, *sorted(rng.sample([1, 2, 3], rng.randint(1, 2))), 4]
        regrouped = [axes[start:stop] for start, stop in itertools.pairwise(cuts)]
        index = reshaped(index, shape(groups), shape(regrouped))
        order = rng.sample(range(len(index)), len(index))
        index, groups = [index[axis] for axis in order], [regrouped[axis] for axis in order]
    axes = [axis for group in groups for axis in group]
    index = reshaped(index, shape(groups), [factors[axis] for axis in axes])
    assert all(analyzer.simplify(x) is digits[axis] for x, axis in zip(index, axes, strict=True))


def test_36_reshapes_that_cannot_collapse_stay_small():
    shape = (24, 40, 64)
    analyzer, digits = looping_over(shape)
    index = digits
    for a, b, c in [(40, 24, 64), (64, 60, 16), (48, 20, 64)] * 6:
        first, second, third = reshaped(index, shape, (a, b, c))
        index, shape = [second, first, third], (b, a, c)
    [address] = reshaped(index, shape, [math.prod(shape)])
    simpler = analyzer.simplify(address)
    assert len(post_order(simpler)) <= len(post_order(address))
    assert analyzer.can_prove(tir.all(address >= 0, address < math.prod(shape)))
    for values in [(0, 0, 0), (23, 39, 63), (7, 11, 13)]:
        point = dict(zip(digits, values, strict=True))
        assert evaluate(simpler, point) == evaluate(address, point)
