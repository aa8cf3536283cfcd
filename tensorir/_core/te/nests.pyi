from collections.abc import Collection, Iterable, Mapping
from typing import Any

from tensorir._core.ir.nodes import Buffer, Expr, IterVar, PrimFunc, Stmt, Var

def block_variable(name: str, extent: Expr, kind: int) -> IterVar: ...

class NestBuilder:
    buffers: dict[Any, Buffer]
    temporaries: list[Buffer]
    def __init__(self, tensors: Collection[Any], scalars: Iterable[Var]) -> None: ...
    def require_known(self, used: Iterable[Var], user: str) -> None: ...
    def buffer_of(self, tensor: Any) -> Buffer: ...
    def nest(
        self,
        name: str,
        axes: list[IterVar],
        body: Stmt,
        annotations: Mapping[str, Any],
        init: Stmt | None = None,
    ) -> Stmt: ...
    def function(
        self, parameters: list[Buffer | Var], body: list[Stmt], attributes: Mapping[str, Any]
    ) -> PrimFunc: ...
    def opaque(self, stage: Any, body: Stmt) -> Stmt: ...
    def compute(
        self, stage: Any, outputs: Iterable[Any], step: Expr | None = None
    ) -> list[Stmt]: ...
