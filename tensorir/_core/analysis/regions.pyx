"""The box of a buffer that some accesses touch."""

from tensorir._core.analysis.access cimport Access, accesses, enter, frames_between, variables_of
from tensorir._core.arith.linear cimport Linear, Overflow
from tensorir._core.arith.relax cimport extreme
from tensorir._core.arith.scoped cimport resolve_lets
from tensorir._core.ir.build cimport int_imm, sequence, span_of
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport find, post_order
from tensorir._core.passes.blocks cimport without_blocks

cdef enum:  # on an axis of symbolic extent
    WIDEST_FIXED_PART = 1 << 12
    WIDEST_TILE = 1 << 24


cdef tuple ends_of(Prover prover, Expr index, set moving):
    cdef Expr last = index
    if index.tag == RAMP and prover.bound((<Ramp>index).stride).low >= 0:
        index, last = index.base, index.base + index.stride * (index.lanes - 1)
    if index.dtype.lanes > 1:
        return None, None
    return (
        extreme(prover, prover.linear(index), moving, False),
        extreme(prover, prover.linear(last), moving, True),
    )


cpdef list touched_box(Prover prover, list found, Frame start, bint use_conditions=False):
    """For each axis, a Range that holds what one run of `start` touches, or None if unknown.

    The accesses are to one buffer. The prover knows what holds inside `start`. Unless asked to, it
    ignores the branches further in, so that a tile at the edge is as large as any other.
    """
    cdef Buffer buffer = (<Access>found[0]).buffer
    cdef list box = [None] * len(buffer.shape), frames
    cdef Access access
    cdef Linear low, high
    cdef Py_ssize_t mark
    cdef set seen = set()
    for access in found:
        place = (id(access.frame), *map(id, access.indices))
        if place in seen:
            continue
        seen.add(place)
        frames = frames_between(start, access.frame)
        mark = prover.mark()
        enter(prover, [frame for frame in frames if use_conditions or frame.var is not None])
        moving = variables_of(frames)
        if contains(access.stmt, LET):  # a let inside an expression has no frame
            moving.update([let.var for let in find(access.stmt, Let)])
        ends = [ends_of(prover, index, moving) for index in access.indices]
        prover.restore(mark)
        for axis, (low, high) in enumerate(ends):
            try:
                if low is None or high is None:
                    box[axis] = False
                elif box[axis] is None:
                    box[axis] = low, high
                elif box[axis]:
                    box[axis] = (
                        prover.extremum(MIN, box[axis][0], low),
                        prover.extremum(MAX, box[axis][1], high),
                    )
            except Overflow:
                box[axis] = False
    return [as_range(prover, box[axis], extent) for axis, extent in enumerate(buffer.shape)]


cdef Range as_range(Prover prover, ends, Expr extent):
    if not ends:
        return None
    cdef Linear size, low = ends[0], high = ends[1]
    try:
        size = prover.recombine(high.minus(low)).shifted(1)
        # Such a width says only what the index's type can hold, and is far more than the axis.
        if extent.tag != INT_IMM and size.size == 0 and size.constant >= (
            WIDEST_TILE if low.size else WIDEST_FIXED_PART
        ):
            return None
        return span_of(prover.to_expr(low, extent.dtype), prover.to_expr(size, extent.dtype))
    except Overflow:
        return None


cdef BufferRegion region_of(Prover prover, list found, set inner):
    """`inner` has the names that the head of the block cannot use."""
    cdef Access first = found[0]
    if len(found) == 1 and first.frame.parent is None and all([
        index.dtype.lanes == 1 and inner.isdisjoint(post_order(index) if inner else ())
        for index in first.indices
    ]):
        return BufferRegion(first.buffer, [span_of(i, int_imm(i.dtype, 1)) for i in first.indices])
    return BufferRegion(first.buffer, [
        Range(extent) if part is None else part
        for part, extent in zip(touched_box(prover, found, None), first.buffer.shape)
    ])


cpdef tuple block_regions(Block block):
    """What a block reads and what it writes. A reduction does not count as reading its result."""
    cdef Stmt body = block.body if block.init is None else sequence((block.init, block.body))
    body = without_blocks(block.replace(body=body, init=None) if block.match_buffers else body)
    cdef set inner = {*block.alloc_buffers, *[view.buffer for view in find(body, DeclBuffer)]}
    inner.update([let.var for let in find(body, Let)])
    cdef dict by_pointer = accesses(<Stmt>resolve_lets(body))
    cdef Prover prover = Prover()
    cdef list reads = [], writes = []
    for found in by_pointer.values():
        for buffer in {access.buffer: None for access in found}:
            if buffer is None or buffer in inner:
                continue  # a pointer or a view says nothing of a region: that takes T.reads
            written = [access for access in found if access.buffer is buffer and access.is_write]
            read = [access for access in found if access.buffer is buffer and not access.is_write]
            if read and not (written and block.init is not None):
                reads.append(region_of(prover, read, inner))
            if written:
                writes.append(region_of(prover, written, inner))
    return tuple(reads), tuple(writes)
