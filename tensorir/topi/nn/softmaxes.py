"""Softmax and its logarithm. The maximum is subtracted first, so nothing overflows."""

from __future__ import annotations

from tensorir import te
from tensorir._core.ir.nodes import Expr
from tensorir.te import Tensor
from tensorir.topi.precision import converted, float_type, working_type
from tensorir.topi.reduction import Reduction
from tensorir.topi.shapes import Axes

__all__ = ["fast_softmax", "log_softmax", "softmax"]


def softmax(x: Tensor, axis: Axes = -1) -> Tensor:
    over = Reduction(x, axis, "softmax")
    wide = converted(x, working_type(x.dtype))
    peak = over.stage(te.max, wide, "T_softmax_maxelem")
    exp = te.compute(x.shape, lambda *i: te.exp(wide(*i) - over.read(peak, i)), "T_softmax_exp")
    total = over.stage(te.sum, exp, "T_softmax_expsum")
    result = te.compute(x.shape, lambda *i: exp(*i) / over.read(total, i), "T_softmax_norm")
    return converted(result, float_type(x.dtype))


fast_softmax = softmax


def log_softmax(x: Tensor, axis: Axes = -1) -> Tensor:
    over = Reduction(x, axis, "log_softmax")
    wide = converted(x, working_type(x.dtype))
    peak = over.stage(te.max, wide, "T_softmax_maxelem")

    def shifted(*i: Expr) -> Expr:
        return wide(*i) - over.read(peak, i)

    total = over.stage(te.sum, lambda *i: te.exp(shifted(*i)), "T_softmax_expsum")
    log = te.compute(total.shape, lambda *i: te.log(total(*i)), "T_softmax_logsum")
    result = te.compute(x.shape, lambda *i: shifted(*i) - over.read(log, i), "T_log_softmax")
    return converted(result, float_type(x.dtype))
