"""The verifier accepts legal programs, and names the fault in each kind of illegal one."""

import pytest

from tensorir import IRModule, TensorIRError, ir, tir
from tensorir._core.ir.buffers import pointer
from tensorir.tir.analysis import verify, verify_well_formed
from tests.support.builders import (
    NOTHING,
    allocate,
    block,
    buffer,
    call,
    loop,
    on_small_stack,
    seq,
    spatial,
    store,
)

i, j, vi, n, m = map(tir.Var, ["i", "j", "vi", "n", "m"])
A, T, square = buffer("A"), buffer("T"), buffer("square", (4, 4))
p = pointer("p", "int32")


def func(*body, params=(A,), ret_type=None):
    return tir.PrimFunc(params, seq(*body), ret_type)


def ret(value):
    return tir.Evaluate(call("ret", value, dtype="void"))


def view(shape, dtype="int32", **options):
    return tir.DeclBuffer(buffer("view", shape, dtype, data=A.data, **options), NOTHING)


def matching(tile, body=NOTHING):
    region = tir.BufferRegion(square, [ir.Range(1, 2), ir.Range(0, 3)])
    matches = [tir.MatchBufferRegion(tile, region)]
    return func(block([], body, match_buffers=matches), params=[square])


def calling(callee, dtype, *args):
    caller = func(tir.Evaluate(tir.Call(dtype, ir.GlobalVar("callee"), args)))
    return IRModule({"main": caller, "callee": callee})


def reduction():
    axis = tir.IterVar((0, 4), "k", tir.IterVar.CommReduce)
    return tir.Reduce(tir.CommReducer([i], [j], [i + j], [0]), [axis.var], [axis])


write_i = store(A, i, i + 1)
tile = buffer("tile", (m,), strides=[j], elem_offset=n)

LEGAL = {
    "sibling loops share a variable": func(loop(i, 8, write_i), loop(i, 8, write_i)),
    "sibling lets share a variable": func(store(A, 0, tir.Let(i, 1, i + 1) * tir.Let(i, 2, i + 1))),
    "a shape from a later array": func(NOTHING, params=[buffer("X", (n + 1,)), buffer("Y", (n,))]),
    "an opaque block sees outer loops": func(loop(i, 8, block([], write_i))),
    "a loop inside a block": func(block([spatial(vi, 1, 0)], loop(i, 8, write_i))),
    "a view of another type": func(view((32,), "uint8")),
    "match_buffer defines its variables": matching(tile, store(tile, 0, m + j + n)),
    "a call with a result": calling(func(ret(n), params=[n]), "int32", 1),
    "a pointer into a buffer": func(
        tir.LetStmt(p, call("address_of", A[1], dtype="handle"), NOTHING)
    ),
}

ILLEGAL = {
    "variable i is used where": func(write_i),
    "variable i is used where it": func(loop(i, 8, write_i), write_i),
    "variable i is used": func(loop(i, i, NOTHING)),
    "variable j is used": func(store(A, 0, tir.Let(j, 1, j + 1) * (j + 1))),
    "variable n is used": func(allocate(buffer("X", (n,)), NOTHING)),
    "variable T is used": func(tir.DeclBuffer(T, NOTHING)),
    "buffer T is used": func(allocate(T, store(T, 0, 1)), store(A, 0, T[0])),
    "i is defined again": func(loop(i, 8, tir.LetStmt(i, 0, NOTHING))),
    "n is defined again": func(NOTHING, params=[n, n]),
    "A is defined again": func(NOTHING, params=[A, buffer("B", data=A.data)]),
    "no argument gives a value to n": func(NOTHING, params=[buffer("X", (n * 2,))]),
    "block uses i": func(loop(i, 8, write_i, block([spatial(vi, 8, i)], write_i))),
    "must stand in a BlockRealize": func(block([], NOTHING).block),
    "whole body of a te.compute": func(store(A, 0, reduction())),
    "reaches 36 bytes into A, which has 32": func(view((8,), elem_offset=1)),
    "reaches 64 bytes": func(view((8,), "float64")),
    "axis 1 of square has 3 elements": matching(buffer("tile", (4,))),
    "returns int32, not float32": func(ret(1), ret(1.0)),
    "returns int64, not int32": func(ret(1), ret_type=ir.PrimType("int64")),
    "has no T.ret": func(NOTHING, ret_type=ir.PrimType("int64")),
    "not an operand": func(store(A, 0, call("ret", 1, dtype="int32"))),
    "number cannot become a pointer": func(tir.LetStmt(p, tir.Cast("handle", 8), NOTHING)),
    "in main: callee takes 1 arguments, not 0": calling(func(NOTHING), "void"),
    "n of callee is int32, not float32": calling(func(NOTHING, params=[n]), "void", 1.0),
    "callee returns nothing, not int32": calling(func(NOTHING), "int32", A.data),
    "give no value to n": calling(func(NOTHING, params=[buffer("X", (n,))]), "void", A.data),
    "no function callee": IRModule({"main": calling(func(NOTHING), "void")["main"]}),
}

NOT_LOWERED = {
    "no blocks": func(block([], NOTHING)),
    "no vectorized loops": func(loop(i, 8, write_i, kind=tir.ForKind.VECTORIZED)),
    "no unrolled loops": func(loop(i, 8, write_i, kind=tir.ForKind.UNROLLED)),
    "square is not 1-d": func(store(A, 0, square[0, 0]), params=[A, square]),
}


@pytest.mark.parametrize("name", LEGAL)
def test_legal(name):
    assert verify_well_formed(LEGAL[name])


@pytest.mark.parametrize("message", ILLEGAL)
def test_illegal(message):
    assert not verify_well_formed(ILLEGAL[message], assert_mode=False)
    with pytest.raises(TensorIRError, match=message):
        verify(ILLEGAL[message])


@pytest.mark.parametrize("message", NOT_LOWERED)
def test_what_lowering_must_remove(message):
    verify(NOT_LOWERED[message])
    with pytest.raises(TensorIRError, match=message):
        verify(NOT_LOWERED[message], "lowered")


def test_the_error_has_the_nearest_span():
    body = tir.For(j, 0, 2, tir.ForKind.SERIAL, write_i, span="kernel.py:7")
    with pytest.raises(TensorIRError, match=r"kernel\.py:7: variable i"):
        verify(func(tir.Evaluate(0, span="kernel.py:6"), body))


def test_deep_and_shared_programs():
    chain = lets = n
    for _ in range(5000):
        chain = tir.Add(chain, chain)
    for _ in range(200):
        x, y = tir.Var("x"), tir.Var("y")
        lets = tir.Let(x, 0, x + lets) + tir.Let(y, 0, y + lets)
    body = store(A, 0, chain + lets)
    for _ in range(5000):
        body = tir.LetStmt(tir.Var("t"), chain, body)
    assert on_small_stack(lambda: verify_well_formed(func(body, params=[A, n])))
    assert not on_small_stack(lambda: verify_well_formed(func(body), assert_mode=False))
