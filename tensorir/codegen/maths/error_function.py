"""erf for float32, from two polynomials and with neither exp nor a division."""

from tensorir._core.ir.nodes import Expr
from tensorir._core.ir.operators import where
from tensorir.codegen.maths.coefficients import ERF_END, ERF_FAR, ERF_NEAR, ERF_SPLIT
from tensorir.codegen.maths.floats import at_most, call, fma, polynomial
from tensorir.target import Target


def erf(target: Target, x: Expr) -> Expr:
    near = fma(x, polynomial(x * x, ERF_NEAR), x)
    # 1 - erf falls too fast for a polynomial, but its eighth root does not.
    root = polynomial(at_most(abs(x), ERF_END), ERF_FAR)
    square_root = (root * root) * (root * root)
    far = call("copysign", fma(-square_root, square_root, 1.0), x)
    return where(abs(x) < ERF_SPLIT, near, far)
