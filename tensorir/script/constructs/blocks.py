"""Blocks: their axes, predicate, regions and init."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir import operators
from tensorir._core.ir.buffers import whole
from tensorir._core.ir.kinds import range_from_min_extent
from tensorir._core.ir.nodes import (
    Buffer,
    BufferLoad,
    BufferRegion,
    Expr,
    IntImm,
    IterVar,
    LetStmt,
    Ramp,
    Range,
    Stmt,
    Var,
)
from tensorir._core.ir.traverse import substitute
from tensorir.script.builder import BlockDraft, Builder, current
from tensorir.script.constructs.types import dtype_of
from tensorir.script.environment import Namespace
from tensorir.script.source import ScriptSyntaxError
from tensorir.script.values import Slice, as_condition, attributes, range_between

_REMAPPED = {"S": IterVar.DataPar, "R": IterVar.CommReduce}


def block(name: str = "", no_realize: bool = False) -> None:
    builder = current("T.block")
    if not isinstance(name, str):
        raise IRTypeError(f"a block's name is a string, not {type(name).__name__}")
    draft = BlockDraft(name, builder.span, not no_realize)
    builder.claim_with("T.block", draft.around)
    builder.scope.block = draft


def init() -> None:
    """What runs before the first step of the block's reduction."""
    builder = current("T.init")

    def finish(body: Stmt) -> None:
        draft = builder.block("T.init")
        if draft.init is not None:
            raise ScriptSyntaxError(f"block {draft.name} has an init already")
        draft.init = builder.outside_lets(body)

    builder.claim_with("T.init", finish)


def where(predicate: Any) -> None:
    """The block runs only where this holds."""
    builder = current("T.where")
    draft, condition = builder.block("T.where"), builder.outside_lets(as_condition(predicate))
    if condition.dtype != "bool" or draft.predicate is not None or not draft.is_realized:
        raise IRValueError("a block takes one T.where, with a scalar bool")
    bindings = {  # the predicate is tested outside the block, where its own axes do not exist
        axis.var: value
        for axis, value in zip(draft.axes, draft.bindings, strict=True)
        if axis.var.name not in builder.unbound
    }
    draft.predicate = substitute(condition, bindings)


def block_attr(attrs: Any) -> None:
    current("T.block_attr").block("T.block_attr").annotations.update(attributes(attrs))


# ---- Regions


def as_region(value: Any) -> BufferRegion:
    if isinstance(value, BufferLoad):
        return BufferRegion(value.buffer, [_lanes_range(index) for index in value.indices])
    if isinstance(value, Slice):
        return value.region
    if isinstance(value, Buffer):
        return whole(value)
    if isinstance(value, BufferRegion):
        return value
    raise IRTypeError(f"expected a region such as A[i, 0:4], not {type(value).__name__}")


def _lanes_range(index: Expr) -> Range:
    if isinstance(index, Ramp) and isinstance(index.stride, IntImm) and index.stride.value > 0:
        return range_from_min_extent(index.base, index.stride * (index.lanes - 1) + 1)
    return range_from_min_extent(index, 1)


def _regions(builder: Builder, known: Any, regions: Sequence[Any]) -> list[BufferRegion]:
    if known is not None:
        raise ScriptSyntaxError("a block takes one T.reads and one T.writes")
    if len(regions) == 1 and isinstance(regions[0], (list, tuple)):
        regions = regions[0]
    found = list(map(as_region, regions))
    for _, head in reversed(builder.scope.opened):
        if isinstance(head, LetStmt):  # even one that loads: a region only describes
            found = [substitute(region, {head.var: head.value}) for region in found]
    return found


def reads(*regions: Any) -> None:
    """What the block reads. Left out, it is inferred."""
    builder = current("T.reads")
    draft = builder.block("T.reads")
    draft.reads = _regions(builder, draft.reads, regions)


def writes(*regions: Any) -> None:
    """What the block writes. Left out, it is inferred."""
    builder = current("T.writes")
    draft = builder.block("T.writes")
    draft.writes = _regions(builder, draft.writes, regions)


# ---- Axes


def _bind(iter_var: IterVar, binding: Any = None) -> Var:
    """`T.axis.bind(T.iter_var(...), value)`: any axis at all."""
    builder = current("T.axis")
    draft = builder.block("T.axis")
    if not isinstance(iter_var, IterVar):
        raise IRTypeError("T.axis.bind takes a T.iter_var")
    if (binding is None) == draft.is_realized:
        raise IRValueError("an axis takes a range and a value, as in T.axis.spatial(128, i)")
    if binding is not None:
        value = builder.outside_lets(operators.as_expr(binding))
        if not value.dtype.is_integer or value.dtype.lanes != 1:
            raise IRTypeError(f"an axis is bound to a scalar integer, not to {value.dtype}")
        draft.bindings.append(operators.cast(iter_var.dtype, value))
    draft.axes.append(iter_var)
    builder.made.add(iter_var.var)
    return iter_var.var


def _axis(iter_type: int, dom: Any, binding: Any = None, dtype: Any = None) -> Var:
    """`dom` is an extent or `(start, stop)`. The type is the widest of those given."""
    builder = current("T.axis")
    if not isinstance(dom, Range):
        dom = range_between(*(dom if isinstance(dom, (list, tuple)) else (0, dom)))
    dom = builder.outside_lets(dom)
    dtype = operators.common_type(dom.extent.dtype, dtype_of(dtype or dom.extent.dtype))
    if isinstance(binding, Expr) and binding.dtype.is_integer:
        dtype = operators.common_type(dtype, binding.dtype.element)
    if dtype is not dom.extent.dtype:
        dom = range_from_min_extent(dom.min.astype(dtype), dom.extent.astype(dtype))
    return _bind(IterVar(dom, builder.variable(builder.next_name("v"), dtype), iter_type), binding)


def _remap(kinds: str, bindings: Sequence[Any], dtype: Any = None) -> Any:
    """An axis for each loop variable, with the loop's range: "S" is spatial and "R" reduces."""
    builder = current("T.axis.remap")
    if len(kinds) != len(bindings) or not set(kinds) <= _REMAPPED.keys():
        raise IRValueError('T.axis.remap takes a letter, "S" or "R", for each loop variable')
    axes = []
    for kind, var in zip(kinds, bindings, strict=True):
        loop = builder.loops.get(var) if isinstance(var, Var) else None
        if loop is None:
            raise IRValueError(f"{var!r} is no loop variable: use T.axis.spatial or T.axis.reduce")
        axes.append(
            _axis(_REMAPPED[kind], range_from_min_extent(loop.min, loop.extent), var, dtype)
        )
    return axes[0] if len(axes) == 1 else axes


_spatial = functools.partial(_axis, IterVar.DataPar)
_reduce = functools.partial(_axis, IterVar.CommReduce)
axis = Namespace(
    spatial=_spatial,
    S=_spatial,
    reduce=_reduce,
    R=_reduce,
    scan=functools.partial(_axis, IterVar.Ordered),
    opaque=functools.partial(_axis, IterVar.Opaque),
    remap=_remap,
    bind=_bind,
)
