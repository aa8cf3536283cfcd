"""The functions that build expressions. Like Python's operators, they insert the casts."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from tensorir._core.errors import IRTypeError
from tensorir._core.ir import operators
from tensorir._core.ir.dtype import as_dtype
from tensorir._core.ir.nodes import Call, Expr
from tensorir._core.ir.operators import (
    as_expr,
    bitwise_and,
    bitwise_not,
    bitwise_or,
    bitwise_xor,
    ceildiv,
    const,
    floordiv,
    floormod,
    if_then_else,
    max_value,
    min_value,
    power,
    reinterpret,
    shift_left,
    shift_right,
    truncdiv,
    truncmod,
)
from tensorir._core.ir.ops import Op, get_op
from tensorir.tir.reducer import comm_reducer, max, min, sum

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike
    from tensorir._core.ir.nodes import ExprLike

__all__ = [
    "abs", "acos", "acosh", "address_of", "all", "any", "as_data", "asin", "asinh", "assume",
    "atan", "atan2", "atanh", "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor",
    "call_extern", "call_intrin", "call_llvm_intrin", "call_llvm_pure_intrin", "call_pure_extern",
    "ceil", "ceildiv", "checked", "clz", "comm_reducer", "const", "copysign", "cos", "cosh", "div",
    "erf", "exp", "exp2", "exp10", "expm1", "fabs", "floor", "floordiv", "floormod", "fma", "fmod",
    "hypot", "if_then_else", "indexdiv", "indexmod", "infinity", "isfinite", "isinf", "isnan",
    "likely", "log", "log1p", "log2", "log10", "max", "max_value", "min", "min_value", "nearbyint",
    "nextafter", "popcount", "pow", "power", "reinterpret", "ret", "round", "rsqrt", "shift_left",
    "shift_right", "sigmoid", "sin", "sinh", "sqrt", "sum", "tan", "tanh", "trunc", "truncdiv",
    "truncmod", "undef",
]  # fmt: skip

abs = operators.absolute
pow = power
div = truncdiv
fmod = truncmod
indexdiv = floordiv
indexmod = floormod


# ---- Maths


def _in_one_type(operands: tuple[ExprLike, ...], as_floats: bool) -> list[Expr]:
    if len(operands) == 1 and isinstance(operands[0], Expr) and operands[0].dtype.is_float:
        return [operands[0]]
    # Literals come last, so that they take the type of the expressions, and come in unrounded.
    first, *rest = sorted(operands, key=lambda operand: type(operand) in (int, float))
    dtype = as_expr(first).dtype
    for operand in rest:
        dtype = operators.unify(const(0, dtype), operand)[0].dtype
    if as_floats and not dtype.is_float:
        dtype = operators.common_type(dtype, as_dtype("float32"))
    return [operators.cast(dtype, operand) for operand in operands]


def _function(name: str, keeps_integers: bool = False) -> Callable[..., Expr]:
    """The Python function for a row of the table of operations."""
    op = get_op(name)
    arguments = op.signature.partition(">")[0]
    on_floats = arguments[0] == "F" and not keeps_integers

    def function(*operands: ExprLike) -> Expr:
        if len(operands) != len(arguments):
            raise IRTypeError(f"{name} takes {len(arguments)} arguments, not {len(operands)}")
        values = _in_one_type(operands, on_floats)
        if keeps_integers and not values[0].dtype.is_float:
            return values[0]
        return Call(values[0].dtype, op, values)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`{name}` of each lane." + " Integers become float32 first." * on_floats
    return function


exp, exp2, exp10, expm1 = map(_function, ["exp", "exp2", "exp10", "expm1"])
log, log2, log10, log1p = map(_function, ["log", "log2", "log10", "log1p"])
sin, cos, tan, asin, acos, atan = map(_function, ["sin", "cos", "tan", "asin", "acos", "atan"])
sinh, cosh, tanh = map(_function, ["sinh", "cosh", "tanh"])
asinh, acosh, atanh = map(_function, ["asinh", "acosh", "atanh"])
sqrt, rsqrt, sigmoid, erf, fabs = map(_function, ["sqrt", "rsqrt", "sigmoid", "erf", "fabs"])
atan2, hypot, nextafter, copysign = map(_function, ["atan2", "hypot", "nextafter", "copysign"])
fma, popcount, clz = map(_function, ["fma", "popcount", "clz"])
floor, ceil, trunc, round, nearbyint = (
    _function(name, keeps_integers=True)
    for name in ["floor", "ceil", "trunc", "round", "nearbyint"]
)


def infinity(dtype: DTypeLike) -> Expr:
    if not as_dtype(dtype).is_float:
        raise IRTypeError(f"{as_dtype(dtype)} has no infinity: use max_value")
    return const(math.inf, dtype)


def _in_each_lane(answer: bool, value: Expr) -> Expr:
    return const(answer, as_dtype("bool").with_lanes(value.dtype.lanes))


def isnan(x: ExprLike) -> Expr:
    value = as_expr(x)
    never = _in_each_lane(False, value)
    return Call(never.dtype, "isnan", [value]) if value.dtype.is_float else never


def isinf(x: ExprLike) -> Expr:
    value = as_expr(x)
    return abs(value) == math.inf if value.dtype.is_float else _in_each_lane(False, value)


def isfinite(x: ExprLike) -> Expr:
    value = as_expr(x)
    return abs(value) < math.inf if value.dtype.is_float else _in_each_lane(True, value)


# ---- Conditions


def all(*conditions: ExprLike) -> Expr:
    """Whether each condition holds. One that does not hold guards those after it."""
    return functools.reduce(operators.logical_and, conditions, const(True))


def any(*conditions: ExprLike) -> Expr:
    """Whether some condition holds. One that holds guards those after it."""
    return functools.reduce(operators.logical_or, conditions, const(False))


def _marked(op: str, value: ExprLike, *more: ExprLike | str) -> Expr:
    marked = as_expr(value)
    return Call(marked.dtype, op, [marked, *more])


def likely(cond: ExprLike) -> Expr:
    """`cond`, with the hint that it usually holds."""
    return _marked("likely", cond)


def assume(cond: ExprLike) -> Expr:
    """A promise that `cond` holds."""
    return Call("bool", "assume", [cond])


def checked(value: ExprLike, cond: ExprLike, error: str, message: str) -> Expr:
    """`value`. Unless every lane of `cond` holds, raises the error named, say "IndexError"."""
    return _marked("checked", value, cond, error, message)


# ---- Values and calls


def as_data(x: ExprLike) -> Expr:
    """`x` as if it had been stored and loaded again: an integer wraps, and a float is rounded."""
    return _marked("as_data", x)


def undef(dtype: DTypeLike = "int32") -> Expr:
    """A value that does not matter."""
    return Call(dtype, "undef", [])


def ret(val: ExprLike) -> Expr:
    """Leaves the function with this result."""
    return _marked("ret", val)


def address_of(buffer_load: ExprLike) -> Expr:
    return Call("handle", "address_of", [buffer_load])


def call_intrin(dtype: DTypeLike, func_name: str | Op, *args: ExprLike | str) -> Expr:
    """Calls a built-in operation, such as "tir.exp", with no casts."""
    return Call(dtype, func_name, args)


def call_extern(dtype: DTypeLike, func_name: str, *args: ExprLike | str) -> Expr:
    """Calls a C function."""
    return Call(dtype, "call_extern", [func_name, *args])


def call_pure_extern(dtype: DTypeLike, func_name: str, *args: ExprLike | str) -> Expr:
    """Calls a C function that has no side effects."""
    return Call(dtype, "call_pure_extern", [func_name, *args])


def call_llvm_intrin(dtype: DTypeLike, name: str, *args: ExprLike) -> Expr:
    """Calls an LLVM intrinsic."""
    return Call(dtype, "call_llvm_intrin", [name, *args])


def call_llvm_pure_intrin(dtype: DTypeLike, name: str, *args: ExprLike) -> Expr:
    """Calls an LLVM intrinsic that has no side effects."""
    return Call(dtype, "call_llvm_pure_intrin", [name, *args])
