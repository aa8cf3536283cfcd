"""The steps that some targets have an instruction for. Either way, the bits are the same."""

import math

from tensorir._core.ir.dtype import as_dtype
from tensorir._core.ir.nodes import Call, Expr, Shuffle
from tensorir._core.ir.operators import const, where
from tensorir.codegen.maths.floats import (
    Rounded,
    format_of,
    from_bits,
    like,
    power_of_two,
    to_bits,
)
from tensorir.target import Target

_CURRENT_ROUNDING = 4
_LESSER_MAGNITUDE = 0b0010  # of vrange
_AROUND_ONE_OR_NAN = 0b1111  # of vgetmant: in [0.75, 1.5), and NaN for a negative number


def has_float_steps(target: Target, x: Expr) -> bool:
    """Whether `x` fills whole AVX-512 registers, which can take floats apart and scale them."""
    return "avx512dq" in target.features and x.dtype.bits * x.dtype.lanes % 512 == 0


def _avx512(name: str, *vectors: Expr, control: int | None = None) -> Expr:
    dtype = vectors[0].dtype
    lanes = 512 // dtype.bits
    register = dtype.with_lanes(lanes)
    intrinsic = f"llvm.x86.avx512.mask.{name}.{'ps' if dtype.bits == 32 else 'pd'}.512"
    every_lane = const(-1, f"int{lanes}")
    options = [] if control is None else [const(control)]
    options += [const(0.0, register), every_lane, const(_CURRENT_ROUNDING)]
    if dtype is register:
        return Call(register, "call_llvm_pure_intrin", [intrinsic, *vectors, *options])
    parts = []
    for start in range(0, dtype.lanes, lanes):
        slices = [Shuffle([vector], list(range(start, start + lanes))) for vector in vectors]
        parts.append(_avx512(name, *slices, control=control))
    return Shuffle(parts, list(range(dtype.lanes)))


def limit_magnitude(x: Expr, limit: float) -> Expr:
    """`x` brought within the limit, NaN too. Needs `has_float_steps`."""
    return _avx512("range", x, like(x, limit), control=_LESSER_MAGNITUDE)


def scale(target: Target, x: Expr, n: Rounded) -> Expr:
    """x * 2^n, rounded once, for an `x` near 1 and an `n` whose offset is twice the bias.

    Without `has_float_steps`, |n| must stay a little under twice the bias.
    """
    if has_float_steps(target, x):
        return _avx512("scalef", x, n.value)
    # Two factors reach infinity and the denormals, as one could not.
    first = power_of_two(n.bits >> 1)
    second = from_bits(to_bits(power_of_two(n.bits)) - to_bits(first))
    return x * first * second


def split(target: Target, x: Expr) -> tuple[Expr, Expr]:
    """The floats m in [0.75, 1.5) and e such that x = m * 2^e.

    Unless `x` is positive and finite, e + log2(m) is still its logarithm: infinite, or NaN.
    """
    if has_float_steps(target, x):
        m = _avx512("getmant", x, control=_AROUND_ONE_OR_NAN)
        return m, _avx512("getexp", x) - _avx512("getexp", m)
    mantissa_bits, bias = format_of(x)
    one, quarter = bias << mantissa_bits, 1 << (mantissa_bits - 1)  # as steps of the bits below 1
    whole = (bias + mantissa_bits) << mantissa_bits  # the float whose last place is 1
    unit = 2.0**mantissa_bits

    is_denormal = x < 2.0 ** (1 - bias)
    bits = to_bits(where(is_denormal, x * unit, x)) + quarter
    m = from_bits((bits & ((1 << mantissa_bits) - 1)) + (one - quarter))
    excess = where(is_denormal, like(x, unit + bias + mantissa_bits), unit + bias)
    e = from_bits(bits >> mantissa_bits | whole) - excess
    if_positive = where(x < math.inf, e, x)
    return m, where(x > 0.0, if_positive, where(x == 0.0, like(x, -math.inf), math.nan))


def any_lane(condition: Expr) -> Expr:
    lanes = condition.dtype.lanes
    if lanes == 1:
        return condition
    intrinsic = f"llvm.vector.reduce.or.v{lanes}i1"
    return Call(as_dtype("bool"), "call_llvm_pure_intrin", [intrinsic, condition])


def libm(name: str, *operands: Expr) -> Expr:
    """A call of the C library, lane by lane."""
    dtype = operands[0].dtype
    return Call(dtype, "call_pure_extern", [name + "f" * (dtype.bits == 32), *operands])
