"""What each operation does to one lane.

Integers and bools are Python ints, and results here are exact: the caller wraps them where the
program says so. Floats are Python floats, which the caller rounds to their type.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from tensorir._core.errors import DivisionByZeroError, IRValueError, UnsupportedError
from tensorir._core.ir import nodes
from tensorir._core.ir.dtype import DataType

Operation = Callable[..., Any]


@cache
def limits(dtype: DataType) -> tuple[int, int]:
    """The lowest and the highest value of an integer type."""
    lowest = -(1 << (dtype.bits - 1)) if dtype.is_signed else 0
    return lowest, lowest + (1 << dtype.bits) - 1


@cache
def wrapper(dtype: DataType) -> Callable[[int], int]:
    lowest, highest = limits(dtype)
    return lambda x: x if lowest <= x <= highest else (x - lowest) % (1 << dtype.bits) + lowest


def round_once(exact: int | Fraction, dtype: DataType) -> float:
    """The nearest value of a float type, without the error of rounding through float64."""
    try:
        nearest = float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf
    if dtype.bits < 64 and nearest != exact and nearest / math.ulp(nearest) % 2 == 0:
        # An odd last bit keeps the second rounding from seeing a tie that is not there.
        nearest = math.nextafter(nearest, math.inf if exact > nearest else -math.inf)
    return dtype.round(nearest)


def conversion(source: DataType, target: DataType) -> Operation:
    if target.is_bool:
        return lambda x: x != 0
    if target.is_float:
        return float if source.is_float else lambda x: round_once(x, target)
    if not source.is_float:
        return _number
    lowest, highest = limits(target)
    return lambda x: 0 if math.isnan(x) else int(min(max(x, lowest), highest))


def _number(value: Any) -> int:
    if not isinstance(value, int):
        raise UnsupportedError("the interpreter's pointers have no numeric address")
    return int(value)


# ---- Integers


def _floor_divide(a: int, b: int) -> int:
    if b == 0:
        raise DivisionByZeroError("integer division by zero")
    return a // b


def _truncating_divide(a: int, b: int) -> int:
    size = _floor_divide(abs(a), abs(b))
    return size if (a < 0) == (b < 0) else -size


def _integer_power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise IRValueError("an integer cannot be raised to a negative power")
    return pow(base, exponent, 1 << 64)


_ON_ANY_TYPE: dict[Any, Operation] = {
    nodes.Add: operator.add,
    nodes.Sub: operator.sub,
    nodes.Mul: operator.mul,
    nodes.Min: min,
    nodes.Max: max,
    nodes.EQ: operator.eq,
    nodes.NE: operator.ne,
    nodes.LT: operator.lt,
    nodes.LE: operator.le,
    nodes.GT: operator.gt,
    nodes.GE: operator.ge,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "likely": lambda x: x,
}

_ON_BOOLS: dict[Any, Operation] = {
    **_ON_ANY_TYPE,
    nodes.Add: operator.or_,
    nodes.Not: operator.not_,
    "bitwise_not": operator.not_,
}


@cache
def _on_integers(dtype: DataType, wraps: bool) -> dict[Any, Operation]:
    ones = (1 << dtype.bits) - 1
    width = dtype.bits if wraps else 64  # an index is as wide as any machine computes it
    return {
        **_ON_ANY_TYPE,
        nodes.Div: _truncating_divide,
        nodes.Mod: lambda a, b: a - _truncating_divide(a, b) * b,
        nodes.FloorDiv: _floor_divide,
        nodes.FloorMod: lambda a, b: a - _floor_divide(a, b) * b,
        "pow": _integer_power,
        "popcount": lambda x: (x & ones).bit_count(),
        "clz": lambda x: dtype.bits - (x & ones).bit_length(),
        "bitwise_not": lambda x: (-1 if dtype.is_signed else ones) - x,
        "shift_left": lambda x, count: x << count if 0 <= count < width else 0,
        "shift_right": lambda x, count: x >> count if 0 <= count < width else -(x < 0),
    }


# ---- Floats


def _minimum(a: float, b: float) -> float:
    if a == b:
        return a if math.copysign(1, a) < 0 else b
    return a if a < b or math.isnan(a) else b


def _fused_multiply_add(a: float, b: float, c: float, dtype: DataType) -> float:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    return round_once(exact, dtype) if exact else a * b + c  # which knows the sign of the zero


_SAME_NAME_IN_NUMPY = (
    "exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh "
    "atanh atan2 hypot sqrt fabs floor ceil trunc copysign"
)

# NumPy's functions, unlike those of `math`, answer with NaN or infinity instead of raising.
MATHS: dict[str, Operation] = {
    **{name: getattr(np, name) for name in _SAME_NAME_IN_NUMPY.split()},
    "pow": np.float_power,  # np.pow takes x ** 0.5 for a square root, which differs at -inf
    "exp10": lambda x: np.pow(10.0, x),
    "sigmoid": lambda x: np.exp(min(x, 0.0)) / (1 + np.exp(-abs(x))),
    "erf": math.erf,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "round": np.rint,
    "nearbyint": np.rint,
}


@cache
def _on_floats(dtype: DataType) -> dict[Any, Operation]:
    scalar = dtype.numpy.type
    return {
        **_ON_ANY_TYPE,
        **MATHS,
        nodes.Div: lambda a, b: a / b if b else np.divide(a, b),
        nodes.Mod: np.fmod,
        nodes.FloorDiv: np.floor_divide,
        nodes.FloorMod: np.remainder,
        nodes.Min: _minimum,
        nodes.Max: lambda a, b: -_minimum(-a, -b),
        "fma": lambda a, b, c: _fused_multiply_add(a, b, c, dtype),
        "isnan": math.isnan,
        "nextafter": lambda a, b: float(np.nextafter(scalar(a), scalar(b))),
    }


def operation(name: type | str, operands: DataType, wraps: bool) -> Operation:
    """The function for a node class or an op's name, on operands of a type."""
    if operands.is_float:
        return _on_floats(operands.element)[name]
    return (_ON_BOOLS if operands.is_bool else _on_integers(operands.element, wraps))[name]
