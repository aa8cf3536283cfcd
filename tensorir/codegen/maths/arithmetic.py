"""Operations that take a few steps of plain arithmetic, in any width."""

import math
from functools import reduce

from tensorir._core.ir.nodes import Call, Expr
from tensorir._core.ir.operators import reinterpret, where
from tensorir.codegen.maths.floats import call, constant_of, like, to_bits
from tensorir.codegen.maths.half import is_half, widen
from tensorir.codegen.maths.instructions import libm
from tensorir.target import Target

_NEGATIVE_POWER = "an integer cannot be raised to a negative power: cast to a float first"


def rsqrt(target: Target, x: Expr) -> Expr:
    return 1.0 / call("sqrt", x)


def nextafter(target: Target, x: Expr, towards: Expr) -> Expr:
    a, b = (widen(target, value) if is_half(value.dtype) else value for value in (x, towards))
    stepped = where((a < b) == (a > 0.0), to_bits(x) + 1, to_bits(x) - 1)
    least = (to_bits(towards) & (1 << x.dtype.bits - 1)) | 1
    moved = reinterpret(x.dtype, where(a == 0.0, least, stepped))
    return where((a < b) | (a > b), moved, where(a == a, towards, x))


# ---- Division of floats, with the answers of Python and NumPy


def mod(target: Target, a: Expr, b: Expr) -> Expr:
    return libm("fmod", a, b)


def _differs_in_sign(remainder: Expr, b: Expr) -> Expr:
    return (remainder != 0.0) & ((remainder < 0.0) != (b < 0.0))


def floor_mod(target: Target, a: Expr, b: Expr) -> Expr:
    remainder = mod(target, a, b)
    return where(_differs_in_sign(remainder, b), remainder + b, call("copysign", remainder, b))


def floor_div(target: Target, a: Expr, b: Expr) -> Expr:
    """Agrees with floor_mod, as floor(a / b) would not: 1 // 0.1 is 9."""
    remainder = mod(target, a, b)
    quotient = (a - remainder) / b
    quotient = where(_differs_in_sign(remainder, b), quotient - 1.0, quotient)
    whole = call("floor", quotient)
    nearest = where(quotient - whole > 0.5, whole + 1.0, whole)
    return where(b == 0.0, a / b, call("copysign", nearest, a / b))


# ---- Powers


def simple_power(x: Expr, y: Expr) -> Expr | None:
    """x^y where it needs no logarithm."""
    if x.dtype.is_integer:
        return _integer_power(x, y)
    exponent = constant_of(y)
    if exponent is not None and exponent in range(5):  # more products would round too often
        return _constant_power(x, int(exponent))
    if exponent == -1:
        return 1.0 / x
    if exponent == 0.5:
        return where(x == -math.inf, math.inf, abs(call("sqrt", x)))
    return None


def _constant_power(x: Expr, exponent: int) -> Expr:
    """x^exponent by squaring, for an exponent that is not negative."""
    factors = []
    for bit in range(exponent.bit_length()):
        if exponent >> bit & 1:
            factors.append(x)
        x = x * x
    return reduce(lambda a, b: a * b, factors) if factors else like(x, 1)


def _integer_power(x: Expr, y: Expr) -> Expr:
    """Wraps, as data does."""
    x, known = call("as_data", x), constant_of(y)
    if known is not None and known >= 0:
        return call("as_data", _constant_power(x, int(known)))
    y = call("as_data", y)
    if y.dtype.is_signed:
        y = Call(y.dtype, "checked", [y, y >= 0, "ValueError", _NEGATIVE_POWER])
    result = like(x, 1)
    for bit in range(y.dtype.bits - y.dtype.is_signed):
        result = result * where((y & (1 << bit)) != 0, x, 1)
        x = x * x
    return result
