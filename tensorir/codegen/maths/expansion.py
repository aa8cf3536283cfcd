"""The pass that picks a formula for each operation that the emitter has no instruction for."""

from collections.abc import Callable
from functools import partial

from tensorir._core.ir.nodes import Call, Cast, Expr, PrimFunc
from tensorir._core.ir.operators import cast
from tensorir._core.passes.expand import expand, needs_formula
from tensorir.codegen.maths import (
    arithmetic,
    error_function,
    exponential,
    half,
    logarithm,
    trigonometric,
    widened,
)
from tensorir.codegen.maths.floats import like
from tensorir.codegen.maths.instructions import libm
from tensorir.target import Target

Formula = Callable[..., Expr]  # of a target and the operands

_ANY_WIDTH: dict[str, Formula] = {
    "exp": exponential.exp,
    "exp2": exponential.exp2,
    "exp10": lambda target, x: libm("pow", like(x, 10.0), x),  # not every libm has exp10
    "expm1": exponential.expm1,
    "sigmoid": exponential.sigmoid,
    "tanh": exponential.tanh,
    "log": logarithm.log,
    "log2": logarithm.log2,
    "log1p": logarithm.log1p,
    "rsqrt": arithmetic.rsqrt,
    "nextafter": arithmetic.nextafter,
    "Mod": arithmetic.mod,
    "FloorMod": arithmetic.floor_mod,
    "FloorDiv": arithmetic.floor_div,
}
_FLOAT32: dict[str, Formula] = {
    **_ANY_WIDTH,
    "erf": error_function.erf,
    "sin": trigonometric.sin,
    "cos": trigonometric.cos,
    "tan": trigonometric.tan,
    "exp10": widened.exp10,
    "log10": widened.log10,
    "pow": widened.power,
    "hypot": widened.hypot,
    "sinh": widened.sinh,
    "cosh": widened.cosh,
    "asinh": widened.asinh,
    "acosh": widened.acosh,
    "atanh": widened.atanh,
    "asin": widened.asin,
    "acos": widened.acos,
    "atan": widened.atan,
    "atan2": widened.atan2,
}


def expand_maths(func: PrimFunc, target: Target) -> PrimFunc:
    """Replaces maths functions, float remainders and 16-bit float arithmetic by plain IR."""
    return expand(func, partial(_formula, target))


def _formula(target: Target, node: Expr, operands: list[Expr]) -> Expr:
    if isinstance(node, Cast):
        if half.is_half(node.dtype):
            return half.narrow(target, operands[0], node.dtype)
        return cast(node.dtype, half.widen(target, operands[0]))
    name = node.op.short_name if isinstance(node, Call) else type(node).__name__
    if half.is_half(operands[0].dtype) and name != "nextafter":  # whose step is its type's own
        return _through_float32(target, node, operands)
    if name == "pow" and (power := arithmetic.simple_power(*operands)) is not None:
        return power
    formula = (_FLOAT32 if node.dtype.bits == 32 else _ANY_WIDTH).get(name)
    return formula(target, *operands) if formula else libm(name, *operands)


def _through_float32(target: Target, node: Expr, operands: list[Expr]) -> Expr:
    wide = [half.widen(target, operand) for operand in operands]
    result: Expr
    if isinstance(node, Call):
        result = Call(wide[0].dtype if node.dtype.is_float else node.dtype, node.op, wide)
    else:
        result = node.replace(a=wide[0], b=wide[1])
    if needs_formula(result):
        result = _formula(target, result, wide)
    return half.narrow(target, result, node.dtype) if node.dtype.is_float else result
