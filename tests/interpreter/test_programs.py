"""What statements mean, and how a function is called."""

import numpy as np
import pytest

from tensorir import IRModule, TensorIRError, interpret, ir, tir
from tensorir.interpreter import UninitializedReadError
from tests.support.builders import (
    NOTHING,
    allocate,
    block,
    buffer,
    call,
    loop,
    on_small_stack,
    reducing,
    seq,
    spatial,
    store,
)

i, j, k, vi, vk, n, m = map(tir.Var, ["i", "j", "k", "vi", "vk", "n", "m"])


def ints(*values):
    return np.array(values, "int32")


def reverse(**layout):
    A, B = buffer("A", (n,), **layout), buffer("B", (n,))
    return tir.PrimFunc([A, B], loop(i, n, store(B, i, A[n - 1 - i])))


def test_trailing_outputs_are_allocated_and_returned():
    assert interpret(reverse(), ints(1, 2, 3)).tolist() == [3, 2, 1]
    assert interpret(reverse(), ints()).shape == (0,)
    out = ints(0, 0)
    assert interpret(reverse(), ints(1, 2), out) is None
    assert out.tolist() == [2, 1]


@pytest.mark.parametrize("layout", [{}, {"strides": [m]}, {"strides": [3], "elem_offset": 2}])
def test_any_array_will_do(layout):
    source, out = np.arange(8, dtype=">i4")[::2], np.zeros(8, "int32")
    interpret(reverse(**layout), source, out[::-2])
    assert out.tolist() == [0, 0, 0, 2, 0, 4, 0, 6]


def test_an_output_may_overlap_an_input():
    both = ints(1, 2, 3)
    interpret(reverse(), both, both)
    assert both.tolist() == [3, 2, 1]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((np.zeros(2), ints(0, 0)), "A must be int32, not float64"),
        ((ints(1, 2), ints(0)), r"B must have the shape \(2,\)"),
        ((np.zeros((1, 1), "int32"),), "A must have 1 axes"),
        (([1, 2],), "A must be an array"),
        ((ints(1),) * 3, "takes 2 arguments, not 3"),
        ((ints(1), np.broadcast_to(ints(0), 1)), "B is written, but its array is read-only"),
        ((), "n is used where it is not defined"),
    ],
)
def test_wrong_arguments_are_named(args, message):
    with pytest.raises(TensorIRError, match=message):
        interpret(reverse(), *args)


def test_an_output_that_is_read_first_cannot_be_left_out():
    A = buffer("A", ())
    with pytest.raises(UninitializedReadError):
        interpret(tir.PrimFunc([A], store(A, (), A[()] + 1)))


@pytest.mark.parametrize("index", [(0, 3), (1, -1), (2, 0)])
def test_each_axis_has_its_own_bounds(index):
    A = buffer("A", (2, 3))
    with pytest.raises(IndexError, match="out of bounds: axis"):
        interpret(tir.PrimFunc([A], store(A, index, 1)))


def test_a_view_cannot_leave_its_memory():
    A = buffer("A", (4,))
    wide = buffer("wide", (8,), data=A.data)
    with pytest.raises(IndexError, match="allocation of 16"):
        interpret(tir.PrimFunc([A], tir.DeclBuffer(wide, store(wide, 4, 1))))


def test_a_temporary_starts_unwritten_each_time():
    A, T = buffer("A"), buffer("T", (1,))
    body = allocate(T, tir.IfThenElse(i < 1, store(T, 0, 7), None), store(A, i, T[0]))
    assert interpret(tir.PrimFunc([A], loop(i, 1, body)))[0] == 7
    with pytest.raises(UninitializedReadError, match=r"T\[0\]"):
        interpret(tir.PrimFunc([A], loop(i, 2, body)))


def test_a_huge_temporary_is_a_memory_error():
    with pytest.raises(MemoryError):
        interpret(tir.PrimFunc([], allocate(buffer("T", (2**40, 2**40)), NOTHING)))


def test_views_of_other_types_share_bytes():
    A = buffer("A", (2,), "uint16x2")
    octets = buffer("octets", (4,), "uint8", data=A.data, elem_offset=4)
    lanes = tir.Ramp(0, 1, 4)
    body = tir.DeclBuffer(octets, store(octets, lanes, (lanes + 1).astype("uint8x4"), lanes < 3))
    assert interpret(tir.PrimFunc([A], body)).tolist() == [[0, 0], [0x201, 3]]


def test_a_vector_is_read_whole_before_it_is_written():
    A, data = buffer("A", (4,)), ints(1, 2, 3, 4)
    interpret(tir.PrimFunc([A], store(A, tir.Ramp(1, 1, 3), A[tir.Ramp(0, 1, 3)])), data)
    assert data.tolist() == [1, 1, 2, 3]


def row_sums(nest):
    A, B = buffer("A", (2, n)), buffer("B", (2,))

    def step(value, where=True):
        axes = [spatial(vi, 2, i), reducing(vk, n, value)]
        return block(axes, store(B, vi, B[vi] + A[vi, vk]), where, init=store(B, vi, 100))

    return tir.PrimFunc([A, B], nest(step))


@pytest.mark.parametrize("columns", [0, 1, 5])
@pytest.mark.parametrize(
    "nest",
    [
        lambda step: loop(i, 2, loop(k, n, step(k))),
        lambda step: loop(k, n, loop(i, 3, step(k, i < 2))),
        lambda step: loop(j, (n + 3) // 4, loop(i, 2, loop(k, 4, step(j * 4 + k, j * 4 + k < n)))),
        lambda step: loop(i, 2, loop(j, 3, loop(k, tir.Min(2, n - j * 2), step(j * 2 + k)))),
        lambda step: loop(i, 2, loop(k, 8, step(k, k < n))),
        lambda step: loop(i, 2, loop(k, n, tir.LetStmt(j, k % n, step(j)))),
    ],
)
def test_init_runs_once_even_if_the_reduction_is_empty(nest, columns):
    data = np.arange(2 * columns, dtype="int32").reshape(2, columns)
    assert interpret(row_sums(nest), data).tolist() == (100 + data.sum(1)).tolist()


def test_match_buffer_binds_a_view_and_its_variables():
    A = buffer("A", (3, 4, 5))
    tile = buffer("tile", (2, m), strides=[j, 1], elem_offset=k)
    region = tir.BufferRegion(A, [ir.Range(1, 2), ir.Range(1, 3), ir.Range(2, 5)])
    matches = [tir.MatchBufferRegion(tile, region)]
    body = store(tile, (1, 2), j * 1000 + k * 10 + m)
    result = interpret(tir.PrimFunc([A], block([], body, match_buffers=matches)))
    assert result[1, 2, 4] == result.sum() == 5273
    with pytest.raises(IndexError, match="tile"):
        interpret(tir.PrimFunc([A], block([], store(tile, (2, 0), 1), match_buffers=matches)))


def test_while_assert_and_ret():
    count = buffer("count", (1,))
    halve = tir.While(n >> count[0] > 1, store(count, 0, count[0] + 1))
    body = allocate(count, store(count, 0, 0), halve, tir.Evaluate(call("ret", count[0])))
    log2 = tir.PrimFunc([n], tir.AssertStmt(n > 0, "n must be positive", body))
    assert interpret(log2, 1000) == 9
    with pytest.raises(AssertionError, match="n must be positive"):
        interpret(log2, 0)


def test_a_returned_value_follows_the_outputs():
    A = buffer("A", ())
    assert interpret(
        tir.PrimFunc([A], seq(store(A, (), 4), tir.Evaluate(call("ret", A[()] + 1, dtype="void"))))
    ) == (4, 5)


def test_functions_call_each_other_with_pointers():
    row, A = buffer("row", (n,)), buffer("A", (2, 3))
    fill = tir.PrimFunc([row, n, m], loop(i, n, store(row, i, m + i)))
    again = tir.Call("int32", ir.GlobalVar("factorial"), [n - 1])
    product = call("if_then_else", n > 0, again * n, 1, dtype="int32")
    value = tir.Call("int32", ir.GlobalVar("factorial"), [i + 3])
    pointer = call("address_of", A[i, 0], dtype="handle")
    main = loop(i, 2, tir.Evaluate(tir.Call("void", ir.GlobalVar("fill"), [pointer, 3, value])))
    module = IRModule(
        {
            "fill": fill,
            "factorial": tir.PrimFunc([n], tir.Evaluate(call("ret", product))),
            "main": tir.PrimFunc([A], main),
        }
    )
    assert interpret(module).tolist() == [[6, 7, 8], [24, 25, 26]]
    assert interpret(module, 5, entry="factorial") == 120
    with pytest.raises(TensorIRError, match="too deeply"):
        interpret(module, 10**6, entry="factorial")


def test_equal_loads_differ_across_a_store():
    A, data = buffer("A", (1,)), ints(1)
    total = sum([A[0] * step for step in range(2, 40)], A[0])
    interpret(tir.PrimFunc([A], seq(store(A, 0, total), store(A, 0, total))), data)
    assert data[0] == 780**2


def test_a_long_chain_of_lets():
    A, names = buffer("A", (1,)), [tir.Var("t") for _ in range(5000)]
    body = store(A, 0, names[-1])
    for var, before in reversed(list(zip(names, [n, *names], strict=False))):
        body = tir.LetStmt(var, before + 1, body)
    assert on_small_stack(lambda: interpret(tir.PrimFunc([n, A], body), 1))[0] == 5001
