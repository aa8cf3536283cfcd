"""Generated programs keep their meaning through each pass, and in machine code.

TENSORIR_FUZZ_EXAMPLES sets how many go to machine code. The slower tests take a fifth as many.
"""

import os
from collections.abc import Callable
from random import Random

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, assume, given, seed, settings, strategies

import tensorir
from tensorir import TensorIRError, tir
from tensorir._core.ir.traverse import find
from tensorir.interpreter import UninitializedReadError
from tensorir.target import Target
from tensorir.tir import transform
from tensorir.tir.analysis import verify
from tensorir.tir.stmt_functor import ir_transform, post_order_visit
from tensorir.transform import PassContext
from tests.support.guard_pages import between_guards
from tests.support.programs import Program, programs
from tests.support.scripts import assert_round_trips

EXAMPLES = int(os.environ.get("TENSORIR_FUZZ_EXAMPLES", 180))
TARGETS = ("llvm", "llvm -mcpu=haswell", "llvm -mcpu=x86-64")
SCHEDULES = ("auto", "none")

PASSES = [
    transform.LowerMatchBuffer(),
    transform.LowerOpaqueBlock(),
    transform.CompactBufferAllocation(),
    transform.FlattenBuffer(),
    transform.Simplify(),
    transform.IndexDataTypeNormalizer("int64"),
    transform.NarrowDataType(32),
    transform.NarrowDataType(8),
    transform.LoopPartition(),
    transform.VectorizeLoop(),
    transform.UnrollLoop(),
    transform.StorageRewrite(),
    transform.HoistIfThenElse(),
    transform.RemoveNoOp(),
    transform.CommonSubexprElim(),
]

pytestmark = pytest.mark.filterwarnings("ignore:the .* loop .* runs serially")


def fuzz(name: object, examples: int, test: Callable[..., None], *more) -> None:
    """Runs `test` on programs that depend only on `name`. A program names its own recipe."""
    options = settings(
        max_examples=examples,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    seed(repr(name))(options(given(programs(), *more)(test)))()


def compiled(step: Callable, program: Program, *options):
    """An access that fails whenever it runs is refused, even if these arguments never reach it."""
    try:
        return step(program.func, *options)
    except IndexError:
        is_empty = [np.size(argument) == 0 for argument in program.arguments]
        is_clamped = [bool(find(loop.extent, tir.Min)) for loop in find(program.func, tir.For)]
        assume(not any(is_empty + is_clamped))  # how a generated loop comes to be empty
        raise


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("target", TARGETS)
def test_machine_code_agrees_with_the_interpreter(target, schedule):
    if target != "llvm" and Target.of(target).why_not_runnable():
        pytest.skip(f"this CPU cannot run code for {target}")

    def test(program):
        kernel = compiled(tensorir.build, program, target, schedule)
        program.check(between_guards(kernel, at_end=True))
        program.check(between_guards(kernel, at_end=False))

    fuzz((target, schedule), -(-EXAMPLES // len(TARGETS) // len(SCHEDULES)), test)


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_each_stage_is_legal_means_the_same_and_round_trips(schedule):
    def test(program):
        with PassContext(record=True, verify=True) as context:
            verify(compiled(tensorir.lower, program, "llvm", schedule), "lowered")
        for run in context.runs:
            if run.after is not run.before:
                program.check_rewrite(run.after)
                assert_round_trips(run.after)

    fuzz(schedule, EXAMPLES // 10, test)


def test_the_passes_work_alone_and_in_any_order():
    def test(program, order):
        func = program.func
        for each in order:
            before, func = func, each(func)
            if func is not before:
                program.check_rewrite(func)
        program.check(between_guards(compiled(lambda _: tensorir.build(func), program)))

    orders = strategies.lists(strategies.sampled_from(PASSES), min_size=1, max_size=5)
    fuzz("passes", EXAMPLES // 5, test, orders)


def careless(func: tir.PrimFunc, rng: Random) -> tir.PrimFunc:
    """The function with some of its indices shifted, and some of its safeguards gone."""
    inits = []
    post_order_visit(func, lambda node: isinstance(node, tir.Block) and inits.append(node.init))

    def loosen(node):
        if isinstance(node, tir.Call):
            is_odd = node.op.name == "tir.bitwise_or"  # which is how a divisor is kept from zero
            return node.args[0] if is_odd and rng.random() < 0.5 else None
        # A reduction must go on updating the element that its init wrote.
        is_free = node.buffer.name.startswith("input") or not any(inits)
        if not node.indices or not is_free or rng.random() < 0.7:
            return None
        indices, axis = list(node.indices), rng.randrange(len(node.indices))
        is_clamped = isinstance(indices[axis], tir.FloorMod | tir.Min | tir.Max)
        indices[axis] = indices[axis].a if is_clamped else indices[axis] + rng.choice((-1, 1))
        return node.replace(indices=indices)

    return ir_transform(func, None, loosen, ["tir.BufferLoad", "tir.BufferStore", "tir.Call"])


def test_a_careless_program_raises_or_is_right_and_never_crashes():
    caught = []

    def test(original):
        func = careless(original.func, Random(original.recipe))
        program = Program(func, original.arguments, original.approximate, original.recipe)
        try:
            kernel = tensorir.build(func)
        except (IndexError, ValueError) as error:
            assert "out of bounds" in str(error) or "conflict" in str(error)
            return
        try:
            program.expected  # noqa: B018
        except (IndexError, ZeroDivisionError, UninitializedReadError):
            for at_end in (True, False):
                try:
                    program.run(between_guards(kernel, at_end))
                except TensorIRError as error:  # one whose value is unused may be dropped
                    caught.append(type(error))
        else:
            program.check(between_guards(kernel))

    fuzz("careless", max(EXAMPLES // 5, 80), test)
    assert any(issubclass(kind, IndexError) for kind in caught)
