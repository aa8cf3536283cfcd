"""Long reductions are summed in pieces: for accuracy, and so that threads can share them.

The pieces depend on the extents alone, so the result has the same bits with any number of threads.
"""

from tensorir._core.ir.nodes import Add
from tensorir.autoscheduler.contraction import as_contraction
from tensorir.autoscheduler.nests import collapsed, row_axis
from tensorir.autoscheduler.stages import Pipeline, Stage

# Each accumulator adds about this many values, which keeps a float32 sum within 1e-5.
_RUN = 128
_ACCUMULATORS_IN_A_ROW = 64
_FEW_RESULTS = 16
_ONE_TILE = 64 * 64
_CONTRACTION_PIECE = 2048


def factor_long_reductions(pipeline: Pipeline) -> None:
    for stage in pipeline.stages():
        if not stage.reducing or not stage.is_associative:
            continue
        if not as_contraction(stage):
            while _factor(pipeline, stage) and all(map(stage.is_static, stage.reducing)):
                stage = pipeline.stage(stage.name)
        elif _is_all_depth(stage) and stage.name not in pipeline.packs.values():
            _cut_into(pipeline, stage, _CONTRACTION_PIECE, position=0)


def _is_all_depth(stage: Stage) -> bool:
    """Whether a contraction has too few results to share among threads, and much to sum."""
    return (
        all(map(stage.is_static, stage.extents))
        and stage.size(stage.spatial) <= _ONE_TILE
        and stage.size(stage.reducing) >= 8 * _CONTRACTION_PIECE
    )


def _factor(pipeline: Pipeline, stage: Stage) -> bool:
    value = stage.stores[0].value
    rounds = isinstance(value, Add) and value.dtype.is_float
    if not stage.reducing or not (rounds or stage.size(stage.spatial) < _FEW_RESULTS):
        return False
    is_row = row_axis(stage) is not None
    is_static = all(map(stage.is_static, stage.reducing))
    # A symbolic extent is factored only once, so its pieces are longer.
    piece = _RUN * (_ACCUMULATORS_IN_A_ROW if is_row else 2 if is_static else 8)
    if is_static and stage.size(stage.reducing) <= 4 * piece:
        return False
    return _cut_into(pipeline, stage, piece, len(stage.stores[0].indices) if is_row else 0)


def _cut_into(pipeline: Pipeline, stage: Stage, piece: int, position: int) -> bool:
    axes = [axis for axis in pipeline.axes(stage) if axis.var in set(stage.reducing)]
    axes = collapsed(pipeline, stage, axes)
    # Cut the outermost axis that holds more than a piece, and factor all that is outside the cut.
    inside = 1
    while len(axes) > 1 and axes[-1].is_static and inside * axes[-1].extent <= piece:
        inside *= axes.pop().extent
    pieces, _ = pipeline.cut(axes[-1], max(piece // inside, 2))
    outside = [axis.loop for axis in axes[:-1]] + pieces
    return bool(outside) and pipeline.attempt(
        pipeline.sch.rfactor, pipeline.fuse(outside), position
    )
