"""Operators on several tensors and scalars, broadcast against one another as in NumPy."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tensorir import te
from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir import operators
from tensorir._core.ir.nodes import Expr
from tensorir.te import Tensor
from tensorir.topi.precision import float_type, working_type
from tensorir.topi.shapes import Checks, Size, as_list, read_broadcast, shape_of, simplified

if TYPE_CHECKING:
    from tensorir._core.ir.nodes import ExprLike

    TensorLike = Tensor | ExprLike

__all__ = [
    "add", "atan2", "bitwise_and", "bitwise_or", "bitwise_xor", "broadcast_to", "clip", "copysign",
    "divide", "elementwise", "elemwise_sum", "equal", "floor_divide", "floor_mod", "greater",
    "greater_equal", "hypot", "left_shift", "less", "less_equal", "log_add_exp", "logical_and",
    "logical_or", "logical_xor", "maximum", "minimum", "mod", "multiply", "nextafter", "not_equal",
    "power", "right_shift", "subtract", "where",
]  # fmt: skip


def elementwise(function: Callable[..., Any], *operands: TensorLike, name: str = "T_map") -> Any:
    """The tensor of `function` on the operands' elements; an expression if all are scalars."""
    shapes = []
    for operand in operands:
        if isinstance(operand, Tensor):
            shapes.append(operand.shape)
        elif not operators.is_operand(operand):
            raise IRTypeError(
                f"{name.removeprefix('T_')} takes te tensors and scalars, "
                f"not {type(operand).__name__}"
            )
    if not shapes:
        return function(*operands)
    checks = Checks(name.removeprefix("T_"))

    def element(*i: Expr) -> Any:
        return function(*[read_broadcast(x, i) if isinstance(x, Tensor) else x for x in operands])

    return te.compute(checks.broadcast(*shapes), element, name, requires=checks)


def in_floats(function: Callable[..., Expr]) -> Callable[[ExprLike], Expr]:
    """`function`, a formula of several steps, with one rounding to a narrow type at its end."""

    def rounded_once(x: ExprLike) -> Expr:
        value = operators.as_expr(x)
        return function(value.astype(working_type(value.dtype))).astype(float_type(value.dtype))

    return rounded_once


def truth(x: ExprLike) -> Expr:
    return operators.cast("bool", x)


def _binary(name: str, function: Callable[[Any, Any], Any], meaning: str) -> Callable[..., Tensor]:
    def apply(lhs: TensorLike, rhs: TensorLike) -> Tensor:
        return elementwise(function, lhs, rhs, name=f"T_{name}")

    apply.__name__ = apply.__qualname__ = name
    apply.__doc__ = f"{meaning}, for each pair of elements."
    return apply


def _log_add_exp(lhs: ExprLike, rhs: ExprLike) -> Expr:
    a, b = operators.unify(lhs, rhs)
    dtype = float_type(a.dtype)
    a, b = a.astype(working_type(dtype)), b.astype(working_type(dtype))
    general = te.max(a, b) + te.log1p(te.exp(-abs(a - b)))
    return operators.where(a == b, a + math.log(2), general).astype(dtype)  # inf - inf is NaN


add = _binary("add", operator.add, "lhs + rhs")
subtract = _binary("subtract", operator.sub, "lhs - rhs")
multiply = _binary("multiply", operator.mul, "lhs * rhs")
divide = _binary("divide", te.truncdiv, "lhs / rhs, truncated for integers")
floor_divide = _binary("floor_divide", te.floordiv, "lhs // rhs")
mod = _binary("mod", te.truncmod, "The remainder with the sign of lhs")
floor_mod = _binary("floor_mod", te.floormod, "lhs % rhs, with the sign of rhs")
power = _binary("power", te.power, "lhs ** rhs")
maximum = _binary("maximum", operators.maximum, "The greater, or NaN if either is")
minimum = _binary("minimum", operators.minimum, "The lesser, or NaN if either is")
atan2 = _binary("atan2", te.atan2, "The angle of the point (rhs, lhs)")
hypot = _binary("hypot", te.hypot, "The length of (lhs, rhs)")
copysign = _binary("copysign", te.copysign, "lhs with the sign of rhs")
nextafter = _binary("nextafter", te.nextafter, "The float next to lhs towards rhs")
log_add_exp = _binary("log_add_exp", _log_add_exp, "log(exp(lhs) + exp(rhs)), without overflow")
equal = _binary("equal", operator.eq, "lhs == rhs")
not_equal = _binary("not_equal", operator.ne, "lhs != rhs")
less = _binary("less", operator.lt, "lhs < rhs")
less_equal = _binary("less_equal", operator.le, "lhs <= rhs")
greater = _binary("greater", operator.gt, "lhs > rhs")
greater_equal = _binary("greater_equal", operator.ge, "lhs >= rhs")
bitwise_and = _binary("bitwise_and", te.bitwise_and, "lhs & rhs")
bitwise_or = _binary("bitwise_or", te.bitwise_or, "lhs | rhs")
bitwise_xor = _binary("bitwise_xor", te.bitwise_xor, "lhs ^ rhs")
left_shift = _binary("left_shift", te.shift_left, "lhs << rhs")
right_shift = _binary("right_shift", te.shift_right, "lhs >> rhs")
logical_and = _binary("logical_and", lambda a, b: truth(a) & truth(b), "Whether both are nonzero")
logical_or = _binary("logical_or", lambda a, b: truth(a) | truth(b), "Whether either is nonzero")
logical_xor = _binary("logical_xor", lambda a, b: truth(a) ^ truth(b), "Whether one is nonzero")


def where(condition: TensorLike, x: TensorLike, y: TensorLike) -> Tensor:
    """`x` where `condition` is nonzero, and `y` elsewhere."""
    return elementwise(
        lambda c, a, b: operators.where(truth(c), a, b), condition, x, y, name="T_where"
    )


def clip(x: Tensor, a_min: TensorLike | None, a_max: TensorLike | None) -> Tensor:
    """`x`, kept between the bounds that are not None."""
    limits = [(operators.maximum, a_min), (operators.minimum, a_max)]
    steps = [step for step, bound in limits if bound is not None]

    def clipped(value: Expr, *bounds: ExprLike) -> Expr:
        for step, bound in zip(steps, bounds, strict=True):
            value = step(value, bound)
        return value

    return elementwise(clipped, x, *[b for b in (a_min, a_max) if b is not None], name="T_clip")


def elemwise_sum(xs: Sequence[Tensor]) -> Tensor:
    if not xs:
        raise IRValueError("elemwise_sum needs at least one tensor")
    return elementwise(lambda *x: functools.reduce(operator.add, x), *xs, name="T_elemwise_sum")


def broadcast_to(data: Tensor, shape: Sequence[Size]) -> Tensor:
    target = [simplified(extent) for extent in as_list(shape)]
    checks = Checks("broadcast_to")
    checks.stretches_to(shape_of(data), target)
    return te.compute(
        target,
        lambda *i: read_broadcast(data, i),
        "T_broadcast_to",
        requires=checks,
    )
