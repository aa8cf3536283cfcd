"""Nests that are no stage. Plain loops become one where they can, or take what is legal."""

from tensorir._core.analysis.costs import is_scheduled, step_count
from tensorir.autoscheduler.stages import SYMBOLIC_EXTENT, Pipeline, estimate, is_too_deep
from tensorir.tir.schedule import LoopRV

_PARALLEL_STEPS = 4 * 8192
_PARALLEL_LEVELS = 4  # a parallel loop deeper than this would start the pool too often
_SHORTEST_VECTOR = 4


def schedule_loose_loops(pipeline: Pipeline) -> None:
    loose: set[object] = set()
    for nest in list(pipeline.sch.state.nests):
        if not (pipeline.stage_in(nest) or is_scheduled(nest.stmt) or is_too_deep(nest)):
            loose.update(nest.paths)
    sch = pipeline.sch
    for handle in sch.get_child_loops(sch.state.root_name) if loose else ():
        if handle.var not in loose:
            continue
        is_lifted = pipeline.attempt(sch.lift_block, handle)
        if not is_lifted or not pipeline.stage_in(sch.state.site(handle.var).nest):
            _schedule(pipeline, handle)


def _schedule(pipeline: Pipeline, outermost: LoopRV) -> None:
    """The outermost loop that can be is parallel, and the innermost ones are vectorised."""
    sch = pipeline.sch
    pending = [(outermost, _PARALLEL_LEVELS if pipeline.target.cores > 1 else 0)]
    while pending:
        handle, levels = pending.pop()
        loop = sch.get(handle)
        may_share = levels > 0 and step_count(loop, SYMBOLIC_EXTENT) >= _PARALLEL_STEPS
        if children := sch.get_child_loops(handle):
            tries = may_share and estimate(loop.extent) > 1
            is_shared = tries and pipeline.attempt(sch.parallel, handle)
            pending += [(child, 0 if is_shared else levels - 1) for child in children]
        elif estimate(loop.extent) >= _SHORTEST_VECTOR:
            _schedule_innermost(pipeline, handle, may_share and levels == _PARALLEL_LEVELS)


def _schedule_innermost(pipeline: Pipeline, handle: LoopRV, may_share: bool) -> None:
    sch = pipeline.sch
    if not pipeline.attempt(sch.vectorize, handle):
        pipeline.attempt(sch.vectorize_reduction, handle)
    elif may_share and not sch.get(handle).extent.is_data and not sch.get(handle).min.is_data:
        pieces, piece = sch.split(handle, [None, _PARALLEL_STEPS // 2])
        pipeline.attempt(sch.vectorize, piece)
        pipeline.attempt(sch.parallel, pieces)
