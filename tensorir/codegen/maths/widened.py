"""float32 functions that are computed in float64, to about 28 bits, and rounded once.

They need no care for overflow or cancellation, and a result that float32 holds comes out
exactly: pow(3, 2) is 9 and log10(1000) is 3.
"""

import math

from tensorir._core.ir.nodes import Expr
from tensorir._core.ir.operators import where
from tensorir.codegen.maths.coefficients import SHORT_ATAN, SHORT_ATANH, SHORT_EXP2
from tensorir.codegen.maths.floats import (
    LN2,
    LOG2_E,
    call,
    clamp,
    convert,
    fma,
    format_of,
    has_sign_bit,
    like,
    polynomial,
    power_of_two,
    round_product,
)
from tensorir.codegen.maths.instructions import split
from tensorir.codegen.maths.logarithm import log_by_atanh
from tensorir.target import Target


def _wide(x: Expr) -> Expr:
    return convert("float64", x)


def _narrow(x: Expr) -> Expr:
    return convert("float32", x)


def _exp2(x: Expr) -> Expr:
    x = clamp(x, -300.0, 300.0)
    n = round_product(x, 1.0, format_of(x).bias)
    return polynomial(x - n.value, SHORT_EXP2) * power_of_two(n.bits)


def _log2(target: Target, x: Expr) -> Expr:
    """Takes float32 or float64, and gives float64."""
    m, e = split(target, x)
    return fma(log_by_atanh(_wide(m), SHORT_ATANH), LOG2_E, _wide(e))


def _log(target: Target, x: Expr) -> Expr:
    return _log2(target, x) * float(LN2)


def _odd(x: Expr, magnitude: Expr) -> Expr:
    """An odd function of slope 1, from a formula for |x| that cancels near zero."""
    return where(abs(x) < 2.0**-12, x, call("copysign", _narrow(magnitude), x))


def exp10(target: Target, x: Expr) -> Expr:
    return _narrow(_exp2(_wide(x) * math.log2(10)))


def log10(target: Target, x: Expr) -> Expr:
    return _narrow(_log2(target, x) * math.log10(2))


def power(target: Target, x: Expr, y: Expr) -> Expr:
    exponent = _wide(y) * _log2(target, abs(x))
    # Only here is 0 * inf or 0 * NaN taken for 0.
    is_one = (y == 0.0) | (x == 1.0) | ((x == -1.0) & (abs(y) == math.inf))
    magnitude = where(is_one, 1.0, _narrow(_exp2(exponent)))
    is_whole = call("trunc", y) == y
    is_odd = is_whole & (call("trunc", y * 0.5) != y * 0.5)
    is_complex = (x < 0.0) & (x > -math.inf) & ~is_whole
    return where(is_complex, math.nan, where(is_odd, call("copysign", magnitude, x), magnitude))


def hypot(target: Target, x: Expr, y: Expr) -> Expr:
    length = _narrow(call("sqrt", fma(_wide(x), _wide(x), _wide(y) * _wide(y))))
    return where((abs(x) == math.inf) | (abs(y) == math.inf), math.inf, length)


# ---- Hyperbolic functions


def sinh(target: Target, x: Expr) -> Expr:
    half = _exp2(fma(_wide(abs(x)), LOG2_E, -1.0))
    return _odd(x, half - 0.25 / half)


def cosh(target: Target, x: Expr) -> Expr:
    half = _exp2(fma(_wide(abs(x)), LOG2_E, -1.0))
    return _narrow(half + 0.25 / half)


def asinh(target: Target, x: Expr) -> Expr:
    size = _wide(abs(x))
    return _odd(x, _log(target, size + call("sqrt", fma(size, size, 1.0))))


def acosh(target: Target, x: Expr) -> Expr:
    size = _wide(where(x < 1.0, math.nan, x))
    return _narrow(_log(target, size + call("sqrt", fma(size, size, -1.0))))


def atanh(target: Target, x: Expr) -> Expr:
    size = _wide(abs(x))
    return _odd(x, _log(target, (1.0 + size) / (1.0 - size)) * 0.5)


# ---- Inverse trigonometric functions


def _angle(height: Expr, x: Expr) -> Expr:
    """The angle of a float64 point in the upper half plane, folded into an octant and back."""
    is_steep = height > abs(x)
    shorter, longer = where(is_steep, abs(x), height), where(is_steep, height, abs(x))
    if_equal = where(longer == 0.0, longer, 1.0)  # 0 / 0 and inf / inf have an angle too
    slope = where(shorter == longer, if_equal, shorter / longer)
    angle = slope * polynomial(slope * slope, SHORT_ATAN)
    angle = where(is_steep, math.pi / 2 - angle, angle)
    return _narrow(where(has_sign_bit(x), math.pi - angle, angle))


def _other_leg(x: Expr) -> Expr:
    return call("sqrt", fma(-_wide(x), _wide(x), 1.0))


def atan2(target: Target, y: Expr, x: Expr) -> Expr:
    return call("copysign", _angle(_wide(abs(y)), _wide(x)), y)


def atan(target: Target, x: Expr) -> Expr:
    return atan2(target, x, like(x, 1.0))


def asin(target: Target, x: Expr) -> Expr:
    return call("copysign", _angle(_wide(abs(x)), _other_leg(x)), x)


def acos(target: Target, x: Expr) -> Expr:
    return _angle(_other_leg(x), _wide(x))
