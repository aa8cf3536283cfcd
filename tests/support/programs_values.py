"""Random expressions of any type, which cannot fail and whose value every target agrees on.

Floats stay exact: a product is either rounded by `as_data` or small enough that fusing it changes
nothing, and nothing looks at the sign of a computed zero or NaN.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from random import Random

from tensorir import tir
from tensorir._core.ir.dtype import DataType, as_dtype
from tests.support.builders import call
from tests.support.programs_indices import COMPARISONS, Extent, Indices

INTEGERS = tuple(as_dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64))
FLOATS = tuple(map(as_dtype, ("float16", "bfloat16", "float32", "float64")))
BOOL, INT32 = as_dtype("bool"), as_dtype("int32")
DTYPES = (BOOL, *INTEGERS, *FLOATS)

Expr = tir.PrimExpr


@cache
def interesting(dtype: DataType) -> list[float]:
    """Values for constants and arrays: mostly tame, with the edges of the type among them."""
    if dtype.is_bool:
        return [False, True]
    if dtype.is_float:
        edges = [-0.0, math.nan, math.inf, -math.inf, 65504, -3e9, 1e-7, 1e20]
        tame = [step / 4 for step in range(-12, 20)] + [0.1, -1 / 3, 100.7, 257]
        return [dtype.round(value) for value in tame + edges]
    high = tir.max_value(dtype).value
    low = tir.min_value(dtype).value
    edges = [low, low + 1, high, high - 1, high // 2 + 1, high // 3, dtype.bits, dtype.bits - 1]
    return [value for value in [*range(-5, 12), 100, *edges] if low <= value <= high]


@dataclass(eq=False)
class Array:
    buffer: tir.Buffer
    extents: tuple[Extent, ...]


class Values:
    """Builds from the `readable` arrays, the data variables in `names`, and `indices`.

    A `wrapping` expression is data in every part, so that it means the same inside an index.
    Others may hold index arithmetic, and must only be stored.
    """

    def __init__(self, rng: Random, dtypes: tuple[DataType, ...], use_vectors: bool) -> None:
        self.rng = rng
        self.dtypes = dtypes
        self.use_vectors = use_vectors
        self.indices = Indices(rng)
        self.readable: list[Array] = []
        self.names: list[tir.Var] = []

    def dtype(self, lanes: int = 1) -> DataType:
        return self.rng.choice(self.dtypes).with_lanes(lanes)

    def constant(self, dtype: DataType) -> Expr:
        return tir.const(self.rng.choice(interesting(dtype.element)), dtype)

    def any(self, dtype: DataType, depth: int, wrapping: bool = False) -> Expr:
        if depth <= 0 or self.rng.random() < 0.15:
            return self._leaf(dtype, depth, wrapping)
        makers = _BOOL if dtype.is_bool else _FLOAT if dtype.is_float else _INTEGER
        make = self.rng.choice(_GENERAL if self.rng.random() < 0.35 else makers)
        return make(self, dtype, depth - 1, wrapping)

    def _pair(self, dtype: DataType, depth: int, wrapping: bool) -> list[Expr]:
        a, roll = self.any(dtype, depth, wrapping), self.rng.random()
        b = a if roll < 0.1 else self.constant(dtype) if roll < 0.4 else None
        pair = [a, self.any(dtype, depth, wrapping) if b is None else b]
        return pair[::-1] if self.rng.random() < 0.2 else pair

    def condition(self, depth: int, lanes: int = 1) -> Expr:
        if lanes > 1 or self.rng.random() < 0.5:
            return self.any(BOOL.with_lanes(lanes), depth, wrapping=True)
        if self.rng.random() < 0.3:
            join = self.rng.choice((tir.And, tir.Or))
            return join(self.indices.condition(), self.condition(depth - 1))
        return self.indices.condition()

    def small(self, dtype: DataType, depth: int, wrapping: bool = False) -> Expr:
        """A whole number from 0 to 7."""
        source = self.any(INT32.with_lanes(dtype.lanes), depth, wrapping)
        return (source & 7).astype(dtype)

    # ---- Memory

    def reachable(self, arrays: list[Array]) -> list[Array]:
        return [array for array in arrays if all(map(self.indices.reaches, array.extents))]

    def place(self, extent: Extent, depth: int, lanes: int = 1) -> Expr:
        """An index into the axis: computed, or gathered from data."""
        if lanes == 1 and (depth <= 0 or extent.size == 0 or self.rng.random() < 0.8):
            return self.indices.within(extent)
        dtype = as_dtype(self.indices.dtype()).with_lanes(lanes)
        if self.rng.random() < 0.3:
            return call("as_data", self.any(dtype, depth - 1)) % extent.expr
        return self.any(dtype, depth - 1, wrapping=True) % extent.expr

    def ramp(self, extent: Extent, lanes: int) -> tuple[Expr, Expr | None]:
        """Distinct lanes along the axis, and the predicate that they need, if any."""
        start, step = self.indices.within(extent), self.rng.choice((1, 1, 1, 2, -1))
        if step == 1 and extent.size >= lanes and self.rng.random() < 0.6:
            start = tir.min(start, extent.expr - lanes)
            return tir.Ramp(start, tir.const(1, start.dtype), lanes), None
        index = tir.Ramp(start, tir.const(step, start.dtype), lanes)
        return index, index < extent.expr if step > 0 else index >= 0

    def load(self, array: Array, depth: int, lanes: int = 1) -> Expr:
        if lanes == 1 or not array.extents or array.extents[-1].size == 0:
            element = array.buffer[[self.place(extent, depth) for extent in array.extents]]
            return element.astype(element.dtype.with_lanes(lanes))
        *outer, last = array.extents
        places = [self.place(extent, depth) for extent in outer]
        if depth > 0 and self.rng.random() < 0.2:
            return array.buffer[[*places, self.place(last, depth, lanes)]]
        index, inside = self.ramp(last, lanes)
        if inside is None or self.rng.random() < 0.6:
            return tir.BufferLoad(array.buffer, [*places, index], inside)
        other = self.constant(array.buffer.dtype)
        return tir.if_then_else(inside, array.buffer[[*places, index]], other)

    def _leaf(self, dtype: DataType, depth: int, wrapping: bool) -> Expr:
        roll, arrays = self.rng.random(), self.reachable(self.readable)
        if roll < 0.2 and self.names:
            var = self.rng.choice(self.names)
            if var.dtype.lanes in (1, dtype.lanes):
                return var.astype(dtype)
        if roll < 0.75 and arrays:
            alike = [array for array in arrays if array.buffer.dtype is dtype.element]
            array = self.rng.choice(alike if alike and roll < 0.6 else arrays)
            return self.load(array, depth + (roll < 0.3), dtype.lanes).astype(dtype)
        index = self.indices.any(1).expr
        if dtype.lanes > 1 and self.rng.random() < 0.6:
            index = tir.Ramp(index, tir.const(self.rng.randint(-2, 3), index.dtype), dtype.lanes)
        return call("as_data", index.astype(dtype)) if wrapping else index.astype(dtype)

    # ---- Of any type

    def _cast(self, dtype: DataType, depth: int, wrapping: bool) -> Expr:
        return self.any(self.dtype(dtype.lanes), depth, wrapping).astype(dtype)

    def _choice(self, dtype: DataType, depth: int, wrapping: bool) -> Expr:
        test = self.condition(depth, self.rng.choice((1, dtype.lanes)))
        a, b = self._pair(dtype, depth, wrapping)
        if self.rng.random() < 0.5:
            return tir.Select(test, a, b)
        return call("if_then_else", test, a, b, dtype=dtype)

    def _padded(self, dtype: DataType, depth: int, wrapping: bool) -> Expr:
        """A load that only its guard keeps in bounds."""
        arrays = [array for array in self.reachable(self.readable) if array.extents]
        if not arrays:
            return self._choice(dtype, depth, wrapping)
        array = self.rng.choice(arrays)
        *outer, last = array.extents
        is_gather = self.rng.random() < 0.25
        index = self.any(INT32, depth, True) if is_gather else self.indices.any(1).expr
        element = array.buffer[[*(self.place(extent, 0) for extent in outer), index]]
        inside, other = tir.And(index >= 0, index < last.expr), self.any(dtype, depth, wrapping)
        if self.rng.random() < 0.6:
            return call("if_then_else", inside, element.astype(dtype), other, dtype=dtype)
        test = element == self.constant(element.dtype)
        test = tir.And(inside, test) if self.rng.random() < 0.5 else tir.Or(tir.Not(inside), test)
        return tir.Select(test, self.constant(dtype), other)

    def _let(self, dtype: DataType, depth: int, wrapping: bool) -> Expr:
        var, value = self.data_variable(self.dtype(self.rng.choice((1, dtype.lanes))), depth)
        self.names.append(var)
        body = self.any(dtype, depth, wrapping)
        self.names.pop()
        return tir.Let(var, value, body)

    def data_variable(self, dtype: DataType, depth: int) -> tuple[tir.Var, Expr]:
        return tir.Var(f"x{len(self.names)}", dtype), self.any(dtype, depth, wrapping=True)

    def _shuffle(self, dtype: DataType, depth: int, wrapping: bool) -> Expr:
        if not self.use_vectors or (dtype.lanes == 1 and self.rng.random() < 0.7):
            return self._cast(dtype, depth, wrapping)
        widths = self.rng.choice(((2,), (4,), (1, 1), (4, 4), (3, 1)))
        parts = [self.any(dtype.with_lanes(width), depth - 1, wrapping) for width in widths]
        return tir.Shuffle(parts, [self.rng.randrange(sum(widths)) for _ in range(dtype.lanes)])

    def _extremum(self, dtype: DataType, depth: int, wrapping: bool) -> Expr:
        return self.rng.choice((tir.Min, tir.Max))(*self._pair(dtype, depth, wrapping))

    # ---- Bools

    def _comparison(self, dtype: DataType, depth: int, wrapping: bool) -> Expr:
        return self.rng.choice(COMPARISONS)(*self._pair(self.dtype(dtype.lanes), depth, wrapping))

    def _logic(self, dtype: DataType, depth: int, wrapping: bool) -> Expr:
        joined = self.rng.choice((tir.And, tir.Or, tir.NE))(*self._pair(dtype, depth, wrapping))
        return tir.Not(joined) if self.rng.random() < 0.3 else joined

    # ---- Integers

    def _arithmetic(self, dtype: DataType, depth: int, wrapping: bool) -> Expr:
        return self.rng.choice((tir.Add, tir.Sub, tir.Mul))(*self._pair(dtype, depth, wrapping))

    def _division(self, dtype: DataType, depth: int, wrapping: bool) -> Expr:
        divide = self.rng.choice((tir.Div, tir.Mod, tir.FloorDiv, tir.FloorMod))
        a, roll = self.any(dtype, depth, wrapping), self.rng.random()
        if roll < 0.5:
            return divide(a, tir.const(self.rng.choice(interesting(dtype.element)) or 4, dtype))
        if roll < 0.75:
            return divide(a, self.any(dtype, depth, wrapping) | 1)
        b = self.any(dtype, depth, wrapping=True)
        return tir.if_then_else(b != 0, divide(a, b), a)

    def _bits(self, dtype: DataType, depth: int, wrapping: bool) -> Expr:
        if self.rng.random() < 0.25:
            name = self.rng.choice(("bitwise_not", "popcount", "clz"))
            return call(name, self.any(dtype, depth, wrapping))
        if self.rng.random() < 0.1:
            other = as_dtype(dtype[1:] if dtype.startswith("u") else f"u{dtype}")
            return call("reinterpret", self.any(other, depth, wrapping), dtype=dtype)
        names = ("bitwise_and", "bitwise_or", "bitwise_xor", "shift_left", "shift_right")
        return call(self.rng.choice(names), *self._pair(dtype, depth, wrapping))

    # ---- Floats

    def _float_arithmetic(self, dtype: DataType, depth: int, wrapping: bool) -> Expr:
        if self.rng.random() < 0.25:
            exact = tir.Mul(self.small(dtype, 0, wrapping), self.small(dtype, 0, wrapping))
            return self.rng.choice((tir.Add, tir.Sub))(exact, self.any(dtype, depth, wrapping))
        result = self._arithmetic(dtype, depth, wrapping)
        return call("as_data", result) if isinstance(result, tir.Mul) else result

    def _rounding(self, dtype: DataType, depth: int, wrapping: bool) -> Expr:
        name = self.rng.choice(("fabs", "floor", "ceil", "trunc", "round", "sqrt"))
        return call(name, self.any(dtype, depth, wrapping))


_Maker = Callable[[Values, DataType, int, bool], Expr]
_GENERAL: tuple[_Maker, ...] = (
    Values._cast, Values._cast, Values._choice, Values._choice, Values._let, Values._shuffle,
    Values._extremum, Values._padded, Values._padded,
)  # fmt: skip
_BOOL: tuple[_Maker, ...] = (Values._comparison, Values._comparison, Values._logic)
_INTEGER: tuple[_Maker, ...] = (
    Values._arithmetic, Values._arithmetic, Values._division, Values._bits,
)  # fmt: skip
_FLOAT: tuple[_Maker, ...] = (Values._float_arithmetic,) * 3 + (Values._rounding,)
