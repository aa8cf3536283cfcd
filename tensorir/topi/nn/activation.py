"""Activation functions."""

from __future__ import annotations

import math

from tensorir import te
from tensorir._core.ir.nodes import Expr
from tensorir._core.ir.operators import maximum, where
from tensorir.te import Tensor
from tensorir.topi.broadcast import elementwise, in_floats
from tensorir.topi.shapes import Checks, axis_number, rank_of, read_broadcast, require_rank

__all__ = ["gelu", "gelu_tanh", "leaky_relu", "prelu", "relu", "silu", "softplus"]


def relu(x: Tensor) -> Tensor:
    return elementwise(lambda v: maximum(v, te.const(0, v.dtype)), x, name="T_relu")


def leaky_relu(x: Tensor, alpha: float) -> Tensor:
    """`x` where it is positive, and `alpha * x` elsewhere."""
    return elementwise(in_floats(lambda v: where(v > 0, v, v * alpha)), x, name="T_leaky_relu")


def prelu(x: Tensor, slope: Tensor, axis: int = 1) -> Tensor:
    """`leaky_relu` with a slope for each position along `axis`."""
    axis = axis_number(axis, rank_of(x), "prelu")
    require_rank(slope, 1, "prelu")
    checks = Checks("prelu")
    checks.stretches_to(slope.shape, [x.shape[axis]])

    def element(*i: Expr) -> Expr:
        return where(x(*i) > 0, x(*i), x(*i) * read_broadcast(slope, [i[axis]]))

    return te.compute(x.shape, element, "T_prelu", requires=checks)


def softplus(x: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, and `x` where `beta * x` is past `threshold`."""

    def formula(v: Expr) -> Expr:
        return where(v * beta > threshold, v, te.log1p(te.exp(v * beta)) / beta)

    return elementwise(in_floats(formula), x, name="T_softplus")


def gelu(x: Tensor, approximate: str = "none") -> Tensor:
    """`x` times the normal distribution function of `x`, or `gelu_tanh` for "tanh"."""
    Checks("gelu").require(approximate in ("none", "tanh"), "approximate is 'none' or 'tanh'")
    if approximate == "tanh":
        return gelu_tanh(x)
    formula = in_floats(lambda v: v * 0.5 * (1 + te.erf(v * math.sqrt(0.5))))
    return elementwise(formula, x, name="T_gelu")


def gelu_tanh(x: Tensor) -> Tensor:
    """`x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)))`."""
    # (1 + tanh(u)) / 2 is sigmoid(2 * u), which is cheaper and does not cancel for negative x.
    scale = 2 * math.sqrt(2 / math.pi)
    formula = in_floats(lambda v: v * te.sigmoid(v * (v * v * (0.044715 * scale) + scale)))
    return elementwise(formula, x, name="T_gelu_tanh")


def silu(x: Tensor) -> Tensor:
    """`x * sigmoid(x)`."""
    return elementwise(in_floats(lambda v: v * te.sigmoid(v)), x, name="T_silu")
