from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any

from tensorir._core.ir.nodes import Expr, ExprLike, Node, Var

in_stage_body: ContextVar[bool]

def as_shape(shape: Sequence[ExprLike] | ExprLike, name: str) -> tuple[Expr, ...]: ...
def element(tensor: Any, indices: tuple[ExprLike, ...]) -> Expr: ...
def tensors_read(nodes: Iterable[Node]) -> tuple[Any, ...]: ...
def trace(
    function: Callable[..., Any],
    shape: tuple[Expr, ...],
    varargs_names: Sequence[str] | None,
    name: str,
) -> tuple[tuple[Var, ...], tuple[Expr, ...]]: ...
def stages_behind(tensors: Iterable[Any]) -> list[Any]: ...
