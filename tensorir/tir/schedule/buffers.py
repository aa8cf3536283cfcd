"""The primitives that add buffers or change their layout."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.nodes import Expr, IntImm
from tensorir._core.schedule import caches, layout, loops, rolling
from tensorir._core.schedule.nest import refuse
from tensorir.tir.schedule.base import ScheduleBase, explained, integer, items, primitive, text
from tensorir.tir.schedule.handles import BlockLike, BlockRV
from tensorir.tir.schedule.index_map import IndexMap

Mapping = IndexMap | Callable[..., Any]


def _index_map(mapping: Mapping, extents: Sequence[Expr]) -> IndexMap:
    """On variables of the extents' type."""
    if not callable(mapping):
        refuse(f"an index map must be a function or an IndexMap, not {mapping!r}")
    is_narrow = all(extent.dtype == "int32" for extent in extents)
    try:
        return IndexMap.from_func(mapping, len(extents), "int32" if is_narrow else "int64")
    except (IRTypeError, IRValueError) as error:
        refuse(str(error))


class BufferPrimitives(ScheduleBase):
    @primitive
    def cache_read(
        self,
        block: BlockLike,
        read_buffer_index: Any,
        storage_scope: str,
        consumer_blocks: Sequence[BlockLike] | None = None,
        occurrence: int | None = None,
    ) -> BlockRV:
        """Makes the block, or else `consumer_blocks`, read a copy of one of the block's inputs.

        It returns the block that copies. `occurrence` picks one of the block's distinct loads of
        that input, in the order of the text, and leaves the others as they are.
        """
        buffer = self._buffer(block, "read", read_buffer_index)
        readers = items(consumer_blocks or [block], "consumer_blocks")
        state, names = self._places(readers, self._block)
        scope = text(storage_scope, "the scope")
        which = None if occurrence is None else integer(occurrence, "occurrence")
        copier = caches.cache_read(state, list(dict.fromkeys(names)), buffer, scope, which)
        return BlockRV(copier, self._function_of(block))

    @primitive
    def cache_write(
        self,
        block: BlockLike,
        write_buffer_index: Any,
        storage_scope: str,
        consumer_blocks: Sequence[BlockLike] | None = None,
    ) -> BlockRV:
        """Makes the block write a new buffer, which `consumer_blocks` then read.

        It returns the block that copies the result back.
        """
        buffer = self._buffer(block, "write", write_buffer_index)
        blocks = [block, *items(consumer_blocks or (), "consumer_blocks")]
        state, (name, *readers) = self._places(blocks, self._block)
        scope, readers = text(storage_scope, "the scope"), list(dict.fromkeys(readers))
        copier = caches.cache_write(state, name, buffer, scope, readers)
        return BlockRV(copier, self._function_of(block))

    @primitive
    def reindex(self, block: BlockLike, buffer: Any) -> BlockRV:
        """Gives the block a copy whose axes are its own variables. It returns the copying block."""
        name = caches.reindex(*self._block(block), self._any_buffer(block, buffer))
        return BlockRV(name, self._function_of(block))

    @primitive
    def set_scope(self, block: BlockLike, buffer_index: Any, storage_scope: str) -> None:
        """Of a temporary that the block writes."""
        buffer = self._buffer(block, "write", buffer_index)
        layout.set_scope(*self._block(block), buffer, text(storage_scope, "the scope"))

    @primitive
    def storage_align(
        self, block: BlockLike, buffer_index: int, axis: int, factor: int, offset: int
    ) -> None:
        """Asks that a temporary's stride along `axis` be `offset` more than a multiple."""
        state, name = self._block(block)
        buffer = self._buffer(block, "write", integer(buffer_index, "buffer_index"))
        layout.require_temporary(state, name, buffer)
        rank, site = len(buffer.shape), state.site(name)
        if not -rank <= integer(axis, "axis") < rank:
            refuse(f"axis must lie in [{-rank}, {rank})", site)
        if not 0 < integer(factor, "factor") < 2**31:
            refuse("factor must be positive, and fit in int32", site)
        wanted = [int(buffer_index), int(axis) % rank, int(factor)]
        wanted.append(integer(offset, "offset") % int(factor))
        known = site.node.block.annotations.get("buffer_dim_align", ())
        others = [entry for entry in known if [int(x) for x in entry[:2]] != wanted[:2]]
        loops.set_annotation(state, name, "buffer_dim_align", [*others, wanted])

    @primitive
    def rolling_buffer(self, block: BlockLike, write_buffer_index: int) -> None:
        """After compute_at, keeps the tiles' overlap in a circular buffer and computes it once."""
        buffer = self._buffer(block, "write", write_buffer_index)
        rolling.rolling_buffer(*self._block(block), buffer)

    @explained
    def transform_layout(
        self,
        block: BlockLike,
        buffer: Any,
        index_map: Mapping,
        pad_value: Any = None,
        *,
        assume_injective_transform: bool = False,
    ) -> None:
        """Moves each element of a buffer: ("read", n), ("write", n) or a name.

        A parameter's new layout is the caller's too. `pad_value`, a number or a function of the
        new indices, goes where no element does, if the function writes the buffer.
        """
        target = self._any_buffer(block, buffer)
        mapping = _index_map(index_map, target.shape)
        padding = None
        if pad_value is not None:
            value = pad_value if callable(pad_value) else lambda *_: pad_value
            padding = _index_map(value, [IntImm("int64", 0)] * len(mapping.final_indices))
            if len(padding.final_indices) != 1:
                refuse("pad_value must give one value")
        names, mapped = mapping.initial_indices, mapping.final_indices
        layout.transform_layout(*self._block(block), target, names, mapped, padding)
        pad = {} if pad_value is None else {"pad_value": padding}
        self.trace.record("transform_layout", (block, buffer, mapping), pad, None)

    @explained
    def transform_block_layout(self, block: BlockLike, index_map: Mapping) -> None:
        """Gives the block new axes, a bijection of its old ones, and a new loop for each."""
        state, name = self._block(block)
        axes = state.site(name).node.block.iter_vars
        mapping = _index_map(index_map, [axis.var for axis in axes])
        layout.transform_block_layout(state, name, mapping.initial_indices, mapping.final_indices)
        self.trace.record("transform_block_layout", (block, mapping), {}, None)
