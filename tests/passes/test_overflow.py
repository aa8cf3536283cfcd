"""Index arithmetic on an int64 parameter stays exact at the ends of int64."""

import numpy as np
import pytest

import tensorir
from tensorir.script import tir as T
from tests.support.guard_pages import guarded

VALUES = [0, 3, -3, 2**62, 2**62 + 1, -(2**62), 2**63 - 1, 2**63 - 5, -(2**63), -(2**63) + 5]


@T.prim_func
def window(start: T.int64, A: T.Buffer((40,), "int32"), B: T.Buffer((40,), "int32")):
    for i in range(40):
        B[i] = -1
        if start >= 0 and start + i < 40:
            B[i] = A[start + i]


@T.prim_func
def clamped(step: T.int64, A: T.Buffer((40,), "int32"), B: T.Buffer((40,), "int32")):
    for i in range(40):
        B[i] = A[T.min(T.max(step * 4 + i, 0), 39)]


@T.prim_func
def prefix(last: T.int64, A: T.Buffer((40,), "int32"), B: T.Buffer((40,), "int32")):
    for i in range(40):
        B[i] = T.if_then_else(i - 7 <= last, A[i], 0)


@pytest.mark.parametrize("schedule", ["auto", "none"])
@pytest.mark.parametrize("func", [window, clamped, prefix], ids=["window", "clamped", "prefix"])
def test_comparisons_do_not_wrap(func, schedule):
    kernel, a = tensorir.build(func, schedule=schedule), guarded(np.arange(1, 41, dtype="int32"))
    for value in VALUES:
        np.testing.assert_array_equal(kernel(value, a), tensorir.interpret(func, value, a), value)


def test_a_dividend_past_int64_is_refused():
    @T.prim_func
    def pick(at: T.int64, A: T.Buffer((7,), "int32"), B: T.Buffer((1,), "int32")):
        B[0] = A[at * 3 % 7]

    kernel, a = tensorir.build(pick), np.arange(7, dtype="int32")
    assert kernel(2**40, a) == 2**40 * 3 % 7
    with pytest.raises(ValueError, match="past int64"):
        kernel(2**62, a)
