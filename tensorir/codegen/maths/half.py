"""Casts to and from float16 and bfloat16, each rounded once.

They are spelt out, since LLVM would call helpers that a process does not have, and its bfloat16
instruction flushes denormals.
"""

from tensorir._core.ir.dtype import DataType
from tensorir._core.ir.nodes import Broadcast, Cast, Expr
from tensorir._core.ir.operators import cast, const, reinterpret, where
from tensorir.codegen.maths.floats import (
    at_most,
    constant_of,
    convert,
    from_bits,
    to_bits,
    with_lanes_of,
)
from tensorir.target import Target

_DROPPED = 13  # the mantissa bits that float32 has and float16 lacks
_REBIAS = (127 - 15) << 23
_FLOAT16_INFINITY, _FLOAT32_INFINITY = 0x7C00, 0x7F800000


def is_half(dtype: DataType) -> bool:
    return dtype.is_float and dtype.bits == 16


def _converts_float16(target: Target) -> bool:
    return "f16c" in target.features or target.arch == "aarch64"


def widen(target: Target, x: Expr) -> Expr:
    """A 16-bit float as float32."""
    if (known := constant_of(x)) is not None:
        return const(known, with_lanes_of(x, "float32"))
    if isinstance(x, Broadcast):
        return Broadcast(widen(target, x.value), x.lanes)
    if x.dtype.element == "float16" and _converts_float16(target):
        return convert("float32", x)
    bits = convert("uint32", to_bits(x))
    if x.dtype.element == "bfloat16":
        return from_bits(bits << 16)
    size = convert("int32", bits & 0x7FFF)  # x86 converts and compares signed integers faster
    moved = (bits & 0x7FFF) << _DROPPED
    normal = where(size < _FLOAT16_INFINITY, moved + _REBIAS, moved | _FLOAT32_INFINITY)
    denormal = to_bits(convert("float32", size) * 2.0**-24)
    return from_bits(where(size < 0x400, denormal, normal) | (bits & 0x8000) << 16)


def narrow(target: Target, x: Expr, dtype: DataType) -> Expr:
    """A value of any type as the 16-bit float `dtype`."""
    x = _as_float32(target, x, dtype)
    if dtype.element == "float16" and _converts_float16(target):
        return Cast(dtype, x)
    bits = _float16_bits(x) if dtype.element == "float16" else _bfloat16_bits(x)
    return reinterpret(dtype, convert("uint16", bits))


def _as_float32(target: Target, x: Expr, dtype: DataType) -> Expr:
    """A float32 that rounds to the same value of `dtype` as `x` does."""
    if is_half(x.dtype):
        return widen(target, x)
    # An integer too large for float32 to hold is infinite in float16 anyway.
    if x.dtype.is_integer and x.dtype.bits >= 32 and dtype.element == "bfloat16":
        digits = 24 if x.dtype.bits == 32 else 53
        wide = f"float{x.dtype.bits}"
        is_held = abs(convert(wide, x)) < 2.0**digits
        x = convert(wide, where(is_held, x, _round_to_odd(x, x.dtype.bits - digits)))
    if x.dtype.element == "float64":
        # 14 bits are enough to round to 11, and few enough for the denormals of float32.
        x = from_bits(_round_to_odd(to_bits(x), 53 - 14))
    return cast(with_lanes_of(x, "float32"), x)


def _round_to_odd(bits: Expr, dropped: int) -> Expr:
    """Clears the low bits, and sets the next if any was set: a later rounding sees no false tie."""
    low = (1 << dropped) - 1
    return (bits | ((bits & low) + low)) >> dropped << dropped


def _round_to_even(bits: Expr, dropped: int) -> Expr:
    return (bits + ((1 << dropped - 1) - 1) + (bits >> dropped & 1)) >> dropped


def _bfloat16_bits(x: Expr) -> Expr:
    return where(x == x, _round_to_even(to_bits(x), 16), to_bits(x) >> 16 | 0x40)


def _float16_bits(x: Expr) -> Expr:
    size = at_most(abs(x), 2.0**16)  # which rounds to infinity
    normal = _round_to_even(to_bits(size) - _REBIAS, _DROPPED)
    denormal = to_bits(size + 0.5) & 0x7FF  # the last place of 0.5 is the least float16
    nan = to_bits(x) >> _DROPPED & 0x1FF | 0x7E00
    bits = where(size < 2.0**-14, denormal, where(x == x, normal, nan))
    return bits | to_bits(x) >> 16 & 0x8000
