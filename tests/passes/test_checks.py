"""Every access is proved, refused or checked, and no check fires where the program is right."""

import numpy as np
import pytest

import tensorir
from tensorir import TensorIRError, te, tir
from tensorir._core.ir.traverse import find
from tensorir.script import from_source
from tensorir.tir import transform
from tests.support.passes import checks_in, ints, rewritten, run, run_compiled
from tests.support.scripts import function

FIXED = 'A: T.Buffer((6,), "int32"), B: T.Buffer((8,), "int32")'
SIZES = """
n, m = T.int32(), T.int32()
A = T.match_buffer(a, (n,), "int32")
B = T.match_buffer(b, (m,), "int32")
"""


def sized(body: str) -> tir.PrimFunc:
    return function("a: T.handle, b: T.handle", SIZES + body)


def counting(size: int) -> np.ndarray:
    return np.arange(1, size + 1, dtype="int32")


@pytest.mark.parametrize(
    "body",
    [
        "B[0] = A[6]",
        "B[-1] = 0",
        "for i in range(8):\n    B[i] = A[i]",
        "B[T.Ramp(0, 1, 8)] = A[T.Ramp(0, 1, 8)]",
    ],
)
def test_what_must_fail_is_refused_at_build(body):
    with pytest.raises(IndexError, match="out of bounds on axis 0"):
        tensorir.build(function(FIXED, body))


def test_an_access_under_a_branch_fails_only_if_it_runs():
    func = function(FIXED, "if A[0] > 1:\n    B[8] = 1")
    run(func, counting(6), counting(8))
    with pytest.raises(IndexError):
        run_compiled(func, counting(6) + 1, counting(8))


def test_a_symbolic_extent_is_checked_before_anything_is_written():
    func, out = sized("for i in range(m):\n    B[i] = A[i]"), np.zeros(5, "int32")
    with pytest.raises(IndexError):
        tensorir.build(func)(counting(4), out)
    assert not out.any()
    run(func, counting(0), counting(0))


@pytest.mark.parametrize("step", [2**61, 2**62, 2**62 + 1, -(2**62)])
def test_a_check_ahead_of_its_loop_does_not_overflow(step):
    source = f"{SIZES}for i in range(m):\n    B[i] = A[i * step]"
    func = function("a: T.handle, b: T.handle, step: T.int64", source)
    run(func, counting(9), counting(5), 2)
    run(func, counting(9), counting(1), step)
    with pytest.raises(IndexError):
        run_compiled(func, counting(9), counting(5), step)


def test_a_large_operand_that_is_clamped_is_no_overflow():
    source = f"{SIZES}for i in range(m):\n    B[i] = A[T.min(step, i) * 2**40]"
    run(function("a: T.handle, b: T.handle, step: T.int64", source), ints(4), ints(0), 2**60)


@pytest.mark.parametrize("loop", ["range(4)", "T.unroll(4)", "T.vectorized(4)", "T.parallel(4)"])
def test_a_check_survives_each_kind_of_loop(loop):
    func = sized(f"if m >= 4:\n    for i in {loop}:\n        B[i] = A[i]")
    run(func, counting(4), counting(4))
    with pytest.raises(IndexError):
        run_compiled(func, counting(3), counting(4))


def test_a_checked_vector_is_still_contiguous():
    func = sized("if m >= 8:\n    for i in T.vectorized(8):\n        B[i] = A[i]")
    assert all(
        isinstance(x.indices[0], tir.Ramp) for x in find(tensorir.lower(func), tir.BufferLoad)
    )


@pytest.mark.parametrize("index", [-1, 6, 2**31 - 1])
def test_a_gather_is_checked(index):
    func = function(FIXED, "for i in T.vectorized(6):\n    B[i] = A[A[i]]")
    run(func, counting(6) - 1, counting(8))
    with pytest.raises(IndexError):
        run_compiled(func, ints(0, 1, 2, index, 4, 5), counting(8))


def test_a_temporary_of_negative_extent_promises_nothing():
    func = sized('C = T.alloc_buffer((n - 5,), "int32")\nif m > 0:\n    B[0] = A[4]')
    with pytest.raises(IndexError):
        run_compiled(func, counting(2), counting(1))


LANES = "T.Ramp(0, 1, 8)"
INSIDE = f"{LANES} < T.Broadcast(6, 8)"


@pytest.mark.parametrize(
    "value",
    [
        f"A.vload([{LANES}], predicate={INSIDE})",
        f"T.if_then_else({INSIDE}, A[{LANES}], T.Broadcast(0, 8))",
    ],
)
def test_lanes_that_are_off_are_proved_harmless(value):
    func = function(FIXED, f"B[{LANES}] = {value}")
    assert run(func, counting(6), counting(8))[1].tolist() == [1, 2, 3, 4, 5, 6, 0, 0]
    assert not checks_in(func)


@pytest.mark.parametrize(
    "value",
    [
        f'T.Cast("int32x8", T.And({INSIDE}, A[{LANES}] > 2))',
        f'T.Cast("int32x8", T.Or(T.Not({INSIDE}), A[{LANES}] > 2))',
        f"T.if_then_else({INSIDE}, A[A[{LANES}] - 1], 0)",
        f"T.if_then_else(B[{LANES}] != 3, 60 // (B[{LANES}] - 3), 0)",
        f"T.if_then_else(B[{LANES}] > 3, T.pow(2, B[{LANES}] - 3), 0)",
        f"T.if_then_else(B[{LANES}] > 9, T.Broadcast(A[B[7]], 8), 0)",
    ],
)
def test_a_vector_guard_protects_lane_by_lane(value):
    run(function(FIXED, f"B[{LANES}] = {value}"), counting(6), counting(8))


@pytest.mark.parametrize("loop", ["range(m)", "T.vectorized(m)"])
@pytest.mark.parametrize(
    "value",
    [
        "T.Select(i < n and A[i] > 1, 1, 0)",
        "T.Select(i < n and A[T.min(i, n - 1)] > 1, 1, 0)",
        "T.Select(i >= n or A[i] > 1, 1, 0)",
        "T.if_then_else(i + 9 < n and A[9] > 1, 1, 0)",
        "T.if_then_else(B[i] != 3, 60 // (B[i] - 3), 0)",
        "60 // B[i] + T.pow(2, B[i] - 1)",
    ],
)
def test_a_scalar_guard_protects_also_when_vectorised(loop, value):
    run(sized(f"for i in {loop}:\n    B[i] = {value}"), counting(3), counting(7))


def test_a_zero_divisor_raises():
    with pytest.raises(ZeroDivisionError):
        run_compiled(sized("for i in T.vectorized(m):\n    B[i] = 1 % B[i]"), ints(), ints(1, 0))


# ---- Empty reductions


def reduction(extent: str, init: str = "7", between: str = "") -> tir.PrimFunc:
    body = f"""
with T.block("sum"):
    vi, vk = T.axis.spatial(4, i), T.axis.reduce({extent}, k)
    with T.init():
        B[vi] = {init}
    B[vi] = B[vi] + A[vk]"""
    body = between + body.replace("\n", "\n    ") if between else body
    return sized(f"for i, k in T.grid(4, {extent}):\n" + f"\n{body}".replace("\n", "\n    "))


@pytest.mark.parametrize("between", ["", "if i != 9 * n - 1:", "if n + m != 3:"])
@pytest.mark.parametrize("extent", ["0", "n"])
def test_an_empty_reduction_writes_its_init(extent, between):
    assert run(reduction(extent, between=between), ints(), counting(4))[1].tolist() == [7] * 4


@pytest.mark.parametrize("rewrite", [transform.Simplify(), transform.RemoveNoOp()], ids=repr)
@pytest.mark.parametrize("extent", ["0", "n", "T.min(n, 1)"])
def test_a_pass_alone_keeps_the_init_of_an_empty_reduction(extent, rewrite):
    rewritten(rewrite, reduction(extent, "T.min(n, 1)"), ints(), counting(4))


@pytest.mark.parametrize(("init", "size"), [("7", 3), ("A[0]", 4)])
def test_the_init_of_an_empty_reduction_is_checked(init, size):
    with pytest.raises(IndexError):
        run_compiled(reduction("n", init), ints(), counting(size))


# ---- Views


def test_a_view_may_hang_over_its_source_and_keeps_its_own_bounds():
    source = """
    for i in range(2):
        with T.block():
            V = T.match_buffer(A[i * 4 : i * 4 + 4], (4,), "int32", offset_factor=1)
            B[i] = V[B[i]]
    """
    func = function(FIXED, source)
    assert run(func, counting(6), ints(3, 1, 0, 0, 0, 0, 0, 0))[1][:2].tolist() == [4, 6]
    for indices in ((4, 0), (0, 2)):
        with pytest.raises(IndexError):
            run_compiled(func, counting(6), ints(*indices, 0, 0, 0, 0, 0, 0))


def test_a_write_through_a_view_ends_what_was_known_of_its_source():
    source = """
    with T.block():
        V = T.match_buffer(B[0:4], (4,), "int32", offset_factor=1)
        if 0 <= B[0] and B[0] < 6:
            V[0] = 6
            B[1] = A[B[0]]
    """
    with pytest.raises(IndexError):
        run_compiled(function(FIXED, source), counting(6), counting(8))


def test_a_layout_is_read_from_memory_once():
    source = """
    V = T.decl_buffer((2,), "int32", data=B.data, elem_offset=B[0])
    B[0] = 1000
    V[1] = 9
    """
    assert run(function(FIXED, source), counting(6), counting(8))[1][2] == 9


POINTER = """
p: T.handle("int32") = T.address_of(B[{start}])
V = T.decl_buffer((4,), "int32", data=p)
for i in range(4):
    V[0] = V[0] + B[2]
"""


def test_a_derived_pointer_is_the_same_memory():
    assert run(function(FIXED, POINTER.format(start=2)), counting(6), counting(8))[1][2] == 48
    with pytest.raises(IndexError, match="reaches outside"):
        run_compiled(function(FIXED, POINTER.format(start="A[4]")), counting(6), counting(8))


def test_a_pointer_that_could_be_either_of_two_is_refused():
    source = POINTER.replace("T.address_of(B[{start}])", "T.Select(A[0] > 0, A.data, B.data)")
    with pytest.raises(TensorIRError, match="cannot tell which memory p points into"):
        tensorir.build(function(FIXED, source))


def test_memory_never_written_cannot_slip_past_a_check():
    func = function(FIXED, 'C = T.alloc_buffer((1,), "int32")\nB[0] = A[C[0]]')
    out = counting(8)
    run_compiled(func, counting(6) + 10, out)
    assert out[0] == 11


# ---- Calls


def calling(call: str) -> tensorir.IRModule:
    return from_source(f"""
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def double(x: T.handle, y: T.handle, n: T.int32):
        X = T.match_buffer(x, (n,), "int32")
        Y = T.match_buffer(y, (n,), "int32")
        for i in range(n):
            Y[i] = X[i] * 2

    @T.prim_func
    def main({FIXED}, n: T.int32):
        Module.double({call}, n)
""")


@pytest.mark.parametrize(
    ("call", "largest", "error"),
    [
        ("A.data, B.data", 6, IndexError),
        ("T.address_of(A[2]), B.data", 4, IndexError),
        ('A.data, B.access_ptr("w", offset=5)', 3, IndexError),
        ("B.data, T.address_of(B[3])", 3, ValueError),
    ],
)
def test_a_callee_gets_no_more_memory_than_there_is(call, largest, error):
    run(calling(call), counting(6), counting(8), largest)
    with pytest.raises(error, match="of double"):
        run_compiled(calling(call), counting(6), counting(8), largest + 1)


def intrinsic(name: str, arguments: str, dtype: str = "int32") -> tir.PrimFunc:
    call = f'T.call_llvm_pure_intrin("{dtype}", "{name}", {arguments})'
    return function(FIXED, f"B[T.Ramp(0, 1, 4)] = T.Cast('int32x4', {call})")


def test_an_intrinsic_runs():
    out = counting(8)
    func = intrinsic("llvm.bswap.v4i32", "A[T.Ramp(0, 1, 4)]", "int32x4")
    run_compiled(func, counting(6), out)
    assert out[:4].tolist() == [n << 24 for n in (1, 2, 3, 4)]


@pytest.mark.parametrize(
    ("name", "count"), [("llvm.x86.sha1msg1", 2), ("llvm.bswap.v4i32", 2), ("llvm.unheard.of", 1)]
)
def test_an_intrinsic_that_llvm_cannot_compile_is_an_error(name, count):
    func = intrinsic(name, ", ".join(["A[T.Ramp(0, 1, 4)]"] * count), "int32x4")
    with pytest.raises(TensorIRError, match="intrinsic") as caught:
        tensorir.build(func, "llvm -mtriple=x86_64-linux-gnu -mcpu=x86-64")
    assert not isinstance(caught.value, tensorir.InternalError)


def test_lower_verifies_what_it_is_given():
    with pytest.raises(ValueError, match="not defined"):
        tensorir.lower(tir.PrimFunc([], tir.Evaluate(tir.Var("stray", "int32"))))


def test_the_check_of_a_gathered_row_runs_before_the_loop_over_that_row():
    table, picks = te.placeholder((5, 1000)), te.placeholder((te.var("n"),), "int32")
    rows = te.compute((picks.shape[0], 1000), lambda i, j: table[picks[i], j])
    func = te.create_prim_func([table, picks, rows])
    innermost = find(tensorir.lower(func), tir.For)[0]
    assert "checked" not in innermost.script()
    kernel, values = tensorir.build(func), np.arange(5000, dtype="float32").reshape(5, 1000)
    np.testing.assert_array_equal(kernel(values, np.int32([4, 0])), values[[4, 0]])
    with pytest.raises(IndexError):
        kernel(values, np.int32([4, 5]))


def test_a_check_before_a_loop_stays_when_its_index_becomes_a_constant():
    func = from_source("""
@T.prim_func
def f(A: T.Buffer((3, 40), "int32")):
    for j in range(40):
        A[T.as_data(6), j] = 1
""")
    with pytest.raises(IndexError):
        tensorir.build(func)(np.zeros((3, 40), "int32"))
