"""LLVM 22 stores the wide element where a constant mask leaves one lane of a narrowing store."""

import numpy as np
import pytest

import tensorir
from tensorir import te
from tensorir.script import from_source


@pytest.mark.parametrize("size", [17, 33, 65, 1025])
@pytest.mark.parametrize(
    ("source", "result"),
    [("int32", "int8"), ("int32", "int16"), ("int64", "int32"), ("float32", "bfloat16")],
)
def test_a_tail_of_one_element_writes_nothing_past_it(source, result, size):
    x = te.placeholder((size,), source)
    y = x.astype(result)
    room = np.full(size + 8, 7, y.dtype.numpy)
    tensorir.build(te.create_prim_func([x, y]))(np.full(size, 3, source), room[:size])
    assert room.tolist() == [3] * size + [7] * 8


@pytest.mark.parametrize("result", ["int8", "int16"])
def test_a_mask_of_one_lane_writes_one_element(result):
    func = from_source(f"""
@T.prim_func
def f(A: T.Buffer((8,), "int32"), B: T.Buffer((9,), "{result}")):
    mask = T.meta_var(T.Ramp(1, 1, 8) < T.Broadcast(2, 8))
    B.vstore([T.Ramp(1, 1, 8)], T.Cast("{result}x8", A[T.Ramp(0, 1, 8)] + 1), predicate=mask)
""")
    out = np.full(9, 7, result)
    tensorir.build(func)(np.full(8, 2, "int32"), out)
    assert out.tolist() == [7, 3] + [7] * 7
