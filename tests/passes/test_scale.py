"""Deep, shared and long programs go through every pass. A slip here would take hours, not fail."""

import functools
import gc

import numpy as np
import pytest

import tensorir
from tensorir import tir
from tensorir._core.emit.module import emit_module
from tensorir._core.ir.traverse import find
from tensorir.target import Target
from tensorir.tir import transform
from tests.support.builders import allocate, buffer, call, loop, on_small_stack, store
from tests.support.passes import run

A, B = buffer("A", (16,)), buffer("B", (16,))
i, n = tir.Var("i", "int32"), tir.Var("n", "int32")
ARRAY = np.arange(16, dtype="int32")

LINKS = {
    "sum": lambda x, k: x * x + k,
    "gather": lambda x, k: A[x & 15] + x,
    "branch on it": lambda x, k: tir.if_then_else(x > k, x * 3, x + A[i]),
    "branch beside it": lambda x, k: tir.if_then_else(n + i > k, x * 3, x + 1),
    "uniform branch": lambda x, k: tir.if_then_else(n > k, x * 3, x + 1),
    "and": lambda x, k: tir.And(x > k, x + A[i] < 9).astype("int32") + x,
    "let": lambda x, k: tir.Let(y := tir.Var("y", "int32"), x, y * y + 1),
    "division": lambda x, k: x // (x | 1) + x,
}


def fold(link, first, length: int):
    return functools.reduce(link, range(length), first)


def single(value, kind=tir.ForKind.VECTORIZED) -> tir.PrimFunc:
    return tir.PrimFunc([A, B, n], loop(i, 16, store(B, i, value), kind=kind))


def chain(link, length: int, kind=tir.ForKind.SERIAL) -> tir.PrimFunc:
    return single(fold(link, A[i], length), kind)


def emitted(func: tir.PrimFunc) -> str:
    lowered = tensorir.lower(tensorir.IRModule({"main": func}), schedule="none")
    return emit_module(lowered, Target.of("llvm")).text


@pytest.mark.parametrize("kind", [tir.ForKind.SERIAL, tir.ForKind.VECTORIZED])
@pytest.mark.parametrize("name", LINKS)
def test_code_grows_with_the_dag(name, kind):
    assert emitted(chain(LINKS[name], 300, kind)).count("\n") < 40 * 300
    run(chain(LINKS[name], 40, kind), ARRAY, ARRAY, 5)


def test_hand_written_vectors_grow_with_the_dag():
    lanes = tir.Ramp(0, 1, 16)
    value = A[lanes]
    for k in range(60):
        value = call("if_then_else", lanes + n > k, value * 3, value + 1, dtype="int32x16")
    run(tir.PrimFunc([A, B, n], store(B, lanes, value)), ARRAY, ARRAY, 5)


def test_branches_that_must_unfold_are_refused():
    def link(x, k):
        sides = (tir.if_then_else(A[c] ^ k > n, x, c) for c in (1, 2))
        return tir.if_then_else(A[0] ^ k > n, *sides)

    with pytest.raises(ValueError, match="unfold"):
        emitted(chain(link, 60))


def nest(wrap, depth: int) -> tir.PrimFunc:
    return tir.PrimFunc([A, B, n], fold(wrap, store(B, 0, A[0] + n), depth))


DEEP = {
    "expression": lambda: chain(LINKS["sum"], 2500, tir.ForKind.VECTORIZED),
    "index": lambda: single(A[fold(lambda x, k: (x * 3 + k) % 16, n, 1600)]),
    "conjunction": lambda: single(
        fold(lambda x, k: tir.And(x, A[i] != k), n > 0, 5000).astype("int32")
    ),
    "choices": lambda: single(fold(lambda x, k: tir.if_then_else(i == k, A[k % 16], x), n, 5000)),
    "lets": lambda: nest(lambda s, k: tir.LetStmt(tir.Var("x", "int32"), A[k % 16], s), 2000),
    "branches": lambda: nest(lambda s, k: tir.IfThenElse(n != 3 * k + 1, s, None), 1000),
    "loops": lambda: nest(lambda s, k: loop(tir.Var("j", "int32"), n, s), 300),
    "allocations": lambda: nest(lambda s, k: allocate(buffer("C"), s), 2000),
}


@pytest.mark.parametrize("name", DEEP)
def test_deep_programs_on_a_small_stack(name):
    func = DEEP[name]()
    alone = [transform.RemoveNoOp(), transform.HoistIfThenElse(), transform.CommonSubexprElim()]
    alone += [transform.NarrowDataType(16), transform.StorageRewrite()]
    for each in alone:
        assert find(on_small_stack(lambda each=each: each(func)), tir.BufferStore)
    assert "store" in on_small_stack(lambda: emitted(func))


@pytest.mark.parametrize("was_collecting", [True, False])
def test_a_failing_pass_leaves_the_collector_as_it_was(was_collecting):
    racing = loop(i, 8, store(B, i + 1, B[i]), kind=tir.ForKind.VECTORIZED)
    (gc.enable if was_collecting else gc.disable)()
    try:
        with pytest.raises(ValueError, match="conflict"):
            transform.VectorizeLoop()(tir.PrimFunc([B], racing))
        assert gc.isenabled() == was_collecting
    finally:
        gc.enable()
