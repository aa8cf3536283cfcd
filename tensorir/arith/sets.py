"""What an analysis can say of an integer: bounds, a congruence, or a symbolic interval."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from tensorir._core.arith.simplify import simplify
from tensorir._core.errors import IRValueError
from tensorir._core.ir.nodes import Broadcast, Expr, Ramp, Var
from tensorir._core.ir.operators import maximum, minimum
from tensorir.arith import operands

_POS_INF, _NEG_INF = Var("pos_inf", "handle"), Var("neg_inf", "handle")


def pos_inf() -> Expr:
    """The upper end of an interval that has none."""
    return _POS_INF


def neg_inf() -> Expr:
    """The lower end of an interval that has none."""
    return _NEG_INF


@dataclass(frozen=True)
class ConstIntBound:
    """The integers from `min_value` to `max_value`, both included."""

    POS_INF: ClassVar[int] = 2**63 - 1
    NEG_INF: ClassVar[int] = -(2**63 - 1)

    min_value: int
    max_value: int


@dataclass(frozen=True)
class ModularSet:
    """The integers `coeff * k + base`."""

    coeff: int
    base: int


class IntSet:
    """The integers between two expressions, both included. None is an infinite end."""

    def __init__(self, min_value: Any, max_value: Any) -> None:
        self.min_value = _end(min_value, _NEG_INF)
        self.max_value = _end(max_value, _POS_INF)

    @staticmethod
    def everything() -> IntSet:
        return IntSet(_NEG_INF, _POS_INF)

    @staticmethod
    def nothing() -> IntSet:
        return IntSet(_POS_INF, _NEG_INF)

    @staticmethod
    def single_point(point: Any) -> IntSet:
        return IntSet(point, point)

    @staticmethod
    def vector(vec: Any) -> IntSet:
        """The smallest interval that has every lane of a Ramp or a Broadcast."""
        if isinstance(vec, Ramp):
            last = vec.base + vec.stride * (vec.lanes - 1)
            return IntSet(simplify(minimum(vec.base, last)), simplify(maximum(vec.base, last)))
        if isinstance(vec, Broadcast):
            return IntSet.single_point(vec.value)
        if operands.expression(vec).dtype.lanes != 1:
            raise IRValueError("IntSet.vector takes a Ramp, a Broadcast or a scalar")
        return IntSet.single_point(vec)

    def is_everything(self) -> bool:
        return self.min_value is _NEG_INF and self.max_value is _POS_INF

    def is_nothing(self) -> bool:
        return self.min_value is _POS_INF or self.max_value is _NEG_INF

    def __repr__(self) -> str:
        return f"IntSet({self.min_value}, {self.max_value})"


IntervalSet = IntSet  # TVM's name for the one kind of set that there is


def _end(value: Any, infinite: Expr) -> Expr:
    if value is None:
        return infinite
    return value if value is _POS_INF or value is _NEG_INF else operands.integer(value)
