"""The primitives that reshape loops or change how they run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tensorir._core.ir.nodes import ForKind
from tensorir._core.schedule import loops, siblings
from tensorir._core.schedule.nest import refuse
from tensorir.tir.schedule.base import ScheduleBase, items, primitive, text
from tensorir.tir.schedule.handles import BlockLike, LoopRV

if TYPE_CHECKING:
    from tensorir._core.ir.nodes import ExprLike

_THREADS = frozenset(
    ["vthread", *(f"{k}.{axis}" for k in ("blockIdx", "threadIdx", "vthread") for axis in "xyz")]
)


class LoopPrimitives(ScheduleBase):
    @primitive
    def split(
        self,
        loop: LoopRV,
        factors: Sequence[ExprLike | None],
        preserve_unit_iters: bool = True,
        disable_predication: bool = False,
    ) -> list[LoopRV]:
        """One serial loop for each factor, of which one may be None.

        A predicate guards any excess. With `disable_predication`, an excess is refused.
        """
        parts = loops.split(*self._loop(loop), items(factors, "factors"), disable_predication)
        return [LoopRV(var, loop.function) for var in parts]

    @primitive
    def fuse(self, *nested: LoopRV, preserve_unit_iters: bool = True) -> LoopRV:
        """One loop in place of directly nested ones. It counts in int64 if int32 might not do."""
        return LoopRV(loops.fuse(*self._places(nested, self._loop)), nested[0].function)

    @primitive
    def reorder(self, *ordered: LoopRV) -> None:
        """Puts these loops of one perfect nest in this order. Loops between them stay."""
        if ordered:
            loops.reorder(*self._places(ordered, self._loop))

    @primitive
    def merge(self, *neighbours: LoopRV) -> LoopRV:
        """One loop with the bodies of these, which stand side by side and have the same range."""
        merged = siblings.merge(*self._places(neighbours, self._loop))
        return LoopRV(merged, neighbours[0].function)

    @primitive
    def loop_partition(
        self, loop: LoopRV, factors: Sequence[ExprLike | None], preserve_unit_iters: bool = True
    ) -> list[LoopRV]:
        """Loops in a row with these extents, and a last one for the rest."""
        parts = siblings.loop_partition(*self._loop(loop), items(factors, "factors"))
        return [LoopRV(var, loop.function) for var in parts]

    @primitive
    def add_unit_loop(self, block_or_loop: BlockLike | LoopRV) -> LoopRV:
        """A loop of one iteration around it."""
        var = loops.add_unit_loop(*self._place(block_or_loop))
        return LoopRV(var, self._function_of(block_or_loop))

    @primitive
    def parallel(self, loop: LoopRV) -> None:
        """Shares the iterations among the CPU's threads."""
        loops.set_kind(*self._loop(loop), ForKind.PARALLEL)

    @primitive
    def vectorize(self, loop: LoopRV) -> None:
        """Runs the iterations in SIMD lanes. The extent may be anything: tails are masked."""
        loops.set_kind(*self._loop(loop), ForKind.VECTORIZED)

    @primitive
    def vectorize_reduction(self, loop: LoopRV) -> None:
        """Like `vectorize`, for a loop that folds into one element with an associative reducer.

        Each lane gets an accumulator, and they are combined after the loop.
        """
        loops.set_kind(*self._loop(loop), ForKind.VECTORIZED, True)

    @primitive
    def unroll(self, loop: LoopRV) -> None:
        loops.set_kind(*self._loop(loop), ForKind.UNROLLED)

    @primitive
    def bind(self, loop: LoopRV, thread_axis: str) -> None:
        """Marks the loop as a GPU's thread axis. Only threadIdx may take a reduction."""
        if text(thread_axis, "the thread axis") not in _THREADS:
            refuse(f"{thread_axis!r} is not one of {sorted(_THREADS)}")
        loops.set_kind(*self._loop(loop), ForKind.THREAD_BINDING, False, thread_axis)

    @primitive
    def annotate(self, block_or_loop: BlockLike | LoopRV, ann_key: str, ann_val: Any) -> None:
        if ann_val is None:
            refuse("an annotation needs a value")
        loops.set_annotation(*self._place(block_or_loop), text(ann_key, "the key"), ann_val)

    @primitive
    def unannotate(self, block_or_loop: BlockLike | LoopRV, ann_key: str) -> None:
        loops.set_annotation(*self._place(block_or_loop), text(ann_key, "the key"), None)
