"""The primitives that add buffers or change their layout."""

import numpy as np
import pytest

import tensorir
from tensorir import te, tir
from tensorir._core.ir.traverse import find
from tests.support.schedules import (
    arguments_for,
    assert_refused,
    assert_same,
    blur,
    chain,
    extents,
    matmul,
    names,
    script,
)


def shapes(sch):
    return {b.name: [int(e) for e in b.shape] for b in sch.get("root").alloc_buffers}


def test_caches_surround_the_block():
    sch = tir.Schedule(func := matmul(te.var("m")))
    sch.cache_read("C", 1, "shared")
    sch.cache_write("C", 0, "local")
    assert names(sch.get_child_blocks("root")) == ["B_shared", "C", "C_local"]
    assert [region.buffer.scope() for region in sch.get("C").reads] == ["global", "shared"]
    assert_same(func, sch)
    assert_refused(sch, "does not pick one", sch.cache_read, "C", 2, "local")


def test_caches_of_a_block_in_its_consumers_loop_stay_in_that_loop():
    sch = tir.Schedule(func := blur())
    tiles, _ = sch.split(sch.get_loops("C")[0], [None, 5])
    sch.compute_at("B", tiles)
    sch.cache_write("B", 0, "local")
    sch.cache_read("C", 0, "shared")
    assert names(sch.get_child_blocks(tiles)) == ["B", "B_local", "B_shared", "C"]
    assert_same(func, sch)


def test_consumer_blocks_share_a_cache():
    a = te.placeholder((6,), name="A")
    b = te.compute((6,), lambda i: a[i] * 2, name="B")
    c = te.compute((6,), lambda i: a[i] + b[i], name="C")
    sch = tir.Schedule(func := te.create_prim_func([a, b, c]))
    sch.cache_read("B", 0, "shared", ["B", "C"])
    sch.cache_write("B", 0, "local", ["C"])
    assert [region.buffer.name for region in sch.get("C").reads] == ["A_shared", "B_local"]
    assert_same(func, sch)


@pytest.mark.parametrize("statement", ["C[vi + 1, vj] = A[vi, vj]", "C[vi + 1, vj] += A[vi, vj]"])
def test_cache_write_leaves_the_rest_of_the_buffer_alone(statement):
    func = script(f"""
    for i, j in T.grid(3, 4):
        with T.block("C"):
            vi, vj = T.axis.remap("SS", [i, j])
            {statement}
""")
    sch = tir.Schedule(func)
    sch.reverse_compute_at(sch.cache_write("C", 0, "local"), sch.get_loops("C")[0])
    assert_same(func, sch)


def test_cache_write_does_not_copy_what_was_never_written():
    sch = tir.Schedule(
        script("""
    for i in range(3):
        with T.block("C"):
            vi = T.axis.spatial(3, i)
            C[2 * vi, 0] = 1.0
""")
    )
    assert_refused(sch, "not known to be a box", sch.cache_write, "C", 0, "local")


def test_reindex():
    a, k = te.placeholder((9,), name="A"), te.reduce_axis((0, 3), "k")
    c = te.compute((4,), lambda i: te.sum(a[2 * i + k], axis=k), name="C")
    sch = tir.Schedule(func := te.create_prim_func([a, c]))
    sch.reindex("C", ("read", 0))
    sch.reindex("C", ("write", 0))
    assert shapes(sch) == {"A_reindex": [4, 3], "C_reindex": [4]}
    assert_same(func, sch)
    sch = tir.Schedule(blur())
    assert_refused(sch, "must use one element of B", sch.reindex, "C", "B")


def test_set_scope():
    sch = tir.Schedule(func := chain())
    sch.set_scope("B", 0, "shared")
    assert sch.get("C").reads[0].buffer.scope() == "shared"
    assert_same(func, sch)
    assert_refused(sch, "not a temporary", sch.set_scope, "C", 0, "local")


def test_storage_align_pads_the_rows_of_a_tile():
    sch = tir.Schedule(func := blur())
    sch.compute_at("B", sch.get_loops("C")[0])
    sch.storage_align("B", 0, 0, 8, 1)
    (allocation,) = find(tensorir.lower(sch)["main"], tir.Allocate)
    assert np.prod([int(extent) for extent in allocation.extents]) == 3 * 9
    assert_same(func, sch)
    assert_refused(sch, "axis must lie in", sch.storage_align, "B", 0, 2, 8, 1)


def test_transform_layout_of_a_temporary():
    sch = tir.Schedule(func := chain())
    sch.transform_layout("B", ("write", 0), lambda i, j: (j // 3, i, j % 3))
    assert shapes(sch) == {"B": [3, 6, 3]}
    sch.compute_at("B", sch.get_loops("C")[0])
    assert_same(func, sch)
    assert_refused(sch, "two points to one", sch.transform_layout, "C", "C", lambda i, j: i + j)
    assert_refused(sch, "between 0 and", sch.transform_layout, "C", "C", lambda i, j: (i - 1, j))
    assert_refused(sch, "must take 2 indices", sch.transform_layout, "C", "C", lambda i: i)


@pytest.mark.parametrize(("pad_value", "wanted"), [(-1, -1), (lambda i, jo, ji: ji * 10, 20)])
def test_transform_layout_of_parameters_with_padding(pad_value, wanted):
    sch = tir.Schedule(func := chain())
    sch.transform_layout("B", ("read", 0), tir.IndexMap.from_func(lambda i, j: (j, i)))
    sch.transform_layout("C", "C", lambda i, j: (i, j // 3, j % 3), pad_value)
    a, out = arguments_for(func)[0], np.zeros((6, 3, 3), "float32")
    tensorir.build(sch)(a.T, out)
    np.testing.assert_array_equal(out.reshape(6, 9)[:, :8], a * 2 + 1)
    assert (out[:, 2, 2] == wanted).all()


def test_a_size_must_stay_visible_to_a_call():
    a = te.placeholder((te.var("n"),), name="A")
    sch = tir.Schedule(te.create_prim_func([a, te.compute((1,), lambda i: a[i], name="B")]))
    assert_refused(sch, "no longer tell n", sch.transform_layout, "B", "A", lambda i: i * 2)


def test_transform_block_layout():
    sch = tir.Schedule(func := matmul())
    gaps, mixes = (lambda i, j, k: (i, j // 5, j % 5, k)), (lambda i, j, k: (i, j * 6 + k))
    assert_refused(sch, "bijection", sch.transform_block_layout, "C", gaps)
    assert_refused(sch, "may not mix", sch.transform_block_layout, "C", mixes)
    sch.transform_block_layout("C", lambda i, j, k: (k // 2, i * 12 + j, k % 2))
    assert extents(sch, "C") == [3, 96, 2]
    assert_same(func, sch)


def test_index_map():
    tiles = tir.IndexMap.from_func(lambda i: (i // 4, i % 4))
    assert [int(size) for size in tiles.map_shape([10])] == [3, 4]
    assert [int(index) for index in tiles.map_indices([9])] == [2, 1]
    assert int(tiles.inverse([12]).map_indices([2, 1])[0]) == 9
    with pytest.raises(ValueError, match="leaves padding"):
        tiles.inverse([10])


def test_rolling_buffer_computes_each_row_once():
    sch = tir.Schedule(func := blur())
    assert_refused(sch, "compute_at B first", sch.rolling_buffer, "B", 0)
    tiles, _ = sch.split(sch.get_loops("C")[0], [None, 4])
    sch.compute_at("B", tiles)
    parallel = sch.copy()
    sch.rolling_buffer("B", 0)
    assert shapes(sch) == {"B": [6, 4]}
    assert_same(func, sch)
    assert_refused(sch, "may share", sch.parallel, tiles)
    parallel.parallel(tiles)
    assert_refused(parallel, "afterwards", parallel.rolling_buffer, "B", 0)
