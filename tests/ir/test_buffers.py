"""The ways of reaching into a buffer."""

import numpy as np
import pytest

from tensorir import TensorIRError, interpret, tir
from tensorir._core.ir.buffers import pointer, strides_of
from tensorir.interpreter import evaluate
from tests.support.builders import buffer, store

n = tir.Var("n")
A = buffer("A", (2, 6))


def test_strides_are_row_major_and_exact():
    strides = strides_of(buffer("B", (2, n, 2**20)))
    assert [evaluate(stride, {n: 2**20}) for stride in strides] == [2**40, 2**20, 1]


def test_vload_and_vstore_cover_consecutive_elements():
    data = np.arange(12, dtype="int32").reshape(2, 6)
    interpret(tir.PrimFunc([A], A.vstore([0, 1], A.vload([1, 2], "int32x4"))), data)
    assert data[0].tolist() == [0, 8, 9, 10, 11, 5]
    with pytest.raises(TensorIRError, match="holds int32, not float32x4"):
        A.vload([0, 0], "float32x4")


def test_access_ptr_points_at_its_offset():
    start = pointer("start", "int32")
    view = buffer("view", (1,), data=start)
    body = tir.LetStmt(start, A.access_ptr("w", offset=7), tir.DeclBuffer(view, store(view, 0, 9)))
    assert np.argwhere(interpret(tir.PrimFunc([A], body))).tolist() == [[1, 1]]
    with pytest.raises(TensorIRError, match="access mask"):
        A.access_ptr("x")
