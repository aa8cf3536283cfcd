"""Interning, release, depth, and constructors that are given anything at all."""

import contextlib
import pickle
import sys
from random import Random

import numpy as np
import pytest

from tensorir import ir, tir
from tensorir._core.errors import LimitError
from tensorir._core.ir import traverse
from tensorir._core.ir.kinds import KINDS
from tensorir._core.ir.nodes import MAX_DEPTH
from tensorir.tir.stmt_functor import ir_transform, post_order_visit, substitute
from tests.support.builders import NOTHING, buffer, on_small_stack
from tests.support.programs import generate

i, j, wide = tir.Var("i"), tir.Var("j"), tir.Var("wide", "int64")


def test_equal_expressions_are_one_object():
    A = buffer("A")
    assert A[i + 1] * 2 is tir.Mul(tir.BufferLoad(A, [tir.Add(i, 1)]), 2)
    assert ir.GlobalVar("f") is ir.GlobalVar("".join("f"))
    assert A[0] is not buffer("A")[0]
    assert tir.Var("i") is not i
    assert len({tir.IntImm(dtype, 1) for dtype in ("int32", "uint32", "int64", "bool")}) == 4


def test_a_promoted_constant_is_interned_like_any_other():
    one = tir.IntImm("int64", 1)
    assert tir.Ramp(wide, 1, 4) is tir.Ramp(wide, one, 4)
    assert ir.Range.from_min_extent(tir.const(1), wide) is ir.Range.from_min_extent(one, wide)


def test_floats_are_interned_by_their_bits():
    assert tir.const(0.0) is not tir.const(-0.0)
    assert tir.const(np.nan) is tir.const(float("nan"))
    assert tir.const(0.1) is tir.const(np.float32(0.1))


def test_the_table_survives_growth_and_removal():
    rng, alive = Random(0), {}
    for _ in range(60_000):
        number = rng.randrange(20_000)
        expr = tir.Add(i, number)
        assert alive.setdefault(number, expr) is expr
        if rng.random() < 0.4:
            del alive[number]


def test_nothing_leaks():
    def work():
        for seed in range(30):
            pickle.loads(pickle.dumps(generate(seed).func))
            with contextlib.suppress(TypeError):
                tir.Add(i * (seed + 2), wide)

    work()
    references, blocks = sys.getrefcount(i), sys.getallocatedblocks()
    work()
    assert sys.getrefcount(i) == references
    assert sys.getallocatedblocks() - blocks < 300  # of thousands of nodes


def chain(start, depth):
    for _ in range(depth):
        start = tir.Add(start, start)
    return start


def test_deep_shared_expressions_work_on_a_small_stack():
    def work():
        deep, other, visited = chain(i, 5000), chain(j, 5000), []
        post_order_visit(deep, visited.append)
        assert len(visited) == 5001
        assert substitute(deep, {i: j}) is other
        assert ir_transform(deep, None, lambda var: j, ["tir.Var"]) is other
        assert traverse.uses(deep, i) and not traverse.uses(deep, j)
        copy = pickle.loads(pickle.dumps(deep))
        assert ir.structural_equal(deep, copy, map_free_vars=True)
        assert ir.structural_hash(deep) == ir.structural_hash(copy)

    on_small_stack(work)


def test_the_depth_limit_is_a_clear_error():
    def work():
        deepest = chain(i, MAX_DEPTH - 1)
        assert substitute(deepest, {i: j}).depth == MAX_DEPTH
        with pytest.raises(LimitError, match=str(MAX_DEPTH)):
            deepest + 1

    on_small_stack(work)


def test_attributes_that_contain_themselves_are_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(LimitError, match="nested"):
        on_small_stack(lambda: tir.PrimFunc([], NOTHING, attrs={"loop": loop}))


class Impostor:
    def asobject(self):
        return (i, i)


def test_whatever_a_constructor_accepts_is_a_sound_node():
    rng = Random(0)
    nodes = {type(n): n for seed in range(60) for n in traverse.post_order(generate(seed).func)}
    odd = [None, 0, -1, 2**70, 0.5, True, "int32", "", b"", object(), {}, {"a": i}, Impostor()]
    pool = [*nodes.values(), *odd * 2, ir.DataType.__new__(ir.DataType, "int32"), ir.Op()]

    def anything():
        items = rng.choices(pool, k=rng.randrange(3))
        return (
            rng.choice((items, tuple(items), [items])) if rng.random() < 0.3 else rng.choice(pool)
        )

    accepted = 0
    for _ in range(20_000):
        kind = rng.choice(list(KINDS))
        try:
            if kind in nodes and rng.random() < 0.7:
                made = nodes[kind].replace(**{rng.choice(KINDS[kind]).name: anything()})
            else:
                made = kind(*[anything() for _ in range(rng.randrange(len(KINDS[kind]) + 1))])
        except (TypeError, ValueError, AttributeError):
            continue
        accepted += 1
        for field in KINDS[kind]:
            value = getattr(made, field.name)
            if field.is_list and value is not None and field.name != "param_buffers":
                assert all(isinstance(item, field.cls) for item in value), (kind, field.name)
            elif not field.is_list and value is not None:
                assert isinstance(value, field.cls), (kind, field.name)
        assert traverse.post_order(made)[-1] is made
    assert accepted > 1000
