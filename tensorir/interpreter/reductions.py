"""An empty reduction still writes its init. These are the statements that do it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

from tensorir._core.ir import nodes
from tensorir._core.ir.nodes import BlockRealize, Expr, For, IterVar, Stmt, Var
from tensorir._core.ir.operators import const, logical_and, logical_not, logical_or
from tensorir._core.ir.traverse import find, uses_any, variables

_TRUE = const(True)


def _axes(realize: BlockRealize, reducing: bool) -> list[tuple[IterVar, Expr]]:
    pairs = zip(realize.block.iter_vars, realize.iter_values, strict=True)
    return [pair for pair in pairs if (pair[0].iter_type == IterVar.CommReduce) == reducing]


def _range(axis: IterVar) -> nodes.Range:
    assert axis.dom is not None
    return axis.dom


def is_first_step(block: nodes.Block) -> Expr:
    axes = [axis for axis in block.iter_vars if axis.iter_type == IterVar.CommReduce]
    return reduce(logical_and, [axis.var == _range(axis).min for axis in axes], _TRUE)


def _reduction_variables(realize: BlockRealize, path: tuple[Stmt, ...]) -> set[Var]:
    """The outer variables that feed the block's reduction axes and no other."""

    def feeding(reducing: bool) -> set[Var]:
        found = {var for _, value in _axes(realize, reducing) for var in variables(value)}
        for stmt in reversed(path):
            if isinstance(stmt, nodes.LetStmt) and stmt.var in found:
                found.update(variables(stmt.value))
        return found

    return feeding(True) - feeding(False)


def _without(condition: Expr, unwanted: set[Var]) -> Expr:
    """The conjuncts of `condition` that use none of the variables."""
    kept, pending = [], [condition]
    while pending:
        part = pending.pop()
        if isinstance(part, nodes.And):
            pending += [part.b, part.a]
        elif not uses_any(part, unwanted):
            kept.append(part)
    return reduce(logical_and, kept, _TRUE)


def init_alone(realize: BlockRealize, path: tuple[Stmt, ...] = ()) -> Stmt:
    """What is left of a block that takes no step: its init, if the reduction's range is empty.

    `path` leads to the block from a loop that has no iteration. Then the init also runs if the
    step that is missing would have been the first.
    """
    block, reduction, others = realize.block, _axes(realize, True), _axes(realize, False)
    assert block.init is not None
    due = reduce(logical_or, [_range(axis).extent <= 0 for axis, _ in reduction], const(False))
    if path:
        starts = [value == _range(axis).min for axis, value in reduction]
        due = logical_or(due, reduce(logical_and, starts, _TRUE))
    unwanted = _reduction_variables(realize, path)
    result: Stmt = BlockRealize(
        [value for _, value in others],
        _without(realize.predicate, unwanted),
        block.replace(
            iter_vars=[axis for axis, _ in others],
            body=nodes.IfThenElse(due, block.init, None),
            init=None,
            match_buffers=[
                match
                for match in block.match_buffers
                if not uses_any(match.source, {axis.var for axis, _ in reduction})
            ],
        ),
    )
    for stmt in reversed(path):
        if isinstance(stmt, nodes.IfThenElse):
            result = nodes.IfThenElse(_without(stmt.condition, unwanted), result, None)
        elif isinstance(stmt, For) and stmt.loop_var in unwanted:
            result = stmt.replace(extent=1, body=result)
        else:
            result = stmt.replace(body=result)
    return result


def inits_under_empty_loop(loop: For) -> Iterator[Stmt]:
    """What runs in place of `loop` when it has no iteration."""
    if not any(block.init is not None for block in find(loop, nodes.Block)):
        return
    pending: list[tuple[Stmt, tuple[Stmt, ...]]] = [(loop, ())]
    while pending:
        stmt, path = pending.pop()
        if isinstance(stmt, BlockRealize):
            if stmt.block.init is not None and loop.loop_var in _reduction_variables(stmt, path):
                yield init_alone(stmt, path)
        elif isinstance(stmt, nodes.SeqStmt):
            pending += [(part, path) for part in reversed(stmt.seq)]
        elif isinstance(stmt, nodes.IfThenElse):
            if stmt.else_case is not None:
                negated = stmt.replace(condition=logical_not(stmt.condition))
                pending.append((stmt.else_case, (*path, negated)))
            pending.append((stmt.then_case, (*path, stmt)))
        elif isinstance(
            stmt, For | nodes.LetStmt | nodes.AttrStmt | nodes.Allocate | nodes.DeclBuffer
        ):
            pending.append((stmt.body, (*path, stmt)))
