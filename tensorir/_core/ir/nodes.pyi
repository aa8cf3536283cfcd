from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any, ClassVar, Protocol, Self, SupportsFloat, SupportsIndex, TypeAlias

import numpy as np

from tensorir._core.ir.dtype import DataType, DTypeLike

MAX_DEPTH: int

class _StandsForExpr(Protocol):
    def asobject(self) -> Expr: ...

ExprLike: TypeAlias = Operand | int | float | np.generic | _StandsForExpr

class ForKind(IntEnum):
    SERIAL = 0
    PARALLEL = 1
    VECTORIZED = 2
    UNROLLED = 3
    THREAD_BINDING = 4

class Node:
    depth: int
    def same_as(self, other: object) -> bool: ...
    def replace(self, **changes: Any) -> Self: ...
    def script(self, **options: Any) -> str: ...
    def show(self, **options: Any) -> None: ...

class Operand(Node):
    def __add__(self, other: ExprLike) -> Expr: ...
    def __radd__(self, other: ExprLike) -> Expr: ...
    def __sub__(self, other: ExprLike) -> Expr: ...
    def __rsub__(self, other: ExprLike) -> Expr: ...
    def __mul__(self, other: ExprLike) -> Expr: ...
    def __rmul__(self, other: ExprLike) -> Expr: ...
    def __truediv__(self, other: ExprLike) -> Expr: ...
    def __rtruediv__(self, other: ExprLike) -> Expr: ...
    def __floordiv__(self, other: ExprLike) -> Expr: ...
    def __rfloordiv__(self, other: ExprLike) -> Expr: ...
    def __mod__(self, other: ExprLike) -> Expr: ...
    def __rmod__(self, other: ExprLike) -> Expr: ...
    def __and__(self, other: ExprLike) -> Expr: ...
    def __rand__(self, other: ExprLike) -> Expr: ...
    def __or__(self, other: ExprLike) -> Expr: ...
    def __ror__(self, other: ExprLike) -> Expr: ...
    def __xor__(self, other: ExprLike) -> Expr: ...
    def __rxor__(self, other: ExprLike) -> Expr: ...
    def __lshift__(self, other: ExprLike) -> Expr: ...
    def __rlshift__(self, other: ExprLike) -> Expr: ...
    def __rshift__(self, other: ExprLike) -> Expr: ...
    def __rrshift__(self, other: ExprLike) -> Expr: ...
    def __pow__(self, other: ExprLike) -> Expr: ...
    def __rpow__(self, other: ExprLike) -> Expr: ...
    def __lt__(self, other: ExprLike) -> Expr: ...
    def __le__(self, other: ExprLike) -> Expr: ...
    def __gt__(self, other: ExprLike) -> Expr: ...
    def __ge__(self, other: ExprLike) -> Expr: ...
    def __eq__(self, other: ExprLike) -> Expr: ...  # type: ignore[override]
    def __ne__(self, other: ExprLike) -> Expr: ...  # type: ignore[override]
    def __neg__(self) -> Expr: ...
    def __pos__(self) -> Expr: ...
    def __invert__(self) -> Expr: ...
    def __abs__(self) -> Expr: ...
    def __hash__(self) -> int: ...
    def equal(self, other: ExprLike) -> Expr: ...
    def astype(self, dtype: DTypeLike) -> Expr: ...

class Expr(Operand):
    dtype: DataType
    is_data: bool

class Stmt(Node):
    span: Any

class Type(Node): ...

class Binary(Expr):
    a: Expr
    b: Expr
    def __init__(self, a: ExprLike, b: ExprLike) -> None: ...

class PrimType(Type):
    dtype: DataType
    def __init__(self, dtype: DTypeLike) -> None: ...

class PointerType(Type):
    element_type: Type
    storage_scope: str
    def __init__(self, element_type: Type, storage_scope: str | None = None) -> None: ...

class Var(Expr):
    name: str
    type_annotation: Type | None
    serial: int
    def __init__(self, name: str, dtype: DTypeLike | Type = ...) -> None: ...

class SizeVar(Var): ...

class GlobalVar(Node):
    name_hint: str
    def __init__(self, name_hint: str) -> None: ...

class IntImm(Expr):
    value: int
    def __init__(self, dtype: DTypeLike, value: SupportsIndex) -> None: ...
    def __index__(self) -> int: ...
    def __int__(self) -> int: ...
    def __float__(self) -> float: ...

class FloatImm(Expr):
    value: float
    def __init__(self, dtype: DTypeLike, value: SupportsFloat) -> None: ...
    def __float__(self) -> float: ...

class StringImm(Expr):
    value: str
    def __init__(self, value: str) -> None: ...

class Cast(Expr):
    value: Expr
    def __init__(self, dtype: DTypeLike, value: ExprLike) -> None: ...

class Add(Binary): ...
class Sub(Binary): ...
class Mul(Binary): ...
class Div(Binary): ...
class Mod(Binary): ...
class FloorDiv(Binary): ...
class FloorMod(Binary): ...
class Min(Binary): ...
class Max(Binary): ...
class EQ(Binary): ...
class NE(Binary): ...
class LT(Binary): ...
class LE(Binary): ...
class GT(Binary): ...
class GE(Binary): ...
class And(Binary): ...
class Or(Binary): ...

class Not(Expr):
    a: Expr
    def __init__(self, a: ExprLike) -> None: ...

class Select(Expr):
    condition: Expr
    true_value: Expr
    false_value: Expr
    def __init__(
        self, condition: ExprLike, true_value: ExprLike, false_value: ExprLike
    ) -> None: ...

class BufferLoad(Expr):
    buffer: Buffer
    indices: tuple[Expr, ...]
    predicate: Expr | None
    def __init__(
        self, buffer: Buffer, indices: Sequence[ExprLike], predicate: ExprLike | None = None
    ) -> None: ...

class ProducerLoad(Expr):
    producer: Any
    indices: tuple[Expr, ...]
    def __init__(self, producer: Any, indices: Sequence[ExprLike]) -> None: ...

class Ramp(Expr):
    base: Expr
    stride: Expr
    lanes: int
    def __init__(self, base: ExprLike, stride: ExprLike, lanes: int) -> None: ...

class Broadcast(Expr):
    value: Expr
    lanes: int
    def __init__(self, value: ExprLike, lanes: int) -> None: ...

class Shuffle(Expr):
    vectors: tuple[Expr, ...]
    indices: tuple[Expr, ...]
    def __init__(self, vectors: Sequence[ExprLike], indices: Sequence[ExprLike]) -> None: ...

class Let(Expr):
    var: Var
    value: Expr
    body: Expr
    def __init__(self, var: Var, value: ExprLike, body: ExprLike) -> None: ...

class Call(Expr):
    op: Any
    args: tuple[Expr, ...]
    def __init__(self, dtype: DTypeLike, op: Any, args: Sequence[ExprLike | str]) -> None: ...

class Reduce(Expr):
    combiner: CommReducer
    source: tuple[Expr, ...]
    axis: tuple[IterVar, ...]
    condition: Expr
    value_index: int
    init: tuple[Expr, ...]
    def __init__(
        self,
        combiner: CommReducer,
        source: Sequence[ExprLike],
        axis: Sequence[IterVar],
        condition: ExprLike | None = None,
        value_index: int | None = None,
        init: Sequence[ExprLike] | None = None,
    ) -> None: ...

class LetStmt(Stmt):
    var: Var
    value: Expr
    body: Stmt
    def __init__(self, var: Var, value: ExprLike, body: Stmt, span: Any = None) -> None: ...

class AttrStmt(Stmt):
    node: Any
    attr_key: str
    value: Expr
    body: Stmt
    def __init__(
        self, node: Any, attr_key: str, value: ExprLike | str, body: Stmt, span: Any = None
    ) -> None: ...

class AssertStmt(Stmt):
    condition: Expr
    message: Expr
    body: Stmt
    def __init__(
        self, condition: ExprLike, message: Expr | str, body: Stmt, span: Any = None
    ) -> None: ...

class BufferStore(Stmt):
    buffer: Buffer
    value: Expr
    indices: tuple[Expr, ...]
    predicate: Expr | None
    def __init__(
        self,
        buffer: Buffer,
        value: ExprLike,
        indices: Sequence[ExprLike],
        predicate: ExprLike | None = None,
        span: Any = None,
    ) -> None: ...

class Allocate(Stmt):
    buffer_var: Var
    dtype: DataType
    extents: tuple[Expr, ...]
    condition: Expr
    body: Stmt
    annotations: Mapping[str, Any]
    def __init__(
        self,
        buffer_var: Var,
        dtype: DTypeLike,
        extents: Sequence[ExprLike],
        condition: ExprLike,
        body: Stmt,
        annotations: Mapping[str, Any] | None = None,
        span: Any = None,
    ) -> None: ...

class DeclBuffer(Stmt):
    buffer: Buffer
    body: Stmt
    def __init__(self, buffer: Buffer, body: Stmt, span: Any = None) -> None: ...

class SeqStmt(Stmt):
    seq: tuple[Stmt, ...]
    def __init__(self, seq: Sequence[Stmt], span: Any = None) -> None: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> Stmt: ...

class IfThenElse(Stmt):
    condition: Expr
    then_case: Stmt
    else_case: Stmt | None
    def __init__(
        self, condition: ExprLike, then_case: Stmt, else_case: Stmt | None = None, span: Any = None
    ) -> None: ...

class Evaluate(Stmt):
    value: Expr
    def __init__(self, value: ExprLike, span: Any = None) -> None: ...

class For(Stmt):
    loop_var: Var
    min: Expr
    extent: Expr
    kind: ForKind
    body: Stmt
    thread_binding: IterVar | None
    annotations: Mapping[str, Any]
    def __init__(
        self,
        loop_var: Var,
        min: ExprLike,
        extent: ExprLike,
        kind: int,
        body: Stmt,
        thread_binding: IterVar | None = None,
        annotations: Mapping[str, Any] | None = None,
        span: Any = None,
    ) -> None: ...

class While(Stmt):
    condition: Expr
    body: Stmt
    def __init__(self, condition: ExprLike, body: Stmt, span: Any = None) -> None: ...

class Block(Stmt):
    iter_vars: tuple[IterVar, ...]
    declared_reads: tuple[BufferRegion, ...] | None
    declared_writes: tuple[BufferRegion, ...] | None
    name_hint: str
    body: Stmt
    init: Stmt | None
    alloc_buffers: tuple[Buffer, ...]
    match_buffers: tuple[MatchBufferRegion, ...]
    annotations: Mapping[str, Any]
    reads: tuple[BufferRegion, ...]
    writes: tuple[BufferRegion, ...]
    def __init__(
        self,
        iter_vars: Sequence[IterVar],
        reads: Sequence[BufferRegion] | None,
        writes: Sequence[BufferRegion] | None,
        name_hint: str,
        body: Stmt,
        init: Stmt | None = None,
        alloc_buffers: Sequence[Buffer] | None = None,
        match_buffers: Sequence[MatchBufferRegion] | None = None,
        annotations: Mapping[str, Any] | None = None,
        span: Any = None,
    ) -> None: ...

class BlockRealize(Stmt):
    iter_values: tuple[Expr, ...]
    predicate: Expr
    block: Block
    def __init__(
        self, iter_values: Sequence[ExprLike], predicate: ExprLike, block: Block, span: Any = None
    ) -> None: ...

class Range(Node):
    min: Expr
    extent: Expr
    def __init__(self, begin: ExprLike, end: ExprLike | None = None) -> None: ...
    @staticmethod
    def from_min_extent(min_value: ExprLike, extent: ExprLike) -> Range: ...

class IterVar(Operand):
    dom: Range | None
    var: Var
    iter_type: int
    thread_tag: str
    DataPar: ClassVar[int]
    ThreadIndex: ClassVar[int]
    CommReduce: ClassVar[int]
    Ordered: ClassVar[int]
    Opaque: ClassVar[int]
    dtype: DataType
    def __init__(
        self,
        dom: Range | tuple[ExprLike, ExprLike] | None,
        var: Var | str | None,
        iter_type: int,
        thread_tag: str = ...,
    ) -> None: ...

class CommReducer(Node):
    lhs: tuple[Var, ...]
    rhs: tuple[Var, ...]
    result: tuple[Expr, ...]
    identity_element: tuple[Expr, ...]
    def __init__(
        self,
        lhs: Sequence[Var],
        rhs: Sequence[Var],
        result: Sequence[ExprLike],
        identity_element: Sequence[ExprLike],
    ) -> None: ...

class Buffer(Node):
    data: Var
    dtype: DataType
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...]
    elem_offset: Expr
    name: str
    data_alignment: int
    offset_factor: int
    def __init__(
        self,
        data: Var,
        dtype: DTypeLike,
        shape: Sequence[ExprLike],
        strides: Sequence[ExprLike] | None = None,
        elem_offset: ExprLike | None = None,
        name: str | None = None,
        data_alignment: int | None = None,
        offset_factor: int | None = None,
    ) -> None: ...
    def scope(self) -> str: ...
    def __getitem__(self, indices: Any) -> Any: ...
    def vload(
        self, begin: Any, dtype: DTypeLike | None = None, predicate: Expr | None = None
    ) -> BufferLoad: ...
    def vstore(self, begin: Any, value: ExprLike, predicate: Expr | None = None) -> BufferStore: ...
    def access_ptr(
        self,
        access_mask: int | str,
        ptr_type: str = ...,
        content_lanes: int = 1,
        offset: ExprLike = 0,
        extent: ExprLike | None = None,
    ) -> Call: ...

class BufferRegion(Node):
    buffer: Buffer
    region: tuple[Range, ...]
    def __init__(self, buffer: Buffer, region: Sequence[Range]) -> None: ...

class MatchBufferRegion(Node):
    buffer: Buffer
    source: BufferRegion
    def __init__(self, buffer: Buffer, source: BufferRegion) -> None: ...

class PrimFunc(Node):
    params: tuple[Var, ...]
    body: Stmt
    ret_type: Type | None
    param_buffers: tuple[Buffer | None, ...]
    attrs: Mapping[str, Any]
    buffer_map: dict[Var, Buffer]
    def __init__(
        self,
        params: Sequence[Var | Buffer],
        body: Stmt,
        ret_type: Type | None = None,
        buffer_map: Mapping[Var, Buffer] | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> None: ...
    def with_body(self, new_body: Stmt) -> PrimFunc: ...
    def with_attr(self, key: str | Mapping[str, Any], value: Any = None) -> PrimFunc: ...
    def without_attr(self, key: str) -> PrimFunc: ...
    def specialize(self, param_map: Mapping[Var, Any]) -> PrimFunc: ...
