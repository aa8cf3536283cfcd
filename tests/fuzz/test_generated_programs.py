"""The generator keeps its promises, and the core and the checks agree with it."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings

from tensorir import ir, tir
from tensorir._core.ir.kinds import KINDS
from tensorir._core.ir.traverse import post_order
from tensorir.tir.analysis import verify
from tensorir.tir.stmt_functor import ir_transform, renew_defs
from tests.support.programs import agree, generate, programs
from tests.support.programs_values import DTYPES


@given(programs())
@settings(max_examples=150, deadline=None, derandomize=True)
def test_a_program_is_legal_and_its_copies_do_the_same(program):
    verify(program.func)
    for copy in (pickle.loads(pickle.dumps(program.func)), renew_defs(program.func)):
        ir.assert_structural_equal(copy, program.func)
        assert ir.structural_hash(copy) == ir.structural_hash(program.func)
        program.check_rewrite(copy)


def test_a_seed_fixes_the_program_and_its_arguments():
    for seed in range(20):
        first, second = generate(seed), generate(seed)
        ir.assert_structural_equal(first.func, second.func)
        assert all(map(agree, first.arguments, second.arguments))


def test_programs_use_the_whole_language():
    nodes = [node for seed in range(400) for node in post_order(generate(seed).func)]
    left_out = {tir.ProducerLoad, tir.Reduce, tir.CommReducer, tir.AttrStmt, ir.GlobalVar}
    assert set(KINDS) - set(map(type, nodes)) == left_out | {ir.PrimType, ir.PointerType}
    assert {node.buffer.dtype for node in nodes if isinstance(node, tir.BufferStore)} == set(DTYPES)
    loops = {(node.kind, node.loop_var.dtype) for node in nodes if isinstance(node, tir.For)}
    assert len(loops) == 8  # in two widths, each kind that a CPU runs


def test_the_check_notices_a_wrong_rewrite():
    caught = 0
    for seed in range(100):
        program = generate(seed)
        wrong = ir_transform(
            program.func, None, lambda loop: loop.replace(extent=loop.extent - 1), ["tir.For"]
        )
        try:
            program.check_rewrite(wrong)
        except (AssertionError, ValueError):
            caught += 1
    assert caught > 60


@pytest.mark.parametrize(
    ("got", "wanted", "ulps", "agrees"),
    [
        (-0.0, 0.0, 0, True),
        (-np.nan, np.nan, 0, True),
        (1 + 2**-23, 1, 0, False),
        (1 + 2**-23, 1, 1, True),
        (1 + 2**-20, 1, 5, False),
        (3e38, np.inf, 5, False),
        (np.nan, 1, 5, False),
    ],
)
def test_floats_agree_only_within_the_tolerance(got, wanted, ulps, agrees):
    assert agree(np.float32(got), np.float32(wanted), ulps) == agrees
