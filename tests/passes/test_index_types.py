"""A type is never lost on the way to machine code, and an index never wraps."""

import numpy as np
import pytest

import tensorir
from tensorir import te, tir, topi
from tensorir._core.ir.traverse import find
from tensorir.tir import transform
from tests.support.passes import ints, rewritten, run, untouched
from tests.support.scripts import function


def loop_types(func: tir.PrimFunc) -> list[set[str]]:
    return [{x.loop_var.dtype, x.min.dtype, x.extent.dtype} for x in find(func, tir.For)]


# ---- Loops


@pytest.mark.parametrize("dtype", ["int16", "int32", "int64", "uint32"])
def test_a_loop_that_cannot_be_vectorised_keeps_its_type(dtype):
    source = f"""
    for i in T.vectorized(T.{dtype}(4)):
        while A[i] < 9:
            A[i] = A[i] * 2
    """
    func = function('A: T.Buffer((4,), "int32")', source)
    result = rewritten(transform.VectorizeLoop(), func, ints(1, 2, 3, 9))
    assert loop_types(result) == [{dtype}]
    assert find(result, tir.For)[0].kind == tir.ForKind.SERIAL


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_concatenate_and_transpose_in_fused_and_vectorised_loops(dtype):
    parts = [te.placeholder((1, 13, 13), "int64") for _ in range(4)]
    result = topi.transpose(topi.concatenate(parts, 0), (1, 2, 0))
    schedule = tir.Schedule(te.create_prim_func([*parts, result], dtype))
    joined, moved = schedule.get_child_blocks(schedule.get_block("root"))
    schedule.compute_inline(joined)
    rows, columns, last = schedule.get_loops(moved)
    schedule.parallel(schedule.fuse(rows, columns))
    schedule.vectorize(schedule.split(last, [None, 4])[1])
    assert loop_types(schedule.mod["main"]) == [{dtype}] * 3
    arrays = np.arange(4 * 169).reshape(4, 1, 13, 13)
    expected = np.concatenate(arrays).transpose(1, 2, 0)
    np.testing.assert_array_equal(tensorir.build(schedule)(*arrays), expected)


# ---- Past 2^31


@pytest.mark.parametrize("kind", ["T.serial", "T.vectorized", "T.unroll", "T.parallel"])
def test_a_buffer_past_2_to_the_32(kind):
    source = f"""
    for i in range(65535, 65537):
        for j in {kind}(65528, 65536):
            A[i, j] = A[i, j] + T.Cast("int8", j - 65527)
    """
    array = untouched(65537 * 65536, "int8").reshape(65537, 65536)
    tensorir.build(function('A: T.Buffer((65537, 65536), "int8")', source))(array)
    assert array[65535:, -9:].tolist() == [list(range(9))] * 2


def test_symbolic_int32_extents_whose_product_is_past_2_to_the_32():
    source = """
    n, m = T.int32(), T.int32()
    A = T.match_buffer(a, (n, m), "int32")
    for f in range(n * m - 3, n * m):
        with T.block():
            vi, vj = T.axis.spatial(n, f // m), T.axis.spatial(m, f % m)
            A[vi, vj] = vi + vj
    """
    array = untouched(65537 * 65536, "int32").reshape(65537, 65536)
    tensorir.build(function("a: T.handle", source))(array)
    assert array[-1, -4:].tolist() == [0, 131069, 131070, 131071]


def test_a_fused_loop_past_2_to_the_31_trips():
    source = """
    for i, j in T.grid(32769, 65536):
        with T.block("corner"):
            vi, vj = T.axis.remap("SS", [i, j])
            if vi == 32768 and vj >= 65534:
                A[vi, vj] = T.Cast("int8", (vi + vj) // 1000)
    """
    schedule = tir.Schedule(function('A: T.Buffer((32769, 65536), "int8")', source))
    schedule.fuse(*schedule.get_loops(schedule.get_block("corner")))
    array = untouched(32769 * 65536, "int8").reshape(32769, 65536)
    tensorir.build(schedule)(array)
    assert array[-1, -3:].tolist() == [0, 98, 98]


@pytest.mark.parametrize(
    "source",
    [
        "for i in T.unroll(n * 65536 // 65536, n * 65536 // 65536 + 2):\n    A[i % 2] = i",
        "for i in T.vectorized(n * 4 % 7, n * 4 % 7 + 2):\n    A[i - n * 4 % 7] = i",
        "for i in range(n * 4 % 7, n * 4 % 7 + 1):\n    A[0] = i",
        "with T.block():\n    v = T.axis.spatial(7, n * 4 % 7)\n    A[0] = v",
        "for i in T.vectorized(2):\n    if (n + i) * 4 > 0 and A[i] == 0:\n        A[i] = 1",
    ],
)
def test_an_index_that_moves_into_data_stays_exact(source):
    func = function('A: T.Buffer((2,), "int32"), n: T.int32', source)
    assert run(func, ints(0, 0), 2**30 + 1)[0].any()


@pytest.mark.parametrize("place", ["A: T.Buffer({}, 'int32')", "temporary"])
def test_a_size_past_int64_is_refused(place):
    shape = "(2**31 - 1, 2**31 - 1, 2)"
    func = function(place.format(shape), "A[0, 0, 0] = 0") if "{" in place else None
    func = func or function("", f"A = T.alloc_buffer({shape}, 'int32')\nA[0, 0, 0] = 0")
    with pytest.raises(ValueError, match="past int64"):
        tensorir.build(func)


# ---- IndexDataTypeNormalizer


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_the_normalizer_leaves_one_type_and_no_cast(dtype):
    source = te.placeholder((tir.IntImm("int64", 2), tir.IntImm("int64", 4)), name="A")
    tensors = [source, topi.reshape(source, (4, 2))]
    arrays = np.arange(8, dtype="f4").reshape(2, 4), np.zeros((4, 2), "f4")
    func = rewritten(
        transform.IndexDataTypeNormalizer(dtype), te.create_prim_func(tensors), *arrays
    )
    tensorir.ir.assert_structural_equal(func, te.create_prim_func(tensors, dtype))
    assert not find(func, tir.Cast)
    assert {node.dtype for node in find(func, tir.PrimExpr) if node.dtype.is_integer} == {dtype}


# ---- NarrowDataType


def narrowed(rows: str, columns: int, bits: int = 32) -> tuple[list[str], str]:
    source = f"""
    for i, j in T.grid({rows}, T.int64({columns})):
        A[i * T.int64({columns}) + j] = T.Cast("int8", i + j)
    """
    func = function('A: T.Buffer((2**40,), "int8"), n: T.int64', source)
    result = rewritten(transform.NarrowDataType(bits), func)
    (write,) = find(result, tir.BufferStore)
    return [min(types) for types in reversed(loop_types(result))], write.indices[0].dtype


@pytest.mark.parametrize(
    ("rows", "columns", "bits", "loops", "index"),
    [
        ("T.int64(32768)", 65536, 32, ["int32", "int32"], "int32"),
        ("T.int64(32769)", 65536, 32, ["int32", "int32"], "int64"),
        ("T.int64(2**31)", 1, 32, ["int64", "int32"], "int32"),
        ("n", 4, 32, ["int64", "int32"], "int64"),
        ("T.int64(128)", 256, 16, ["int16", "int16"], "int16"),
        ("T.int64(129)", 256, 16, ["int16", "int16"], "int64"),
    ],
)
def test_only_what_is_proved_is_narrowed(rows, columns, bits, loops, index):
    assert narrowed(rows, columns, bits) == (loops, index)


def test_narrowing_looks_at_every_part_and_leaves_data_alone():
    source = """
    for i in range(T.int64(4)):
        A[i * T.int64(2**31) % T.int64(5)] = i * T.int64(2**31)
    """
    func = function('A: T.Buffer((5,), "int64")', source)
    result = rewritten(transform.NarrowDataType(32), func, np.zeros(5, "int64"))
    assert loop_types(result) == [{"int32"}]
    assert find(result, tir.BufferStore)[0].indices[0].dtype == "int64"
