"""Random stages: loop nests that fill an array, reduce into one, or do anything in order."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from random import Random

from tensorir import ir, tir
from tensorir._core.ir.dtype import DataType
from tests.support.builders import allocate, block, buffer, call, reducing, seq, spatial, store
from tests.support.programs_indices import Extent, Index, counting
from tests.support.programs_values import INT32, Array, Expr, Values

Kind = tir.ForKind
Body = Callable[[list[Expr]], tir.Stmt]

MATHS = "exp exp2 log log2 log1p sigmoid erf rsqrt sin cos tanh atan".split()  # noqa: SIM905


class Statements:
    def __init__(self, rng: Random, values: Values, depth: int, use_kinds: bool) -> None:
        self.rng, self.values, self.indices = rng, values, values.indices
        self.depth = depth
        self.use_kinds = use_kinds
        self.extents: list[Extent] = []  # shared, so that arrays and loops often agree
        self.shape_names: list[Index] = []
        self.count = 0

    def name(self, prefix: str) -> str:
        self.count += 1
        return f"{prefix}{self.count}"

    def fixed_extent(self, *sizes: int) -> Extent:
        size = self.rng.choice(sizes)
        return Extent(tir.const(size, self.indices.dtype()), size)

    def array(self, prefix: str, dtype: DataType, extents: list[Extent] | None = None) -> Array:
        if extents is None:
            extents = self.rng.choices(self.extents, k=self.rng.choice((0, 1, 1, 1, 2, 2, 2, 3)))
            while math.prod(extent.size for extent in extents) > 40:
                extents.pop(0)
        return Array(buffer(self.name(prefix), [e.expr for e in extents], dtype), tuple(extents))

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is defined inside is forgotten after."""
        values, indices = self.values, self.indices
        saved = values.readable[:], values.names[:], indices.names[:]
        yield
        values.readable, values.names, indices.names = saved

    # ---- Nests whose iterations are independent

    def _loops_over(self, extent: Extent) -> tuple[list[tuple[tir.Var, Expr, Expr]], Expr, Expr]:
        """Loops as (variable, min, extent), and the index and predicate that cover the axis."""
        dtype, roll = extent.expr.dtype, self.rng.random()
        var, always = tir.Var(self.name("i"), dtype), tir.const(True)
        if roll < 0.7:
            return [(var, 0, extent.expr)], var, always
        if roll < 0.8:
            start = self.rng.choice((-3, 2))
            return [(var, start, extent.expr)], var - start, always
        inner, factor = tir.Var(self.name("i"), dtype), self.rng.choice((2, 4, 8))
        loops = [(var, 0, (extent.expr + (factor - 1)) // factor), (inner, 0, factor)]
        return loops, var * factor + inner, var * factor + inner < extent.expr

    def _kind(self, extent: Expr | int, is_innermost: bool) -> Kind:
        kinds = [Kind.SERIAL, Kind.SERIAL, Kind.PARALLEL]
        if isinstance(extent, int | tir.IntImm):
            kinds.append(Kind.UNROLLED)
        kinds += [Kind.VECTORIZED] * (3 if is_innermost else self.rng.random() < 0.3)
        return self.rng.choice(kinds) if self.use_kinds else Kind.SERIAL

    def nest(
        self,
        extents: tuple[Extent, ...],
        body: Body,
        as_block: bool,
        reduced: tuple[Extent, ...] = (),
        init: Body | None = None,
    ) -> tir.Stmt:
        """Runs `body` once for each point of `extents`, and within that of `reduced`."""
        loops, axes, places, predicates = [], [], [], []
        with self.scope():
            if as_block:
                self.indices.names = self.shape_names[:]
            for axis, extent in enumerate(extents + reduced):
                is_spatial = axis < len(extents)
                made, index, predicate = self._loops_over(extent)
                loops += [(*loop, is_spatial) for loop in made]
                predicates.append(predicate)
                if as_block:
                    var = tir.Var(self.name("v"), index.dtype)
                    axes.append((spatial if is_spatial else reducing)(var, extent.expr, index))
                places.append(var if as_block else index)
                self.indices.names.append(counting(places[-1], extent))
            result = body(places[: len(extents)])
        inside = reduce(tir.all, predicates, tir.const(True))
        if as_block:
            first = None if init is None else init(places[: len(extents)])
            result = block(axes, result, inside, init=first, name=self.name("stage"))
        elif not isinstance(inside, tir.IntImm):
            result = tir.IfThenElse(inside, result, None)
        if self.rng.random() < 0.2:
            self.rng.shuffle(loops)
        for level, (var, start, extent_expr, is_spatial) in enumerate(reversed(loops)):
            kind = self._kind(extent_expr, level == 0) if is_spatial else Kind.SERIAL
            result = tir.For(var, start, extent_expr, kind, result)
        return result

    def fill(self, target: Array, as_block: bool, is_plain: bool) -> tir.Stmt:
        """Writes every element of `target`, from the other arrays."""

        def element(places: list[Expr]) -> tir.Stmt:
            def write() -> tir.Stmt:
                value = self.values.any(target.buffer.dtype, self.depth)
                return store(target.buffer, tuple(places), value)

            self.values.readable = [array for array in self.values.readable if array is not target]
            return write() if is_plain else self._around(write, self.rng.choice((0, 0, 1, 2)))

        return self.nest(target.extents, element, as_block)

    def approximate(self, target: Array, source: Array, as_block: bool) -> tir.Stmt:
        """Fills `target` with something of `source` that targets may round differently."""

        def element(places: list[Expr]) -> tir.Stmt:
            a, b = (self.values.load(source, 0).astype(target.buffer.dtype) for _ in range(2))
            value = a / b if self.rng.random() < 0.3 else call(self.rng.choice(MATHS), a)
            return store(target.buffer, tuple(places), value)

        return self.nest(target.extents, element, as_block)

    def reduction(self, target: Array) -> tir.Stmt:
        dtype, out = target.buffer.dtype, target.buffer
        combine = self.rng.choice((tir.Add, tir.Add, tir.Max, tir.Min))
        reduced = [self.rng.choice(self.extents)]
        if reduced[0].size < 8 and self.rng.random() < 0.3:
            reduced.append(self.fixed_extent(0, 1, 2, 2, 3, 3))
        start = tir.const(self.rng.randint(0, 1), dtype)

        def step(places: list[Expr]) -> tir.Stmt:
            self.values.readable = [array for array in self.values.readable if array is not target]
            # A sum of floats may be reordered, so it must be exact even in bfloat16.
            make = self.values.small if dtype.is_float and combine is tir.Add else self.values.any
            return store(out, tuple(places), combine(out[places], make(dtype, self.depth - 1)))

        return self.nest(
            target.extents, step, True, tuple(reduced), lambda at: store(out, tuple(at), start)
        )

    def _around(self, inner: Callable[[], tir.Stmt], levels: int) -> tir.Stmt:
        """Lets, branches and scratch memory, with an `inner` statement on every path."""
        if levels == 0:
            return inner()

        def rest() -> tir.Stmt:
            return self._around(inner, levels - 1)

        values, roll = self.values, self.rng.random()
        with self.scope():
            if roll < 0.25:
                index = self.indices.any()
                var = tir.Var(self.name("t"), index.expr.dtype)
                self.indices.names += [index._replace(expr=var)] * 2
                return tir.LetStmt(var, index.expr, rest())
            if roll < 0.5:
                var, value = values.data_variable(values.dtype(), self.depth - 1)
                values.names.append(var)
                return tir.LetStmt(var, value, rest())
            if roll < 0.8:
                return tir.IfThenElse(values.condition(1), rest(), rest())
            if roll < 0.85:
                index = self.indices.any()
                return tir.AssertStmt(index.expr <= index.high, "the index is too large", rest())
            scratch = self.array("scratch", values.dtype(), [self.fixed_extent(1, 2)])
            writes = [
                store(scratch.buffer, place, values.any(scratch.buffer.dtype, 1))
                for place in range(scratch.extents[0].size)
            ]
            values.readable.append(scratch)
            return allocate(scratch.buffer, *writes, rest())

    # ---- Statements whose order matters

    def in_order(self, target: Array, levels: int) -> tir.Stmt:
        """Reads and writes any elements of `target`, which has values already."""
        if levels == 0:
            return self._scatter(target)
        make = self.rng.choice(
            (self._loop, self._loop, self._loop, self._while, self._several, self._through_view)
        )
        with self.scope():
            return self._around(lambda: make(target, levels - 1), self.rng.random() < 0.3)

    def _scatter(self, target: Array) -> tir.Stmt:
        values, dtype = self.values, target.buffer.dtype
        if not values.reachable([target]):
            return tir.Evaluate(0)
        places, predicate = [values.place(extent, 1) for extent in target.extents], None
        if values.use_vectors and places and self.rng.random() < 0.7:
            dtype = dtype.with_lanes(self.rng.choice((2, 3, 4, 4, 8)))
            places[-1], predicate = values.ramp(target.extents[-1], dtype.lanes)
            if self.rng.random() < 0.2:
                mask = values.condition(1, dtype.lanes)
                predicate = mask if predicate is None else tir.And(predicate, mask)
        return store(target.buffer, tuple(places), values.any(dtype, self.depth), predicate)

    def _loop(self, target: Array, levels: int) -> tir.Stmt:
        extent, kind = self.rng.choice(target.extents or self.extents), Kind.SERIAL
        start, count = tir.const(0, extent.expr.dtype), extent.expr
        var = tir.Var(self.name("i"), count.dtype)
        index = counting(var, extent)
        if extent.size > 6 or self.rng.random() < 0.4:  # bounds that depend on outer loops
            first = self.indices.any(1)
            start = first.expr.astype(var.dtype)
            last = self.indices.any(1)
            is_dead = last.high <= 0 and self.rng.random() < 0.9  # an empty loop tests little
            count = tir.min(2 if is_dead else last.expr, 3).astype(var.dtype)
            index = Index(var, first.low, first.high + 2)
        if self.use_kinds and isinstance(count, tir.IntImm) and self.rng.random() < 0.3:
            kind = Kind.UNROLLED
        with self.scope():
            self.indices.names += [index] * 2
            return tir.For(var, start, count, kind, self.in_order(target, levels))

    def _while(self, target: Array, levels: int) -> tir.Stmt:
        left = self.array("left", INT32, [self.fixed_extent(1)])
        start = store(left.buffer, 0, self.values.any(INT32, 1) & 3)
        with self.scope():
            self.values.readable.append(left)
            body = seq(self.in_order(target, levels), store(left.buffer, 0, left.buffer[0] - 1))
        return allocate(left.buffer, start, tir.While(left.buffer[0] > 0, body))

    def _several(self, target: Array, levels: int) -> tir.Stmt:
        second = self.in_order(target, levels)
        if self.rng.random() < 0.5:
            second = tir.IfThenElse(self.values.condition(1), second, None)
        return seq(self.in_order(target, levels), second)

    def _through_view(self, target: Array, levels: int) -> tir.Stmt:
        """Writes through another buffer, while `target` itself is still read."""
        if not target.extents or not all(extent.size for extent in target.extents):
            return self.in_order(target, levels)
        source, name = target.buffer, self.name("view")
        if self.rng.random() < 0.5:
            size = math.prod(extent.size for extent in target.extents)
            flat = Extent(math.prod(extent.expr for extent in target.extents), size)
            view = buffer(
                name, [flat.expr], source.dtype, data=source.data, elem_offset=source.elem_offset
            )
            return tir.DeclBuffer(view, self.in_order(Array(view, (flat,)), levels))
        *outer, last = target.extents
        region = [ir.Range.from_min_extent(self.indices.within(extent), 1) for extent in outer]
        row = buffer(name, [last.expr], source.dtype, offset_factor=1)
        match = tir.MatchBufferRegion(row, tir.BufferRegion(source, [*region, ir.Range(last.expr)]))
        body = self.in_order(Array(row, (last,)), levels)
        return block([], body, match_buffers=[match], name=self.name("opaque"))
