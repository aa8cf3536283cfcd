"""The primitives that move a block, or put one into another."""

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

OVERWRITTEN = """
    U = T.alloc_buffer((6, 6))
    for i, j in T.grid(6, 6):
        with T.block("U"):
            vi, vj = T.axis.remap("SS", [i, j])
            U[vi, vj] = A[vi, vj] + 1.0
    for i, j in T.grid(6, 6):
        with T.block("A"):
            vi, vj = T.axis.remap("SS", [i, j])
            A[vi, vj] = B[vi, vj]
    for i, j in T.grid(6, 6):
        with T.block("C"):
            vi, vj = T.axis.remap("SS", [i, j])
            C[vi, vj] = U[vi, vj] + A[vi, vj]
"""


def test_compute_at_computes_a_tile_with_its_halo():
    sch = tir.Schedule(func := blur())
    tiles, _ = sch.split(sch.get_loops("C")[0], [None, 5])
    sch.compute_at("B", tiles)
    assert extents(sch, "B") == [3, 7, 4]
    sch.parallel(tiles)
    assert_same(func, sch)


def test_a_block_moves_between_the_levels_of_one_nest():
    sch = tir.Schedule(func := chain())
    i, j = sch.get_loops("C")
    sch.compute_at("B", j, preserve_unit_loops=True)
    assert extents(sch, "B") == [6, 8, 1, 1]
    sch.compute_at("B", i)
    assert extents(sch, "B") == [6, 8] and sch.get_loops("B")[0] == i
    assert_same(func, sch)


@pytest.mark.parametrize(("index", "place"), [(-1, 1), (-2, 0), (0, 0), (1, 1)])
def test_index_chooses_the_place(index, place):
    sch = tir.Schedule(func := matmul())
    i = sch.get_loops("C")[0]
    first, second = (sch.cache_read("C", name, "local") for name in "AB")
    sch.compute_at(first, i)
    assert_refused(sch, "between 0 and 1", sch.compute_at, second, i, False, 2)
    sch.compute_at(second, i, index=index)
    assert sch.get_child_blocks(i).index(second) == place
    assert_same(func, sch)


def test_a_block_does_not_move_past_a_write_to_its_input():
    sch = tir.Schedule(script(OVERWRITTEN))
    reason = "may hold other values there"
    assert_refused(sch, reason, sch.compute_at, "U", sch.get_loops("C")[0])
    assert_refused(sch, reason, sch.compute_inline, "U")
    assert_refused(sch, reason, sch.reverse_compute_at, "C", sch.get_loops("U")[0])
    assert_refused(sch, reason, sch.reverse_compute_inline, "C")


def test_an_output_is_neither_inlined_nor_computed_in_part():
    sch = tir.Schedule(script(OVERWRITTEN))
    assert_refused(sch, "is an output", sch.compute_inline, "A")
    assert_refused(sch, "is an output", sch.compute_at, "A", sch.get_loops("C")[0])


@pytest.mark.parametrize("rows", [8, te.var("m")])
def test_reverse_compute_at(rows):
    sch = tir.Schedule(func := matmul(rows, relu=True))
    i, _, k = sch.get_loops("C")
    tiles, _ = sch.split(i, [None, 3])
    assert_refused(sch, "may hold other values", sch.reverse_compute_at, "D", k)
    sch.reverse_compute_at("D", tiles)
    assert names(sch.get_child_blocks(tiles)) == ["C", "D"]
    sch.parallel(tiles)
    assert_same(func, sch)


def test_a_consumer_waits_for_its_whole_stencil():
    sch = tir.Schedule(blur())
    assert_refused(sch, "may hold other", sch.reverse_compute_at, "C", sch.get_loops("B")[0])


def test_a_reduction_follows_its_producer_step_by_step():
    a, k = te.placeholder((4, 10), name="A"), te.reduce_axis((0, 10), "k")
    b = te.compute(a.shape, lambda i, j: a[i, j] * a[i, j], name="B")
    func = te.create_prim_func([a, te.compute(4, lambda i: te.sum(b[i, k], axis=k), name="C")])
    sch = tir.Schedule(func)
    pieces, _ = sch.split(sch.get_loops("B")[1], [None, 4])
    sch.reverse_compute_at("C", pieces)
    assert extents(sch, "C") == [4, 3, 4]
    assert_same(func, sch)


@pytest.mark.parametrize(
    ("step", "gone", "left"), [("compute_inline", "B", "C"), ("reverse_compute_inline", "C", "B")]
)
def test_inlining_leaves_one_block(step, gone, left):
    sch = tir.Schedule(func := chain(te.var("m")))
    getattr(sch, step)(gone)
    assert names(sch.get_child_blocks("root")) == [left] and not sch.get("root").alloc_buffers
    assert_same(func, sch)


def test_reverse_compute_inline_of_a_transposed_part():
    a = te.placeholder((6, 8), name="A")
    b = te.compute((6, 8), lambda i, j: a[i, j] * 2, name="B")
    c = te.compute((5, 6), lambda j, i: b[i, j + 2] + j, name="C")
    sch = tir.Schedule(func := te.create_prim_func([a, c]))
    sch.reverse_compute_inline("C")
    assert_same(func, sch)


def test_inlined_data_still_wraps():
    a = te.placeholder((7,), "int32", name="A")
    h = te.compute((9,), lambda i: i * 1103515245, name="H")
    sch = tir.Schedule(func := te.create_prim_func([a, te.compute((9,), lambda i: a[h[i] % 7])]))
    sch.compute_inline("H")
    assert_same(func, sch)


def test_inlining_refusals():
    sch = tir.Schedule(matmul(relu=True))
    assert_refused(sch, "no reduction", sch.compute_inline, "C")
    assert_refused(sch, "no reduction", sch.reverse_compute_inline, "D")
    sch = tir.Schedule(blur())
    assert_refused(sch, "read one element", sch.reverse_compute_inline, "C")
