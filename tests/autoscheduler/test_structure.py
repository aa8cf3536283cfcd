"""What the automatic scheduler promises beyond right answers: fusion, SIMD, threads, accuracy."""

import dataclasses
import math
import re

import numpy as np
import pytest

import tensorir
from tensorir import te, tir, topi
from tensorir._core.ir.traverse import find
from tensorir.script import tir as T
from tensorir.target import Target

TWO_CORES = dataclasses.replace(Target.of("llvm"), cores=2, l1_bytes=32 << 10, l2_bytes=1 << 20)


def function(define, *shapes, dtype="float32"):
    inputs = [te.placeholder(shape, dtype, f"x{number}") for number, shape in enumerate(shapes)]
    return te.create_prim_func([*inputs, define(*inputs)])


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape).astype("float32") for shape in shapes]


def largest_temporary(func):
    allocations = find(tensorir.lower(func, TWO_CORES), tir.Allocate)
    return max((math.prod(map(int, node.extents)) for node in allocations), default=0)


def blur(x, taps=3):
    rows, columns = (extent - taps + 1 for extent in x.shape)
    across = te.compute((x.shape[0], columns), lambda i, j: sum(x[i, j + t] for t in range(taps)))
    return te.compute((rows, columns), lambda i, j: sum(across[i + t, j] for t in range(taps)))


def attention(q, k, v):
    return topi.nn.softmax(q @ topi.transpose(k, (0, 2, 1))) @ v


FUSED = {
    "elementwise chain": (lambda x, b: topi.tanh(x + b) * x, [(1001, 1003), (1003,)]),
    "softmax": (topi.nn.softmax, [(1001, 1003)]),
    "softmax down columns": (lambda x: topi.nn.softmax(x, 0), [(250, 4003)]),
    "blur": (blur, [(1001, 1003)]),
    "wide blur": (lambda x: blur(x, 9), [(1001, 1003)]),
    "epilogue": (lambda a, b: topi.nn.relu(a @ b), [(1001, 64), (64, 1003)]),
    "prologue": (lambda a, b: a @ topi.exp(b), [(100, 1001), (1001, 1003)]),
    "attention": (attention, [(16, 250, 32)] * 3),
    "sum of squares": (lambda x: topi.sum(x * x), [(1001, 1003)]),
}


@pytest.mark.parametrize("name", FUSED)
def test_fused_stages_allocate_no_full_size_temporary(name):
    define, shapes = FUSED[name]
    assert largest_temporary(function(define, *shapes)) < 1001 * 1003 / 8


@pytest.mark.parametrize("name", FUSED)
def test_fused_stages_agree_with_unscheduled_ones(name):
    define, shapes = FUSED[name]
    func, arrays = function(define, *shapes), normal(*shapes)
    expected = tensorir.build(func, schedule="none")(*arrays)
    scale = np.abs(expected).max() * (1e-3 if name == "sum of squares" else 1e-5)
    np.testing.assert_allclose(tensorir.build(func, TWO_CORES)(*arrays), expected, atol=scale)


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ("llvm -mtriple=x86_64-linux-gnu -mcpu=skylake-avx512", r"vfmadd\w+ps.*zmm"),
        ("llvm -mtriple=x86_64-linux-gnu -mcpu=haswell", r"vfmadd\w+ps.*ymm"),
        ("llvm -mtriple=aarch64-linux-gnu -mcpu=neoverse-n1", r"fmla\s+v\d+\.4s"),
    ],
)
def test_a_contraction_keeps_its_tile_in_registers(target, instruction):
    func = function(lambda a, b: a @ b, (240, 256), (256, 256))
    assembly = tensorir.build(func, target).get_source("asm")
    blocks = re.split(r"^\.LBB\w+:", assembly, flags=re.MULTILINE)
    kernel = max(blocks, key=lambda block: len(re.findall(instruction, block)))
    loop = re.split(r"\b(?:jne|b\.ne)\b", kernel)[0]
    assert len(re.findall(instruction, loop)) >= 12
    assert not re.search(r"%rsp|\[sp", loop)


def test_only_work_that_pays_for_it_is_parallel():
    def kinds(size):
        func = function(lambda a, b: a + b, (size,), (size,))
        return {loop.kind for loop in find(tensorir.lower(func, TWO_CORES), tir.For)}

    assert tir.ForKind.PARALLEL not in kinds(1000)
    assert tir.ForKind.PARALLEL in kinds(1_000_000)


@pytest.mark.parametrize("size", [10**8, te.var("n")], ids=["static", "symbolic"])
def test_a_long_sum_is_accurate(size):
    x = te.placeholder((1,), "float32")
    k = te.reduce_axis((0, size), "k")
    total = te.compute((), lambda: te.sum(x[0], axis=k))
    scalars = [] if isinstance(size, int) else [size]
    kernel = tensorir.build(te.create_prim_func([x, *scalars, total]))
    got = kernel(np.full(1, 0.1, "float32"), *[10**8 for _ in scalars])
    assert got == pytest.approx(float(np.float32(0.1)) * 1e8, rel=1e-5)


def test_a_tall_column_sum_is_accurate():
    x = np.full((2_000_000, 20), 0.1, "float32")
    got = tensorir.build(function(lambda x: topi.sum(x, 0), x.shape))(x)
    np.testing.assert_allclose(got, x.sum(0, "float64"), rtol=1e-5)


@pytest.mark.parametrize("name", ["sum of squares", "softmax", "attention"])
def test_the_bits_do_not_depend_on_the_number_of_cores(name):
    define, shapes = FUSED[name]
    func, arrays = function(define, *shapes), normal(*shapes)
    one, many = (
        tensorir.build(func, dataclasses.replace(TWO_CORES, cores=cores))(*arrays)
        for cores in (1, 12)
    )
    np.testing.assert_array_equal(one, many)


def test_inlining_does_not_fuse_a_product_into_the_next_stage():
    (x,) = normal((4, 100))
    kernel = tensorir.build(function(lambda x: topi.nn.softmax(x * 0.1), x.shape))
    assert np.isfinite(kernel(x * np.float32(1e30))).all()


def test_inlined_data_still_wraps_in_an_index():
    table = te.placeholder((7,), "int32")
    hashes = te.compute((100,), lambda i: i * 1103515245)
    picked = te.compute((100,), lambda i: table[hashes[i] % 7])
    got = tensorir.build(te.create_prim_func([table, picked]))(np.arange(7, dtype="int32"))
    np.testing.assert_array_equal(got, np.arange(100, dtype="int32") * np.int32(1103515245) % 7)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("side", [7, 30])
def test_convolutions_in_either_orientation(side, stride):
    shapes = (2, 20, side, side), (40, 20, 3, 3)
    func = function(lambda x, w: topi.nn.conv2d(x, w, stride, 1, 1), *shapes)
    x, w = normal(*shapes)
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    expected = np.einsum("nchwrs,fcrs->nfhw", windows[:, :, ::stride, ::stride], w)
    np.testing.assert_allclose(tensorir.build(func)(x, w), expected, atol=1e-4)


def test_loops_without_blocks_are_vectorised_where_they_are_independent():
    @T.prim_func
    def rows(A: T.Buffer((300, 300), "int32"), S: T.Buffer((300,), "int32")):
        for i in range(300):
            for j in range(1, 300):
                A[i, j] = A[i, j] + A[i, j - 1]
            S[i] = 0
            for j in range(300):
                S[i] = S[i] + A[i, j]

    loops = find(tensorir.autoschedule(rows, TWO_CORES).mod["main"], tir.For)
    assert [loop.kind.name for loop in loops] == ["SERIAL", "VECTORIZED", "PARALLEL"]
    a = np.arange(90_000, dtype="int32").reshape(300, 300) % 5
    expected, sums = a.cumsum(1), np.empty(300, "int32")
    tensorir.build(rows)(a, sums)
    np.testing.assert_array_equal(sums, expected.sum(1))


def test_a_nest_that_the_user_has_scheduled_is_left_alone():
    sch = tir.Schedule(
        function(lambda x: te.compute(x.shape, lambda i, j: x[i, j], "B"), (999, 999))
    )
    sch.parallel(sch.get_loops("B")[1])
    tensorir.ir.assert_structural_equal(tensorir.autoschedule(sch.mod).mod, sch.mod)


def test_the_schedule_replays_from_its_printed_trace():
    func = function(lambda a, b: topi.nn.relu(topi.nn.dense(a, b)), (100, 200), (300, 200))
    sch, again, names = tensorir.autoschedule(func), tir.Schedule(func), {}
    exec(str(sch.trace), names)
    names["apply_trace"](again)
    tensorir.ir.assert_structural_equal(again.mod, sch.mod)


def test_a_matmul_in_plain_loops_is_scheduled_like_any_other():
    @T.prim_func
    def matmul(A: T.Buffer((70, 50)), B: T.Buffer((50, 90)), C: T.Buffer((70, 90))):
        for i, j in T.grid(70, 90):
            C[i, j] = 1.0
            for k in range(50):
                C[i, j] += A[i, k] * B[k, j]

    @T.prim_func
    def accumulate(A: T.Buffer((70, 50)), B: T.Buffer((50, 90)), C: T.Buffer((70, 90))):
        for k, i, j in T.grid(50, 70, 90):
            C[i, j] += A[i, k] * B[k, j]

    a, b = normal((70, 50), (50, 90))
    for func in (matmul, accumulate):
        assert "sch.unroll" in str(tensorir.autoschedule(func).trace)
        c = np.ones((70, 90), "float32")
        tensorir.build(func)(a, b, c)
        np.testing.assert_allclose(c, a @ b + 1, atol=1e-4)


def test_a_loop_that_reads_its_own_results_keeps_its_order():
    @T.prim_func
    def sweep(A: T.Buffer((300, 300), "int32")):
        for i, j in T.grid(299, 299):
            A[j + 1, i + 1] = A[j, i + 1] + 3 * A[j + 1, i]

    got = np.arange(90_000, dtype="int32").reshape(300, 300)
    expected = got.copy()
    tensorir.build(sweep, TWO_CORES)(got)
    tensorir.build(sweep, schedule="none")(expected)
    np.testing.assert_array_equal(got, expected)


def test_one_of_two_loads_of_an_operand_is_packed():
    func = function(lambda a: a @ a.T, (130, 70))
    kernel, (a,) = tensorir.build(func), normal((130, 70))
    assert "occurrence=1" in str(tensorir.autoschedule(func).trace)
    np.testing.assert_allclose(kernel(a), a @ a.T, atol=1e-4)


def test_a_contraction_with_few_results_is_shared_along_its_depth():
    shapes = (30_001, 5), (30_001, 20)
    func, (a, b) = function(lambda a, b: a.T @ b, *shapes), normal(*shapes)
    assert "sch.parallel" in str(tensorir.autoschedule(func, TWO_CORES).trace)
    np.testing.assert_allclose(tensorir.build(func)(a, b), a.T @ b, atol=1e-2)


def test_a_gather_from_a_symbolic_stage_computes_no_more_than_that_stage():
    x, at = te.placeholder((te.var("n"), te.var("m"))), te.placeholder((9,), "int32")
    y = topi.exp(x)
    picked = te.compute((x.shape[0], 9), lambda i, j: sum(y[i, abs(at[j]) // d] for d in (1, 2, 3)))
    func = te.create_prim_func([x, at, picked])
    loops = find(tensorir.lower(func), tir.For)
    assert all(loop.extent.value < 1000 for loop in loops if isinstance(loop.extent, tir.IntImm))
    (a,), places = normal((4, 9)), np.arange(9, dtype="int32")
    expected = sum(np.exp(a)[:, places // d] for d in (1, 2, 3))
    np.testing.assert_allclose(tensorir.build(func)(a, places), expected, rtol=1e-5)


def test_a_very_deep_nest_is_left_as_it_is():
    n = te.var("n")
    counter = tir.decl_buffer((n,), "int32")
    body = tir.BufferStore(counter, counter[0] + 1, [0])
    for _ in range(300):
        body = tir.For(tir.Var("j", "int32"), 0, n, tir.ForKind.SERIAL, body)
    func, count = tir.PrimFunc([counter], body), np.zeros(1, "int32")
    assert not tensorir.autoschedule(func).trace.insts
    tensorir.build(func)(count)
    assert count[0] == 1
