"""The corners of the language that generated programs do not reach, in machine code."""

import numpy as np
import pytest

import tensorir
from tensorir import tir
from tests.support.builders import buffer, loop, seq, store
from tests.support.passes import ints, run, run_compiled
from tests.support.processes import run_python
from tests.support.scripts import function

PARAMETERS = 'A: T.Buffer((8,), "int32"), B: T.Buffer((8,), "int32"), n: T.int32'
ARRAY = np.arange(8, dtype="int32")

PAIRS = 'V = T.decl_buffer((4,), "int32x2", data=A.data)\n'
CASES = {
    "vector elements": PAIRS + "B[T.Ramp(n, 1, 2)] = V[n]",
    "a ramp of vector elements": PAIRS + "B[T.Ramp(0, 1, 4)] = V[T.Ramp(n, -2, 2)]",
    "vector elements under a guard": PAIRS
    + "B[T.Ramp(0, 1, 4)] = T.if_then_else(T.Ramp(0, 1, 4) < n - 1, V[T.Ramp(n, 1, 2)], 0)",
    "another element type": 'V = T.decl_buffer((32,), "uint8", data=B.data)\n'
    "for i in range(4):\n    V[i] = T.Cast('uint8', B[0] + 1)",
    "a strided view": 'V = T.decl_buffer((2, 2), "int32", data=A.data, strides=(1, n), '
    "elem_offset=2)\nfor i, j in T.grid(2, 2):\n    B[i * 2 + j] = V[i, j]",
    "a view that moves": "for i in range(n):\n"
    '    V = T.decl_buffer((2,), "int32", data=B.data, elem_offset=i * 2)\n    V[1] = i',
    "a scalar predicate": "B.vstore([n + 5], A.vload([n + 5], predicate=n < 3), predicate=n < 3)",
    "a ramp that wraps": 'B[T.Ramp(0, 1, 2)] = A[T.Ramp(T.Cast("uint8", A[3]), T.uint8(254), 2)]',
    "an unsigned complement": "B[0] = A[~T.uint32(0) - T.uint32(4294967290)]",
    "a shift of an exact index": "B[0] = A[n * 2**30 >> A[1] + 29]",
    "a loaded binding": "with T.block():\n    v = T.axis.spatial(8, B[3])\n    B[3] = 0\n"
    "    B[v * 2**30 // 2**30] = B[3] + v + 1",
    "a loaded extent": 'C = T.decl_buffer((B[2],), "int32")\nB[2] = 0\nC[1] = 5\nB[0] = C[1]',
    "a loaded bound": "for i in T.vectorized(B[1], B[6]):\n    B[i] = 0",
    "a vector in a vector loop": "for i in T.vectorized(7):\n"
    "    B[i] = T.Shuffle([A[T.Ramp(i, 1, 2)]], [1])",
    "an early return": "for i in range(n + 9):\n    if i == 4:\n        T.ret(0)\n    B[i] = n",
    "a loop of int8": "for i in range(T.int8(100), T.int8(104)):\n    B[i * T.int8(3) % 8] = i * i",
}


@pytest.mark.filterwarnings("ignore:the vectorized loop i runs serially")
@pytest.mark.parametrize("name", CASES)
def test_machine_code_agrees_with_the_interpreter(name):
    func = function(PARAMETERS, CASES[name])
    run(func, ARRAY, ARRAY, 3)
    run(tensorir.lower(func), ARRAY, ARRAY, 3)


@pytest.mark.parametrize("kind", list(tir.ForKind)[:4])
def test_one_let_variable_with_several_values(kind):
    a, b, i, x = buffer("A"), buffer("B"), tir.Var("i", "int32"), tir.Var("x", "int32")

    def square(value):
        return tir.Let(x, value, x * x + 1)

    value = square(square(a[i])) + square(a[7]) + tir.if_then_else(a[i] > 2, square(a[7]), 0)
    body = seq(store(b, 0, square(a[1])), loop(i, 8, store(b, i, b[i] + value), kind=kind))
    run(tir.PrimFunc([a, b], body), ARRAY, ARRAY)


def test_a_pure_function_that_reads_memory_is_called_again_after_a_store():
    length = 'T.call_pure_extern("int32", "strlen", A.data) + 1'
    source = f"B[0] = {length}\nA[0] = 0x0101\nB[1] = {length}"
    out = ARRAY.copy()
    run_compiled(function(PARAMETERS, source), ints(1, 0, 0, 0, 0, 0, 0, 0), out, 0)
    assert out[:2].tolist() == [2, 3]


def test_ctrl_c_ends_an_innermost_loop():
    code = """
    import os, signal, threading, numpy, tensorir
    from tests.support.scripts import function
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it

    body = "for i, j in T.grid(n, n):\\n    S[0] = S[0] * 3 + j"
    kernel = tensorir.build(function('S: T.Buffer((1,), "int64"), n: T.int64', body))
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        kernel(numpy.zeros(1, "int64"), 2**50)
    except KeyboardInterrupt:
        print("interrupted")
    """
    assert run_python(code).split() == ["interrupted"]
