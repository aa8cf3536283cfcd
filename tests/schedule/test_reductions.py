"""The primitives that take reductions and padding apart."""

import pytest

from tensorir import te, tir
from tests.support.schedule_programs import argmax, horner, moments
from tests.support.schedules import (
    assert_refused,
    assert_same,
    blur,
    extents,
    matmul,
    names,
    script,
)


def row_reduction(reduce, n=14):
    a, k = te.placeholder((5, n), "int32", name="A"), te.reduce_axis((0, n), "k")
    results = te.compute((5,), lambda i: reduce(a[i, k], k), name="R")
    return te.create_prim_func([a, *(results if isinstance(results, list | tuple) else [results])])


@pytest.mark.parametrize("level", range(3))
def test_decompose_reduction(level):
    sch = tir.Schedule(func := matmul(depth=te.var("depth")))
    block = sch.get_block("C")
    init = sch.decompose_reduction(block, sch.get_loops(block)[level])
    assert (init.name, sch.get(block).name_hint) == ("C_init", "C_update")
    assert sch.get(block).init is None and extents(sch, init) == [8, 12]
    for size in (0, 3):
        assert_same(func, sch, size)


def test_an_init_that_two_points_share_stays_among_the_steps():
    func = script("""
    for k, i in T.grid(6, 6):
        with T.block("C"):
            vk, vi = T.axis.remap("RS", [k, i])
            with T.init():
                C[vi // 2, 0] = 0.0
            C[vi // 2, 0] += A[vi, vk]
""")
    sch = tir.Schedule(func)
    k, i = sch.get_loops("C")
    assert_refused(sch, "start the same element", sch.decompose_reduction, "C", k)
    assert_refused(sch, "may change the order", sch.reorder, i, k)
    assert_same(func, sch)


def test_decompose_reduction_refusals():
    sch = tir.Schedule(matmul(relu=True))
    _, inner = sch.split(sch.get_loops("C")[2], [None, 2])
    assert_refused(sch, "no deeper than the first", sch.decompose_reduction, "C", inner)
    assert_refused(sch, "has no init", sch.decompose_reduction, "D", sch.get_loops("D")[0])
    assert_refused(sch, "must lead", sch.decompose_reduction, "C", sch.get_loops("D")[0])


def test_blocks_still_move_after_decompose_reduction():
    sch = tir.Schedule(func := matmul(relu=True))
    block = sch.get_block("C")
    i, j, _ = sch.get_loops(block)
    sch.decompose_reduction(block, j)
    sch.compute_at(sch.cache_read(block, "A", "local"), j)
    sch.reverse_compute_at("D", j)
    sch.parallel(i)
    assert names(sch.get_child_blocks(i)) == ["C_init", "A_local", "C_update", "D"]
    assert_same(func, sch)


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize(
    "reduce",
    [
        lambda x, k: te.max(x, axis=k, where=k % 3 > 0),
        lambda x, k: moments((x, x * x), axis=k),
        lambda x, k: argmax((k, x), axis=k),  # with many ties
    ],
)
def test_rfactor(reduce, which):
    sch = tir.Schedule(func := row_reduction(reduce))
    (block,) = sch.get_child_blocks("root")
    partial = sch.rfactor(sch.split(sch.get_loops(block)[1], [None, 4])[which], which)
    assert extents(sch, block) == [5, 4]
    sch.parallel(sch.get_loops(partial)[1 + which])
    assert_same(func, sch)


def test_rfactor_refusals():
    sch = tir.Schedule(row_reduction(lambda x, k: horner(x, axis=k)))
    assert_refused(sch, "not known to be associative", sch.rfactor, sch.get_loops("R")[1], 0)
    sch = tir.Schedule(matmul())
    i, _, k = sch.get_loops("C")
    assert_refused(sch, "must be a reduction loop", sch.rfactor, i, 0)
    assert_refused(sch, "factor_axis must lie in [-3, 2]", sch.rfactor, k, 3)


def test_a_selection_that_is_not_associative_is_not_factored():
    changes = te.comm_reducer(
        lambda x, y: [tir.Select(x[1] == y[1], a, b) for a, b in zip(x, y, strict=True)],
        lambda *_: (-1, 0),
    )
    sch = tir.Schedule(row_reduction(lambda x, k: changes((k, x), axis=k)))
    k = sch.get_loops(sch.get_child_blocks("root")[0])[1]
    assert_refused(sch, "not known to be associative", sch.rfactor, k, 0)


def test_decompose_padding():
    sch = tir.Schedule(func := blur())
    assert_refused(sch, "if_then_else", sch.decompose_padding, "C", sch.get_loops("C")[0])
    fill = sch.decompose_padding("B", sch.get_loops("B")[0])
    assert fill.name == "B_pad_const" and isinstance(sch.get("B").body.value, tir.BufferLoad)
    assert_same(func, sch)


@pytest.mark.parametrize("rows", [7, te.var("m")])
def test_pad_einsum(rows):
    sch = tir.Schedule(func := matmul(rows))
    i, j, k = sch.get_loops("C")
    sch.pad_einsum("C", [4, 4, 4])
    assert names(sch.get_child_blocks("root")) == ["A_pad", "B_pad", "C", "C_pad"]
    assert [int(sch.get(loop).extent) for loop in (j, k)] == [12, 8]
    sch.split(i, [None, 4], disable_predication=True)
    assert_same(func, sch)


def test_zeros_would_change_a_maximum():
    sch = tir.Schedule(row_reduction(lambda x, k: te.max(x, axis=k)))
    assert_refused(sch, "sum of products", sch.pad_einsum, "R", [1, 4])
