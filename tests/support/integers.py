"""Random integer expressions, each with facts about its variables and points where they hold."""

from __future__ import annotations

import os
import random
from contextlib import ExitStack
from typing import Any

import numpy as np

from tensorir import arith, ir, tir
from tensorir._core.ir.operators import if_then_else, where
from tensorir.interpreter import evaluate
from tensorir.interpreter.scalars import limits

DTYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
COMPARISONS = (tir.LT, tir.LE, tir.GT, tir.GE, tir.EQ, tir.NE)
POINTS = 6


def seeds(count: int) -> range:
    """TENSORIR_FUZZ_EXAMPLES asks for a longer run."""
    return range(int(os.environ.get("TENSORIR_FUZZ_EXAMPLES", count)))


def value_at(expr: Any, point: dict, as_index: bool = True) -> Any:
    """The value, or the class of the error that evaluating it raises."""
    try:
        return evaluate(expr, point, as_index)
    except (ZeroDivisionError, IndexError) as error:
        return type(error)


class Scene:
    """An analyzer, and points that agree with all that it was told.

    A `wild` scene has every width, loads, lets, vectors and values at the ends of their types.
    The others keep to indices, where the simplifier does the most.
    """

    def __init__(self, seed: int, wild: bool) -> None:
        self.random, self.wild = random.Random(seed), wild
        self.analyzer, self.scopes = arith.Analyzer(), ExitStack()
        self.points: list[dict] = [{} for _ in range(POINTS)]
        self.dtype = self.random.choice(DTYPES if wild else ["int32", "int32", "int64"])
        self.variables: list[tir.Var] = []
        self.loop_variables: list[tir.Var] = []
        self.buffers: dict[str, tir.Buffer] = {}
        self.made: list[tir.PrimExpr] = []
        self.told: list[str] = []
        for name in "nm"[: self.random.randint(1, 2)]:
            self._add_parameter(name)
        for name in "ijk"[: self.random.randint(1, 3)]:
            self._add_loop(name)
        for _ in range(self.random.choice([0, 0, 1, 2])):
            self._assume()

    def __repr__(self) -> str:
        return "; ".join(self.told)

    def values(self, expr: Any, as_index: bool = True) -> list[tuple[dict, Any]]:
        """Each point where the expression has a value, and that value."""
        found = [(point, value_at(expr, point, as_index)) for point in self.points]
        return [(point, value) for point, value in found if not isinstance(value, type)]

    # ---- Facts

    def _number(self, dtype: str) -> int:
        low, high = limits(tir.const(0, dtype).dtype)
        if self.wild and self.random.random() < 0.25:
            near = self.random.choice([low, high, high // 2, high // 4 + 1, 1 << 31, -1 << 31])
            return min(max(near + self.random.randint(-2, 2), low), high)
        return max(self.random.choice([-3, -2, -1, 0, 1, 1, 2, 2, 3, 4, 4, 5, 6, 8, 12, 16]), low)

    def _add_parameter(self, name: str) -> None:
        dtype = self.random.choice([self.dtype, *DTYPES]) if self.wild else self.dtype
        is_size = self.random.random() < 0.6
        var = (tir.SizeVar if is_size else tir.Var)(name, dtype)
        for point in self.points:
            number = self._number(dtype)
            point[var] = max(number, -1 - number) if is_size else number
        self.variables.append(var)
        self.told.append(f"{name}: {type(var).__name__} {dtype}")

    def _add_loop(self, name: str) -> None:
        var = tir.Var(name, self.dtype)
        start, extent = self.constant(self.dtype), self.constant(self.dtype)
        if self.random.random() < 0.7:
            start = tir.const(0, self.dtype)
        elif self.random.random() < 0.4:
            start = self.integer(self.dtype, 1)
        if self.random.random() < 0.5:
            extent = self.integer(self.dtype, self.random.randint(0, 2))
        chosen = []
        for point in self.points:
            first, count = value_at(start, point), value_at(extent, point)
            if isinstance(first, int) and isinstance(count, int) and count > 0:
                step = self.random.choice([0, count - 1, self.random.randrange(count)])
                if var.dtype.fits(first + step):
                    chosen.append({**point, var: first + step})
        if chosen:
            self.points = [dict(chosen[index % len(chosen)]) for index in range(POINTS)]
            self.analyzer.bind(var, ir.Range.from_min_extent(start, extent))
            self.variables.append(var)
            self.loop_variables.append(var)
            self.told.append(f"{name} from {start}, {extent} times")

    def _assume(self) -> None:
        fact = self.condition(self.random.randint(0, 2))
        if self.random.random() < 0.2:
            var = self.random.choice(self.variables)
            modulus = self.random.choice([2, 4, 8])
            fact = var % modulus == self.points[0][var] % modulus
        found = self.values(fact)
        if found:
            self.points = [point for point, value in found if value == found[0][1]]
            fact = fact if found[0][1] else tir.Not(fact)
            self.scopes.enter_context(self.analyzer.constraint_scope(fact))
            self.told.append(str(fact))

    # ---- Expressions

    def constant(self, dtype: str) -> tir.PrimExpr:
        return tir.const(self._number(dtype), dtype)

    def integer(self, dtype: str, depth: int) -> tir.PrimExpr:
        """Often one that was made before, so that terms cancel and rules match."""
        earlier = [expr for expr in self.made if expr.dtype == dtype and expr.depth <= depth + 3]
        if earlier and self.random.random() < 0.25:
            return self.random.choice(earlier)
        self.made.append(self._leaf(dtype) if depth <= 0 else self._operation(dtype, depth - 1))
        return self.made[-1]

    def _leaf(self, dtype: str) -> tir.PrimExpr:
        roll = self.random.random()
        if roll < 0.2:
            return self.constant(dtype)
        if self.wild and roll < 0.45:
            return self._load(dtype)
        return self.random.choice(self.variables).astype(dtype)

    def _load(self, dtype: str) -> tir.PrimExpr:
        if dtype not in self.buffers:
            buffer = self.buffers[dtype] = tir.decl_buffer((4,), dtype, f"A_{dtype}")
            for point in self.points:
                point[buffer] = np.array([self._number(dtype) for _ in range(4)], dtype)
        index = self.random.choice([0, 0, 1, self.random.choice(self.variables)])
        return self.buffers[dtype][index]

    def _operation(self, dtype: str, depth: int) -> tir.PrimExpr:
        choose, roll = self.random.choice, self.random.random()
        a = self.integer(dtype, depth)
        if self.wild and roll < 0.25:
            return self._unusual(a, depth)
        b = self.integer(dtype, self.random.randint(0, depth))
        factor = self.constant(dtype) if self.random.random() < 0.7 else self._leaf(dtype)
        kind = choose([tir.Add] * 4 + [tir.Sub, tir.Sub, tir.Min, tir.Max, *"****//%%?cd"])
        if kind == "?":
            return choose([where, if_then_else])(self.condition(depth - 1), a, b)
        if kind == "c":  # the digits of one number, nearly put together again
            other = factor if self.random.random() < 0.7 else self.constant(dtype)
            high = tir.FloorDiv(a, factor)
            high = choose([high, tir.FloorMod(high, self._leaf(dtype))])
            return tir.Add(tir.Mul(high, factor), tir.FloorMod(a, other))
        if kind == "d":
            return choose([tir.Div, tir.Mod, tir.FloorDiv, tir.FloorMod, tir.Mul])(a, b)
        if isinstance(kind, str):
            return {"*": tir.Mul, "/": tir.FloorDiv, "%": tir.FloorMod}[kind](a, factor)
        return kind(a, b)

    def _unusual(self, a: tir.PrimExpr, depth: int) -> tir.PrimExpr:
        dtype, kind = a.dtype, self.random.randrange(8)
        if kind < 3:
            return tir.Cast(dtype, self.integer(self.random.choice(DTYPES), depth))
        if kind == 3:
            return tir.Call(dtype, self.random.choice(["as_data", "likely", "bitwise_not"]), [a])
        if kind == 4:
            name = self.random.choice(["bitwise_and", "bitwise_or", "shift_right", "shift_left"])
            return tir.Call(dtype, name, [a, self.integer(dtype, 0)])
        if kind == 5:
            return tir.Cast(dtype, self.condition(depth - 1))
        if kind == 6:
            return tir.Shuffle([self.vector(dtype, depth)], [self.random.randrange(4)])
        var, outside = tir.Var("t", dtype), (self.variables, self.made)
        self.variables, self.made = [*self.variables, var, var], []
        body = self.integer(dtype, depth)
        self.variables, self.made = outside
        return tir.Let(var, a, body)

    def vector(self, dtype: str, depth: int) -> tir.PrimExpr:
        if depth > 0:
            kind = self.random.choice([tir.Add, tir.Add, tir.Sub, tir.Mul, tir.Min, tir.FloorDiv])
            return kind(self.vector(dtype, depth - 1), self.vector(dtype, 0))
        if self.random.random() < 0.5:
            return tir.Broadcast(self.integer(dtype, 0), 4)
        return tir.Ramp(self.integer(dtype, 1), self.integer(dtype, 0), 4)

    def condition(self, depth: int) -> tir.PrimExpr:
        earlier = [expr for expr in self.made if expr.dtype == "bool"]
        roll = self.random.random()
        if earlier and roll < 0.15:
            return self.random.choice(earlier)
        if depth > 0 and roll < 0.45:
            kind = self.random.choice([tir.And, tir.Or])
            made = kind(self.condition(depth - 1), self.condition(depth - 1))
        elif depth > 0 and roll < 0.55:
            made = tir.Not(self.condition(depth - 1))
        else:
            a, b = self.integer(self.dtype, depth), self.integer(self.dtype, depth - 1)
            made = self.random.choice(COMPARISONS)(a, b)
        self.made.append(made)
        return made

    def expression(self) -> tir.PrimExpr:
        depth, roll = self.random.randint(1, 4), self.random.random()
        if self.wild and roll < 0.1:
            return self.vector(self.dtype, depth - 1)
        return self.condition(depth - 1) if roll > 0.65 else self.integer(self.dtype, depth)
