"""From a graph of stages to a function."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.build import sequence
from tensorir._core.ir.nodes import AssertStmt, Block, BlockRealize, Evaluate, PrimFunc, Stmt, Var
from tensorir._core.ir.traverse import variables
from tensorir._core.passes.index_types import normalize_index_types
from tensorir.te.graph import stages_behind
from tensorir.te.nests import NestBuilder
from tensorir.te.operation import PlaceholderOp
from tensorir.te.tensor import Tensor

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike


def create_prim_func(
    ops: Sequence[Tensor | Var], index_dtype_override: DTypeLike | None = None
) -> PrimFunc:
    """The function whose parameters are `ops`: placeholders, results and scalar variables.

    Each stage that the results need becomes a loop nest around one block, and the tensors that
    are not parameters become temporaries. `index_dtype_override` gives all indices one type.
    """
    _check_arguments(ops)
    tensors = dict.fromkeys(x for x in ops if isinstance(x, Tensor))
    stages = stages_behind(tensors)
    needed = set(tensors)
    for stage in stages:
        needed.update(stage.input_tensors)
        for tensor in stage.input_tensors:
            if isinstance(tensor.op, PlaceholderOp) and tensor not in tensors:
                raise IRValueError(
                    f"{stage.name} reads the placeholder {tensor.name}, which is missing from "
                    "the arguments of create_prim_func"
                )

    builder = NestBuilder(ops, needed)
    body: list[Stmt] = []
    for condition, message in dict(pair for stage in stages for pair in stage.requires).items():
        builder.require_known(variables(condition), f"the check that {message}")
        body.append(AssertStmt(condition, message, Evaluate(0)))
    body += [nest for stage in stages for nest in builder.nests(stage)]

    root = Block([], None, None, "root", sequence(body), alloc_buffers=builder.temporaries)
    func = PrimFunc(
        [builder.buffers[x] if isinstance(x, Tensor) else x for x in ops],
        BlockRealize([], True, root),
        attrs={"global_symbol": "main", "tir.noalias": True},
    )
    if index_dtype_override is None:
        return func
    return normalize_index_types(func, index_dtype_override)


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
