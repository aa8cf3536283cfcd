"""Declaring, matching and allocating buffers."""

from __future__ import annotations

import functools
import operator
from dataclasses import dataclass
from typing import Any, TypeVar

from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir import buffers, nodes, operators
from tensorir._core.ir.dtype import DataType
from tensorir._core.ir.nodes import (
    Allocate,
    BufferLoad,
    DeclBuffer,
    Expr,
    For,
    LetStmt,
    MatchBufferRegion,
    PointerType,
    PrimType,
    Var,
)
from tensorir._core.ir.traverse import uses
from tensorir.script.builder import NOTHING, Builder, current
from tensorir.script.constructs.blocks import as_region
from tensorir.script.constructs.types import Subscriptable, dtype_of
from tensorir.script.source import ScriptSyntaxError
from tensorir.script.values import as_condition, attributes


@dataclass(frozen=True, eq=False)
class BufferSpec:
    """`T.Buffer(...)`: a parameter's type, or an undeclared view of `data`."""

    shape: Any
    dtype: Any = "float32"
    data: Var | None = None
    strides: Any = None
    elem_offset: Any = None
    scope: str = "global"
    align: int = 0
    offset_factor: int = 0
    buffer_type: str = ""
    axis_separators: Any = None

    def make(self, builder: Builder, name: str) -> nodes.Buffer:
        def size(value: Any) -> Any:
            text = value.__name__ if isinstance(value, TypeVar) else value
            return builder.evaluate_size(text) if isinstance(text, str) else value

        def sizes(values: Any) -> list[Any]:
            return list(map(size, values if isinstance(values, (list, tuple)) else [values]))

        data = self.data
        if isinstance(data, Var) and data.dtype.is_handle and data.type_annotation is None:
            raise IRTypeError(
                f'{data.name} is an opaque handle: declare it as T.handle("{dtype_of(self.dtype)}")'
                ", or use T.match_buffer"
            )
        return buffers.decl_buffer(
            sizes(self.shape), dtype_of(self.dtype), name, data,
            None if self.strides is None else sizes(self.strides), size(self.elem_offset),
            self.scope, self.align, self.offset_factor, self.buffer_type, self.axis_separators,
        )  # fmt: skip


Buffer = Subscriptable(BufferSpec)


def match_buffer(source: Any, shape: Any = None, *args: Any, **options: Any) -> nodes.Buffer:
    """The buffer behind a handle parameter, or a view of a region. The rest is as for T.Buffer."""
    builder = current("T.match_buffer")
    name = builder.next_name("buffer")
    if isinstance(source, Var):
        if source not in set(builder.params) or not source.dtype.is_handle:
            raise IRValueError(f"{source.name} is no T.handle parameter: use T.decl_buffer")
        if source in builder.param_buffers or shape is None:
            raise IRValueError(f"match {source.name} once, and give its shape")
        buffer = builder.outside_lets(BufferSpec(shape, *args, **options).make(builder, name))
        builder.bind_parameter(source, buffer)
        return buffer
    region, block = as_region(source), builder.scope.block
    if block is None:
        raise ScriptSyntaxError("a region is matched directly inside `with T.block(...):`")
    if shape is None:
        shape = [axis.extent for axis in region.region]
        options = {"dtype": region.buffer.dtype, "scope": region.buffer.scope()} | options
    buffer = BufferSpec(shape, *args, **options).make(builder, name)
    block.matches.append(builder.outside_lets(MatchBufferRegion(buffer, region)))
    return block.matches[-1].buffer


def alloc_buffer(shape: Any, *args: Any, annotations: Any = None, **options: Any) -> nodes.Buffer:
    """A temporary of the enclosing block or function; elsewhere, of the rest of the scope."""
    builder = current("T.alloc_buffer")
    spec = BufferSpec(shape, *args, **options)
    buffer = spec.make(builder, builder.next_name("buffer"))
    block = builder.scope.block
    if block is None or annotations or any(
        isinstance(head, For)
        or (isinstance(head, LetStmt) and head.value.is_data and uses(buffer, head.var))
        for _, head in builder.scope.opened
    ):  # fmt: skip
        return _declare(builder, buffer, spec.data is None, annotations)
    block.allocations.append(builder.outside_lets(buffer))
    return block.allocations[-1]


alloc_local = functools.partial(alloc_buffer, scope="local")
alloc_shared = functools.partial(alloc_buffer, scope="shared")


def decl_buffer(shape: Any, *args: Any, **options: Any) -> nodes.Buffer:
    """A view of `data`. Without that, it allocates too."""
    builder = current("T.decl_buffer")
    spec = BufferSpec(shape, *args, **options)
    return _declare(builder, spec.make(builder, builder.next_name("buffer")), spec.data is None)


def view(buffer: nodes.Buffer, *shape: Any) -> nodes.Buffer:
    """`A.view(...)`: the same memory with another shape."""
    if buffer.strides:
        raise IRValueError(f"{buffer.name} has strides: use T.decl_buffer to say what is meant")
    return decl_buffer(shape, buffer.dtype, data=buffer.data, elem_offset=buffer.elem_offset)


def scalar(builder: Builder, name: str, dtype: DataType) -> BufferLoad:
    """The one element of a new buffer."""
    buffer = buffers.decl_buffer((), dtype, name, scope="local")
    return BufferLoad(_declare(builder, buffer, allocates=True), ())


def _declare(
    builder: Builder, buffer: nodes.Buffer, allocates: bool, annotations: Any = None
) -> nodes.Buffer:
    if allocates:
        builder.enclose(
            Allocate(
                buffer.data, buffer.dtype, _extents(buffer), True, NOTHING, attributes(annotations),
                builder.span,
            )
        )  # fmt: skip
    builder.enclose(DeclBuffer(buffer, NOTHING, builder.span))
    return buffer


def _extents(buffer: nodes.Buffer) -> tuple[Expr, ...]:
    """How much memory the buffer reaches."""
    offset = buffer.elem_offset
    if not buffer.strides and offset is operators.const(0, offset.dtype):
        return buffer.shape
    pairs = zip(buffer.shape, buffers.strides_of(buffer), strict=True)
    reach = functools.reduce(operator.add, [(size - 1) * step for size, step in pairs], offset + 1)
    return (operators.maximum(reach, 0),)


def allocate(
    extents: Any,
    dtype: Any,
    scope: str = "global",
    condition: Any = True,
    annotations: Any = None,
) -> Var:
    """A pointer to uninitialised memory, which lives for the rest of the scope."""
    builder, element = current("T.allocate"), dtype_of(dtype)
    data = builder.variable(builder.next_name("data"), PointerType(PrimType(element), scope))
    builder.enclose(
        Allocate(
            data, element, extents, as_condition(condition), NOTHING, attributes(annotations),
            builder.span,
        )
    )  # fmt: skip
    return data
