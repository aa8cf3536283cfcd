"""Nests that are no stage, such as a script's plain loops: what the dependences allow is taken."""

from tensorir._core.analysis.costs import is_scheduled, step_count
from tensorir._core.ir.nodes import For, Var
from tensorir._core.ir.traverse import find
from tensorir.autoscheduler.fusion import PARALLEL_CYCLES
from tensorir.autoscheduler.stages import SYMBOLIC_EXTENT, Pipeline, estimate
from tensorir.tir.schedule import LoopRV

_CYCLES_PER_STEP = 0.5


def schedule_loose_loops(pipeline: Pipeline) -> None:
    sch = pipeline.sch
    for nest in list(sch.state.nests):
        if pipeline.stage_in(nest) or is_scheduled(nest.stmt):
            continue
        keys = [key for key in nest.paths if isinstance(key, Var)]
        handles = {key: pipeline.handle(key) for key in keys}
        parallel: set[Var] = set()
        for key, path in ((key, nest.paths[key]) for key in keys):
            loop = path[-1]
            if not find(loop.body, For):
                _vectorize(pipeline, handles[key], loop)
            elif parallel.isdisjoint(node.loop_var for node in path if isinstance(node, For)):
                is_long = step_count(loop, SYMBOLIC_EXTENT) * _CYCLES_PER_STEP >= PARALLEL_CYCLES
                if is_long and estimate(loop.extent) > 1 and pipeline.target.cores > 1:
                    if pipeline.attempt(sch.parallel, handles[key]):
                        parallel.add(key)


def _vectorize(pipeline: Pipeline, handle: LoopRV, loop: For) -> None:
    if estimate(loop.extent) >= 4:
        pipeline.attempt(pipeline.sch.vectorize, handle)
