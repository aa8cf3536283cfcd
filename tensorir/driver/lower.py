"""The pipeline from a user's function to the IR that the emitter takes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from tensorir._core.analysis.usage import parameter_usage
from tensorir._core.analysis.verify import verify
from tensorir._core.arith.simplify import simplify_function
from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.equality import structural_equal
from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import Evaluate, PrimFunc
from tensorir._core.passes.accumulate import promote_accumulators
from tensorir._core.passes.align import align_storage, note_alignments
from tensorir._core.passes.blocks import lower_blocks
from tensorir._core.passes.calls import check_calls
from tensorir._core.passes.checks import insert_checks
from tensorir._core.passes.definitions import widen_definitions
from tensorir._core.passes.flatten import flatten_buffers
from tensorir._core.passes.guards import hoist_guards
from tensorir._core.passes.independence import check_independence
from tensorir._core.passes.masks import mask_lanes
from tensorir._core.passes.overflow import compare_without_overflow
from tensorir._core.passes.partition import partition_loops
from tensorir._core.passes.placement import place_temporaries
from tensorir._core.passes.rename import separate_definitions
from tensorir._core.passes.storage import rewrite_storage
from tensorir._core.passes.strip import strip_mine
from tensorir._core.passes.summary import run_steps
from tensorir._core.passes.threads import inject_virtual_threads
from tensorir._core.passes.transpose import transpose_loads
from tensorir._core.passes.unroll import unroll_loops
from tensorir._core.passes.vectorize import vectorize_loops
from tensorir._core.passes.views import lower_views
from tensorir._core.passes.widen import widen_indices
from tensorir.autoscheduler import scheduled
from tensorir.codegen.maths import expand_maths
from tensorir.target import Target, TargetLike
from tensorir.transform import ADD_LOWER_PASS, Pass, PassContext, Sequential, require_pass

Step = tuple[str, Callable[[PrimFunc], PrimFunc]]


def pipeline(target: Target, schedule: str) -> Iterator[Step]:
    """The passes in order, each with the reason for its place."""
    yield "SeparateDefinitions", separate_definitions  # analyses name a loop by its variable
    yield "LowerViews", lower_views  # analyses name memory by its pointer
    yield "MaskLanes", mask_lanes  # so that a check sees which lanes it is about
    yield "InsertChecks", insert_checks  # proofs are easiest on the loops as the user wrote them
    if schedule == "auto":
        yield "AutoSchedule", lambda func: scheduled(func, target)
    yield "WidenDefinitions", widen_definitions  # the passes below substitute definitions
    yield "NoteAlignments", note_alignments
    yield "LowerBlocks", lower_blocks
    yield "PlaceTemporaries", place_temporaries
    yield "CheckIndependence", check_independence  # placing has made temporaries private
    yield "AlignStorage", align_storage  # placing has given temporaries their sizes
    yield "InjectVirtualThread", inject_virtual_threads
    yield "HoistGuards", hoist_guards
    yield "Simplify", simplify_function  # so that strip mining sees constant extents
    yield "StripMine", lambda func: strip_mine(func, target.vector_bits)
    yield "PromoteAccumulators", promote_accumulators  # needs the axes that flattening merges
    yield "LoopPartition", partition_loops  # after that, so that the copies lose their guards too
    yield "FlattenBuffer", flatten_buffers
    yield "UnrollLoop", unroll_loops
    yield "Simplify", simplify_function  # on scalars, where the canonical form can work
    yield "VectorizeLoop", vectorize_loops
    yield "TransposeLoads", transpose_loads
    # Late, since analyses tell temporaries apart by their memory. Small ones may become registers.
    yield "StorageRewrite", lambda func: rewrite_storage(func, least_bytes=8192)
    yield "CompareWithoutOverflow", compare_without_overflow
    yield "WidenIndices", widen_indices  # simplifying would undo it
    yield "ExpandMaths", lambda func: expand_maths(func, target)


# The others keep a kernel safe, or give the emitter what it needs.
_OPTIONAL = (
    "PlaceTemporaries", "HoistGuards", "Simplify", "PromoteAccumulators", "LoopPartition",
    "StorageRewrite",
)  # fmt: skip

# The steps after which TVM's numbered phases run. Phase 0 is before them all.
_PHASES = {0: "", 1: "FlattenBuffer", 2: "VectorizeLoop", 3: "StorageRewrite"}


def lower(program: Any, target: TargetLike = "llvm", schedule: str = "auto") -> Any:
    """The IR just before code generation: a PrimFunc for a PrimFunc, and else an IRModule."""
    if schedule not in ("auto", "none"):
        raise IRValueError(f"schedule is 'auto' or 'none', not {schedule!r}")
    if isinstance(getattr(program, "mod", None), IRModule):
        return lower(program.mod, target, "none")
    if not isinstance(program, PrimFunc | IRModule):
        raise IRTypeError(
            f"lower takes a PrimFunc, an IRModule or a Schedule, not {type(program).__name__}"
        )
    steps, context = list(pipeline(Target.of(target), schedule)), PassContext.current()
    if needed := {name for name, _ in steps if name not in _OPTIONAL} & context.disabled_pass:
        raise IRValueError(f"{min(needed)} cannot be disabled, only {', '.join(_OPTIONAL)}")
    verify(program)
    if isinstance(program, PrimFunc):
        return _lower_function(program, steps, context)
    module = check_calls(program)
    lowered = {name: _lower_function(module[name], steps, context) for name in module}
    return IRModule(lowered, module.attrs)


def _added_passes(steps: list[Step], context: PassContext) -> dict[str, list[Pass]]:
    """The user's passes, by the step that they follow."""
    names = list(dict.fromkeys(name for name, _ in steps))
    added: dict[str, list[Pass]] = {}
    for place, each in context.config.get(ADD_LOWER_PASS, ()):
        if place not in _PHASES and place not in names:
            raise IRValueError(f"a pass goes in a phase from 0 to 3, or after one of {names}")
        added.setdefault(_PHASES.get(place, place), []).append(require_pass(each))
    return added


def _require_same_interface(old: PrimFunc, new: PrimFunc) -> None:
    """A kernel's call is described by the source: which arrays it takes, and which it writes."""
    before, after = (func.replace(body=Evaluate(0), attrs={}) for func in (old, new))
    if not structural_equal(before, after):
        raise IRValueError("a pass in the pipeline must keep a function's parameters")
    for param, was, now in zip(new.params, parameter_usage(old), parameter_usage(new), strict=True):
        if was and now and now[0] and not was[0]:
            name = new.buffer_map[param].name
            raise IRValueError(f"a pass in the pipeline cannot make {name} an output")


def _lower_function(func: PrimFunc, steps: list[Step], context: PassContext) -> PrimFunc:
    """Nothing is known of what a user's pass has made, so that goes through all steps again."""
    added = _added_passes(steps, context) if context.config else {}
    pending = steps[::-1]
    name = _PHASES[0]
    while True:
        if name in added and (result := Sequential(added.pop(name))(func)) is not func:
            verify(result)
            _require_same_interface(func, result)
            func, pending = result, steps[::-1]
        if not pending:
            return func
        name, rewrite = pending.pop()
        if name not in context.disabled_pass:
            func = context.run(name, partial(run_steps, (rewrite,)), func)
