"""Declaring variables, inputs, and stages that compute each element from its indices."""

from __future__ import annotations

import inspect
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorir._core.errors import IRTypeError, IRValueError, LimitError
from tensorir._core.ir.dtype import as_dtype
from tensorir._core.ir.nodes import (
    Expr,
    IntImm,
    IterVar,
    Node,
    ProducerLoad,
    Range,
    Reduce,
    SizeVar,
    Var,
)
from tensorir._core.ir.operators import as_expr
from tensorir._core.ir.traverse import children_of, find
from tensorir.te.tensor import Operation, Requirement, Tensor, in_stage_body

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike
    from tensorir._core.ir.nodes import ExprLike

    ShapeLike = Sequence[ExprLike] | ExprLike


class PlaceholderOp(Operation):
    """An input."""


class ComputeOp(Operation):
    """Output number `k` holds `body[k]` at each point of `axis`."""

    def __init__(
        self,
        name: str,
        shape: tuple[Expr, ...],
        indices: tuple[Var, ...],
        body: tuple[Expr, ...],
        **options: Any,
    ) -> None:
        super().__init__(name, [(shape, v.dtype) for v in body], tensors_read(body), **options)
        self.shape = shape
        self.indices = indices
        self.body = body

    @property
    def axis(self) -> tuple[IterVar, ...]:
        pairs = zip(self.indices, self.shape, strict=True)
        return tuple(IterVar(Range(extent), index, IterVar.DataPar) for index, extent in pairs)

    @property
    def reduce_axis(self) -> tuple[IterVar, ...]:
        return self.body[0].axis if isinstance(self.body[0], Reduce) else ()


def tensors_read(nodes: Iterable[Node]) -> list[Tensor]:
    return [load.producer for node in nodes for load in find(node, ProducerLoad)]


def var(name: str = "tindex", dtype: DTypeLike = "int32") -> Var:
    """A symbolic extent, or a scalar argument."""
    return Var(name, dtype)


def size_var(name: str = "size", dtype: DTypeLike = "int32") -> SizeVar:
    """A variable that is never negative."""
    return SizeVar(name, dtype)


def reduce_axis(dom: Range | Sequence[ExprLike], name: str = "rv") -> IterVar:
    """An axis to reduce over, from `dom[0]` up to but without `dom[1]`."""
    if not isinstance(dom, Range):
        if not isinstance(dom, (tuple, list)) or len(dom) != 2:
            raise IRTypeError(f"reduce_axis takes a pair (begin, end), not {dom!r}")
        dom = Range(*[int(end) if isinstance(end, np.integer) else end for end in dom])
    return IterVar(dom, name, IterVar.CommReduce)


def as_shape(shape: ShapeLike, name: str) -> tuple[Expr, ...]:
    extents = shape if isinstance(shape, (tuple, list)) else (shape,)
    return tuple([_as_extent(extent, name) for extent in extents])


def _as_extent(size: Any, name: str) -> Expr:
    if isinstance(size, np.integer):
        size = int(size)
    if type(size) is int and size >= 1 << 63:
        raise LimitError(f"the extent {size} of {name} is past int64")
    extent = as_expr(size)
    if not extent.dtype.is_integer or extent.dtype.lanes != 1:
        raise IRTypeError(f"each extent of {name} must be an integer, not {size!r}")
    if isinstance(extent, IntImm) and extent.value < 0:
        raise IRValueError(f"{name} cannot have the extent {extent.value}")
    if extent.is_data and tensors_read([extent]):
        raise IRValueError(f"the shape of {name} cannot depend on a tensor's elements: use te.var")
    return extent


def placeholder(
    shape: ShapeLike, dtype: DTypeLike | None = None, name: str = "placeholder"
) -> Tensor:
    """An input tensor, of float32 unless `dtype` says otherwise."""
    element = as_dtype("float32" if dtype is None else dtype)
    return PlaceholderOp(name, [(as_shape(shape, name), element)]).output(0)


def compute(
    shape: ShapeLike,
    fcompute: Callable[..., Any],
    name: str = "compute",
    tag: str = "",
    attrs: Mapping[str, Any] | None = None,
    varargs_names: Sequence[str] | None = None,
    *,
    requires: Sequence[Requirement] = (),
) -> Any:
    """The tensor whose element `[i, j, ...]` is `fcompute(i, j, ...)`.

    If `fcompute` gives several values, there is a tensor for each. If it takes fewer indices than
    there are axes, it is constant along the last ones. `attrs` annotate the stage's block.
    """
    extents = as_shape(shape, name)
    names = _index_names(fcompute, len(extents), varargs_names, name)
    taken = len(names)
    names += [f"i{axis}" for axis in range(taken, len(extents))]
    indices = tuple([Var(index, size.dtype) for index, size in zip(names, extents, strict=True)])

    token = in_stage_body.set(True)
    try:
        result = fcompute(*indices[:taken])
    finally:
        in_stage_body.reset(token)
    values = result if isinstance(result, (tuple, list)) else (result,)
    if not values or result is None:
        raise IRValueError(f"the function of {name} must return a value")
    body = tuple([_as_body(value, name) for value in values])

    op = ComputeOp(name, extents, indices, body, tag=tag, attrs=attrs, requires=requires)
    return op.output(0) if len(body) == 1 else op.outputs


def _as_body(value: ExprLike, name: str) -> Expr:
    body = as_expr(value)
    if any(find(part, Reduce) for part in children_of(body)):
        raise IRValueError(
            f"a reduction must be the whole body of {name}: "
            "give it a compute of its own, and use that tensor here"
        )
    return body


def _parameters(function: Callable[..., Any]) -> tuple[Sequence[str], int, bool]:
    """The names of the positional parameters, how many are needed, and whether *args follows."""
    if type(function) is types.FunctionType:  # twenty times as quick as inspect.signature
        code = function.__code__
        needed = code.co_argcount - len(function.__defaults__ or ())
        has_rest = bool(code.co_flags & inspect.CO_VARARGS)
        return code.co_varnames[: code.co_argcount], needed, has_rest
    parameters = inspect.signature(function).parameters.values()
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    needed = sum(p.default is p.empty for p in positional)
    return [p.name for p in positional], needed, any(p.kind is p.VAR_POSITIONAL for p in parameters)


def _index_names(
    function: Callable[..., Any], ndim: int, varargs_names: Sequence[str] | None, name: str
) -> list[str]:
    if not callable(function):
        raise IRTypeError(f"{name} needs a function of its indices, not {type(function).__name__}")
    parameters, needed, has_rest = _parameters(function)
    if needed > ndim:
        raise IRValueError(f"{name} has {ndim} axes, but its function takes {needed} indices")
    names = list(parameters[:ndim])
    if not has_rest:
        return names
    rest = [f"i{axis}" for axis in range(len(names), ndim)]
    if varargs_names is not None and len(varargs_names) != len(rest):
        raise IRValueError(f"{name} needs {len(rest)} varargs_names, not {len(varargs_names)}")
    return names + list(varargs_names or rest)
