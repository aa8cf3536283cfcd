"""Random index expressions, each with the range of its exact value."""

from __future__ import annotations

import operator
from random import Random
from typing import NamedTuple

from tensorir import tir
from tensorir._core.ir.operators import maximum, minimum, truncdiv, truncmod, where

COMPARISONS = (tir.EQ, tir.NE, tir.LT, tir.LE, tir.GT, tir.GE)
_PAST_INT32 = (65537, 1103515245, -2147483647, 2**33 + 1)
_LARGEST = 2**61  # an index may pass its own type, but not int64


class Index(NamedTuple):
    """`low` and `high` hold for the arguments that the program is run on."""

    expr: tir.PrimExpr
    low: int
    high: int
    over: tir.PrimExpr | None = None  # the extent that it counts up to, if it does


class Extent(NamedTuple):
    expr: tir.PrimExpr
    size: int


def constant(value: int, dtype: str = "int32") -> Index:
    return Index(tir.const(value, dtype if abs(value) < 2**31 else "int64"), value, value)


def counting(var: tir.PrimExpr, extent: Extent) -> Index:
    return Index(var, 0, max(extent.size - 1, 0), extent.expr)


class Indices:
    """Builds from `names`, the index variables in scope."""

    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.names: list[Index] = []

    def dtype(self) -> str:
        return self.rng.choice(("int32", "int32", "int64"))

    def any(self, depth: int = 2) -> Index:
        rng = self.rng
        if depth == 0 or rng.random() < 0.3:
            if self.names and rng.random() < 0.85:
                return rng.choice(self.names)
            return constant(rng.randint(-2, 6), self.dtype())
        a = self.any(depth - 1)
        make = rng.choice((self._combined, self._combined, self._scaled, self._divided, self._rare))
        result = make(a, depth - 1)
        return result if max(-result.low, result.high) < _LARGEST else a

    def _combined(self, a: Index, depth: int) -> Index:
        b = self.any(depth)
        build, apply = self.rng.choice(_MONOTONIC)
        corners = [apply(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
        return Index(build(a.expr, b.expr), min(corners), max(corners))

    def _scaled(self, a: Index, depth: int) -> Index:
        factor = self.rng.choice(_PAST_INT32 if self.rng.random() < 0.3 else (2, 3, 4, 8, -1, -4))
        return Index(a.expr * factor, *sorted((a.low * factor, a.high * factor)))

    def _divided(self, a: Index, depth: int) -> Index:
        b = self.any(depth)
        if b.low <= 0 or self.rng.random() < 0.7:
            b = constant(self.rng.choice((2, 3, 4, 8, -3)))
        largest = max(-b.low, b.high)
        if self.rng.random() < 0.5:
            if b.low > 0 and self.rng.random() < 0.7:
                return Index(a.expr % b.expr, 0, largest - 1)
            return Index(truncmod(a.expr, b.expr), 1 - largest, largest - 1)
        corners = [x // y for x in (a.low, a.high) for y in (b.low, b.high)]
        if self.rng.random() < 0.7:
            return Index(a.expr // b.expr, min(corners), max(corners))
        return Index(truncdiv(a.expr, b.expr), min(corners), max(corners) + 1)

    def _rare(self, a: Index, depth: int) -> Index:
        choice = self.rng.randrange(4)
        if choice == 0:
            return Index(a.expr.astype(self.dtype()), a.low, a.high)
        if choice == 1:
            return Index(a.expr & 7, 0, 7)
        if choice == 2:
            return Index(a.expr >> 1, a.low >> 1, a.high >> 1)
        b = self.any(depth)
        chosen = where(self.condition(depth), a.expr, b.expr)
        return Index(chosen, min(a.low, b.low), max(a.high, b.high))

    def condition(self, depth: int = 1) -> tir.PrimExpr:
        a, b = self.any(depth).expr, self.any(depth).expr
        if a.dtype != b.dtype:
            a, b = a.astype("int64"), b.astype("int64")
        return self.rng.choice(COMPARISONS)(a, b)

    def counters(self, extent: Extent) -> list[Index]:
        return [name for name in self.names if name.over is extent.expr]

    def reaches(self, extent: Extent) -> bool:
        """An empty axis can only be indexed from a loop over it, which never runs."""
        return extent.size > 0 or bool(self.counters(extent))

    def within(self, extent: Extent) -> tir.PrimExpr:
        counters = self.counters(extent)
        if counters and (extent.size == 0 or self.rng.random() < 0.6):
            return self.rng.choice(counters).expr
        index = self.any()
        if index.low >= 0 and index.high < extent.size:
            return index.expr
        if self.rng.random() < 0.6:
            return index.expr % extent.expr
        return maximum(minimum(index.expr, extent.expr - 1), 0)


_MONOTONIC = (
    (operator.add, operator.add),
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (minimum, min),
    (maximum, max),
)
