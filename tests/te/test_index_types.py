"""`index_dtype_override`."""

import numpy as np
import pytest

from tensorir import TensorIRError, te, tir, topi
from tensorir._core.ir.traverse import find
from tensorir._core.passes.index_types import normalize_index_types
from tests.support.operators import check_function, check_raises, sample


def index_types(func):
    indices = [loop.loop_var for loop in find(func, tir.For)]
    indices += [axis.var for axis in find(func, tir.IterVar)]
    indices += [extent for buffer in find(func, tir.Buffer) for extent in buffer.shape]
    for access in find(func, tir.BufferLoad) + find(func, tir.BufferStore):
        indices += access.indices
    return {index.dtype for index in indices}


@pytest.mark.parametrize("dtype", ["int16", "int32", "int64"])
def test_mixed_types_become_one_with_no_casts_left(dtype):
    A = te.placeholder((te.var("n", "int64"), tir.const(4, "int64")))
    B = topi.nn.pad(topi.reshape(A, (-1, 2, 2)), (0, 1, 0))
    func = te.create_prim_func([A, topi.sum(B, 2)], dtype)
    assert index_types(func) == {dtype}
    assert not find(func, tir.Cast)
    assert normalize_index_types(func, dtype) is func
    a = sample((3, 4))
    check_function(func, [a], np.pad(a.reshape(3, 2, 2).sum(2), ((0, 0), (1, 1))))


def test_data_keeps_wrapping_and_conditions_stay_exact():
    A, factor = te.placeholder(7), 1103515245
    stored = te.compute(5, lambda i: i * factor // 7)
    index = te.compute(5, lambda i: A[te.as_data(i * factor) % 7])
    branch = te.compute(5, lambda i: te.if_then_else(i * factor > 0, 1, 0))
    compared = te.compute(5, lambda i: i * factor > 0)
    func = te.create_prim_func([A, stored, index, branch, compared], "int64")
    assert index_types(func) == {"int64"}
    a, wrapped = sample((7,)), np.arange(5, dtype="int32") * np.int32(factor)
    expected = [wrapped // 7, a[wrapped % 7], np.int32([0, 1, 1, 1, 1]), wrapped > 0]
    check_function(func, [a], expected)


def test_a_let_is_an_index_or_data_as_its_value_is():
    A, B = te.placeholder(7), te.placeholder(5, "int32")
    x, factor = te.var("x"), 1103515245
    exact = te.compute(5, lambda i: tir.Let(x, i * factor, A[x % 7]))
    y = te.var("y")
    wrapping = te.compute(5, lambda i: tir.Let(y, B[i], A[y * factor % 7]))
    func = te.create_prim_func([A, B, exact, wrapping], "int64")
    a, b = sample((7,)), np.arange(5, dtype="int32")
    check_function(func, [a, b], [a[np.arange(5) * factor % 7], a[b * np.int32(factor) % 7]])


def test_narrowing_does_not_wrap_a_bad_index_into_bounds():
    A, B = te.placeholder(3), te.placeholder(1, "int64")
    func = te.create_prim_func([A, B, te.compute(1, lambda i: A[B[i]])], "int32")
    check_raises(IndexError, "does not fit in int32", func, sample((3,)), np.int64([2**32 + 1]))


def test_loops_and_allocations_of_an_extern_are_converted():
    A = te.placeholder((te.var("n"), 5))
    func = te.create_prim_func([A, topi.sort(A), topi.cumsum(A, 0)], "int64")
    assert index_types(func) == {"int64"}
    a = sample((2, 5))
    check_function(func, [a], [np.sort(a), a.cumsum(0)])


@pytest.mark.parametrize(
    ("shape", "dtype", "message"),
    [
        ((2**31,), "int32", "too narrow"),
        ((2**16, 2**16), "int32", "too narrow"),
        ((4,), "uint32", "signed"),
        ((4,), "float32", "signed"),
    ],
)
def test_unfit_types_are_refused(shape, dtype, message):
    A = te.placeholder(shape)
    with pytest.raises(TensorIRError, match=message):
        te.create_prim_func([A, A + 1], dtype)
