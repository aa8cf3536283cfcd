"""Contractions: reductions in which one operand is shared by rows and another by columns.

A tile of rows by vectors stays in registers while the reduction runs. The column operand is read
again for each tile of rows, so a panel of it is packed where that pays, and stays in the L2 cache.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

from tensorir._core.ir.nodes import BufferLoad, Var
from tensorir.autoscheduler.nests import schedule_map
from tensorir.autoscheduler.stages import Axis, Pipeline, Stage, is_step
from tensorir.tir.schedule import LoopRV

_MAX_ROWS = 8  # each is a stream of loads, and more would evict each other from the L1 cache
_FMA_LATENCY = 4
_TILES_THAT_PAY_FOR_PACKING = 4


@dataclass(frozen=True, eq=False)
class Contraction:
    stage: Stage
    row: Var
    column: Var
    panels: list[BufferLoad]  # the operands that move with the column and not with the row

    def register_tile(self, pipeline: Pipeline) -> tuple[int, int]:
        """Rows and columns."""
        stage, target, pick = self.stage, pipeline.target, pipeline.choices.pick
        vectors = math.ceil(stage.extent(self.column) / stage.lanes)
        spare = min(stage.operations - 1, 4) if target.has_fma else 2
        registers = target.vector_registers - spare
        height, width = _best_tile(stage.extent(self.row), vectors, registers)
        chosen = pick(f"{stage.name}.vectors", width, range(1, min(vectors, 6) + 1))
        most = max(min(registers // chosen - 1, stage.extent(self.row)), 1)
        height = height if chosen == width else min(most, _MAX_ROWS)
        heights = range(most, most // 2, -1)
        return pick(f"{stage.name}.rows", height, heights), chosen * stage.lanes

    def panel_bytes(self, columns: int) -> int:
        depth = self.stage.size(self.stage.reducing)
        return sum(load.dtype.itemsize for load in self.panels) * depth * columns


@lru_cache(maxsize=1024)
def _best_tile(rows: int, vectors: int, registers: int) -> tuple[int, int]:
    """The tile with the fewest cycles for a step of the reduction, edges included."""

    def cycles(height: int, width: int) -> float:
        # Two multiply-adds a cycle; loads are nearly free, but their traffic breaks ties.
        loads = height + 1.5 * width
        return (
            max(height * width / 2, loads / 2, _FMA_LATENCY) + loads / 16 if height * width else 0
        )

    def total(tile: tuple[int, int]) -> float:
        height, width = tile
        return sum(
            row_count * vector_count * cycles(tile_rows, tile_vectors)
            for row_count, tile_rows in ((rows // height, height), (1, rows % height))
            for vector_count, tile_vectors in ((vectors // width, width), (1, vectors % width))
        ) * (1 + 0.01 * (bool(rows % height) + bool(vectors % width)))  # an edge is more code

    return min(
        (
            (height, width)
            for width in range(1, min(vectors, 4) + 1)
            for height in range(1, min(rows, _MAX_ROWS) + 1)
            if height * width + width <= registers
        ),
        key=total,
    )


def as_contraction(stage: Stage) -> Contraction | None:
    column = stage.vector_axis if stage.reducing and len(stage.loads) > 1 else None
    if column is None or len(stage.stores) > 1:
        return None
    streams = [
        load for load in stage.loads if any(stage.moves_with(load, var) for var in stage.reducing)
    ]
    best = None
    for row in stage.spatial:
        panels = [
            x for x in streams if stage.moves_with(x, column) and not stage.moves_with(x, row)
        ]
        has_scalars = any(
            stage.moves_with(x, row) and not stage.moves_with(x, column) for x in streams
        )
        if panels and has_scalars and (best is None or stage.extent(row) >= stage.extent(best.row)):
            best = Contraction(stage, row, column, panels)
    return None if best is None or _is_dot_products(best) else best


def _is_dot_products(contraction: Contraction) -> bool:
    """With both operands along the reduction, and a tiny side, packing would be most of the work."""
    stage = contraction.stage
    depth = stage.reducing[-1]
    is_tiny = stage.extent(contraction.row) <= 4 or stage.extent(contraction.column) <= 4
    return (
        is_tiny
        and stage.is_associative
        and stage.extent(depth) >= 2 * stage.lanes
        and all(is_step(stage.step(load, depth), 0, 1) for load in stage.loads)
    )


# ---- Packing


def add_packing_stages(pipeline: Pipeline) -> None:
    for stage in pipeline.stages():
        contraction = as_contraction(stage)
        for load in contraction.panels if contraction else ():
            assert contraction is not None
            if _should_pack(pipeline, contraction, load):
                _add_pack(pipeline, contraction, load)


def _should_pack(pipeline: Pipeline, contraction: Contraction, load: BufferLoad) -> bool:
    stage, target = contraction.stage, pipeline.target
    is_plain = all(isinstance(index, Var) or index.depth == 1 for index in load.indices)
    if not is_plain or [other.buffer for other in stage.loads].count(load.buffer) > 1:
        return False
    if not is_step(stage.step(load, contraction.column), 1):
        return True
    rows, columns = contraction.register_tile(pipeline)
    is_scattered = stage.extent(contraction.column) > columns
    return pipeline.choices.whether(
        f"{stage.name}.packs.{load.buffer.name}",
        is_scattered
        and stage.extent(contraction.row) >= _TILES_THAT_PAY_FOR_PACKING * rows
        and contraction.panel_bytes(stage.extent(contraction.column)) > target.l1_bytes,
    )


def _add_pack(pipeline: Pipeline, contraction: Contraction, load: BufferLoad) -> None:
    sch, name = pipeline.sch, contraction.stage.name
    buffers = [region.buffer for region in sch.get(name).reads]
    pack = sch.cache_read(name, buffers.index(load.buffer), "local")
    pipeline.packs[pack.name] = name
    order = sorted(range(len(load.indices)), key=lambda i: load.indices[i] is contraction.column)
    if order != sorted(order):
        sch.transform_layout(pack, ("write", 0), lambda *indices: [indices[i] for i in order])


# ---- Loops


def schedule_contraction(
    pipeline: Pipeline, contraction: Contraction, axes: list[Axis], tile_loop: LoopRV | None
) -> None:
    """Schedules the stage's own loops. `tile_loop` is the innermost loop around them."""
    stage, sch, target = contraction.stage, pipeline.sch, pipeline.target
    height, width = contraction.register_tile(pipeline)
    by_var = {axis.var: axis for axis in axes}
    depth = [by_var.pop(var) for var in stage.reducing if var in by_var]
    row, column = by_var.pop(contraction.row, None), by_var.pop(contraction.column, None)
    outer = [axis.loop for axis in by_var.values()]
    row_tiles: list[LoopRV] = []
    if column is not None:
        panels, column = pipeline.cut(column, width)
        outer += panels
    slices = math.ceil(contraction.panel_bytes(width) / (target.l2_bytes // 2))
    slices = pipeline.choices.pick(f"{stage.name}.slices", slices, (1, 2 * slices, 4 * slices))
    if depth and (slices > 1 or not depth[0].is_static):
        per_step = contraction.panel_bytes(width) // depth[0].extent
        size = max(target.l2_bytes // 2 // per_step, 1)
        if depth[0].is_static:
            size = math.ceil(depth[0].extent / slices)
        blocks, depth[0] = pipeline.cut(depth[0], size)
        outer += blocks
    if row is not None:
        row_tiles, row = pipeline.cut(row, height)
    tile = [axis.loop for axis in (row, column) if axis is not None]
    pipeline.order(*outer, *row_tiles, *(axis.loop for axis in depth), *tile)

    home = outer[-1] if outer else tile_loop
    for name in [pack for pack, user in pipeline.packs.items() if user == stage.name]:
        pack = pipeline.pack_stages[name]
        if home is not None:
            pipeline.attempt(sch.compute_at, name, home, True)
        schedule_map(pipeline, pack, pipeline.axes(pack))
    if row is not None:
        sch.unroll(row.loop)
    if column is not None:
        pipeline.attempt(sch.vectorize, column.loop)
