"""Which stages are not stored at all."""

from collections.abc import Callable

from tensorir._core.ir.nodes import BufferLoad, BufferStore, Var
from tensorir._core.ir.traverse import variables
from tensorir.autoscheduler.contraction import as_contraction
from tensorir.autoscheduler.stages import Pipeline, Stage

# A separate pass to store a value, while memory stands idle, costs about this many operations.
_ROUND_TRIP = 10
_GATHER = 16
# A longer expression runs out of registers, and LLVM's time on it grows quadratically.
_MAX_NODES = 600


def inline_permutations(pipeline: Pipeline) -> None:
    """Transposes and copies go first, so that a contraction sees how its operands really lie."""
    for name in [stage.name for stage in reversed(pipeline.stages()) if _only_permutes(stage)]:
        if pipeline.consumers(pipeline.stage(name)) is not None:
            pipeline.attempt(pipeline.sch.compute_inline, name)


def inline_stages(pipeline: Pipeline) -> None:
    # A chain is merged pair by pair: one by one, its growing end would be copied each time.
    while _inline_each(pipeline, _is_read_once, in_pairs=True):
        pass
    _inline_each(pipeline, _pays, in_pairs=False)


def _inline_each(
    pipeline: Pipeline, wanted: Callable[[Stage, list[Stage]], bool], in_pairs: bool
) -> bool:
    """Consumers first, so that each stage knows how often it would be computed."""
    grown: set[str] = set()
    for name in [stage.name for stage in reversed(pipeline.stages())]:
        stage = pipeline.stage(name)
        consumers = None if stage.block.init is not None else pipeline.consumers(stage)
        if consumers is None or name in pipeline.packs:
            continue
        if in_pairs and any(consumer.name in grown for consumer in consumers):
            continue
        if any(stage.nodes + consumer.nodes > _MAX_NODES for consumer in consumers):
            continue
        is_wanted = wanted(stage, consumers)
        if in_pairs and not is_wanted:
            continue
        is_chosen = pipeline.choices.whether(f"{name}.inlined", is_wanted)
        if is_chosen and pipeline.attempt(pipeline.sch.compute_inline, name):
            grown.update(consumer.name for consumer in consumers)
    return bool(grown)


def _only_permutes(stage: Stage) -> bool:
    body = stage.block.body
    return (
        isinstance(body, BufferStore)
        and isinstance(body.value, BufferLoad)
        and all(isinstance(index, Var) for index in body.value.indices)
    )


def _repeats(stage: Stage, consumers: list[Stage]) -> float:
    return sum(
        _times_read(stage, consumer, load)
        for consumer in consumers
        for load in consumer.loads
        if load.buffer in stage.outputs
    )


def _is_read_once(stage: Stage, consumers: list[Stage]) -> bool:
    return _repeats(stage, consumers) <= 1


def _pays(stage: Stage, consumers: list[Stage]) -> bool:
    repeats = _repeats(stage, consumers)
    cost = stage.operations + max(len(stage.loads) - 1, 0)
    if any(stage.step(load, var) is None for load in stage.loads for var in stage.spatial):
        cost += _GATHER
    if cost and any(map(as_contraction, consumers)):
        return repeats <= 1
    return cost * (repeats - 1) <= _ROUND_TRIP


def _times_read(stage: Stage, consumer: Stage, load: BufferLoad) -> float:
    """How often, on average, this load reads each element."""
    moving = {*consumer.spatial, *consumer.reducing}
    uses = [moving.intersection(variables(index)) for index in load.indices]
    if all(len(used) <= 1 for used in uses) and not any(i.is_data for i in load.indices):
        return consumer.size(moving.difference(*uses))
    return consumer.points / stage.points
