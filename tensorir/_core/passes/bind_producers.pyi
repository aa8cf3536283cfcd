from typing import Any, TypeVar

from tensorir._core.ir.nodes import Buffer, Expr, Node, Var

_N = TypeVar("_N", bound=Node)

class ProducerBinder:
    free: dict[Var, None]
    def __init__(self, buffers: dict[Any, Buffer], replacements: dict[Var, Expr]) -> None: ...
    def __call__(self, node: _N) -> _N: ...
