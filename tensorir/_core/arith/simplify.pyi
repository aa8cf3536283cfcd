from typing import Any

from tensorir._core.arith.prover import Prover
from tensorir._core.arith.scoped import ScopedMutator
from tensorir._core.ir.nodes import Expr, PrimFunc

class Simplifier(ScopedMutator):
    def simplify(self, expr: Expr, exact: bool = True) -> Expr: ...

def simplify(expr: Any, prover: Prover | None = None, exact: bool = True) -> Expr: ...
def simplify_function(func: PrimFunc) -> PrimFunc: ...
