from collections.abc import Sequence
from typing import Any

from tensorir._core.ir.dtype import DTypeLike
from tensorir._core.ir.nodes import Buffer, BufferRegion, Expr, ExprLike, Range, Var

def pointer(name: str, dtype: DTypeLike, scope: str = "global") -> Var: ...
def decl_buffer(
    shape: Sequence[ExprLike] | ExprLike,
    dtype: DTypeLike | None = None,
    name: str = "buffer",
    data: Var | None = None,
    strides: Sequence[ExprLike] | None = None,
    elem_offset: ExprLike | None = None,
    scope: str = "",
    data_alignment: int = -1,
    offset_factor: int = 0,
    buffer_type: str = "",
    axis_separators: Sequence[int] | None = None,
    span: Any = None,
) -> Buffer: ...
def strides_of(buffer: Buffer, dtype: DTypeLike | None = None) -> tuple[Expr, ...]: ...
def whole(buffer: Buffer) -> BufferRegion: ...
def lanes_of(axis: Range, step: ExprLike = 1) -> Expr: ...
