"""Functions of each element of one tensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tensorir import te
from tensorir._core.ir import operators
from tensorir._core.ir.nodes import Expr
from tensorir.te import Tensor
from tensorir.topi.broadcast import elementwise, truth

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike

__all__ = [
    "abs", "acos", "acosh", "asin", "asinh", "atan", "atanh", "bitwise_not", "cast", "ceil", "cos",
    "cosh", "erf", "exp", "exp2", "expm1", "fast_erf", "fast_exp", "fast_tanh", "floor", "identity",
    "isfinite", "isinf", "isnan", "log", "log1p", "log2", "log10", "logical_not", "negative",
    "reinterpret", "round", "rsqrt", "sigmoid", "sign", "sin", "sinh", "sqrt", "tan", "tanh",
    "trunc",
]  # fmt: skip


def _unary(name: str, function: Callable[[Any], Expr] | None = None) -> Callable[[Tensor], Tensor]:
    """The tensor form of `function`, or of te's function with this name."""
    scalar = function or getattr(te, name)

    def apply(x: Tensor) -> Tensor:
        return elementwise(scalar, x, name=f"T_{name}")

    apply.__name__ = apply.__qualname__ = name
    apply.__doc__ = f"`{name}` of each element."
    return apply


def _sign(x: Expr) -> Expr:
    if not (x.dtype.is_float or x.dtype.is_signed):
        return truth(x).astype(x.dtype)
    return operators.where(x > 0, 1, operators.where(x < 0, -1, x))  # zero and NaN stay


exp, exp2, expm1, log, log2 = map(_unary, ["exp", "exp2", "expm1", "log", "log2"])
log10, log1p, sqrt, rsqrt = map(_unary, ["log10", "log1p", "sqrt", "rsqrt"])
sin, cos, tan, asin, acos, atan = map(_unary, ["sin", "cos", "tan", "asin", "acos", "atan"])
sinh, cosh, tanh, sigmoid, erf = map(_unary, ["sinh", "cosh", "tanh", "sigmoid", "erf"])
asinh, acosh, atanh = map(_unary, ["asinh", "acosh", "atanh"])
floor, ceil, trunc, round, abs = map(_unary, ["floor", "ceil", "trunc", "round", "abs"])
isnan, isinf, isfinite, bitwise_not = map(_unary, ["isnan", "isinf", "isfinite", "bitwise_not"])
identity = _unary("identity", operators.as_expr)
negative = _unary("negative", operators.negative)
logical_not = _unary("logical_not", lambda x: ~truth(x))
sign = _unary("sign", _sign)
fast_exp, fast_tanh, fast_erf = exp, tanh, erf  # the accurate ones are vectorised already


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """A float that becomes an integer is truncated and saturated, with NaN as 0."""
    return elementwise(lambda value: operators.cast(dtype, value), x, name="T_cast")


def reinterpret(x: Tensor, dtype: DTypeLike) -> Tensor:
    """The bits of each element, as another type of the same width."""
    return elementwise(lambda value: te.reinterpret(dtype, value), x, name="T_reinterpret")
