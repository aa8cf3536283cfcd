"""From a graph of stages to a function."""

from __future__ import annotations

from collections.abc import Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.build import sequence
from tensorir._core.ir.nodes import (
    AssertStmt,
    Evaluate,
    Expr,
    IterVar,
    PrimFunc,
    Stmt,
    Var,
)
from tensorir._core.ir.operators import cast, minimum
from tensorir._core.ir.traverse import variables
from tensorir._core.passes.index_types import normalize_index_types
from tensorir._core.te.nests import NestBuilder, block_variable
from tensorir._core.te.tracing import stages_behind
from tensorir.te.extern import ExternOp
from tensorir.te.operation import ComputeOp, PlaceholderOp, compute
from tensorir.te.scan import ScanOp
from tensorir.te.tensor import Tensor

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike

_ATTRIBUTES = MappingProxyType({"global_symbol": "main", "tir.noalias": True})


def create_prim_func(
    ops: Sequence[Tensor | Var], index_dtype_override: DTypeLike | None = None
) -> PrimFunc:
    """The function whose parameters are `ops`: placeholders, results and scalar variables.

    Each stage that the results need becomes a loop nest around one block, and the tensors that
    are not parameters become temporaries. `index_dtype_override` gives all indices one type.
    """
    _check_arguments(ops)
    tensors = {x: None for x in ops if isinstance(x, Tensor)}
    stages = stages_behind(tensors)
    needed = set(tensors)
    requirements: dict[Expr, str] = {}
    for stage in stages:
        needed.update(stage.input_tensors)
        requirements.update(stage.requires)
        if isinstance(stage, PlaceholderOp) and stage.output(0) not in tensors:
            raise IRValueError(
                f"the results need the placeholder {stage.name}, which is missing from the "
                "arguments of create_prim_func"
            )

    builder = NestBuilder(tensors, [x for x in ops if isinstance(x, Var)])
    body: list[Stmt] = []
    for condition, message in requirements.items():
        builder.require_known(variables(condition), f"the check {message!r}")
        body.append(AssertStmt(condition, message, Evaluate(0)))
    for stage in stages:
        if isinstance(stage, ComputeOp):
            body += builder.compute(stage, filter(needed.__contains__, stage.outputs))
        elif isinstance(stage, ExternOp):
            buffers = [builder.buffer_of(x) for x in (*stage.inputs, *stage.outputs)]
            body.append(builder.opaque(stage, stage.body_on(buffers)))
        elif isinstance(stage, ScanOp):
            body += _scan_nests(builder, stage)

    parameters = [builder.buffers[x] if isinstance(x, Tensor) else x for x in ops]
    func = builder.function(parameters, body, _ATTRIBUTES)
    if index_dtype_override is None:
        return func
    return normalize_index_types(func, index_dtype_override)


def _scan_nests(builder: NestBuilder, scan: ScanOp) -> list[Stmt]:
    """Copies the first rows in, then runs the cell's nests inside a loop over the other rows."""
    steps = scan.state_placeholder[0].shape[0]
    given = cast(steps.dtype, minimum(scan.init[0].shape[0], steps))
    outside, nests = dict(builder.buffers), []
    for output, start in zip(scan.outputs, scan.init, strict=True):
        copy = compute((given, *output.shape[1:]), start, f"{output.name}_init")
        builder.buffers[copy] = outside[output] = builder.buffer_of(output)
        nests += builder.compute(copy.op, [copy])
    for output, update, state in zip(
        scan.outputs, scan.update, scan.state_placeholder, strict=True
    ):
        builder.buffers[update] = builder.buffers[state] = outside[output]

    time = block_variable("t", steps - given, IterVar.Ordered)
    cell = [nest for op in scan.cell for nest in builder.compute(op, op.outputs, time.var + given)]
    builder.buffers = outside  # the cell's tensors mean something else out there, or nothing
    return [*nests, builder.nest(scan.name, [time], sequence(cell), scan.attrs)]


def _check_arguments(arguments: Sequence[Tensor | Var]) -> None:
    if not isinstance(arguments, (list, tuple)):
        raise IRTypeError(f"create_prim_func takes a list, not {type(arguments).__name__}")
    seen = set()
    for position, argument in enumerate(arguments):
        if not isinstance(argument, (Tensor, Var)):
            raise IRTypeError(
                f"argument {position} of create_prim_func must be a tensor or a variable, "
                f"not {type(argument).__name__}"
            )
        if id(argument) in seen:
            raise IRValueError(f"{argument.name} is an argument of create_prim_func twice")
        seen.add(id(argument))
