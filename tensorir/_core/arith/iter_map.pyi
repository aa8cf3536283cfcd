from tensorir._core.arith.iter_terms import IterMapResult
from tensorir._core.arith.prover import Prover
from tensorir._core.ir.nodes import Expr, Range, Var

def detect(
    prover: Prover,
    indices: list[Expr],
    ranges: dict[Var, Range],
    conditions: list[Expr],
    bijective: bool | None,
) -> IterMapResult: ...
