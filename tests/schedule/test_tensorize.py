"""Blocks around tiles, and intrinsics in their place."""

import numpy as np
import pytest

import tensorir
from tensorir import te, tir
from tensorir.script import from_source
from tensorir.target import Target
from tensorir.tir import tensor_intrin
from tests.support.schedules import (
    arguments_for,
    assert_refused,
    assert_same,
    chain,
    extents,
    matmul,
    names,
)

HEAD = """
@T.prim_func
def main(a: T.handle, b: T.handle, c: T.handle):
    A = T.match_buffer(a, (2, 2), offset_factor=1)
    B = T.match_buffer(b, (2, 4), offset_factor=1)
    C = T.match_buffer(c, (2, 4), offset_factor=1)
    with T.block("root"):
"""
DESCRIPTION = """
        for i, j, k in T.grid(2, 4, 2):
            with T.block("update"):
                vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]
"""
BY_ROWS = """
        for i, k in T.grid(2, 2):
            C[i, T.ramp(0, 1, 4)] += T.broadcast(A[i, k], 4) * B[k, T.ramp(0, 1, 4)]
"""
tir.TensorIntrin.register(
    "test_2x4x2", from_source(HEAD + DESCRIPTION), from_source(HEAD + BY_ROWS), override=True
)


def tiled(func, sizes=(2, 4, 2)):
    sch = tir.Schedule(func)
    parts = [sch.split(loop, [None, n]) for loop, n in zip(sch.get_loops("C"), sizes, strict=True)]
    outer, inner = zip(*parts, strict=True)
    sch.reorder(*outer, *inner)
    return sch, outer, inner


def test_the_tensorization_tutorial():
    sch, (i, j, k), inner = tiled(func := matmul())
    tile = sch.blockize(inner[0])
    assert [int(axis.dom.extent) for axis in sch.get(tile).iter_vars] == [4, 3, 3]
    for name in "AB":
        sch.compute_at(sch.cache_read(tile, name, "global.register"), k)
    sch.reverse_compute_at(sch.cache_write(tile, 0, "global.accumulator"), j)
    sch.decompose_reduction(tile, k)
    sch.tensorize(tile, "test_2x4x2")
    sch.parallel(i)
    assert len(sch.get(tile).match_buffers) == 3
    assert_same(func, sch)


def test_a_loop_is_tensorized_with_its_init_left_in_place():
    sch, _, inner = tiled(func := matmul())
    sch.tensorize(inner[0], "test_2x4x2")
    assert sch.get("C_o").init is not None
    assert_same(func, sch)


@pytest.mark.parametrize("size", [0, 7])
def test_tiles_at_the_edge_keep_their_guards(size):
    sch, _, inner = tiled(func := matmul(7, 9, te.var("depth")))
    assert_refused(sch, "does not match", sch.tensorize, inner[0], "test_2x4x2")
    sch.blockize(inner[0])
    assert_same(func, sch, size)


def test_blocks_inside_a_tile_are_scheduled_like_others():
    sch, _, (i, j, k) = tiled(func := matmul())
    tile = sch.blockize(i)
    assert names(sch.get_child_blocks(tile)) == ["C", "C_init"] and extents(sch, "C") == [2, 4, 2]
    sch.reorder(k, j)
    sch.compute_at(sch.cache_read("C", "A", "local"), i)
    sch.vectorize(j)
    assert [buffer.name for buffer in sch.get(tile).alloc_buffers] == ["A_local"]
    assert_same(func, sch)


def test_neighbouring_blocks_become_one():
    sch = tir.Schedule(func := chain())
    sch.compute_at("B", sch.get_loops("C")[0])
    both = sch.blockize(["B", "C"])
    assert names(sch.get_child_blocks(both)) == ["B", "C"] and extents(sch, both) == [6]
    assert_same(func, sch)


def test_what_does_not_match_is_refused():
    sch, _, inner = tiled(matmul(), (2, 3, 2))
    assert_refused(sch, "extents differ", sch.tensorize, inner[0], "test_2x4x2")
    assert_refused(sch, "no intrinsic 'other'", sch.tensorize, inner[0], "other")
    a, b = te.placeholder((2, 2), name="A"), te.placeholder((4, 2), name="B")
    k = te.reduce_axis((0, 2), "k")
    c = te.compute((2, 4), lambda i, j: te.sum(a[i, k] * b[j, k], axis=k), name="C")
    sch = tir.Schedule(te.create_prim_func([a, b, c]))
    assert_refused(sch, "indices differ", sch.tensorize, sch.get_loops("C")[0], "test_2x4x2")


def test_the_registry_checks_what_it_is_given():
    desc = from_source(HEAD + DESCRIPTION)
    with pytest.raises(ValueError, match="already an intrinsic"):
        tir.TensorIntrin.register("test_2x4x2", desc, desc)
    with pytest.raises(ValueError, match="same types and constant shapes"):
        tir.TensorIntrin(desc, matmul())


@pytest.mark.parametrize(
    ("name", "target", "instruction"),
    [
        (tensor_intrin.VNNI_DOT_16x4_INTRIN, "llvm -mcpu=cascadelake", "vpdpbusd"),
        (tensor_intrin.AVX_VNNI_DOT_8x4_INTRIN, "llvm -mcpu=alderlake", "vpdpbusd"),
        (tensor_intrin.AVX512_BF16_DOT_16x2_INTRIN, "llvm -mcpu=cooperlake", "vdpbf16ps"),
        (tensor_intrin.ARM_DOT_4x4_i8_SDOT_INTRIN, "llvm -mcpu=neoverse-n1", "sdot"),
        (tensor_intrin.ARM_DOT_4x4_u8_UDOT_INTRIN, "llvm -mcpu=neoverse-n1", "udot"),
    ],
)
def test_dot_products(name, target, instruction):
    target += " -mtriple=" + ("aarch64" if "neoverse" in target else "x86_64") + "-linux-gnu"
    left, right, total = tir.TensorIntrin.get(name).desc.param_buffers
    a = te.placeholder((3, 16), left.dtype, name="A")
    b = te.placeholder((32, 16), right.dtype, name="B")
    k, wide = te.reduce_axis((0, 16), "k"), total.dtype
    c = te.compute(
        (3, 32), lambda i, j: te.sum(a[i, k].astype(wide) * b[j, k].astype(wide), axis=k), name="C"
    )
    sch, _, inner = tiled(func := te.create_prim_func([a, b, c]), (1, *map(int, right.shape)))
    sch.tensorize(inner[0], name)
    kernel = tensorir.build(sch, target)
    assert instruction in kernel.get_source("asm")
    if Target.of(target).why_not_runnable() is None:
        x, y, out = arguments_for(func)
        kernel(x, y, out)
        np.testing.assert_array_equal(out, x.astype(out.dtype) @ y.astype(out.dtype).T)
