"""Cuts a group into tiles that fit the cache, and shares the tiles among the cores."""

from __future__ import annotations

import math
from dataclasses import dataclass

from tensorir._core.ir.nodes import Var
from tensorir.autoscheduler.contraction import as_contraction
from tensorir.autoscheduler.fusion import PARALLEL_CYCLES, Group
from tensorir.autoscheduler.nests import (
    collapsed,
    column_width,
    crossing_axis,
    row_axis,
    schedule_map,
    schedule_reduction,
    square_side,
)
from tensorir.autoscheduler.panels import schedule_contraction
from tensorir.autoscheduler.stages import Axis, Pipeline, Stage
from tensorir.tir.schedule import LoopRV

_TASKS_PER_CORE = 8
_REPACKS = 2  # the rank of an axis whose tiles each pack the same panel again
_SLACK = 0.4  # a tile this much over its budget is not worth another cut
_HALO_SHARE = 8  # a tile is this many times its halo, or more
_VECTORS_IN_A_RUN = 16
_SYMBOLIC_RUN, _SYMBOLIC_ROWS = 8192, 16
_LIGHT, _LIGHT_RUN = 64, 8
_TURNED_SQUARES = 4  # along each side of a transposed tile


@dataclass
class Limits:
    """What the members ask of the tile's size along one axis."""

    unit: int = 1  # a multiple of this
    least: int = 1
    most: float = math.inf
    rank: int = 0  # axes of a lower rank are cut first

    def ask(self, unit: int, least: int, rank: int, most: float = math.inf) -> None:
        self.unit = math.lcm(self.unit, unit)
        self.least, self.rank = max(self.least, least), max(self.rank, rank)
        self.most = min(self.most, most)


def schedule_group(pipeline: Pipeline, group: Group) -> None:
    sch, root = pipeline.sch, group.root
    axes = pipeline.axes(root)
    if len(group.members) == 1 and not root.reducing:
        axes = collapsed(pipeline, root, axes)
    shared = set(group.shared)
    sizes = _tile_sizes(pipeline, group, [axis for axis in axes if axis.var in shared])
    outer: list[LoopRV] = []
    inner: list[Axis] = []
    for axis in axes:
        if sizes.get(axis.var) == 1:
            outer.append(axis.loop)
        elif axis.var in sizes:
            pieces, piece = pipeline.cut(axis, sizes[axis.var])
            outer += pieces
            inner.append(piece)
        else:
            inner.append(axis)
    if not pipeline.order(*outer, *(axis.loop for axis in inner)):
        return
    tile_loop = outer[-1] if outer else None
    producers = [member.stage for member in group.members.values()][1:]
    made_here = {buffer for stage in producers for buffer in stage.outputs}
    for stage in producers if tile_loop else ():
        if stage.name not in pipeline.packs or any(x.buffer in made_here for x in stage.loads):
            pipeline.attempt(sch.compute_at, stage.name, tile_loop, True)
    _schedule_stage(pipeline, group, root, inner, tile_loop)
    for stage in producers:
        if stage.name not in pipeline.packs:
            _schedule_stage(pipeline, group, stage, pipeline.axes(stage), tile_loop)
    if outer and pipeline.target.cores > 1 and _may_be_long(group):
        _share(pipeline, group, outer, math.prod(sizes.values()))


def _schedule_stage(
    pipeline: Pipeline, group: Group, stage: Stage, axes: list[Axis], tile_loop: LoopRV | None
) -> None:
    if contraction := as_contraction(stage):
        packs = [m.stage for n, m in group.members.items() if pipeline.packs.get(n) == stage.name]
        schedule_contraction(pipeline, contraction, axes, packs, tile_loop)
    elif stage.reducing:
        schedule_reduction(pipeline, stage, axes)
    else:
        schedule_map(pipeline, stage, axes)


def _is_static(group: Group) -> bool:
    stages = [member.stage for member in group.members.values()]
    return all(stage.is_static(var) for stage in stages for var in stage.extents)


def _may_be_long(group: Group) -> bool:
    return group.cycles >= PARALLEL_CYCLES or not _is_static(group)


def _share(pipeline: Pipeline, group: Group, outer: list[LoopRV], tile_points: int) -> None:
    loop = pipeline.fuse(outer)
    tile_cycles = group.cycles * tile_points / group.root.size(group.shared)
    if not _is_static(group) and tile_cycles < PARALLEL_CYCLES / 2:
        # The pool runs a single task on the caller's thread, so a small call stays cheap.
        loop, _ = pipeline.sch.split(loop, [None, math.ceil(PARALLEL_CYCLES / 2 / tile_cycles)])
    pipeline.attempt(pipeline.sch.parallel, loop)


# ---- Sizes


def _limits(pipeline: Pipeline, group: Group) -> dict[Var, Limits]:
    limits = {var: Limits() for var in group.shared}
    has_contraction = any(as_contraction(member.stage) for member in group.members.values())
    for member in group.members.values():
        stage = member.stage
        if stage.name in pipeline.packs:
            continue
        own = {member.follows[var]: limits[var] for var in group.shared}
        along = own.get(stage.vector_axis, Limits()) if stage.vector_axis is not None else Limits()
        if contraction := as_contraction(stage):
            rows, columns = contraction.register_tile(pipeline.choices)
            along.ask(columns, columns, rank=1, most=columns)
            for var in contraction.reusing if stage.name in pipeline.packs.values() else ():
                own.get(var, Limits()).ask(1, 2, rank=_REPACKS)
            own.get(contraction.row, Limits()).ask(rows, 4 * rows, rank=_REPACKS + 1)
        elif has_contraction:
            continue  # whatever the other stages lose is small beside it
        elif stage.cycles * _LIGHT < group.cycles:
            along.ask(1, _LIGHT_RUN, rank=0)  # such as a row's mean, which needs no full vectors
        elif stage.reducing and row_axis(stage) is None:
            along.ask(4 * stage.lanes, min(column_width(stage), 8 * stage.lanes), rank=1)
        elif (crossing := crossing_axis(stage)) is not None:
            side = _TURNED_SQUARES * stage.lanes
            along.ask(square_side(stage), side, rank=1, most=side)
            own.get(crossing, Limits()).ask(square_side(stage), side, rank=1)
        elif not stage.reducing:
            along.ask(stage.lanes, _VECTORS_IN_A_RUN * stage.lanes, rank=1)
        for var in group.shared if not has_contraction else ():
            limits[var].ask(1, _HALO_SHARE * member.halo.get(var, 0), rank=0)
    if not has_contraction:
        _limit_symbolic_rows(group.root, limits)
    return limits


def _limit_symbolic_rows(root: Stage, limits: dict[Var, Limits]) -> None:
    """Finding a tile takes a division, which many rows must share in case they are short."""
    along = root.vector_axis
    if along is not None and along in limits and not root.is_static(along):
        limits[along].ask(1, 1 if root.reducing else _SYMBOLIC_RUN, rank=1)
        for var in [var for var in limits if var is not along][-1:]:
            limits[var].ask(1, _SYMBOLIC_ROWS, rank=0, most=4 * _SYMBOLIC_ROWS)


def _footprint(pipeline: Pipeline, group: Group, sizes: dict[Var, int]) -> float:
    """The bytes of the results that the members hand on within a tile."""
    total = 0.0
    for member in list(group.members.values())[1:]:
        stage = member.stage
        if stage.name not in pipeline.packs:
            share = math.prod(
                min((size + member.halo[var]) / group.root.extent(var), 1)
                for var, size in sizes.items()
            )
            element = sum(buffer.dtype.itemsize for buffer in stage.outputs)
            total += stage.size(stage.spatial) * element * share
    return total


def _tile_sizes(pipeline: Pipeline, group: Group, axes: list[Axis]) -> dict[Var, int]:
    """Shrinks the tile an axis at a time, until it fits and every core has its share."""
    target, limits = pipeline.target, _limits(pipeline, group)
    has_contraction = any(as_contraction(member.stage) for member in group.members.values())
    has_halo = any(any(member.halo.values()) for member in group.members.values())
    # A stencil's tile needs many rows, and short rows would defeat the prefetcher.
    budget = target.l2_bytes // 4 if has_contraction or has_halo else target.l1_bytes // 2
    cores = target.cores if _may_be_long(group) else 1
    sizes = {axis.var: axis.extent for axis in axes}
    tasks = 1
    for axis in sorted(axes, key=lambda axis: limits[axis.var].rank):
        limit = limits[axis.var]
        pieces = max(
            math.ceil(_footprint(pipeline, group, sizes) / budget - _SLACK),
            math.ceil(axis.extent / limit.most),
        )
        pieces = _balanced(pieces, tasks, cores, is_costly=limit.rank >= _REPACKS)
        if limit.least == 1 and (pieces > 1 or not axis.is_static):
            size = 1  # the pool hands out ranges, so small tiles cost nothing
        elif pieces > 1 or not axis.is_static:
            size = _even_size(axis, pieces, limit, cores)
        else:
            continue
        others = [math.ceil(size * scale / limit.unit) * limit.unit for scale in (0.5, 2, 4)]
        size = pipeline.choices.pick(f"{group.root.name}.tile.{axes.index(axis)}", size, others)
        sizes[axis.var] = min(size, axis.extent) if axis.is_static else size
        tasks *= math.ceil(axis.extent / size)
    return sizes


def _balanced(pieces: int, tasks: int, cores: int, is_costly: bool) -> int:
    """Enough pieces to keep the cores busy, and no more where each one packs a panel again."""
    if cores > 1 and not is_costly:
        return max(pieces, math.ceil(_TASKS_PER_CORE * cores / tasks))
    pieces = max(pieces, 1)
    while tasks * pieces < 0.9 * math.ceil(tasks * pieces / cores) * cores:
        pieces += 1
    return pieces


def _even_size(axis: Axis, pieces: int, limit: Limits, cores: int) -> int:
    least = limit.least
    if axis.is_static and pieces * least > axis.extent:  # a little under is better than uneven
        pieces, least = math.ceil(axis.extent / least), 1
        pieces -= pieces % cores if pieces > cores else 0
    size = max(min(math.ceil(axis.extent / pieces), limit.most), least)
    return math.ceil(size / limit.unit) * limit.unit
