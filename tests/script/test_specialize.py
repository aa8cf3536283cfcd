"""PrimFunc.specialize."""

import numpy as np
import pytest

from tensorir import TensorIRError, interpret, ir, tir
from tensorir.tir.analysis import verify
from tests.support.scripts import function

BODY = """
A = T.match_buffer(a, ({m}, {n}))
B = T.match_buffer(b, ({m} * {n},))
C = T.alloc_buffer(({m}, {n}))
for i, j in T.grid({m}, {n}):
    with T.block("C"):
        vi, vj = T.axis.remap("SS", [i, j])
        C[vi, vj] = A[vi, vj] * {x} + T.cast({m}, "float32")
for k in T.serial({m} * {n}, annotations={{"count": {n}}}):
    B[k] = C[k // {n}, k % {n}]
"""
GENERIC = function(
    "a: T.handle, b: T.handle, n: T.int32, x: T.float32",
    "m = T.int32()" + BODY.format(m="m", n="n", x="x"),
)
a, b, n, x = GENERIC.params


def test_it_equals_the_function_written_with_constants():
    fixed = GENERIC.specialize({a: tir.decl_buffer((2, 3)), x: 0.5})
    ir.assert_structural_equal(
        fixed, function("a: T.handle, b: T.handle", BODY.format(m=2, n=3, x=0.5))
    )
    data, out = np.arange(6, dtype="float32").reshape(2, 3), np.zeros(6, "float32")
    interpret(fixed, data, out)
    assert out.tolist() == (data * 0.5 + 2).ravel().tolist()


def test_steps_add_up():
    m = GENERIC.buffer_map[a].shape[0]
    partly = GENERIC.specialize({n: 3})
    verify(partly)
    assert [param.name for param in partly.params] == ["a", "b", "x"]
    at_once = GENERIC.specialize(
        {GENERIC.buffer_map[a]: tir.decl_buffer((tir.const(2, "int64"), 3))}
    )
    ir.assert_structural_equal(partly.specialize({m: 2}), at_once)


def test_strides_and_offsets():
    func = function(
        "a: T.handle",
        'A = T.match_buffer(a, (2, 2), strides=("s", "t"), offset_factor=1)\nA[1, 1] = 0',
    )
    for given, wanted in [({}, [2, 1, 0]), ({"strides": (8, 2), "elem_offset": 3}, [8, 2, 3])]:
        fixed = func.specialize({func.params[0]: tir.decl_buffer((2, 2), **given)})
        assert fixed.body.buffer is fixed.param_buffers[0]
        assert [
            int(v) for v in (*fixed.body.buffer.strides, fixed.body.buffer.elem_offset)
        ] == wanted


@pytest.mark.parametrize(
    ("mapping", "builtin", "message"),
    [
        ({a: tir.decl_buffer((2, 3)), n: 4}, ValueError, "n cannot be both"),
        ({a: tir.decl_buffer((2, 3)), b: tir.decl_buffer((7,))}, ValueError, "B is 6, not 7"),
        ({a: tir.decl_buffer((2, 3), strides=(3, 2))}, ValueError, "stride of A is 1, not 2"),
        ({a: tir.decl_buffer((2,))}, ValueError, "2 axes"),
        ({a: tir.decl_buffer((2, 3), "int8")}, TypeError, "holds float32"),
        ({a: 4}, TypeError, "with a Buffer"),
        ({n: 2**40}, ValueError, "does not fit"),
        ({n: -1}, ValueError, "extent -1"),
        ({n: x}, TypeError, "n is int32"),
        ({tir.Var("n"): 1}, ValueError, "no parameter"),
    ],
)
def test_what_does_not_fit_is_refused(mapping, builtin, message):
    with pytest.raises(builtin, match=message) as caught:
        GENERIC.specialize(mapping)
    assert isinstance(caught.value, TensorIRError)
