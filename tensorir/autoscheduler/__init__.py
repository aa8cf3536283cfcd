"""Chooses a schedule from a function's structure and a description of the target.

It only calls the public primitives, so it can be slow but never wrong.
"""

from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import PrimFunc
from tensorir.autoscheduler.choices import Choices
from tensorir.autoscheduler.factoring import factor_long_reductions
from tensorir.autoscheduler.fusion import form_groups
from tensorir.autoscheduler.inlining import inline_permutations, inline_stages
from tensorir.autoscheduler.loose import schedule_loose_loops
from tensorir.autoscheduler.panels import lay_out_contractions
from tensorir.autoscheduler.stages import Pipeline
from tensorir.autoscheduler.tiling import schedule_group
from tensorir.target import Target, TargetLike
from tensorir.tir.schedule import Schedule

__all__ = ["Choices", "autoschedule", "scheduled"]


def autoschedule(
    func: PrimFunc | IRModule, target: TargetLike = "llvm", choices: Choices | None = None
) -> Schedule:
    """The schedule that `build` would choose, to print, change and build.

    A nest that has a parallel, vectorized, unrolled or bound loop is left as it is.
    """
    sch = Schedule(func)
    names = list(sch.mod)
    for name in names:
        if len(names) > 1:
            sch.work_on(name)
        _apply(sch, Target.of(target), choices or Choices())
    return sch


def scheduled(func: PrimFunc, target: Target, choices: Choices | None = None) -> PrimFunc:
    """The same as a pass, on a function that has been verified."""
    sch = Schedule(func, enable_check=False)
    _apply(sch, target, choices or Choices())
    return sch.state.func


def _apply(sch: Schedule, target: Target, choices: Choices) -> None:
    pipeline = Pipeline(sch, target, choices)
    schedule_loose_loops(pipeline)
    inline_permutations(pipeline)
    lay_out_contractions(pipeline)  # before inlining, so that a prologue lands in the copy
    inline_stages(pipeline)
    factor_long_reductions(pipeline)
    for group in form_groups(pipeline):
        schedule_group(pipeline, group)
