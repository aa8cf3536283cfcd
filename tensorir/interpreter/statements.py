"""Turns a statement into a closure that runs it. Loops of every kind run serially."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from tensorir._core.errors import AssertError, IRValueError, OutOfBoundsError
from tensorir._core.ir import nodes
from tensorir._core.ir.nodes import Buffer, Expr, IterVar, Node, Stmt, Var
from tensorir.interpreter import reductions
from tensorir.interpreter.expressions import Caller, Expressions
from tensorir.interpreter.memory import Memory, Pointer, View, span
from tensorir.interpreter.nesting import needs_fresh_stack, on_fresh_stack
from tensorir.interpreter.scope import Frame, Mode, Scope

Action = Callable[[Frame], Any]


class Statements:
    def __init__(self, call: Caller) -> None:
        self.scope = Scope()
        self.exprs = Expressions(self.scope, call)
        self.parent: Stmt | None = None

    def compile(self, stmt: Stmt | None) -> Action:
        if stmt is None:
            return _in_order([])
        parent, self.parent = self.parent, stmt
        compiler = _COMPILERS[type(stmt)]
        with self.scope.nested():
            if needs_fresh_stack(parent, stmt):
                action = on_fresh_stack(on_fresh_stack(compiler)(self, stmt))
            else:
                action = compiler(self, stmt)
        self.parent = parent
        return action

    def index(self, expr: Expr) -> Action:
        return self.exprs.root(expr, Mode.INDEX)

    def define(self, name: Var | Buffer, value: Action) -> Action:
        binding = self.scope.define(name)
        return lambda frame: frame.__setitem__(binding, value(frame))

    def declare(self, buffer: Buffer) -> Action:
        return self.define(buffer, self.exprs.new_view(buffer))

    # ---- Straight-line code

    def _sequence(self, stmt: nodes.SeqStmt) -> Action:
        return _in_order([self.compile(part) for part in stmt.seq])

    def _evaluate(self, stmt: nodes.Evaluate) -> Action:
        return self.exprs.root(stmt.value, Mode.DATA)

    def _let(self, stmt: nodes.LetStmt) -> Action:
        return _in_order(
            self.exprs.let(stmt.var, stmt.value, self.exprs.root, lambda: self.compile(stmt.body))
        )

    def _store(self, stmt: nodes.BufferStore) -> Action:
        view, indices = self.exprs.view(stmt.buffer), self.exprs.indices(stmt.indices)
        value = self.exprs.root(stmt.value, Mode.DATA)
        predicate = None if stmt.predicate is None else self.index(stmt.predicate)
        lanes, width = stmt.value.dtype.lanes, stmt.buffer.dtype.lanes

        def store_scalar(frame: Frame) -> None:
            result = value(frame)
            if predicate is None or predicate(frame):
                view(frame).store(indices(frame), 0, result)

        def store_vector(frame: Frame) -> None:
            results, target, place = value(frame), view(frame), indices(frame)
            active = [True] * lanes if predicate is None else predicate(frame)
            places = [[*place[:-1], last] for last in place[-1]] if lanes > width else [place]
            for lane in range(lanes):
                if active[lane]:
                    target.store(places[lane // width], lane % width, results[lane])

        return store_scalar if lanes == 1 else store_vector

    def _assert(self, stmt: nodes.AssertStmt) -> Action:
        holds, message = self.index(stmt.condition), self.index(stmt.message)
        body = self.compile(stmt.body)

        def run(frame: Frame) -> None:
            if not holds(frame):
                raise AssertError(message(frame))
            body(frame)

        return run

    # ---- Control flow

    def _if(self, stmt: nodes.IfThenElse) -> Action:
        holds = self.index(stmt.condition)
        return _either(holds, self.compile(stmt.then_case), self.compile(stmt.else_case))

    def _while(self, stmt: nodes.While) -> Action:
        holds, body = self.index(stmt.condition), self.compile(stmt.body)

        def run(frame: Frame) -> None:
            while holds(frame):
                body(frame)

        return run

    def _for(self, stmt: nodes.For) -> Action:
        never_empty = isinstance(stmt.extent, nodes.IntImm) and stmt.extent.value > 0
        inits = () if never_empty else reductions.inits_under_empty_loop(stmt)
        when_empty = _in_order([self.compile(init) for init in inits])
        bounds = self.exprs.indices([stmt.min, stmt.extent])
        binding, body = self.scope.define(stmt.loop_var), self.compile(stmt.body)

        def run(frame: Frame) -> None:
            start, extent = bounds(frame)
            if extent <= 0:
                when_empty(frame)
            for frame[binding] in range(start, start + extent):
                body(frame)

        return run

    def _attribute(self, stmt: nodes.AttrStmt) -> Action:
        if stmt.attr_key in ("thread_extent", "virtual_thread") and isinstance(stmt.node, IterVar):
            var = stmt.node.var
            if var not in self.scope:
                extent = stmt.value.astype(var.dtype)
                return self._for(nodes.For(var, 0, extent, nodes.ForKind.SERIAL, stmt.body))
        return self.compile(stmt.body)

    # ---- Memory

    def _allocate(self, stmt: nodes.Allocate) -> Action:
        wanted, extents = self.index(stmt.condition), self.exprs.indices(stmt.extents)

        def allocate(frame: Frame) -> Pointer:
            count = math.prod(max(extent, 0) for extent in extents(frame)) if wanted(frame) else 0
            return Pointer(Memory.allocate(stmt.buffer_var.name, count * stmt.dtype.itemsize))

        return _in_order([self.define(stmt.buffer_var, allocate), self.compile(stmt.body)])

    def _decl_buffer(self, stmt: nodes.DeclBuffer) -> Action:
        return _in_order([self.declare(stmt.buffer), self.compile(stmt.body)])

    def _alloc_buffer(self, buffer: Buffer) -> list[Action]:
        layout = self.exprs.layout(buffer)

        def allocate(frame: Frame) -> Pointer:
            size = span(*layout(frame)) * buffer.dtype.itemsize
            return Pointer(Memory.allocate(buffer.name, size))

        return [self.define(buffer.data, allocate), self.declare(buffer)]

    def _match_buffer(self, match: nodes.MatchBufferRegion) -> list[Action]:
        """The view, and then the variables that stand bare in its declaration."""
        buffer, region = match.buffer, match.source.region
        source = self.exprs.view(match.source.buffer)
        starts = self.exprs.indices([axis.min for axis in region])
        extents = self.exprs.indices([axis.extent for axis in region])
        dropped = len(region) - len(buffer.shape)
        actions = [
            self.define(buffer, lambda f: _sub_view(buffer, source(f), starts(f), extents(f)))
        ]
        view = self.exprs.view(buffer)

        def bind(exprs: Sequence[Expr], values: Action) -> None:
            for place, var in enumerate(exprs):
                if isinstance(var, Var) and var not in self.scope:
                    actions.append(self.define(var, lambda f, place=place: values(f)[place]))  # type: ignore[misc]

        bind(buffer.shape, lambda frame: extents(frame)[dropped:])
        bind(buffer.strides, lambda frame: view(frame).strides)
        bind([buffer.elem_offset], lambda frame: [view(frame).offset])
        shape, offset = self.exprs.indices(buffer.shape), self.index(buffer.elem_offset)

        def data(frame: Frame) -> list[Pointer]:
            seen = view(frame)
            return [seen.base.advanced((seen.offset - offset(frame)) * seen.element_size)]

        def check_shape(frame: Frame) -> None:
            if extents(frame) != [1] * dropped + shape(frame):
                raise IRValueError(
                    f"{buffer.name} has the shape {shape(frame)}, but the region of "
                    f"{match.source.buffer.name} that it matches has {extents(frame)}"
                )

        bind([buffer.data], data)
        return [*actions, check_shape]

    # ---- Blocks

    def _block_realize(self, stmt: nodes.BlockRealize) -> Action:
        holds, values = self.index(stmt.predicate), self.exprs.indices(stmt.iter_values)
        may_skip_init = stmt.block.init is not None and not stmt.predicate.same_as(_TRUE)
        otherwise = self.compile(reductions.init_alone(stmt) if may_skip_init else None)
        bindings = [self.scope.define(axis.var) for axis in stmt.block.iter_vars]
        block = self.compile(stmt.block)

        def run(frame: Frame) -> None:
            frame.update(zip(bindings, values(frame), strict=True))
            block(frame)

        return _either(holds, run, otherwise)

    def _block(self, stmt: nodes.Block) -> Action:
        actions = [step for buffer in stmt.alloc_buffers for step in self._alloc_buffer(buffer)]
        actions += [step for match in stmt.match_buffers for step in self._match_buffer(match)]
        if stmt.init is not None:
            first = nodes.IfThenElse(reductions.is_first_step(stmt), stmt.init, None)
            actions.append(self.compile(first))
        return _in_order([*actions, self.compile(stmt.body)])


_TRUE = nodes.IntImm("bool", 1)


def _in_order(actions: Sequence[Action]) -> Action:
    def run(frame: Frame) -> None:
        for action in actions:
            action(frame)

    return actions[0] if len(actions) == 1 else run


def _either(holds: Action, then_case: Action, else_case: Action) -> Action:
    return lambda frame: (then_case if holds(frame) else else_case)(frame)


def _sub_view(buffer: Buffer, source: View, starts: list[int], extents: list[int]) -> View:
    """A region may hang over the edge of its source, as long as that part is not touched."""
    valid = [
        range(max(0, outer.start - start), min(extent, outer.stop - start))
        for outer, start, extent in zip(source.valid, starts, extents, strict=True)
    ]
    dropped = len(starts) - len(buffer.shape)
    if not all(valid[:dropped]):
        raise OutOfBoundsError(f"{buffer.name} matches {source.name}{starts}, out of bounds")
    return View(
        buffer, source.base, valid[dropped:], source.strides[dropped:], source.element(starts)
    )


_COMPILERS: dict[type[Node], Callable[[Statements, Any], Action]] = {
    nodes.SeqStmt: Statements._sequence,
    nodes.Evaluate: Statements._evaluate,
    nodes.LetStmt: Statements._let,
    nodes.BufferStore: Statements._store,
    nodes.AssertStmt: Statements._assert,
    nodes.IfThenElse: Statements._if,
    nodes.While: Statements._while,
    nodes.For: Statements._for,
    nodes.AttrStmt: Statements._attribute,
    nodes.Allocate: Statements._allocate,
    nodes.DeclBuffer: Statements._decl_buffer,
    nodes.BlockRealize: Statements._block_realize,
    nodes.Block: Statements._block,
}
