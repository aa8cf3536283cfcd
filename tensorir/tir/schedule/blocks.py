"""The primitives that move blocks, take them apart or put them together."""

from __future__ import annotations

from collections.abc import Sequence

from tensorir._core.errors import IRValueError
from tensorir._core.schedule import blockize, compute, inline, lift, reductions, tensorize
from tensorir._core.schedule import padding as padding_primitives
from tensorir._core.schedule.nest import refuse
from tensorir.tir.schedule.base import ScheduleBase, integer, items, primitive, text
from tensorir.tir.schedule.handles import BlockLike, BlockRV, LoopRV
from tensorir.tir.schedule.intrinsic import TensorIntrin


class BlockPrimitives(ScheduleBase):
    @primitive
    def compute_at(
        self, block: BlockLike, loop: LoopRV, preserve_unit_loops: bool = False, index: int = -1
    ) -> None:
        """Computes, in each iteration of the loop, just the part that its consumers there read.

        `index` is its place in the loop's body: -1 for the last that is legal, -2 for the first.
        """
        where = self._block_and_loop(block, loop)
        compute.compute_at(*where, preserve_unit_loops, integer(index, "index"))

    @primitive
    def reverse_compute_at(
        self, block: BlockLike, loop: LoopRV, preserve_unit_loops: bool = False, index: int = -1
    ) -> None:
        """Computes, in each iteration of the loop, the part whose inputs it has just finished."""
        where = self._block_and_loop(block, loop)
        compute.reverse_compute_at(*where, preserve_unit_loops, integer(index, "index"))

    @primitive
    def compute_inline(self, block: BlockLike) -> None:
        """Replaces each load of what the block stores by its expression."""
        inline.compute_inline(*self._block(block))

    @primitive
    def reverse_compute_inline(self, block: BlockLike) -> None:
        """Has the producer of a temporary that only this block reads do this block's work too."""
        inline.reverse_compute_inline(*self._block(block))

    @primitive
    def decompose_reduction(self, block: BlockLike, loop: LoopRV) -> BlockRV:
        """Moves the init into a block `<name>_init` before the loop, and returns that block.

        The handle `block` now stands for the rest, `<name>_update`.
        """
        name = reductions.decompose_reduction(*self._block_and_loop(block, loop))
        return BlockRV(name, loop.function)

    @primitive
    def rfactor(self, loop: LoopRV, factor_axis: int) -> BlockRV:
        """Gives each iteration of a reduction loop its own partial result, on a new axis.

        It returns the block that makes the partial results. The old block now combines them.
        """
        name = reductions.rfactor(*self._loop(loop), integer(factor_axis, "factor_axis"))
        return BlockRV(name, loop.function)

    @primitive
    def decompose_padding(self, block: BlockLike, loop: LoopRV) -> BlockRV:
        """Returns a new block that fills with the padding before the loop. This does the rest."""
        name = padding_primitives.decompose_padding(*self._block_and_loop(block, loop))
        return BlockRV(name, loop.function)

    @primitive
    def pad_einsum(self, block: BlockLike, padding: Sequence[int]) -> None:
        """Rounds each axis up to a multiple. New blocks `<buffer>_pad` add zeros and crop."""
        padding_primitives.pad_einsum(*self._block(block), items(padding, "the padding"))

    @primitive
    def lift_block(self, loop: LoopRV) -> BlockRV:
        """Gives a block to an outermost nest of plain loops around a store, or a reduction."""
        return BlockRV(lift.lift_block(*self._loop(loop)), loop.function)

    @primitive
    def blockize(
        self, target: LoopRV | Sequence[BlockLike], preserve_unit_iters: bool = True
    ) -> BlockRV:
        """Makes one block of a loop, or of neighbouring blocks."""
        if isinstance(target, LoopRV):
            return BlockRV(blockize.blockize_loop(*self._loop(target)), target.function)
        blocks = items(target, "what is no loop")
        name = blockize.blockize_blocks(*self._places(blocks, self._block))
        return BlockRV(name, self._function_of(blocks[0]))

    @primitive
    def tensorize(
        self,
        block_or_loop: BlockLike | LoopRV,
        tensor_intrin: str,
        preserve_unit_iters: bool = True,
    ) -> None:
        """Replaces a tile by the implementation of a TensorIntrin whose description it matches."""
        try:
            intrinsic = TensorIntrin.get(text(tensor_intrin, "the intrinsic's name"))
        except IRValueError as error:
            refuse(str(error))
        assert intrinsic is not None
        tensorize.tensorize(*self._place(block_or_loop), intrinsic.desc, intrinsic.impl)
