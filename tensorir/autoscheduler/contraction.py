"""Contractions: reductions in which one operand is shared by rows and another by columns.

A tile of rows by vectors stays in registers while the reduction runs. The column operand is read
again for each tile of rows, so a panel of it is packed where that pays, and stays in the L2 cache.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

from tensorir._core.ir.nodes import BufferLoad, IntImm, Var
from tensorir.autoscheduler.choices import Choices
from tensorir.autoscheduler.stages import Stage, is_step, load_cost

_MAX_STREAMS = 8  # rows far apart in memory would evict each other from the L1 cache past this
_MAX_ROWS = 14
_FMA_LATENCY = 4
_TILES_THAT_PAY_FOR_PACKING = 4
_TURN_CYCLES = 0.4  # to transpose an element


@dataclass(frozen=True, eq=False)
class Contraction:
    stage: Stage
    row: Var
    column: Var
    panels: list[BufferLoad]  # the operands that move with the column and not with the row
    scalars: list[BufferLoad]  # and the other way round

    @cached_property
    def reusing(self) -> list[Var]:
        """The axes along which the panels stay the same. The row is one."""
        moves = self.stage.moves_with
        return [var for var in self.stage.spatial if not any(moves(x, var) for x in self.panels)]

    def panel_bytes(self, columns: int) -> int:
        depth = self.stage.size(self.stage.reducing)
        return sum(load.dtype.itemsize for load in self.panels) * depth * columns

    def can_pack(self, load: BufferLoad) -> bool:
        return all(isinstance(index, Var | IntImm) for index in load.indices)

    def should_pack(self, load: BufferLoad) -> bool:
        stage = self.stage
        if not is_step(stage.step(load, self.column), 1):
            return True
        height, width = self._best[1]
        steps = [stage.step(load, var) for var in stage.reducing]
        is_compact = any(is_step(step, *range(1, width * stage.lanes + 1)) for step in steps)
        size = stage.points // stage.size(self.reusing) * load.dtype.itemsize
        return (
            not is_compact
            and stage.size(self.reusing) >= _TILES_THAT_PAY_FOR_PACKING * height
            and size > stage.target.l1_bytes
        )

    def register_tile(self, choices: Choices) -> tuple[int, int]:
        """Rows and columns."""
        stage = self.stage
        height, width = self._best[1]
        chosen = choices.pick(f"{stage.name}.vectors", width, range(1, min(self._vectors, 6) + 1))
        most = max(min(self._registers // chosen - 1, stage.extent(self.row)), 1)
        height = height if chosen == width else min(most, self._max_rows)
        heights = range(most, most // 2, -1)
        return choices.pick(f"{stage.name}.rows", height, heights), chosen * stage.lanes

    @cached_property
    def cycles(self) -> float:
        """With these axes for row and column, and all the transposing that this takes."""
        stage = self.stage
        steps = stage.points / stage.extent(self.row) / stage.extent(self.column)
        turned = sum(
            stage.points // stage.size(self.reusing)
            for load in self.panels
            if self.can_pack(load) and not is_step(stage.step(load, self.column), 1)
        )
        if self.column is not stage.vector_axis:
            turned += stage.size(stage.spatial)
        return self._best[0] * steps + turned * _TURN_CYCLES

    @property
    def _vectors(self) -> int:
        return math.ceil(self.stage.extent(self.column) / self.stage.lanes)

    @property
    def _registers(self) -> int:
        target = self.stage.target
        return target.vector_registers - (
            min(self.stage.operations - 1, 4) if target.has_fma else 2
        )

    @property
    def _max_rows(self) -> int:
        are_near = all(is_step(self.stage.step(x, self.row), 1, 2) for x in self.scalars)
        return _MAX_ROWS if are_near else _MAX_STREAMS

    @cached_property
    def _best(self) -> tuple[float, tuple[int, int]]:
        # What cannot be packed is read as it lies, and so are rows that end within a vector.
        stage = self.stage
        is_ragged = stage.extent(self.column) % stage.lanes != 0 and self._vectors <= 4
        loads = sum(
            1 + is_ragged
            if self.can_pack(x)
            else 1 + load_cost(stage.step(x, self.column), stage.lanes)
            for x in self.panels
        )
        rows = stage.extent(self.row)
        return _best_tile(rows, self._vectors, self._registers, self._max_rows, loads)


@lru_cache(maxsize=1024)
def _best_tile(
    rows: int, vectors: int, registers: int, max_rows: int, loads_per_vector: int
) -> tuple[float, tuple[int, int]]:
    """The fewest cycles for a step of the reduction, edges included, and the tile that has them."""

    def cycles(height: int, width: int) -> float:
        # A cycle fits two multiply-adds and two loads. Less traffic breaks ties.
        loads = height + 1.5 * width * loads_per_vector
        return max(height * width / 2, loads / 2, _FMA_LATENCY) + loads / 8 if height * width else 0

    def total(height: int, width: int) -> float:
        return sum(
            row_count * vector_count * cycles(tile_rows, tile_vectors)
            for row_count, tile_rows in ((rows // height, height), (1, rows % height))
            for vector_count, tile_vectors in ((vectors // width, width), (1, vectors % width))
        ) * (1 + 0.025 * (bool(rows % height) + bool(vectors % width)))  # an edge is more code

    return min(
        (total(height, width), (height, width))
        for width in range(1, min(vectors, 4) + 1)
        for height in range(1, min(rows, max_rows) + 1)
        if height * width + width <= registers
    )


def orientations(stage: Stage, columns: list[Var]) -> list[Contraction]:
    """Each way to see the stage as a contraction with one of these for its column."""
    if not stage.reducing or len(stage.loads) < 2 or len(stage.stores) > 1:
        return []
    moves = stage.moves_with
    streams = [load for load in stage.loads if any(moves(load, var) for var in stage.reducing)]
    found = []
    for column in columns:
        for row in reversed(stage.spatial):
            panels = [load for load in streams if moves(load, column) and not moves(load, row)]
            scalars = [load for load in streams if moves(load, row) and not moves(load, column)]
            if panels and scalars:
                found.append(Contraction(stage, row, column, panels, scalars))
    return found


def as_contraction(stage: Stage) -> Contraction | None:
    """The stage as a contraction whose columns are contiguous in its result."""
    if "contraction" not in stage.notes:
        found = orientations(stage, [] if stage.vector_axis is None else [stage.vector_axis])
        best = min(found, key=lambda contraction: contraction.cycles, default=None)
        stage.notes["contraction"] = None if best is None or _is_dot_products(best) else best
    return stage.notes["contraction"]


def _is_dot_products(contraction: Contraction) -> bool:
    """With both operands along the reduction and a tiny side, packing would be most of the work."""
    stage = contraction.stage
    depth = stage.reducing[-1]
    return (
        min(stage.size(contraction.reusing), stage.extent(contraction.column)) <= 4
        and stage.is_associative
        and stage.extent(depth) >= 2 * stage.lanes
        and all(is_step(stage.step(load, depth), 0, 1) for load in stage.loads)
    )
