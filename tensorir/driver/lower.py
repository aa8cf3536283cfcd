"""The pipeline from a user's function to the IR that the emitter takes."""

from collections.abc import Callable, Iterator
from typing import Any

from tensorir._core.arith.simplify import simplify_function
from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import PrimFunc
from tensorir._core.passes.accumulate import promote_accumulators
from tensorir._core.passes.blocks import lower_blocks
from tensorir._core.passes.checks import insert_checks
from tensorir._core.passes.flatten import flatten_buffers
from tensorir._core.passes.guards import hoist_guards
from tensorir._core.passes.independence import check_independence
from tensorir._core.passes.partition import partition_loops
from tensorir._core.passes.placement import place_temporaries
from tensorir._core.passes.rename import separate_definitions
from tensorir._core.passes.strip import strip_mine
from tensorir._core.passes.transpose import transpose_loads
from tensorir._core.passes.unroll import unroll_loops
from tensorir._core.passes.vectorize import vectorize_loops
from tensorir._core.passes.widen import widen_indices
from tensorir.autoscheduler import scheduled
from tensorir.codegen.maths import expand_maths
from tensorir.target import Target, TargetLike

Step = tuple[str, Callable[[PrimFunc], PrimFunc]]


def pipeline(target: Target, schedule: str) -> Iterator[Step]:
    """The passes in order, each with the reason for its place."""
    yield "SeparateDefinitions", separate_definitions  # analyses name a loop by its variable
    yield "InsertChecks", insert_checks  # proofs are easiest on the loops as the user wrote them
    if schedule == "auto":
        yield "AutoSchedule", lambda func: scheduled(func, target)
    yield "LowerBlocks", lower_blocks
    yield "PlaceTemporaries", place_temporaries
    yield "CheckIndependence", check_independence  # placing has made temporaries private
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
    yield "WidenIndices", widen_indices  # simplifying would undo it
    yield "ExpandMaths", lambda func: expand_maths(func, target)


def lower(program: Any, target: TargetLike = "llvm", schedule: str = "auto") -> Any:
    """The IR just before code generation: a PrimFunc for a PrimFunc, and else an IRModule."""
    if schedule not in ("auto", "none"):
        raise IRValueError(f"schedule is 'auto' or 'none', not {schedule!r}")
    cpu = Target.of(target)
    if isinstance(program, PrimFunc):
        for _, run in pipeline(cpu, schedule):
            program = run(program)
        return program
    if isinstance(program, IRModule):
        lowered = {name: lower(func, cpu, schedule) for name, func in program.named_functions()}
        return IRModule(lowered, program.attrs)
    if isinstance(getattr(program, "mod", None), IRModule):
        return lower(program.mod, cpu, "none")
    raise IRTypeError(
        f"lower takes a PrimFunc, an IRModule or a Schedule, not {type(program).__name__}"
    )
