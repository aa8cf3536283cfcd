"""exp and its kin, for float32 and float64. Each writes e^x as 2^n * e^r, with r small."""

from tensorir._core.ir.nodes import Expr
from tensorir._core.ir.operators import where
from tensorir.codegen.maths.coefficients import EXP, EXP2, EXPM1, TANH
from tensorir.codegen.maths.floats import (
    LN2,
    LOG2_E,
    Table,
    clamp,
    fma,
    format_of,
    pieces,
    polynomial,
    power_of_two,
    round_product,
    take_multiple,
)
from tensorir.codegen.maths.instructions import has_float_steps, limit_magnitude, scale
from tensorir.target import Target

# The first piece leaves room for the bits of n, so that their product is exact without FMA.
_LN2_PIECES = {32: pieces(LN2, 15, 24), 64: pieces(LN2, 41, 53)}


def exp(target: Target, x: Expr) -> Expr:
    return _power(target, x, LOG2_E, _LN2_PIECES[x.dtype.bits], EXP)


def exp2(target: Target, x: Expr) -> Expr:
    return _power(target, x, 1.0, [1.0], EXP2)


def _power(target: Target, x: Expr, log2_base: float, step: list[float], table: Table) -> Expr:
    """base^x, where base^step is 2."""
    bias = format_of(x).bias
    scales_freely = has_float_steps(target, x)
    if not scales_freely:
        # Far past the denormals, which are slow: masks in softmax end up at this limit.
        limit = (2 * bias - 8) / log2_base
        x = clamp(x, -limit, limit)
    n = round_product(x, log2_base, 2 * bias)
    r = take_multiple(x, n.value, step)
    if scales_freely:  # of a huge x, r is noise: it only has to leave a positive number to scale
        r = limit_magnitude(r, 1.0)
    return scale(target, polynomial(r, table), n)


def expm1(target: Target, x: Expr) -> Expr:
    mantissa_bits, bias = format_of(x)
    clamped = clamp(x, -mantissa_bits, (bias + 1.25) / LOG2_E)
    n = round_product(clamped, LOG2_E, bias - 1)
    r = take_multiple(clamped, n.value, _LN2_PIECES[x.dtype.bits])
    half_power = power_of_two(n.bits)  # 2^n itself overflows before the result does
    half = fma(half_power, r * polynomial(r, EXPM1), half_power - 0.5)
    return where(abs(x) < 2.0 ** -(mantissa_bits + 2), x, half + half)


def sigmoid(target: Target, x: Expr) -> Expr:
    """c / (c + c * e^-x), where a tiny c keeps the divisor finite while the result is denormal."""
    bias = format_of(x).bias
    shift = bias // 2
    x = clamp(x, -bias, bias // 4)
    n = round_product(x, -LOG2_E, bias - shift)
    r = take_multiple(-x, n.value, _LN2_PIECES[x.dtype.bits])
    tiny = 2.0**-shift
    return tiny / fma(fma(r, polynomial(r, EXPM1), 1.0), power_of_two(n.bits), tiny)


def tanh(target: Target, x: Expr) -> Expr:
    """The addition formula on x = n * ln(2) / 2 + r, whose first part has (2^n - 1) / (2^n + 1).

    The result is exactly odd, and never past 1.
    """
    mantissa_bits, bias = format_of(x)
    limit = (mantissa_bits + 4) / 2 / LOG2_E
    x = clamp(x, -limit, limit)
    n = round_product(x, 2 * LOG2_E, bias)
    # One piece is enough: the curve flattens faster than the error of r grows.
    r = take_multiple(x, n.value, [float(LN2 / 2)])
    t = r * polynomial(r * r, TANH)
    power = power_of_two(n.bits)
    above, below = power + 1.0, -(1.0 - power)  # not power - 1, which would lose tanh(-0) = -0
    return fma(above, t, below) / fma(below, t, above)
