"""Random programs that are well typed, stay in bounds and end, with arguments to run them on.

    program = generate(seed)                  # or @given(programs())
    program.check(tensorir.build(program.func))
    program.check_rewrite(some_pass(program.func))

Results must equal the interpreter's exactly, but for outputs of maths functions and of division.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from random import Random
from typing import Any

import ml_dtypes
import numpy as np
from hypothesis import strategies

from tensorir import IRModule, interpret, tir
from tests.support.builders import allocate, block, seq
from tests.support.programs_indices import Extent, Index
from tests.support.programs_statements import Statements
from tests.support.programs_values import DTYPES, Array, Values, interesting

MAX_SIZE = 3
_ULPS = 5  # the 4 that maths functions are allowed, and the interpreter's own rounding


@dataclass(repr=False)
class Program:
    func: tir.PrimFunc
    arguments: list[Any]
    approximate: set[int]  # the places of the outputs that are compared within a few ULPs
    recipe: str

    def run(self, function: Callable[..., Any]) -> list[Any]:
        """The arguments as `function` leaves a fresh copy of them."""
        arguments = [a.copy() if isinstance(a, np.ndarray) else a for a in self.arguments]
        function(*arguments)
        return arguments

    @cached_property
    def expected(self) -> list[Any]:
        return self.run(partial(interpret, self.func))

    def check(self, kernel: Callable[..., Any]) -> None:
        """Fails unless calling `kernel` does to the arguments what the program does."""
        for place, (got, wanted) in enumerate(zip(self.run(kernel), self.expected, strict=True)):
            if not agree(got, wanted, _ULPS if place in self.approximate else 0):
                raise AssertionError(
                    f"argument {place} of {self.recipe} is\n{got!r}\nand should be\n{wanted!r}"
                )

    def check_rewrite(self, rewritten: tir.PrimFunc | IRModule) -> None:
        self.check(partial(interpret, rewritten))

    def __repr__(self) -> str:
        return self.recipe


def agree(got: Any, wanted: Any, ulps: int = 0) -> bool:
    """Whether two arrays are equal, counting all NaNs as one value and both zeros as another."""
    got, wanted = np.asarray(got), np.asarray(wanted)
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return False
    if got.tobytes() == wanted.tobytes():
        return True
    if wanted.dtype.kind in "biu":
        return False
    info = ml_dtypes.finfo(wanted.dtype)
    with np.errstate(all="ignore"):
        a, b = got.astype("float64"), wanted.astype("float64")
        ulp = np.maximum(abs(b) * float(info.eps), float(info.smallest_subnormal))
        close = np.isfinite(b) & (abs(a - b) <= ulps * ulp)
    return bool(np.all((a == b) | (np.isnan(a) & np.isnan(b)) | close))


def generate(seed: int, size: int = MAX_SIZE) -> Program:
    """The same program for the same arguments. `size` bounds its stages and their depth."""
    return _Generator(Random(seed), size).program(f"generate({seed}, size={size})")


def programs() -> strategies.SearchStrategy[Program]:
    return strategies.builds(
        generate, strategies.integers(0, 2**32), strategies.integers(1, MAX_SIZE)
    )


class _Generator:
    """Each program has a few types and features only, so that they meet each other often."""

    def __init__(self, rng: Random, size: int) -> None:
        self.rng, self.size = rng, size
        # A plain program is what te gives: blocks of one store, in serial loops.
        self.is_plain = rng.random() < 0.3
        dtypes = tuple(rng.sample(DTYPES, rng.randint(1, 4)))
        self.values = Values(rng, dtypes, use_vectors=not self.is_plain and rng.random() < 0.4)
        use_kinds = not self.is_plain and rng.random() < 0.7
        self.statements = Statements(rng, self.values, size, use_kinds)
        self.params: list[tir.Var | tir.Buffer] = []
        self.arguments: list[Any] = []
        self.approximate: set[int] = set()

    def program(self, recipe: str) -> Program:
        rng, values = self.rng, self.values
        self._shapes_and_scalars()
        values.readable += [self._parameter("input") for _ in range(rng.randint(1, 2))]
        inputs = values.readable[:]
        stages, temporaries = [], []
        for _ in range(rng.randrange(self.size)):
            temporaries.append(self.statements.array("temporary", values.dtype()))
            stages += self._stages(temporaries[-1], has_values=False)
        for _ in range(1 + (self.size > 1 and rng.random() < 0.2)):
            stages += self._stages(self._parameter("output"), has_values=True)
        if any(dtype.is_float for dtype in values.dtypes) and rng.random() < 0.2:
            stages += self._approximate_stage(inputs)
        body = seq(*stages)
        if self.is_plain or rng.random() < 0.5:
            body = block([], body, name="root", alloc_buffers=[t.buffer for t in temporaries])
        else:
            for temporary in temporaries:
                body = allocate(temporary.buffer, body)
        return Program(tir.PrimFunc(self.params, body), self.arguments, self.approximate, recipe)

    def _shapes_and_scalars(self) -> None:
        rng, statements = self.rng, self.statements
        sizes = (1, 2, 3, 3, 4, 4, 5, 7, 8, 17)
        statements.extents = [statements.fixed_extent(*sizes) for _ in range(2)]
        if rng.random() < 0.4:
            extent = rng.choice((0, *sizes))
            var = rng.choice((tir.Var, tir.SizeVar))("n", statements.indices.dtype())
            statements.extents.append(Extent(var, extent))
            statements.shape_names.append(Index(var, extent, extent))
            # Some array must have the extent, for a call to bind it.
            self.values.readable.append(self._parameter("input", statements.extents[-1:]))
        if rng.random() < 0.3:
            value = rng.choice((-2, 0, 1, 3, 2**31 - 1))
            statements.shape_names.append(Index(tir.Var("scalar", "int32"), value, value))
            self.params.append(statements.shape_names[-1].expr)
            self.arguments.append(value)
        statements.indices.names = statements.shape_names[:]

    def _parameter(
        self, prefix: str, extents: list[Extent] | None = None, dtype: Any = None
    ) -> Array:
        array = self.statements.array(prefix, dtype or self.values.dtype(), extents)
        dtype = array.buffer.dtype
        data = np.empty([extent.size for extent in array.extents], dtype.numpy)
        data.flat = np.array(self.rng.choices(interesting(dtype), k=data.size), dtype.numpy)
        self.params.append(array.buffer)
        self.arguments.append(data)
        return array

    def _stages(self, target: Array, has_values: bool) -> list[tir.Stmt]:
        rng, statements, stages = self.rng, self.statements, []
        in_order = not self.is_plain and rng.random() < 0.4
        if not (in_order and has_values):
            if sum(extent.size for extent in target.extents) < 10 and rng.random() < 0.3:
                stages.append(statements.reduction(target))
            else:
                as_block = self.is_plain or rng.random() < 0.5
                stages.append(statements.fill(target, as_block, self.is_plain))
        self.values.readable += [target] * 2
        if in_order:
            stages.append(statements.in_order(target, rng.randint(1, self.size)))
        return stages

    def _approximate_stage(self, inputs: list[Array]) -> list[tir.Stmt]:
        sources = self.values.reachable(inputs)
        if not sources:
            return []
        self.approximate.add(len(self.params))
        dtype = self.rng.choice([dtype for dtype in self.values.dtypes if dtype.is_float])
        target = self._parameter("output", dtype=dtype)
        return [self.statements.approximate(target, self.rng.choice(sources), self.is_plain)]
