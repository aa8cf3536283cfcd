"""The passes that reshape loops and statements, each used alone."""

import numpy as np
import pytest

import tensorir
from tensorir import ir, tir
from tensorir._core.ir.traverse import find
from tensorir.tir import transform
from tests.support.passes import rewritten, run
from tests.support.scripts import function

PARAMETERS = 'A: T.Buffer((4, 8), "int32"), B: T.Buffer((4, 8), "int32"), n: T.int32'
ARRAY = np.arange(32, dtype="int32").reshape(4, 8)


def after(rewrite, source: str) -> tir.PrimFunc:
    func = function(PARAMETERS, source)
    rewritten(rewrite, func, ARRAY, -ARRAY, 0)
    return rewritten(rewrite, func, ARRAY, -ARRAY, 3)


def assert_gives(rewrite, source: str, expected: str) -> None:
    ir.assert_structural_equal(after(rewrite, source), function(PARAMETERS, expected))


NAMES = """
LowerMatchBuffer LowerOpaqueBlock CompactBufferAllocation Simplify NarrowDataType VectorizeLoop
UnrollLoop InjectVirtualThread StorageRewrite HoistIfThenElse RemoveNoOp CommonSubexprElim
LoopPartition InstrumentBoundCheckers
"""


@pytest.mark.parametrize("name", NAMES.split())
def test_nothing_to_do_gives_the_same_function(name):
    func = function(PARAMETERS, "for i, j in T.grid(4, 8):\n    B[i, j] = A[i, j] + n")
    assert getattr(transform, name)()(func) is func


def test_an_init_goes_before_its_reduction():
    assert_gives(
        transform.LowerOpaqueBlock(),
        """
        for i, k in T.grid(4, 8):
            with T.block():
                vi, vk = T.axis.remap("SR", [i, k])
                with T.init():
                    B[vi, 0] = 0
                B[vi, 0] = B[vi, 0] + A[vi, vk]
        """,
        """
        for i in range(4):
            B[i, 0] = 0
            for k in range(8):
                B[i, 0] = B[i, 0] + A[i, k]
        """,
    )


def test_flattening_leaves_one_int64_index():
    result = after(transform.FlattenBuffer(), "for i in range(4):\n    B[i, n] = A[3 - i, 7]")
    accesses = find(result, tir.BufferLoad) + find(result, tir.BufferStore)
    assert [[index.dtype for index in access.indices] for access in accesses] == [["int64"]] * 2


def test_unrolling():
    assert_gives(
        transform.UnrollLoop(),
        "for i in T.unroll(1, 3):\n    B[i, 0] = i",
        "B[1, 0] = 1\nB[2, 0] = 2",
    )


def test_a_nest_too_large_to_unroll_stays_a_loop():
    loops = "".join(f"{'    ' * depth}for i{depth} in T.unroll(100):\n" for depth in range(5))
    result = transform.UnrollLoop()(function(PARAMETERS, f"{loops}{' ' * 20}B[0, 0] = n"))
    assert len(find(result, tir.For)) == 3


def test_a_branch_in_a_vector_loop_becomes_a_mask():
    source = "for j in T.vectorized(8):\n    if A[1, j] % 3 == 0:\n        B[0, j] = A[0, j]"
    result = after(transform.VectorizeLoop(), source)
    (write,) = find(result, tir.BufferStore)
    assert write.value.dtype == "int32x8" and write.predicate is not None
    assert not find(result, tir.For)


@pytest.mark.parametrize("kind", ["T.vectorized", "T.parallel"])
def test_iterations_that_conflict(kind):
    with pytest.raises(ValueError, match="conflict"):
        tensorir.build(function(PARAMETERS, f"for j in {kind}(7):\n    B[0, j + 1] = B[0, j]"))
    func = function(PARAMETERS, f"for j in {kind}(8):\n    B[0, A[0, j] // 3] = j")
    with pytest.warns(UserWarning, match="runs serially"):
        run(func, ARRAY, ARRAY, 0)


@pytest.mark.filterwarnings("ignore:the vectorized loop j runs serially")
@pytest.mark.parametrize("index", ["j + k", "j * 0 + k", "j - j + k", "j // 2 + k"])
def test_one_index_for_all_accesses_does_not_make_iterations_independent(index):
    source = f"""
    for j in T.vectorized(4):
        for k in range(2):
            B[0, {index}] = B[0, {index}] * 3 + j
    """
    func = function(PARAMETERS, source)
    try:
        result = rewritten(transform.VectorizeLoop(), func, ARRAY, ARRAY, 0)
    except ValueError as error:
        assert "conflict" in str(error)
    else:
        assert not find(result, tir.Ramp)


def test_parallel_loops_nest():
    source = "for i in T.parallel(4):\n    for j in T.parallel(8):\n        B[i, j] = A[i, j] * n"
    assert (run(function(PARAMETERS, source), ARRAY, ARRAY, 3)[1] == ARRAY * 3).all()


def test_whole_tiles_lose_their_guard():
    source = """
    for i in range(3):
        for j in T.unroll(3):
            if i * 3 + j < 8:
                B[0, i * 3 + j] = n
    """
    steady, rest = after(transform.LoopPartition(), source).body.seq
    assert not find(steady, tir.IfThenElse) and find(rest, tir.IfThenElse)


# ---- HoistIfThenElse


def test_a_branch_leaves_the_loops_that_it_does_not_depend_on():
    assert_gives(
        transform.HoistIfThenElse(),
        """
        for i, j in T.grid(4, 8):
            B[i, j] = 0
            if i < n:
                if n == 3:
                    B[i, j] = 1
        """,
        """
        if n == 3:
            for i in range(4):
                if i < n:
                    for j in range(8):
                        B[i, j] = 0
                        B[i, j] = 1
                else:
                    for j in range(8):
                        B[i, j] = 0
        else:
            for i, j in T.grid(4, 8):
                B[i, j] = 0
        """,
    )


@pytest.mark.parametrize("condition", ["B[0, 0] == 0", "12 // n == 4", "i == 1"])
def test_a_branch_that_could_change_or_fail_stays(condition):
    func = function(PARAMETERS, f"for i in range(n):\n    if {condition}:\n        B[0, 0] = i + 1")
    assert transform.HoistIfThenElse()(func) is func


def test_hoisting_does_not_double_without_end():
    branches = "".join(f"    if n == {k}:\n        B[i, 0] = {k}\n" for k in range(40))
    result = after(transform.HoistIfThenElse(), f"for i in range(4):\n{branches}")
    assert 1 < len(find(result, tir.For)) <= 16


# ---- RemoveNoOp


def test_what_does_nothing_goes():
    assert_gives(
        transform.RemoveNoOp(),
        """
        C = T.decl_buffer((4,), "int32")
        for i in range(4):
            x = A[i, 0]
            C[i] = x
            B[i, 1] = B[i, 1]
            T.evaluate(A[i, 2])
            if i > 5:
                B[i, 2] = 0
            for j in range(i - 4):
                B[i, 3] = 0
            if i < n:
                T.evaluate(0)
            else:
                B[i, 4] = 0
        for i in range(n):
            C[0] = i
        """,
        """
        for i in range(4):
            if not i < n:
                B[i, 4] = 0
        """,
    )


@pytest.mark.parametrize(
    "source",
    [
        'x = T.call_extern("int32", "rand")\nB[0, 0] = 1',
        'assert n < 4, "too large"',
        "while B[0, 0] < 0:\n    T.evaluate(0)",
    ],
)
def test_effects_and_asserts_stay(source):
    func = function(PARAMETERS, source)
    ir.assert_structural_equal(transform.RemoveNoOp()(func), func)


# ---- CommonSubexprElim


def test_a_repeated_value_is_named_in_the_outermost_scope_that_has_its_variables():
    assert_gives(
        transform.CommonSubexprElim(),
        """
        for i, j in T.grid(4, 8):
            B[(i + n * n) % 4, j] = A[(i + n * n) % 4, j] + n * n
        """,
        """
        square = n * n
        for i in range(4):
            row = (i + square) % 4
            for j in range(8):
                B[row, j] = A[row, j] + square
        """,
    )


@pytest.mark.parametrize("value", ["B[0, 0] + 1", "T.if_then_else(n == 0, 0, 6 // n)"])
def test_loads_and_what_could_fail_are_not_named(value):
    result = after(transform.CommonSubexprElim(), f"B[0, 0] = {value}\nB[0, 1] = {value}")
    assert all(isinstance(let.value, tir.EQ) for let in find(result, tir.LetStmt))


def test_a_named_value_is_exact_in_an_index_and_wraps_in_data():
    source = "B[0, n * 1103515245 % 7] = n * 1103515245 % 7"
    assert find(after(transform.CommonSubexprElim(), source), tir.LetStmt)


# ---- InjectVirtualThread


def test_virtual_threads_are_interleaved_and_share_what_they_can():
    assert_gives(
        transform.InjectVirtualThread(),
        """
        for t in T.thread_binding(2, thread="vthread.x"):
            S = T.decl_buffer((1,), "int32")
            P = T.decl_buffer((1,), "int32")
            for j in range(8):
                S[0] = A[3, j]
                P[0] = A[t, j]
                B[t, j] = P[0] * S[0]
        """,
        """
        S = T.decl_buffer((1,), "int32")
        P = T.decl_buffer((2, 1), "int32")
        for j in range(8):
            S[0] = A[3, j]
            P[0, 0] = A[0, j]
            P[1, 0] = A[1, j]
            B[0, j] = P[0, 0] * S[0]
            B[1, j] = P[1, 0] * S[0]
        """,
    )


@pytest.mark.parametrize(
    "body",
    [
        "for j in range(7):\n        B[0, j + 1] = B[0, j] + B[0, 7] + t",
        "for j in range(t + 1):\n        B[t, j] = B[t, j] + n",
        "if B[t, 0] < 0:\n        B[t, 0] = 1\n        B[t, 1] = 2",
    ],
)
def test_virtual_threads_that_differ_or_depend_on_each_other(body):
    source = f'for t in T.thread_binding(4, thread="vthread.x"):\n    {body}'
    result = after(transform.InjectVirtualThread(), source)
    assert all(loop.kind == tir.ForKind.SERIAL for loop in find(result, tir.For))


def test_a_pass_alone_sees_through_lets():
    source = "for j in T.vectorized(2, 10):\n    place = j - 2\n    B[0, place] = A[1, place]"
    assert not find(after(transform.VectorizeLoop(), source), tir.For)
