"""Handles, errors, traces, sampling, and whole schedules from TVM's tutorials."""

import math

import numpy as np
import pytest

import tensorir
from tensorir import IRModule, ir, te, tir
from tests.support.schedules import arguments_for, assert_refused, chain, extents, matmul, names


def test_blocks_are_found_by_their_relations():
    sch = tir.Schedule(matmul(relu=True))
    assert names(sch.get_producers("D")) == ["C"] and names(sch.get_consumers("C")) == ["D"]
    assert names(sch.get_output_blocks("root")) == ["D"]
    assert_refused(sch, "there are ['C', 'D']", sch.get_block, "E")


def test_a_handle_lasts_as_long_as_its_loop_or_block():
    sch = tir.Schedule(chain())
    block, (i, j) = sch.get_block("B"), sch.get_loops("C")
    sch.split(j, [None, 2])
    sch.compute_inline(block)
    assert sch.get(i).extent.value == 6
    assert_refused(sch, "the loop j is gone", sch.unroll, j)
    assert_refused(sch, "the block B is gone", sch.get_loops, block)
    assert_refused(sch, "expected a loop", sch.unroll, "C")


def test_a_refusal_underlines_the_place():
    sch = tir.Schedule(matmul())
    with pytest.raises(tir.ScheduleError, match=r"for k in .*\n *\^\^\^"):
        sch.parallel(sch.get_loops("C")[2])


def test_a_copy_goes_its_own_way():
    sch = tir.Schedule(chain())
    loops, other = sch.get_loops("B"), sch.copy()
    other.fuse(*loops)
    assert (extents(sch, "B"), extents(other, "B")) == ([6, 8], [48])


def test_work_on():
    sch = tir.Schedule(IRModule({"first": chain(), "second": matmul()}))
    sch.work_on("second")
    loop = sch.get_loops("C")[0]
    sch.work_on("first")
    sch.split(loop, [None, 2])
    assert extents(sch, sch.get_block("C", "second")) == [4, 2, 12, 6]
    with pytest.raises(tir.ScheduleError, match="in one function"):
        sch.compute_at("B", loop)


def test_a_primitive_rebuilds_only_the_nests_that_it_changes():
    stage = first = te.placeholder((8,), name="A")
    for number in range(50):
        stage = te.compute((8,), lambda i, last=stage: last[i] + 1, name=f"S{number}")
    sch = tir.Schedule(te.create_prim_func([first, stage]))
    before = set(sch.state.nests)
    sch.compute_at("S20", sch.get_loops("S21")[0])
    assert len(before - set(sch.state.nests)) == 2


def test_a_trace_prints_as_python_and_replays_on_an_equal_function():
    def make():
        return matmul(te.var("m"), relu=True)

    sch = tir.Schedule(make(), seed=1)
    i, j, k = sch.get_loops(block := sch.get_block("C"))
    m = sch.get_var("m")
    sch.split(i, [None, tir.max(m // 2, 1)])
    sch.split(j, sch.sample_perfect_tile(j, 2))
    sch.annotate(k, "depth", sch.sample_categorical([2, 4], [0.5, 0.5]))
    sch.transform_layout(block, sch.get(block).writes[0].buffer, lambda i, j: j * m + i)
    sch.transform_layout("D", "D", lambda i, j: (i, j // 5, j % 5), pad_value=-math.inf)
    scope = {}
    exec(str(sch.trace), scope)
    for apply in (scope["apply_trace"], sch.trace.apply_to_schedule):
        apply(again := tir.Schedule(make()))
        ir.assert_structural_equal(again.mod, sch.mod)


def test_samples_are_valid_and_follow_the_seed():
    def draw(seed):
        sch = tir.Schedule(chain(360), seed=seed)
        return tuple(sch.sample_perfect_tile(sch.get_loops("B")[0], 3, max_innermost_factor=8))

    tiles = {draw(seed) for seed in range(30)}
    assert len(tiles) > 10 and draw(3) == draw(3)
    assert all(math.prod(tile) == 360 and tile[-1] <= 8 for tile in tiles)
    sch = tir.Schedule(chain())
    assert sch.get(sch.sample_categorical([5, 6, 7], [0, 1, 0])) == 6
    assert_refused(sch, "needs a probability", sch.sample_categorical, [1, 2], [1])
    assert_refused(
        sch, "factors of 6", sch.sample_perfect_tile, sch.get_loops("B")[0], 2, 16, [2, 2]
    )


def test_a_replay_follows_a_changed_decision():
    sch = tir.Schedule(chain())
    j = sch.get_loops("B")[1]
    sch.split(j, sch.sample_perfect_tile(j, 2, decision=[2, 4]))
    again = tir.Schedule(chain())
    sch.trace.with_decision(sch.trace.insts[1], [8, 1]).apply_to_schedule(again)
    assert extents(again, "B") == [6, 8, 1]


def blocked_with_an_epilogue(sch):
    i, j, k = sch.get_loops(block := sch.get_block("C"))
    j0, j1 = sch.split(j, factors=[None, 8])
    sch.reorder(j0, k, j1)
    sch.reverse_compute_at(sch.get_block("D"), j0)
    sch.parallel(i)
    sch.vectorize(sch.get_loops("D")[-1])
    sch.vectorize(sch.get_loops(sch.decompose_reduction(block, k))[-1])


def packed_with_a_write_cache(sch):
    i, j, k = sch.get_loops(block := sch.get_block("C"))
    pack = sch.cache_read(block, 1, "global")
    sch.transform_layout(pack, ("write", 0), lambda k, j: (j // 16, k, j % 16))
    result = sch.cache_write(block, 0, "global")
    sch.reverse_compute_inline("D")
    (i0, i1), (j0, j1) = sch.split(i, [None, 4]), sch.split(j, [None, 16])
    k0, k1 = sch.split(k, [None, 4])
    sch.reorder(i0, j0, k0, k1, i1, j1)
    sch.reverse_compute_at(result, j0)
    sch.parallel(sch.fuse(i0, j0))
    sch.unroll(i1)
    sch.vectorize(j1)
    sch.decompose_reduction(block, k0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("schedule", [blocked_with_an_epilogue, packed_with_a_write_cache])
@pytest.mark.parametrize("sizes", [(64, 64, 64), (37, 50, 19), (te.var("m"), 48, te.var("k"))])
def test_tutorial_schedules(schedule, sizes):
    sch = tir.Schedule(func := matmul(*sizes, relu=True))
    schedule(sch)
    a, b, out = arguments_for(func, 21)
    tensorir.build(sch)(a, b, out)
    np.testing.assert_array_equal(out, np.maximum(a @ b, 0))
