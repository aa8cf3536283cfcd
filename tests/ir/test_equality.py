"""Structural equality, its hash, and pickling."""

import pickle
import subprocess
import sys

import pytest

from tensorir import IRModule, ir, tir
from tensorir._core.ir import traverse
from tensorir.tir.analysis import verify
from tests.support.builders import NOTHING, allocate, block, buffer, loop, seq, spatial, store
from tests.support.programs import generate

i, j, u, v = map(tir.Var, "ijuv")
A = buffer("A")


def fill(var, value=None, **options):
    return loop(var, 8, store(A, var, var if value is None else value), **options)


def in_block(var):
    return block([spatial(var, 8, 0)], store(A, var, var))


def scratch(temporary):
    return block([], store(temporary, 0, 1), alloc_buffers=[temporary])


T = buffer("T")

EQUAL = {
    "names": (fill(i), fill(j)),
    "spans": (tir.Evaluate(0, span="here"), NOTHING),
    "lets": (tir.Let(i, 1, i + u), tir.Let(j, 1, j + u)),
    "loops that share a variable": (seq(fill(i), fill(i)), seq(fill(i), fill(j))),
    "blocks that share a variable": (seq(in_block(u), in_block(u)), seq(in_block(u), in_block(v))),
    "blocks that share a buffer": (
        seq(scratch(T), scratch(T)),
        seq(scratch(T), scratch(buffer("U"))),
    ),
    "the order of functions": tuple(
        IRModule({name: tir.PrimFunc([], NOTHING) for name in names}) for names in ("ab", "ba")
    ),
}

DIFFERENT = {
    "free variables": (i + 1, j + 1),
    "bound and free": (fill(i, i), fill(j, i)),
    "which loop": (loop(i, 8, fill(j, i)), loop(i, 8, fill(j, j))),
    "kinds of loop": (fill(i), fill(i, kind=tir.ForKind.PARALLEL)),
    "annotations": (fill(i), fill(i).replace(annotations={"a": 1})),
    "types": (tir.const(1), tir.const(1, "int64")),
    "zeros": (tir.const(0.0), tir.const(-0.0)),
    "shapes": (allocate(T, NOTHING), allocate(buffer("T", (9,)), NOTHING)),
    "scopes": (allocate(T, NOTHING), allocate(buffer("T", scope="shared"), NOTHING)),
    "a missing else": (
        tir.IfThenElse(i < 1, NOTHING, None),
        tir.IfThenElse(i < 1, NOTHING, NOTHING),
    ),
}


@pytest.mark.parametrize("name", EQUAL)
def test_equal(name):
    a, b = EQUAL[name]
    assert ir.structural_equal(a, b) and ir.structural_equal(b, a)
    assert ir.structural_hash(a) == ir.structural_hash(b)


@pytest.mark.parametrize("name", DIFFERENT)
def test_different(name):
    a, b = DIFFERENT[name]
    assert not ir.structural_equal(a, b) and not ir.structural_equal(b, a)


def test_free_variables_pair_up_one_to_one():
    assert ir.structural_equal(i - j, j - i, map_free_vars=True)
    assert not ir.structural_equal(i - j, u - u, map_free_vars=True)


def test_different_programs_hash_apart():
    assert len({ir.structural_hash(generate(seed).func) for seed in range(50)}) == 50


def test_the_hash_is_the_same_in_another_process():
    func = generate(1).func
    code = "import pickle, sys, tensorir\n"
    code += "print(tensorir.ir.structural_hash(pickle.load(sys.stdin.buffer)))"
    other = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(func))
    assert int(other) == ir.structural_hash(func)


def test_pickling_keeps_what_objects_share():
    var, array, stmt = pickle.loads(pickle.dumps((i, A, fill(i))))
    assert stmt.loop_var is var and var is not i
    assert stmt.body.buffer is array


def test_pickling_keeps_constants_and_attributes():
    for constant in (tir.const(2**64 - 1, "uint64"), tir.const(-0.0), tir.StringImm("é\0")):
        assert pickle.loads(pickle.dumps(constant)) is constant
    func = tir.PrimFunc([], NOTHING, attrs={"nested": {"sizes": [1, 2]}})
    assert pickle.loads(pickle.dumps(IRModule({"f": func})))["f"].attrs == func.attrs


def test_renewed_definitions_can_stand_inside_the_old_ones():
    whole = tir.BufferRegion(A, [ir.Range(8)])
    views = [buffer("own"), buffer("alias", data=A.data)]
    inner = block([], fill(i), match_buffers=[tir.MatchBufferRegion(view, whole) for view in views])
    renewed = traverse.renew_definitions(inner)
    ir.assert_structural_equal(tir.PrimFunc([A], renewed), tir.PrimFunc([A], inner))
    verify(tir.PrimFunc([A], inner.replace(block=inner.block.replace(body=renewed))))
    assert not traverse.uses_any(renewed, {i, views[0].data})
