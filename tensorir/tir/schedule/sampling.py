"""The primitives that draw a schedule's numbers at random. The trace keeps what they drew."""

from __future__ import annotations

import math
from collections.abc import Sequence
from random import Random

from tensorir._core.ir.nodes import IntImm
from tensorir._core.schedule.nest import refuse
from tensorir.tir.schedule.base import ScheduleBase, explained, integer, items
from tensorir.tir.schedule.handles import ExprRV, LoopRV


def _divisors(number: int) -> list[int]:
    small = [d for d in range(1, min(math.isqrt(number), 1 << 20) + 1) if number % d == 0]
    return sorted({*small, *(number // d for d in small)})


class SamplingPrimitives(ScheduleBase):
    def seed(self, seed: int | None) -> None:
        """None or -1 takes one from the system."""
        self._seed, self._random = None if seed == -1 else seed, None

    def fork_seed(self) -> int:
        return self._generator().randrange(1, 2**31)

    def _generator(self) -> Random:
        if self._random is None:  # seeding one costs as much as a primitive
            self._random = Random(self._seed)
        return self._random

    @explained
    def sample_categorical(
        self, candidates: Sequence[int], probs: Sequence[float], decision: int | None = None
    ) -> ExprRV:
        """One of the candidates. `decision` is its place, and is drawn if it is not given."""
        values = [integer(value, "a candidate") for value in items(candidates, "candidates")]
        weights = [float(weight) for weight in items(probs, "probs")]
        if len(values) != len(weights) or not 0 < sum(weights) < math.inf or min(weights) < 0:
            refuse("each candidate needs a probability, none negative and not all zero")
        if decision is None:
            (decision,) = self._generator().choices(range(len(values)), weights)
        if not 0 <= integer(decision, "the decision") < len(values):
            refuse(f"the decision must lie in [0, {len(values)})")
        result = ExprRV(values[decision])
        self.trace.record("sample_categorical", (values, weights), {"decision": decision}, result)
        return result

    @explained
    def sample_perfect_tile(
        self,
        loop: LoopRV,
        n: int,
        max_innermost_factor: int = 16,
        decision: Sequence[int] | None = None,
    ) -> list[ExprRV | None]:
        """`n` factors whose product is the loop's extent. If that is symbolic, [None, 1, ...]."""
        state, var = self._loop(loop)
        site = state.site(var)
        most = integer(max_innermost_factor, "max_innermost_factor")
        if integer(n, "n") < 1 or not (most >= 1 or most == -1):
            refuse("n must be positive, and max_innermost_factor positive or -1", site)
        extent = site.node.extent
        factors: list[int | None]
        if not isinstance(extent, IntImm) or extent.value < 1:
            factors = [None, *[1] * (n - 1)]
        elif decision is None:
            factors = [*self._draw_tile(extent.value, n, most)]
        else:
            given = [integer(factor, "a factor") for factor in items(decision, "the decision")]
            if len(given) != n or min(given) < 1 or math.prod(given) != extent.value:
                refuse(f"the decision must be {n} factors of {extent.value}", site)
            factors = [*given]
        result = [None if factor is None else ExprRV(factor) for factor in factors]
        self.trace.record("sample_perfect_tile", (loop, n, most), {"decision": factors}, result)
        return result

    def _draw_tile(self, extent: int, count: int, most: int) -> list[int]:
        random, inner = self._generator(), []
        for place in range(count - 1):
            limit = most if place == 0 and most > 0 else extent
            inner.append(random.choice([d for d in _divisors(extent) if d <= limit]))
            extent //= inner[-1]
        outer = [extent, *inner[1:]]
        random.shuffle(outer)
        return outer + inner[:1]
