"""Which stages are computed together, a tile at a time, so that their results stay in cache.

A group is a root stage and some of its producers. Its tiles cut only the axes of the root that
every member follows, so nothing is computed twice but a stencil's halo.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from tensorir._core.ir.nodes import BufferLoad, Var
from tensorir._core.ir.traverse import variables
from tensorir.autoscheduler.contraction import as_contraction
from tensorir.autoscheduler.stages import Pipeline, Stage

# Under this many cycles, handing work to another core costs more than it saves.
PARALLEL_CYCLES = 16_000
_MAX_MEMBERS = 48
_ROWS_THAT_PAY_FOR_A_PANEL = 48


@dataclass
class Member:
    stage: Stage
    follows: dict[Var, Var]  # an axis of the root -> the axis of this stage that moves with it
    halo: dict[Var, int]  # an axis of the root -> how many more elements a tile needs along it


@dataclass
class Group:
    members: dict[str, Member]  # the root first, and each stage before its producers
    shared: list[Var]  # the root's axes that all members follow

    @property
    def root(self) -> Stage:
        return next(iter(self.members.values())).stage

    @property
    def cycles(self) -> float:
        return sum(member.stage.cycles for member in self.members.values())


def form_groups(pipeline: Pipeline) -> list[Group]:
    groups: list[Group] = []
    homes: dict[str, Group] = {}
    for stage in reversed(pipeline.stages()):
        consumers = pipeline.consumers(stage)
        group = homes.get(consumers[0].name) if consumers else None
        if consumers and group and all(homes.get(other.name) is group for other in consumers):
            member = _as_member(stage, [group.members[other.name] for other in consumers])
            shared = [var for var in group.shared if var in member.follows]
            if stage.name in pipeline.packs:  # its contraction places it
                group.members[stage.name], homes[stage.name] = member, group
                continue
            joins = _is_worth_joining(pipeline, group, member, shared)
            if shared and pipeline.choices.whether(f"{stage.name}.fused", joins):
                group.members[stage.name], homes[stage.name] = member, group
                group.shared = shared
                continue
        root = Member(stage, {var: var for var in stage.spatial}, {})
        groups.append(homes.setdefault(stage.name, Group({stage.name: root}, stage.spatial)))
    return groups


def _as_member(stage: Stage, consumers: list[Member]) -> Member:
    reads = [
        (consumer, load)
        for consumer in consumers
        for load in consumer.stage.loads
        if load.buffer in stage.outputs
    ]
    member = Member(stage, {}, {})
    own = set(stage.spatial)
    for position, var in enumerate(stage.stores[0].indices):
        leaders = {_leader(consumer, load, position) for consumer, load in reads}
        if isinstance(var, Var) and var in own and len(leaders) == 1:
            leader = leaders.pop()
            if leader is not None and leader not in member.follows:
                member.follows[leader] = var
                member.halo[leader] = _halo(reads, position, leader)
    return member


def _leader(consumer: Member, load: BufferLoad, position: int) -> Var | None:
    """The axis of the root that this index of the load moves with, if it is exactly one."""
    index = load.indices[position]
    used = set(variables(index)).intersection(consumer.stage.spatial)
    if len(used) != 1 or consumer.stage.strides.pace(index, *used) is None:
        return None
    return next((root for root, var in consumer.follows.items() if var in used), None)


def _halo(reads: list[tuple[Member, BufferLoad]], position: int, leader: Var) -> int:
    taps = len({id(load.indices[position]) for _, load in reads})
    spans = []
    for consumer, load in reads:
        stage, index = consumer.stage, load.indices[position]
        window = stage.size(set(variables(index)).intersection(stage.reducing))
        pace = stage.strides.pace(index, consumer.follows[leader]) or 1
        spans.append(consumer.halo.get(leader, 0) + max(window + taps - 1 - pace, 0) // pace)
    return max(spans)


def _is_worth_joining(pipeline: Pipeline, group: Group, member: Member, shared: list[Var]) -> bool:
    stage, target = member.stage, pipeline.target
    if not shared or len(group.members) >= _MAX_MEMBERS:
        return False
    narrows = len(shared) < len(group.shared)
    is_first = not stage.reducing and not any(pipeline.is_temporary(x.buffer) for x in stage.loads)
    is_small = stage.points * stage.outputs[0].dtype.itemsize <= target.l1_bytes
    if narrows and is_first and is_small and stage.cycles * 16 < group.cycles:
        return False  # a small table is best made once
    tiles = {var: float(group.root.extent(var)) for var in shared}
    for other in [*group.members.values(), member]:
        contraction = as_contraction(other.stage)
        cut = {other.follows[var]: var for var in shared if var in other.follows}
        along = other.stage.vector_axis
        if along is not None and along in cut and (contraction or not other.stage.reducing):
            tiles[cut[along]] = min(tiles[cut[along]], other.stage.extent(along) / 4 / stage.lanes)
        if contraction is None or contraction.column in cut:
            continue
        # Each tile of the axes that share an operand would go through, and pack, all of it.
        reusing = [cut[var] for var in contraction.reusing if var in cut]
        whole = contraction.panel_bytes(other.stage.extent(contraction.column))
        if reusing and whole > target.l2_bytes // 8:
            return False
        for var in reusing:
            tiles[var] = min(tiles[var], group.root.extent(var) / _ROWS_THAT_PAY_FOR_A_PANEL)
    count = math.prod(math.ceil(count) for count in tiles.values())
    is_serial = group.cycles + stage.cycles < PARALLEL_CYCLES
    gives_up_axes = narrows or len(member.follows) < len(stage.spatial)
    return not gives_up_axes or is_serial or count % target.cores == 0 or count >= 4 * target.cores
