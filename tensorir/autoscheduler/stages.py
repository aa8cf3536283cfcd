"""The function as the scheduler sees it: stages, their axes, and how they touch memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from tensorir._core.analysis.costs import operation_count
from tensorir._core.analysis.reduction import as_update
from tensorir._core.analysis.strides import Strides
from tensorir._core.errors import ScheduleError
from tensorir._core.ir.nodes import (
    Block,
    Buffer,
    BufferLoad,
    BufferStore,
    Expr,
    For,
    IntImm,
    IterVar,
    Var,
)
from tensorir._core.ir.traverse import find, post_order, uses
from tensorir._core.passes.strip import natural_lanes
from tensorir._core.schedule.domain import plain_block
from tensorir.autoscheduler.choices import Choices
from tensorir.target import Target
from tensorir.tir.schedule import LoopRV, Schedule

# What an extent is taken to be when it is not known before the call.
SYMBOLIC_EXTENT = 1024
_MAX_DEPTH = 40
_HUGE = 1 << 80  # sizes are cut to this, so that they stay within a float's range
_MAX_SHUFFLED_STEP = 4  # up to which the emitter loads whole vectors and picks from them

Access = BufferLoad | BufferStore
Step = int | Expr | None


def estimate(extent: Expr) -> int:
    return max(extent.value, 1) if isinstance(extent, IntImm) else SYMBOLIC_EXTENT


def is_too_deep(nest: Any) -> bool:
    """Proofs grow steeply with a nest's depth, and one this deep has no kernel's structure."""
    return any(len(path) > _MAX_DEPTH for path in nest.paths.values())


def is_step(step: Step, *values: int) -> bool:
    return isinstance(step, int) and step in values


def load_cost(step: Step, lanes: int) -> int:
    """In plain loads, to fill a vector with elements this far apart."""
    if isinstance(step, int) and -1 <= step <= _MAX_SHUFFLED_STEP:
        return 1 if step in (0, 1) else min(2 * abs(step), 2 * lanes - 1)
    return 2 * lanes  # a gather


@dataclass(frozen=True, eq=False)
class Axis:
    """A loop of a stage, and the block variable that moves by one when it does."""

    loop: LoopRV
    var: Var
    extent: int  # an estimate, unless static
    is_static: bool
    is_whole: bool  # whether it runs over all of the variable's domain
    outermost: Var | None = None  # of the variables that were joined into this loop


class Stage:
    """A block that computes elements, under one loop for each of its variables."""

    def __init__(self, block: Block, target: Target) -> None:
        self.name = block.name_hint
        self.block = block
        self.extents = {axis.var: axis.dom.extent for axis in block.iter_vars if axis.dom}
        moving = [axis for axis in block.iter_vars if self.extent(axis.var) > 1]
        self.spatial = [axis.var for axis in moving if axis.iter_type == IterVar.DataPar]
        self.reducing = [axis.var for axis in moving if axis.iter_type == IterVar.CommReduce]
        self.stores = find(block.body, BufferStore)
        self.outputs = list(dict.fromkeys(store.buffer for store in self.stores))
        self.loads = [load for load in find(block, BufferLoad) if load.buffer not in self.outputs]
        self.target = target
        self.notes: dict[str, Any] = {}  # what the modules above have worked out about it
        self._steps: dict[int, dict[Var, Step]] = {}

    def extent(self, var: Var) -> int:
        return estimate(self.extents[var])

    def is_static(self, var: Var) -> bool:
        return isinstance(self.extents[var], IntImm)

    def size(self, axes: Iterable[Var]) -> int:
        return min(math.prod(map(self.extent, axes)), _HUGE)

    @cached_property
    def points(self) -> int:
        return self.size(self.extents)

    @cached_property
    def nodes(self) -> int:
        return len(post_order(self.block.body))

    @cached_property
    def lanes(self) -> int:
        return natural_lanes(self.block.body, self.target.vector_bits)

    @cached_property
    def operations(self) -> int:
        """At each point, with a maths function counted as the instructions that it becomes."""
        return operation_count(self.block.body)

    @cached_property
    def cycles(self) -> float:
        """A rough time on one core."""
        return self.points * (self.operations + len(self.loads) + 1) / self.lanes / 2

    @cached_property
    def is_associative(self) -> bool:
        """Whether it is a reduction that may run in any order."""
        return len(self.stores) == 1 and as_update(self.stores[0]) is not None

    @cached_property
    def has_branches(self) -> bool:
        """Whether it tests its own variables, as padding does."""
        return self.strides.are_tested()

    @cached_property
    def strides(self) -> Strides:
        return Strides(self.block)

    def step(self, access: Access, var: Var) -> Step:
        """How many elements the access moves when `var` grows by one. None if that varies."""
        if id(access) not in self._steps:
            self._steps[id(access)] = self.strides.steps(
                access.buffer, access.indices, [*self.spatial, *self.reducing]
            )
        return self._steps[id(access)].get(var, 0)

    def moves_with(self, access: Access, var: Var) -> bool:
        return not is_step(self.step(access, var), 0)

    def runs_on(self, access: Access, outer: Var, inner: Var) -> bool:
        """Whether the access takes even steps along the two axes fused into one."""
        far, near = self.step(access, outer), self.step(access, inner)
        if far is None or near is None:
            return False
        return self.strides.equal(far, self.extents[inner].astype("int64") * near)

    @cached_property
    def vector_axis(self) -> Var | None:
        """The spatial axis along which the output is contiguous."""
        dense = [var for var in self.spatial if is_step(self.step(self.stores[0], var), 1)]
        return (dense or self.spatial)[-1] if self.spatial else None


class Pipeline:
    """The stages that are still to be scheduled, in program order, and the schedule so far."""

    def __init__(self, sch: Schedule, target: Target, choices: Choices) -> None:
        self.sch = sch
        self.target = target
        self.choices = choices
        self.packs: dict[str, str] = {}  # for a stage that packs an operand, its contraction
        self._stages: dict[Any, Stage | None] = {}

    def stage_in(self, nest: Any) -> Stage | None:
        if nest not in self._stages:
            block = None if is_too_deep(nest) else plain_block(nest.stmt)
            self._stages[nest] = None if block is None else Stage(block, self.target)
        return self._stages[nest]

    def stages(self) -> list[Stage]:
        return [stage for nest in self.sch.state.nests if (stage := self.stage_in(nest))]

    def stage(self, name: str) -> Stage:
        """The stage as it is now: inlining into it makes a new one."""
        stage = self.stage_in(self.sch.state.site(name).nest)
        assert stage is not None
        return stage

    def is_temporary(self, buffer: Buffer) -> bool:
        return buffer.data in self.sch.state.temporaries

    def consumers(self, stage: Stage) -> list[Stage] | None:
        """None if something that is no stage, or the caller, needs its result."""
        if not all(map(self.is_temporary, stage.outputs)):
            return None
        state = self.sch.state
        nests = dict.fromkeys(nest for out in stage.outputs for nest in state.users_of(out.data))
        found = [self.stage_in(nest) for nest in nests]
        if None in found:
            return None
        return [other for other in found if other is not None and other is not stage]

    def attempt(self, primitive: Callable[..., Any], *args: Any) -> bool:
        """A primitive that cannot prove itself right is simply left out."""
        try:
            primitive(*args)
        except ScheduleError:
            return False
        return True

    # ---- Loops as axes

    def are_adjacent(self, outer: Axis, inner: Axis) -> bool:
        """Whether only loops of one trip stand between the two."""
        path = self.sch.state.site(inner.loop.var).path
        above = self.sch.get(outer.loop)
        return above in path and all(
            isinstance(node, For) and estimate(node.extent) == 1
            for node in path[path.index(above) + 1 : -1]
        )

    def axes(self, stage: Stage) -> list[Axis]:
        """The stage's own loops, which are the innermost, without those of one trip."""
        loops = self.sch.get_loops(stage.name)
        site = self.sch.state.site(stage.name)
        bindings = list(zip(stage.extents, site.node.iter_values, strict=True))
        axes = []
        for loop, node in list(zip(loops, site.loops(), strict=True))[len(loops) - len(bindings) :]:
            if estimate(node.extent) > 1:
                var = next(var for var, value in bindings if uses(value, loop.var))
                is_static, is_whole = (
                    isinstance(node.extent, IntImm),
                    node.extent is stage.extents[var],
                )
                axes.append(Axis(loop, var, estimate(node.extent), is_static, is_whole))
        return axes

    def cut(self, axis: Axis, size: int) -> tuple[list[LoopRV], Axis]:
        """The loop over pieces of this size, if there are several, and the axis within a piece."""
        if axis.is_static and axis.extent <= size:
            return [], axis
        outer, inner = self.sch.split(axis.loop, [None, size])
        return [outer], replace(axis, loop=inner, extent=size, is_static=True, is_whole=False)

    def join(self, outer: Axis, inner: Axis) -> Axis:
        return replace(
            inner,
            loop=self.fuse([outer.loop, inner.loop]),
            extent=outer.extent * inner.extent,
            is_static=outer.is_static and inner.is_static,
            is_whole=outer.is_whole,
            outermost=outer.var if outer.outermost is None else outer.outermost,
        )

    def fuse(self, loops: list[LoopRV]) -> LoopRV:
        """These loops, and any of one trip between them, as one."""
        if len(loops) == 1:
            return loops[0]
        path = self.sch.state.site(loops[-1].var).path
        chain = [
            node for node in path[path.index(self.sch.get(loops[0])) :] if isinstance(node, For)
        ]
        return self.sch.fuse(*(LoopRV(loop.loop_var, loops[0].function) for loop in chain))

    def order(self, *loops: LoopRV) -> bool:
        depths = [len(self.sch.state.site(loop.var).path) for loop in loops]
        return depths == sorted(depths) or self.attempt(self.sch.reorder, *loops)
