from tensorir._core.arith.polynomial import Polynomials
from tensorir._core.ir.nodes import Expr

class Canonicalizer(Polynomials):
    def is_mode_free(self, expr: Expr) -> bool: ...
