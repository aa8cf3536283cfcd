"""The layouts, copies and loops that carry out a contraction."""

import math

from tensorir._core.ir.nodes import BufferLoad, Expr, Var
from tensorir._core.ir.traverse import find
from tensorir.autoscheduler.contraction import Contraction, as_contraction, orientations
from tensorir.autoscheduler.nests import schedule_map
from tensorir.autoscheduler.stages import Axis, Pipeline, Stage
from tensorir.tir.schedule import BlockRV, LoopRV

_WORTH_TURNING = 0.9  # the estimate is rough, so a near tie keeps the result's own layout


def lay_out_contractions(pipeline: Pipeline) -> None:
    for stage in pipeline.stages():
        if contraction := as_contraction(stage):
            _turn_if_cheaper(pipeline, contraction)
            contraction = as_contraction(pipeline.stage(stage.name))
        if contraction:
            _add_packs(pipeline, contraction)


def _make_last(
    pipeline: Pipeline, writer: BlockRV | str, indices: tuple[Expr, ...], axis: Var
) -> None:
    order = sorted(range(len(indices)), key=lambda position: indices[position] is axis)
    if order != sorted(order):
        pipeline.sch.transform_layout(writer, ("write", 0), lambda *old: [old[i] for i in order])


def _turn_if_cheaper(pipeline: Pipeline, contraction: Contraction) -> None:
    """A short or strided last axis wastes lanes, and another may fill them, as channels do."""
    stage = contraction.stage
    best = min(orientations(stage, stage.spatial), key=lambda other: other.cycles)
    turns = best.cycles < _WORTH_TURNING * contraction.cycles
    if best.column is contraction.column or not pipeline.choices.whether(
        f"{stage.name}.turned", turns
    ):
        return
    if pipeline.consumers(stage) is not None or pipeline.attempt(
        pipeline.sch.cache_write, stage.name, 0, "local"
    ):
        _make_last(pipeline, stage.name, stage.stores[0].indices, best.column)


def _add_packs(pipeline: Pipeline, contraction: Contraction) -> None:
    sch, name = pipeline.sch, contraction.stage.name
    for load in filter(contraction.can_pack, contraction.panels):
        choice = f"{name}.packs.{load.buffer.name}"
        if pipeline.choices.whether(choice, contraction.should_pack(load)):
            block = sch.get(name)
            buffers = [region.buffer for region in block.reads]
            reads = [read for read in find(block.body, BufferLoad) if read.buffer is load.buffer]
            position = [read is load for read in reads].index(True)
            pack = sch.cache_read(name, buffers.index(load.buffer), "local", occurrence=position)
            pipeline.packs[pack.name] = name
            _make_last(pipeline, pack, load.indices, contraction.column)


def schedule_contraction(
    pipeline: Pipeline,
    contraction: Contraction,
    axes: list[Axis],
    packs: list[Stage],
    tile_loop: LoopRV | None,
) -> None:
    """Schedules the stage's own loops. `tile_loop` is the innermost loop around them."""
    stage, sch = contraction.stage, pipeline.sch
    height, width = contraction.register_tile(pipeline.choices)
    by_var = {axis.var: axis for axis in axes}
    depth = [by_var.pop(var) for var in stage.reducing if var in by_var]
    row, column = by_var.pop(contraction.row, None), by_var.pop(contraction.column, None)
    reusing = [by_var.pop(var).loop for var in contraction.reusing if var in by_var]
    outer = [axis.loop for axis in by_var.values()]
    if column is not None:
        panels, column = pipeline.cut(column, width)
        outer += panels
    if depth:
        slices, depth[0] = pipeline.cut(
            depth[0], _slice_depth(pipeline, contraction, depth[0], width)
        )
        outer += slices
    if row is not None:
        row_tiles, row = pipeline.cut(row, height)
        reusing += row_tiles
    tile = [axis.loop for axis in (row, column) if axis is not None]
    pipeline.order(*outer, *reusing, *(axis.loop for axis in depth), *tile)

    home = outer[-1] if outer else tile_loop
    for pack in packs:
        if home is not None:
            pipeline.attempt(sch.compute_at, pack.name, home, True)
        schedule_map(pipeline, pack, pipeline.axes(pack))
    if row is not None:
        sch.unroll(row.loop)
    if column is not None:
        pipeline.attempt(sch.vectorize, column.loop)


def _slice_depth(pipeline: Pipeline, contraction: Contraction, axis: Axis, width: int) -> int:
    """How much of the outermost reduction axis makes a panel of half the L2 cache."""
    fitting = axis.extent * (pipeline.target.l2_bytes / 2) / contraction.panel_bytes(width)
    if not axis.is_static:
        return max(int(fitting), 1)
    slices = math.ceil(axis.extent / fitting)
    name = f"{contraction.stage.name}.slices"
    return math.ceil(axis.extent / pipeline.choices.pick(name, slices, (1, 2 * slices, 4 * slices)))
