"""The loops of one stage within a tile: which is vectorised, and what stays in registers."""

import math

from tensorir._core.ir.nodes import Var
from tensorir.autoscheduler.stages import Access, Axis, Pipeline, Stage, is_step, load_cost

_COMBINING_LANES = 12  # instructions, to make one result of a vector of sums
_UNROLLED_WINDOW = 25
_ACCUMULATOR_VECTORS = 8
_STREAMED_BYTES = 4096  # of each row, where columns are reduced


def collapsed(pipeline: Pipeline, stage: Stage, axes: list[Axis]) -> list[Axis]:
    """Fuses neighbouring axes wherever every access runs straight on across them."""
    result = axes[-1:]
    for outer in reversed(axes[:-1]):
        inner = result[0]
        top = inner.var if inner.outermost is None else inner.outermost
        accesses: list[Access] = [*stage.stores, *stage.loads]
        if (
            all(stage.runs_on(access, outer.var, top) for access in accesses)
            and inner.is_whole
            and not stage.has_branches
            and pipeline.are_adjacent(outer, inner)
        ):
            result[0] = pipeline.join(outer, inner)
        else:
            result.insert(0, outer)
    return result


def square_side(stage: Stage) -> int:
    """Of the squares that a transpose turns. LLVM takes seconds over a larger one."""
    return min(stage.lanes, 16)


def crossing_axis(stage: Stage) -> Var | None:
    """The axis along which an input is contiguous, if it is not along the output's."""
    along = stage.vector_axis
    if along is None or stage.reducing or stage.extent(along) < square_side(stage) // 2:
        return None
    for load in stage.loads:
        step = stage.step(load, along)
        if step is not None and load_cost(step, stage.lanes) >= 2 * stage.lanes:
            for var in stage.spatial:
                if is_step(stage.step(load, var), 1):
                    return var
    return None


def row_axis(stage: Stage) -> Var | None:
    """The reduction axis to vectorise, if that beats vectorising across results."""
    if not stage.reducing or not stage.is_associative:
        return None

    best = min(reversed(stage.reducing), key=lambda var: _cost_along(stage, var))
    combining = _COMBINING_LANES * stage.lanes / stage.size(stage.reducing)
    across = stage.vector_axis
    # A near tie goes to the row, whose many accumulators round less.
    if across is None or _cost_along(stage, best) + combining < 1.05 * _cost_along(stage, across):
        return best
    return None


def _cost_along(stage: Stage, var: Var) -> float:
    """Instructions for a vector's worth of points, if the lanes run along this axis."""
    loads = sum(load_cost(stage.step(load, var), stage.lanes) for load in stage.loads)
    idle = math.ceil(stage.extent(var) / stage.lanes) * stage.lanes / stage.extent(var)
    return (loads + stage.operations) * idle


def schedule_map(pipeline: Pipeline, stage: Stage, axes: list[Axis]) -> None:
    """A stage without a reduction."""
    axes = sorted(axes, key=lambda axis: axis.var is stage.vector_axis)
    if not axes or not pipeline.order(*(axis.loop for axis in axes)):
        return
    *others, along = collapsed(pipeline, stage, axes)
    crossing = crossing_axis(stage)
    across = next(
        (a for a in others if a.var is crossing and a.extent >= square_side(stage) // 2), None
    )
    others = [axis for axis in others if axis is not across]
    loops = [axis.loop for axis in others]
    if across is not None:
        # A square that is read by rows and written by columns, and turned in registers.
        rows, across = pipeline.cut(across, square_side(stage))
        columns, along = pipeline.cut(along, square_side(stage))
        pipeline.order(*loops, *columns, *rows, across.loop, along.loop)
        pipeline.sch.unroll(across.loop)
    elif others and along.extent <= stage.lanes // 4:
        is_dense = stage.runs_on(stage.stores[0], others[-1].var, along.var)
        if (
            is_dense
            and along.is_static
            and along.is_whole
            and pipeline.are_adjacent(others[-1], along)
        ):
            along = pipeline.join(others[-1], along)  # gathering beats lanes that stand idle
    pipeline.attempt(pipeline.sch.vectorize, along.loop)


def schedule_reduction(pipeline: Pipeline, stage: Stage, axes: list[Axis]) -> None:
    reducing = set(stage.reducing)
    results = [axis for axis in axes if axis.var not in reducing]
    depth = [axis for axis in axes if axis.var in reducing]
    row = row_axis(stage)
    if row is not None:
        if depth[-1].var is row:
            depth = collapsed(pipeline, stage, depth)
        depth.sort(key=lambda axis: axis.var is row)
        results.sort(key=lambda axis: -_bytes_along(stage, axis.var))
        pipeline.order(*(axis.loop for axis in results + depth))
        pipeline.attempt(pipeline.sch.vectorize_reduction, depth[-1].loop)
        return
    results.sort(key=lambda axis: axis.var is stage.vector_axis)
    if not results:
        return
    along = results.pop()
    pieces, along = pipeline.cut(along, column_width(stage))
    loops = [*(axis.loop for axis in results), *pieces, *(axis.loop for axis in depth)]
    if not pipeline.order(*loops, along.loop):
        return
    pipeline.attempt(pipeline.sch.vectorize, along.loop)
    if _is_window(stage):
        for axis in depth:
            pipeline.sch.unroll(axis.loop)


def _is_window(stage: Stage) -> bool:
    return all(map(stage.is_static, stage.reducing)) and (
        stage.size(stage.reducing) * max(stage.operations // 2, 1) <= _UNROLLED_WINDOW
    )


def column_width(stage: Stage) -> int:
    """How many results are reduced side by side."""
    if _is_window(stage):
        return 2 * stage.lanes
    row_bytes = stage.size(stage.spatial[-1:]) * stage.outputs[0].dtype.itemsize
    if row_bytes * stage.size(stage.reducing) > stage.target.l2_bytes and row_bytes > 1024:
        # Long runs of each row keep the prefetcher going, and the sums stay in the L1 cache.
        return _STREAMED_BYTES // stage.outputs[0].dtype.itemsize
    return _ACCUMULATOR_VECTORS * stage.lanes // len(stage.outputs)


def _bytes_along(stage: Stage, var: Var) -> int:
    """How much new input the axis goes through: the one with most is best outermost."""
    return stage.extent(var) * sum(stage.moves_with(load, var) for load in stage.loads)
