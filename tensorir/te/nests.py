"""The loop nest and block of each kind of stage."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tensorir._core.errors import IRValueError
from tensorir._core.ir.buffers import decl_buffer
from tensorir._core.ir.build import sequence
from tensorir._core.ir.dtype import DataType
from tensorir._core.ir.nodes import (
    Block,
    BlockRealize,
    Buffer,
    BufferLoad,
    BufferStore,
    Expr,
    For,
    ForKind,
    IterVar,
    LetStmt,
    Range,
    Reduce,
    Stmt,
    Var,
)
from tensorir._core.ir.operators import cast, if_then_else, minimum
from tensorir._core.ir.traverse import uses_any, variables
from tensorir._core.passes.bind_producers import ProducerBinder
from tensorir.te.extern import ExternOp
from tensorir.te.operation import ComputeOp, compute
from tensorir.te.scan import ScanOp
from tensorir.te.tensor import Operation, Tensor
from tensorir.tir.op import as_data


class _Names:
    """Hands out each name once, and then with a number."""

    def __init__(self, *taken: str) -> None:
        self._uses = dict.fromkeys(taken, 0)

    def fresh(self, wanted: str) -> str:
        name = wanted
        while name in self._uses:
            self._uses[wanted] += 1
            name = f"{wanted}_{self._uses[wanted]}"
        self._uses[name] = 0
        return name


class NestBuilder:
    """Turns stages into statements, for the function that takes `arguments`."""

    def __init__(self, arguments: Sequence[Tensor | Var], needed: set[Tensor]) -> None:
        self._block_names = _Names("root")
        self._buffer_names = _Names()
        self._needed = needed
        tensors = [x for x in arguments if isinstance(x, Tensor)]
        self._known = {x for x in arguments if isinstance(x, Var)}
        self._known.update(size for x in tensors for size in x.shape if isinstance(size, Var))
        self.buffers = {x: self._declare(x.shape, x.dtype, x.name) for x in tensors}
        self.temporaries: list[Buffer] = []

    def nests(self, stage: Operation) -> Iterator[Stmt]:
        if isinstance(stage, ComputeOp):
            yield from self._compute(stage, [x for x in stage.outputs if x in self._needed])
        elif isinstance(stage, ExternOp):
            body = stage.body_on([self._buffer(x) for x in (*stage.inputs, *stage.outputs)])
            yield self._nest(stage.name, [], ProducerBinder(self.buffers, {})(body), stage.attrs)
        elif isinstance(stage, ScanOp):
            yield from self._scan(stage)

    def require_known(self, used: Iterable[Var], user: str) -> None:
        for var in used:
            if var not in self._known:
                raise IRValueError(
                    f"{user} uses the variable {var.name}, which nothing defines: an index belongs "
                    "to its own stage, a reduce_axis to a reduction over it, and any other "
                    "variable must be an argument, or a whole extent of one"
                )

    # ---- Buffers and blocks

    def _declare(self, shape: Sequence[Expr], dtype: DataType, name: str) -> Buffer:
        for extent in shape:
            self.require_known(variables(extent), f"the shape of {name}")
        return decl_buffer(shape, dtype, self._buffer_names.fresh(name))

    def _temporary(self, shape: Sequence[Expr], dtype: DataType, name: str) -> Buffer:
        self.temporaries.append(self._declare(shape, dtype, name))
        return self.temporaries[-1]

    def _buffer(self, tensor: Tensor) -> Buffer:
        if tensor not in self.buffers:
            self.buffers[tensor] = self._temporary(tensor.shape, tensor.dtype, tensor.name)
        return self.buffers[tensor]

    def _nest(
        self,
        name: str,
        axes: Sequence[IterVar],
        body: Stmt,
        annotations: Mapping[str, Any],
        init: Stmt | None = None,
    ) -> Stmt:
        """A block, in a loop for each of its variables."""
        name = self._block_names.fresh(name)
        block = Block(axes, None, None, name, body, init, annotations=annotations or None)
        loop_vars = [Var(axis.var.name.removeprefix("v_"), axis.dtype) for axis in axes]
        return _loops(loop_vars, axes, BlockRealize(loop_vars, True, block))

    # ---- Stages

    def _compute(
        self, stage: ComputeOp, outputs: Sequence[Tensor], step: Expr | None = None
    ) -> Iterator[Stmt]:
        """A nest for each output, or for each reduction. With a `step`, for that row alone."""
        pending = list(outputs)
        while pending:
            value = stage.body[pending[0].value_index]
            fixed = [] if step is None else [cast(stage.indices[0].dtype, step)]
            pairs = list(zip(stage.indices, stage.shape, strict=True))[len(fixed) :]
            axes = [_block_var(index, extent, IterVar.DataPar) for index, extent in pairs]
            point = fixed + [axis.var for axis in axes]
            replacements = dict(zip(stage.indices, point, strict=True))
            if isinstance(value, Reduce):
                results = self._reduction_buffers(stage, value, pending)
                yield self._reduction(stage, value, results, axes, replacements)
            else:
                output = pending.pop(0)
                (stored,) = self._bind(stage, [value], replacements)
                store = BufferStore(self._buffer(output), stored, point)
                yield self._nest(output.name, axes, store, stage.attrs)

    def _bind(
        self, stage: Operation, values: Iterable[Expr], replacements: dict[Var, Expr]
    ) -> list[Expr]:
        binder = ProducerBinder(self.buffers, replacements)
        bound = [binder(value) for value in values]
        self.require_known(binder.free, stage.name)
        return bound

    def _reduction_buffers(
        self, stage: ComputeOp, reduction: Reduce, pending: list[Tensor]
    ) -> list[Buffer]:
        """A buffer for each result of `reduction`. The outputs among them leave `pending`."""
        buffers = []
        for index, source in enumerate(reduction.source):
            result = reduction.replace(value_index=index)
            places = [at for at, x in enumerate(pending) if stage.body[x.value_index] is result]
            if places:
                buffers.append(self._buffer(pending.pop(places[0])))
            else:
                buffers.append(self._temporary(stage.shape, source.dtype, f"{stage.name}_v{index}"))
        return buffers

    def _reduction(
        self,
        stage: ComputeOp,
        reduction: Reduce,
        results: list[Buffer],
        axes: list[IterVar],
        replacements: dict[Var, Expr],
    ) -> Stmt:
        point = list(replacements.values())
        combiner = reduction.combiner
        starts = self._bind(stage, reduction.init or combiner.identity_element, replacements)

        reduced = []
        for axis in reduction.axis:
            assert axis.dom is not None
            begin, extent = self._bind(stage, [axis.dom.min, axis.dom.extent], replacements)
            reduced.append(_block_var(axis.var, extent, IterVar.CommReduce))
            replacements[axis.var] = reduced[-1].var + begin
        sources = [
            if_then_else(reduction.condition, _as_stored(source), identity)
            for source, identity in zip(reduction.source, combiner.identity_element, strict=True)
        ]
        so_far = [BufferLoad(buffer, point) for buffer in results] if reduced else starts
        operands = [*so_far, *self._bind(stage, sources, replacements)]
        combined = dict(zip(combiner.lhs + combiner.rhs, operands, strict=True))
        update = _assign_together(results, self._bind(stage, combiner.result, combined), point)
        if not reduced:
            return self._nest(stage.name, axes, update, stage.attrs)

        init = sequence(map(BufferStore, results, starts, [point] * len(results)))
        own = {axis.var for axis in axes + reduced}
        if not any(_extent(k).is_data or uses_any(_extent(k), own) for k in reduced):
            return self._nest(stage.name, axes + reduced, update, stage.attrs, init)
        # A block's domain is a box, so a ragged reduction is plain loops inside a spatial block.
        ragged = _loops([axis.var for axis in reduced], reduced, update)
        return self._nest(stage.name, axes, sequence([init, ragged]), stage.attrs)

    def _scan(self, stage: ScanOp) -> Iterator[Stmt]:
        steps = stage.state_placeholder[0].shape[0]
        given = cast(steps.dtype, minimum(stage.init[0].shape[0], steps))
        outside = dict(self.buffers)
        for output, start, update, state in zip(
            stage.outputs, stage.init, stage.update, stage.state_placeholder, strict=True
        ):
            copy = compute((given, *state.shape[1:]), start, f"{output.name}_init")
            self.buffers[copy] = outside[output] = self._buffer(output)
            yield from self._compute(copy.op, [copy])
            self.buffers[update] = self.buffers[state] = outside[output]

        time = _block_var(Var("t", steps.dtype), steps - given, IterVar.Ordered)
        cell = [
            nest for op in stage.cell for nest in self._compute(op, op.outputs, time.var + given)
        ]
        yield self._nest(stage.name, [time], sequence(cell), stage.attrs)
        self.buffers = outside  # the cell's tensors mean something else out here, or nothing


def _block_var(index: Var, extent: Expr, kind: int) -> IterVar:
    return IterVar(Range(extent), Var(f"v_{index.name}", index.dtype), kind)


def _extent(axis: IterVar) -> Expr:
    assert axis.dom is not None
    return axis.dom.extent


def _loops(loop_vars: Sequence[Var], axes: Sequence[IterVar], body: Stmt) -> Stmt:
    for var, axis in zip(reversed(loop_vars), reversed(axes), strict=True):
        body = For(var, 0, _extent(axis), ForKind.SERIAL, body)
    return body


def _as_stored(source: Expr) -> Expr:
    """Integer arithmetic that is reduced wraps, even where the combiner compares it."""
    is_exact = source.dtype.is_integer and not source.is_data and source.depth > 1
    return as_data(source) if is_exact else source


def _assign_together(buffers: list[Buffer], values: list[Expr], point: list[Expr]) -> Stmt:
    """Computes every value before it stores any, since each may read all the buffers."""
    if len(buffers) == 1:
        return BufferStore(buffers[0], values[0], point)
    lets = [Var(f"v_{buffer.name}", buffer.dtype) for buffer in buffers]
    body = sequence(map(BufferStore, buffers, lets, [point] * len(buffers)))
    for let, value in zip(reversed(lets), reversed(values), strict=True):
        body = LetStmt(let, value, body)
    return body
