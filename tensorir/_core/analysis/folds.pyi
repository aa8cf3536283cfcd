from tensorir._core.analysis.reduction import Update
from tensorir._core.ir.nodes import BufferLoad, Expr, Stmt

class Fold:
    guard: Expr
    totals: list[BufferLoad]
    operands: list[Expr]

class Updates(Fold):
    updates: list[Update]
    def identities(self) -> list[Expr]: ...
    def combine(self, left: list[Expr], right: list[Expr]) -> list[Expr]: ...

class Selection(Fold):
    def keeps_left(self, left: list[Expr], right: list[Expr]) -> Expr: ...

def as_fold(body: Stmt) -> Updates | Selection | None: ...
