"""sin, cos and tan for float32. Each writes x as n * pi / 2 + r, with |r| at most pi / 4."""

from tensorir._core.ir.nodes import Expr
from tensorir._core.ir.operators import if_then_else, where
from tensorir.codegen.maths.coefficients import COS, SHORT_TAN, SIN
from tensorir.codegen.maths.floats import (
    PI,
    convert,
    from_bits,
    pieces,
    polynomial,
    round_product,
    take_multiple,
    to_bits,
)
from tensorir.codegen.maths.instructions import any_lane, libm
from tensorir.target import Target

_FUSED_PIECES = pieces(PI / 2, 24, 24, 24)
_FLOAT64_PIECES = pieces(PI / 2, 33, 53)
_LARGEST_REDUCED = 2.0**17


def sin(target: Target, x: Expr) -> Expr:
    return _unless_huge("sin", x, _turned_sine(target, x, quarters=0))


def cos(target: Target, x: Expr) -> Expr:
    return _unless_huge("cos", x, _turned_sine(target, x, quarters=1))


def tan(target: Target, x: Expr) -> Expr:
    """In float64, since the slope magnifies the error of r."""
    n = round_product(x, float(2 / PI))
    r = _wide_remainder(x, n.value)
    tangent = convert("float32", r * polynomial(r * r, SHORT_TAN))
    return _unless_huge("tan", x, where((n.bits & 1) == 0, tangent, -1.0 / tangent))


def _wide_remainder(x: Expr, n: Expr) -> Expr:
    return take_multiple(convert("float64", x), convert("float64", n), _FLOAT64_PIECES)


def _turned_sine(target: Target, x: Expr, quarters: int) -> Expr:
    """sin(x + quarters * pi / 2). The sine and cosine of one x share all but the last steps."""
    n = round_product(x, float(2 / PI))
    if target.has_fma:
        r = take_multiple(x, n.value, _FUSED_PIECES)
    else:
        r = convert("float32", _wide_remainder(x, n.value))
    quadrant = n.bits + quarters
    unsigned = where((quadrant & 1) == 0, r * polynomial(r * r, SIN), polynomial(r * r, COS))
    return from_bits(to_bits(unsigned) ^ ((quadrant & 2) << 30))


def _unless_huge(name: str, x: Expr, usual: Expr) -> Expr:
    """A huge argument needs hundreds of bits of pi. That is rare, so a branch leaves it to libm."""
    is_huge = abs(x) > _LARGEST_REDUCED
    huge = if_then_else(any_lane(is_huge), libm(name, x), x)
    return where(is_huge, huge, usual)
