"""What script expressions evaluate to besides IR and plain Python values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy

from tensorir._core.arith.simplify import simplify
from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir import operators
from tensorir._core.ir.buffers import lanes_of
from tensorir._core.ir.dtype import DataType
from tensorir._core.ir.kinds import range_from_min_extent
from tensorir._core.ir.nodes import (
    Add,
    Buffer,
    BufferLoad,
    BufferRegion,
    Expr,
    IntImm,
    Node,
    PrimFunc,
    Range,
    Stmt,
    Var,
)


@dataclass(frozen=True)
class MetaVar:
    """A value that an assignment names as it is, where otherwise it would make a let."""

    value: Any

    def asobject(self) -> Expr:
        return operators.as_expr(self.value)


@dataclass(frozen=True)
class Mutable:
    """A variable that is assigned again in a loop or a branch, and so lives in a buffer."""

    element: BufferLoad


@dataclass(frozen=True)
class Slice:
    """`A[i, 0:4]`: a region where one is wanted, and otherwise a vector load."""

    region: BufferRegion
    step: Any = 1

    def asobject(self) -> BufferLoad:
        *leading, last = self.region.region
        if not all(is_constant(axis.extent, 1) for axis in leading):
            raise IRTypeError(f"only the last index into {self.region.buffer.name} may be a vector")
        indices = [*(axis.min for axis in leading), lanes_of(last, self.step)]
        return BufferLoad(self.region.buffer, indices)


def is_constant(value: Expr, number: int) -> bool:
    return type(value) is IntImm and value.value == number


def range_between(begin: Any, end: Any) -> Range:
    """The range from `begin` up to `end`. It gives back the very extent that the printer added."""
    start, stop = operators.unify(begin, end)
    if not start.dtype.is_integer:
        raise IRTypeError(f"the bounds of a range must be integers, not {start.dtype}")
    if is_constant(start, 0):
        return range_from_min_extent(start, stop)
    if stop is start:
        return range_from_min_extent(start, 0)
    if type(stop) is Add and stop.a is start:
        return range_from_min_extent(start, stop.b)
    extent = stop - start
    if type(extent) is not IntImm and start.dtype not in ("int32", "int64"):
        start, stop = start.astype("int64"), stop.astype("int64")  # or the difference could wrap
        extent = stop - start
    if type(extent) is not IntImm and not (type(start) is IntImm and isinstance(stop, Var)):
        simplified = simplify(extent)
        extent = simplified if type(simplified) is IntImm else extent
    return range_from_min_extent(start, extent)


def subscript(buffer: Buffer, indices: tuple[Any, ...]) -> BufferLoad | Slice:
    if slice not in map(type, indices):
        return BufferLoad(buffer, indices)
    if len(indices) != len(buffer.shape):
        raise IRValueError(
            f"buffer {buffer.name} has {len(buffer.shape)} axes, but {len(indices)} indices came"
        )
    if any(type(index) is slice and index.step is not None for index in indices[:-1]):
        raise IRTypeError(f"only the last index into {buffer.name} may have a step")
    ranges = [
        range_between(
            0 if index.start is None else index.start, size if index.stop is None else index.stop
        )
        if type(index) is slice
        else range_from_min_extent(operators.as_expr(index), 1)
        for index, size in zip(indices, buffer.shape, strict=True)
    ]
    step = getattr(indices[-1], "step", None)
    sliced = Slice(BufferRegion(buffer, ranges), 1 if step is None else step)
    return sliced if step is None else sliced.asobject()


def as_condition(value: Any) -> Expr:
    condition = operators.as_expr(value)
    return condition != 0 if condition.dtype.is_integer else condition


def converted(value: Any, dtype: DataType) -> Expr:
    """`value` cast to `dtype`. Unlike a cast, it refuses an integer literal that does not fit."""
    if type(value) is int and dtype.is_integer:
        return operators.const(value, dtype)
    return operators.cast(dtype, value)


def attribute_value(value: Any) -> Any:
    """`value`, checked to be something that an attribute can hold and the printer can spell."""
    if isinstance(value, (list, tuple)):
        return [attribute_value(item) for item in value]
    if isinstance(value, Mapping):
        return {
            "tir.noalias" if key == "tirx.noalias" else key: attribute_value(item)
            for key, item in value.items()
        }
    if isinstance(value, Slice):
        return value.asobject()
    is_data = value is None or isinstance(value, (str, int, float, numpy.generic, Node))
    if not is_data or isinstance(value, (Stmt, PrimFunc)):
        raise IRTypeError(f"an attribute cannot hold a {type(value).__name__}")
    return value


def attributes(mapping: Any) -> dict[str, Any]:
    if mapping is None:
        return {}
    if not isinstance(mapping, Mapping) or not all(isinstance(key, str) for key in mapping):
        raise IRTypeError("attributes must be a dict with strings as its keys")
    return attribute_value(mapping)
