from tensorir._core.arith.iter_terms import IterMapResult
from tensorir._core.ir.nodes import Expr, Range, Var

def detect(
    indices: list[Expr],
    ranges: dict[Var, Range],
    conditions: list[Expr],
    bijective: bool | None,
) -> IterMapResult: ...
