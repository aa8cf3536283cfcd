"""log and its kin, for float32 and float64. Each writes x as m * 2^e, with m near 1."""

import math

from tensorir._core.ir.nodes import Expr
from tensorir._core.ir.operators import where
from tensorir.codegen.maths.coefficients import ATANH, LOG1P
from tensorir.codegen.maths.floats import LN2, LOG2_E, Table, fma, polynomial
from tensorir.codegen.maths.instructions import split
from tensorir.target import Target


def log_by_atanh(m: Expr, table: Table) -> Expr:
    """log(m) = 2 atanh(s) for m in [0.75, 1.5): a division, but half as many terms."""
    s = (m - 1.0) / (m + 1.0)
    return (s + s) * polynomial(s * s, table)


def _log_near_one(m: Expr) -> Expr:
    if m.dtype.bits == 64:
        return log_by_atanh(m, ATANH)
    return (m - 1.0) * polynomial(m - 1.0, LOG1P)


def log(target: Target, x: Expr) -> Expr:
    m, e = split(target, x)
    return fma(e, float(LN2), _log_near_one(m))


def log2(target: Target, x: Expr) -> Expr:
    m, e = split(target, x)
    return fma(_log_near_one(m), LOG2_E, e)


def log1p(target: Target, x: Expr) -> Expr:
    """log(1 + x), plus what rounding took from that sum times the slope there."""
    total = x + 1.0
    lost = x - (total - 1.0)
    correction = where((x > -1.0) & (x < math.inf), lost / total, 0.0)
    return where(total == 1.0, x, log(target, total) + correction)
