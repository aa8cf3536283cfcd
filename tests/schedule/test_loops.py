"""The primitives on loops."""

import pytest

from tensorir import te, tir
from tests.support.schedules import (
    assert_refused,
    assert_same,
    blur,
    chain,
    extents,
    matmul,
    names,
    script,
)

WAVEFRONT = """
    for i, j in T.grid(5, 5):
        with T.block("A"):
            vi, vj = T.axis.remap("SS", [i, j])
            A[vi + 1, vj] = A[vi, vj + 1] + 1.0
"""


@pytest.mark.parametrize(
    ("factors", "wanted"), [([None, 4], [2, 4]), ([3, None], [3, 3]), ([2, None, 3], [2, 2, 3])]
)
def test_split(factors, wanted):
    sch = tir.Schedule(func := chain())
    sch.split(sch.get_loops("B")[1], factors)
    assert extents(sch, "B") == [6, *wanted]
    assert_same(func, sch)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("size", [0, 7])
def test_symbolic_loops_split_fuse_and_reorder(dtype, size):
    sch = tir.Schedule(func := matmul(*(te.var(name, dtype) for name in "mnk")))
    i, j, k = sch.get_loops("C")
    outer, inner = sch.split(j, [None, 4])
    sch.reorder(k, inner)
    sch.parallel(sch.fuse(i, outer))
    sch.vectorize(inner)
    assert_same(func, sch, size)


def test_split_refusals():
    sch = tir.Schedule(chain())
    j = sch.get_loops("B")[1]
    assert_refused(sch, "less than the extent 8", sch.split, j, [2, 3])
    assert_refused(sch, "at most one None", sch.split, j, [None, None])
    assert_refused(sch, "must be a list", sch.split, j, 4)
    assert_refused(sch, "need a predicate", sch.split, j, [None, 3], True, True)
    assert_refused(sch, "only the function's sizes", sch.split, j, [None, te.var("q")])
    assert_refused(sch, "than int64 can count", sch.split, j, [2**40, 2**40])
    for factor in (0, -2, 1.5, "4", True, 2**70):
        assert_refused(sch, "positive integer", sch.split, j, [None, factor])


def test_a_fused_loop_counts_past_int32():
    sch = tir.Schedule(chain(2**16, 2**16))
    fused = sch.get(sch.fuse(*sch.get_loops("B")))
    assert (fused.loop_var.dtype, fused.extent.value) == ("int64", 2**32)


def test_fuse_refusals():
    sch = tir.Schedule(matmul(depth=te.var("depth")))
    i, j, k = sch.get_loops("C")
    assert_refused(sch, "outermost first", sch.fuse, i, k)
    assert_refused(sch, "would not write its init", sch.fuse, j, k)


def test_dependences_decide_the_order_and_the_kind():
    sch = tir.Schedule(func := script(WAVEFRONT))
    i, j = sch.get_loops("A")
    assert_refused(sch, "swapping the loops i and j", sch.reorder, j, i)
    assert_refused(sch, "may share an element of A", sch.parallel, i)
    sch.vectorize(j)
    assert_same(func, sch)


def test_a_range_that_moves_with_an_outer_loop_hides_no_conflict():
    sch = tir.Schedule(
        script("""
    for i in range(3):
        for j in range(-3 * i, 4 - 3 * i):
            A[0, 4 * i + j] = i
""")
    )
    assert_refused(sch, "may share", sch.parallel, sch.get_child_loops("root")[0])


def test_a_write_in_one_iteration_conflicts_with_reads_in_the_others():
    sch = tir.Schedule(
        script("""
    for i in range(6):
        if i == 0:
            A[0, 0] = 1.0
        B[i, 0] = A[0, 0]
    for i in range(6):
        if i == 0:
            C[0, 0] = 1.0
""")
    )
    shared, alone = sch.get_child_loops("root")
    assert_refused(sch, "may share an element of A", sch.parallel, shared)
    sch.parallel(alone)


def test_a_reduction_loop_is_neither_parallel_nor_a_grid():
    sch = tir.Schedule(matmul())
    i, _, k = sch.get_loops("C")
    assert_refused(sch, "rfactor it", sch.parallel, k)
    assert_refused(sch, "rfactor it", sch.bind, k, "blockIdx.x")
    assert_refused(sch, "is not one of", sch.bind, i, "warp")
    sch.bind(i, "blockIdx.x")
    sch.bind(k, "threadIdx.x")
    assert sch.get(k).thread_binding.thread_tag == "threadIdx.x"
    assert_refused(sch, "bound to threads", sch.split, i, [None, 2])


def test_a_parallel_loop_can_be_reordered_and_split():
    sch = tir.Schedule(func := matmul())
    i, j, k = sch.get_loops("C")
    sch.parallel(j)
    sch.reorder(j, k, i)
    assert sch.get(j).kind == tir.ForKind.PARALLEL
    sch.parallel(sch.split(j, [None, 5])[0])
    assert_same(func, sch)


def test_merge():
    sch = tir.Schedule(func := chain())
    merged = sch.merge(sch.get_loops("B")[1], sch.get_loops("C")[1])
    assert names(sch.get_child_blocks(merged)) == ["B", "C"]
    assert_same(func, sch)


def test_merge_refusals():
    sch = tir.Schedule(blur())
    assert_refused(sch, "same ranges", sch.merge, sch.get_loops("B")[0], sch.get_loops("C")[0])
    sch = tir.Schedule(chain(6, 6))
    sch.reorder(*sch.get_loops("C")[::-1])
    assert_refused(sch, "another writes", sch.merge, sch.get_loops("B")[0], sch.get_loops("C")[0])


@pytest.mark.parametrize("depth", [6, te.var("depth")])
def test_loop_partition(depth):
    sch = tir.Schedule(func := matmul(depth=depth))
    pieces = sch.loop_partition(sch.get_loops("C")[2], [1, 3, None])
    assert len(pieces) == 3
    for size in (0, 2, 7):
        assert_same(func, sch, size)
    assert_refused(sch, "add up to less", sch.loop_partition, sch.get_loops("C")[0], [4, 4])


def test_add_unit_loop():
    sch = tir.Schedule(func := matmul())
    sch.add_unit_loop("C")
    sch.add_unit_loop(sch.get_loops("C")[0])
    assert extents(sch, "C") == [1, 8, 12, 6, 1]
    assert_same(func, sch)


def test_annotations():
    sch = tir.Schedule(chain())
    for place in ("B", "root", sch.get_loops("B")[0]):
        sch.annotate(place, "note", 3)
        assert sch.get(place).annotations["note"] == 3
        sch.unannotate(place, "note")
        assert_refused(sch, "no annotation 'note'", sch.unannotate, place, "note")


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_splitting_fusing_and_binding_keep_the_type_of_a_loop(dtype):
    x = te.placeholder((tir.IntImm(dtype, 6), tir.IntImm(dtype, 10)))
    sch = tir.Schedule(te.create_prim_func([x, te.compute(x.shape, lambda i, j: x[i, j], "B")]))
    outer, inner = sch.split(sch.fuse(*sch.get_loops("B")), [None, 8])
    sch.bind(outer, "blockIdx.x")
    sch.bind(inner, "threadIdx.x")
    for loop in map(sch.get, (outer, inner)):
        parts = loop.loop_var, loop.min, loop.extent, loop.thread_binding.var
        assert {part.dtype for part in parts} == {dtype}
