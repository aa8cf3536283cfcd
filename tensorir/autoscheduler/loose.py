"""Nests that are no stage, such as a script's plain loops: what the dependences allow is taken."""

from tensorir._core.analysis.costs import is_scheduled, step_count
from tensorir.autoscheduler.fusion import PARALLEL_CYCLES
from tensorir.autoscheduler.stages import SYMBOLIC_EXTENT, Pipeline, estimate
from tensorir.tir.schedule import LoopRV

_CYCLES_PER_STEP = 0.5
_SHORTEST_VECTOR = 4
_LONG_RUN = 1 << 16


def schedule_loose_loops(pipeline: Pipeline) -> None:
    loose: set[object] = set()
    for nest in list(pipeline.sch.state.nests):
        if not pipeline.stage_in(nest) and not is_scheduled(nest.stmt):
            loose.update(nest.paths)
    for handle in pipeline.sch.get_child_loops(pipeline.sch.state.root_name) if loose else ():
        if handle.var in loose:
            _schedule(pipeline, handle, may_share=pipeline.target.cores > 1)


def _schedule(pipeline: Pipeline, handle: LoopRV, may_share: bool) -> None:
    """The outermost loop that can be is parallel, and the innermost ones are vectorised."""
    sch = pipeline.sch
    loop = sch.get(handle)
    cycles = step_count(loop, SYMBOLIC_EXTENT) * _CYCLES_PER_STEP
    may_share = may_share and cycles >= PARALLEL_CYCLES
    children = sch.get_child_loops(handle)
    if children:
        is_shared = (
            may_share and estimate(loop.extent) > 1 and pipeline.attempt(sch.parallel, handle)
        )
        for child in children:
            _schedule(pipeline, child, may_share and not is_shared)
    elif estimate(loop.extent) < _SHORTEST_VECTOR:
        return
    elif not pipeline.attempt(sch.vectorize, handle):
        pipeline.attempt(sch.vectorize_reduction, handle)
    elif may_share and estimate(loop.extent) >= _LONG_RUN:
        pieces, piece = sch.split(handle, [None, _LONG_RUN // 4])
        pipeline.attempt(sch.vectorize, piece)
        pipeline.attempt(sch.parallel, pieces)
