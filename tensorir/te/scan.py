"""Recurrences along the first axis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tensorir._core.arith.simplify import simplify
from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.nodes import IntImm, ProducerLoad
from tensorir._core.ir.traverse import find
from tensorir._core.te.tracing import stages_behind
from tensorir.te.operation import ComputeOp, PlaceholderOp
from tensorir.te.tensor import Operation, Tensor


class ScanOp(Operation):
    """Starts from the rows of `init`, then runs the stages of `cell` once for each later row."""

    def __init__(
        self,
        name: str,
        init: Sequence[Tensor],
        update: Sequence[Tensor],
        state_placeholder: Sequence[Tensor],
        cell: Sequence[ComputeOp],
        **options: Any,
    ) -> None:
        inside = {*cell, *(state.op for state in state_placeholder)}
        inputs = [x for stage in cell for x in stage.input_tensors if x.op not in inside]
        results = [(state.shape, state.dtype) for state in state_placeholder]
        requires = [requirement for stage in cell for requirement in stage.requires]
        super().__init__(name, results, (*init, *inputs), requires=requires, **options)
        self.init = tuple(init)
        self.update = tuple(update)
        self.state_placeholder = tuple(state_placeholder)
        self.cell = tuple(cell)


def scan(
    init: Tensor | Sequence[Tensor],
    update: Tensor | Sequence[Tensor],
    state_placeholder: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor] | None = None,
    name: str = "scan",
    tag: str = "",
    attrs: Mapping[str, Any] | None = None,
) -> Any:
    """The state whose first rows are `init`, and whose others are `update`'s.

    `update` may read earlier rows of the state. `inputs` is not needed: they are found.

        state = te.placeholder((m, n))
        first = te.compute((1, n), lambda _, i: X[0, i])
        step = te.compute((m, n), lambda t, i: state[t - 1, i] + X[t, i])
        running_sum = te.scan(first, step, state)
    """
    starts, updates, states = (_tensor_list(x, name) for x in (init, update, state_placeholder))
    if not len(starts) == len(updates) == len(states) == len(set(states)) == len(set(updates)):
        raise IRValueError(f"{name} needs one init and one update of its own for each state")
    for start, step, state in zip(starts, updates, states, strict=True):
        if not isinstance(state.op, PlaceholderOp) or not state.shape:
            raise IRValueError(f"the state {state.name} must be a placeholder with a time axis")
        if not start.dtype is step.dtype is state.dtype:
            raise IRTypeError(
                f"the state {state.name} is {state.dtype}, "
                f"but its init is {start.dtype} and its update {step.dtype}"
            )
        _require_shape(state, (states[0].shape[0], *state.shape[1:]), name)
        _require_shape(step, state.shape, name)
        _require_shape(start, (*starts[0].shape[:1], *state.shape[1:]), name)
    cell = _cell(updates, states, name)
    op = ScanOp(name, starts, updates, states, cell, tag=tag, attrs=attrs)
    return op.output(0) if len(states) == 1 else op.outputs


def _tensor_list(value: Any, name: str) -> list[Tensor]:
    tensors = list(value) if isinstance(value, (list, tuple)) else [value]
    if not tensors or not all(isinstance(tensor, Tensor) for tensor in tensors):
        raise IRTypeError(f"the init, update and state of {name} must be tensors, or lists of them")
    return tensors


def _difference(a: Any, b: Any) -> int | None:
    """`a - b`, if that is a constant."""
    difference = simplify(a - b)
    return difference.value if isinstance(difference, IntImm) else None


def _require_shape(tensor: Tensor, shape: Sequence[Any], name: str) -> None:
    if (
        not tensor.shape
        or len(shape) != tensor.ndim
        or any(_difference(a, b) != 0 for a, b in zip(tensor.shape, shape, strict=True))
    ):
        raise IRValueError(f"{name} needs the shape {list(shape)} of {tensor!r}")


def _cell(updates: list[Tensor], states: list[Tensor], name: str) -> list[ComputeOp]:
    """The stages that must run step by step: the updates, and all between the states and them."""
    state_ops = {state.op for state in states}
    update_ops = {update.op for update in updates}
    cell: dict[Operation, ComputeOp] = {}
    for stage in stages_behind(updates):
        if stage not in update_ops and not any(
            x.op in cell or x.op in state_ops for x in stage.input_tensors
        ):
            continue
        if not isinstance(stage, ComputeOp) or not stage.shape:
            raise IRValueError(f"{stage.name} is a step of {name}: it must be a compute over time")
        _require_shape(stage.output(0), (states[0].shape[0], *stage.shape[1:]), name)
        for load in (load for value in stage.body for load in find(value, ProducerLoad)):
            source = load.producer
            if source.op in cell and _difference(stage.indices[0], load.indices[0]) != 0:
                raise IRValueError(f"{stage.name} may read {source.name} at its own step alone")
            if source.op in state_ops and (_difference(stage.indices[0], load.indices[0]) or 0) < 1:
                raise IRValueError(
                    f"{stage.name} must read the state {source.name} a fixed number of steps "
                    "back, as in state[t - 1]"
                )
        cell[stage] = stage
    return list(cell.values())
