"""Declaring variables, inputs, and stages that compute each element from its indices."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorir._core.arith.simplify import simplify
from tensorir._core.errors import IRTypeError
from tensorir._core.ir.dtype import as_dtype
from tensorir._core.ir.nodes import (
    Expr,
    IterVar,
    Range,
    Reduce,
    SizeVar,
    Var,
)
from tensorir._core.te.tracing import as_shape, tensors_read, trace
from tensorir.te.tensor import Operation, Requirement, Tensor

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
        *options: Any,
    ) -> None:
        super().__init__(name, [(shape, v.dtype) for v in body], tensors_read(body), *options)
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
    if dom.extent.depth > 1:  # (i, i + 3) has a constant extent
        dom = dom.replace(extent=simplify(dom.extent))
    return IterVar(dom, Var(name, dom.extent.dtype), IterVar.CommReduce)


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
    indices, body = trace(fcompute, extents, varargs_names, name)
    op = ComputeOp(name, extents, indices, body, tag, attrs, requires)
    return op.output(0) if len(body) == 1 else op.outputs
