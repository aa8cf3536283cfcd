"""sin, cos and tan for float32. Each writes x as n * pi / 2 + r, with |r| at most pi / 4."""

from tensorir._core.ir.nodes import Expr
from tensorir._core.ir.operators import if_then_else, where
from tensorir.codegen.maths.coefficients import COS, SIN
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
    quadrant, sine, cosine = _reduce(target, x)
    return _unless_huge("sin", x, _sine_in(quadrant, sine, cosine))


def cos(target: Target, x: Expr) -> Expr:
    quadrant, sine, cosine = _reduce(target, x)
    return _unless_huge("cos", x, _sine_in(quadrant + 1, sine, cosine))


def tan(target: Target, x: Expr) -> Expr:
    quadrant, sine, cosine = _reduce(target, x)
    is_even = (quadrant & 1) == 0
    return _unless_huge("tan", x, where(is_even, sine, cosine) / where(is_even, cosine, -sine))


def _reduce(target: Target, x: Expr) -> tuple[Expr, Expr, Expr]:
    """An integer whose low bits are those of n, then sin(r) and cos(r)."""
    n = round_product(x, float(2 / PI))
    if target.has_fma:
        r = take_multiple(x, n.value, _FUSED_PIECES)
    else:
        wide = take_multiple(convert("float64", x), convert("float64", n.value), _FLOAT64_PIECES)
        r = convert("float32", wide)
    return n.bits, r * polynomial(r * r, SIN), polynomial(r * r, COS)


def _sine_in(quadrant: Expr, sine: Expr, cosine: Expr) -> Expr:
    unsigned = where((quadrant & 1) == 0, sine, cosine)
    return from_bits(to_bits(unsigned) ^ ((quadrant & 2) << 30))


def _unless_huge(name: str, x: Expr, usual: Expr) -> Expr:
    """A huge argument needs hundreds of bits of pi. That is rare, so a branch leaves it to libm."""
    is_huge = abs(x) > _LARGEST_REDUCED
    huge = if_then_else(any_lane(is_huge), libm(name, x), x)
    return where(is_huge, huge, usual)
