"""What the formulas are made of. Each piece takes scalars and vectors alike."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from tensorir._core.ir.dtype import DataType, as_dtype
from tensorir._core.ir.nodes import Broadcast, Call, Expr, FloatImm, IntImm
from tensorir._core.ir.operators import cast, const, reinterpret, where

LN2 = Fraction("0.693147180559945309417232121458176568075500134")
PI = Fraction("3.14159265358979323846264338327950288419716940")
LOG2_E = float(1 / LN2)

Table = Mapping[int, Sequence[float]]  # a polynomial of `coefficients`


class Format(NamedTuple):
    """The layout of a binary float."""

    mantissa_bits: int  # those stored, without the leading one
    bias: int


FORMATS = {"float32": Format(23, 127), "float64": Format(52, 1023)}


def format_of(x: Expr) -> Format:
    return FORMATS[x.dtype.element]


def with_lanes_of(x: Expr, element: str) -> DataType:
    return as_dtype(element).with_lanes(x.dtype.lanes)


def convert(element: str, x: Expr) -> Expr:
    return cast(with_lanes_of(x, element), x)


def like(x: Expr, value: Expr | float) -> Expr:
    """`value`, and if it is a number, in the type of `x`."""
    return value if isinstance(value, Expr) else const(value, x.dtype)


def constant_of(x: Expr) -> float | None:
    """The number in every lane of `x`, if it is known."""
    scalar = x.value if isinstance(x, Broadcast) else x
    return scalar.value if isinstance(scalar, IntImm | FloatImm) else None


def call(name: str, x: Expr, *others: Expr | float) -> Expr:
    """A built-in operation whose operands and result have one type."""
    return Call(x.dtype, name, [x, *(like(x, other) for other in others)])


def fma(a: Expr, b: Expr | float, c: Expr | float) -> Expr:
    """a * b + c, rounded once where the target can and twice elsewhere."""
    return call("fma", a, b, c)


def polynomial(x: Expr, table: Table) -> Expr:
    """By Horner's rule, which takes the fewest instructions."""
    *lower, highest = table[x.dtype.bits]
    result = like(x, highest)
    for coefficient in reversed(lower):
        result = fma(result, x, coefficient)
    return result


def at_most(x: Expr, limit: float) -> Expr:
    """Keeps NaN. Unlike Min, this is one instruction on x86."""
    return where(like(x, limit) < x, limit, x)


def at_least(x: Expr, limit: float) -> Expr:
    return where(like(x, limit) > x, limit, x)


def clamp(x: Expr, low: float, high: float) -> Expr:
    return at_most(at_least(x, low), high)


def to_bits(x: Expr) -> Expr:
    return reinterpret(with_lanes_of(x, f"uint{x.dtype.bits}"), x)


def from_bits(bits: Expr) -> Expr:
    return reinterpret(with_lanes_of(bits, f"float{bits.dtype.bits}"), bits)


def has_sign_bit(x: Expr) -> Expr:
    return reinterpret(with_lanes_of(x, f"int{x.dtype.bits}"), x) < 0


class Rounded(NamedTuple):
    """A float rounded to the whole number `value`. The low end of `bits` holds value + offset."""

    value: Expr
    bits: Expr


def round_product(x: Expr, factor: float, offset: int = 0) -> Rounded:
    """Rounds x * factor by adding a number whose last place is 1: no conversion is needed."""
    shifter = 1.5 * 2.0 ** format_of(x).mantissa_bits + offset
    shifted = fma(x, factor, shifter)
    return Rounded(shifted - shifter, to_bits(shifted))


def power_of_two(biased_exponent: Expr) -> Expr:
    """Takes the exponent from the low bits, and ignores the rest."""
    return from_bits(biased_exponent << format_of(from_bits(biased_exponent)).mantissa_bits)


def pieces(constant: Fraction, *widths: int) -> list[float]:
    """Positive floats with so many significant bits, whose sum is nearly `constant`."""
    found = []
    for width in widths:
        unit = Fraction(2) ** (math.frexp(constant)[1] - width)
        found.append(float(constant // unit * unit))
        constant %= unit
    return found


def take_multiple(x: Expr, n: Expr, constant_pieces: Sequence[float]) -> Expr:
    """x - n * constant, piece by piece, so that what cancels does so exactly (Cody and Waite)."""
    for piece in constant_pieces:
        x = fma(n, -piece, x)
    return x
