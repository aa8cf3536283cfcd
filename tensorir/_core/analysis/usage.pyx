"""What a function does with each of its buffers, which decides what a call may leave out."""

from tensorir._core.analysis.access cimport Access, accesses, frames_between
from tensorir._core.analysis.dependence cimport (
    any_element, assume_in_bounds, is_covered, written_where,
)
from tensorir._core.arith.prover cimport Prover
from tensorir._core.arith.scoped cimport resolve_lets
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport RET
from tensorir._core.ir.traverse cimport find
from tensorir._core.passes.blocks cimport without_blocks


cdef bint reads_first(list found) except -1:
    """Whether it plainly starts from the old contents, unlike a scan that reads its own results."""
    cdef Access read
    written = {tuple(map(id, access.indices or ())) for access in found if access.is_write}
    for read in found:
        if read.is_write or read.buffer is None:
            return False
        if tuple(map(id, read.indices)) in written or not is_conditional(read):
            return True
    return False


cdef bint is_conditional(Access access) except -1:
    frames = frames_between(None, access.frame)
    return access.is_partial or any([frame.condition is not None for frame in frames])


cdef bint overwrites(Prover prover, Buffer buffer, list found) except -1:
    """Whether every element is written, and none is read before that."""
    cdef tuple element = any_element(buffer)
    cdef Access write
    for position, write in enumerate(found):
        if write.buffer is not buffer or not write.is_write:
            return False
        condition = written_where(prover, write, None, element)
        mark = prover.mark()
        assume_in_bounds(prover, buffer, element)
        whole = prover.proves(condition)
        prover.restore(mark)
        if whole:
            later = found[position:]
            return all([read.is_write or is_covered(prover, write, read) for read in later])
    return False


def parameter_usage(PrimFunc func not None):
    """For each parameter None, or (is_written, needs_input, is_fully_written) if it is a buffer."""
    cdef Stmt body = without_blocks(<Stmt>resolve_lets(func.body))
    cdef dict by_pointer = accesses(body)
    cdef Prover prover = Prover()
    prover.bind_shapes(func.param_buffers)
    may_return = body.flags & HAS_EFFECT and any([call.op is RET for call in find(body, Call)])
    usage = []
    for param, buffer in zip(func.params, func.param_buffers):
        if buffer is None:
            usage.append(None)
            continue
        found = by_pointer.get(buffer.data, []) + by_pointer.get(param, [])
        if any([access.is_write for access in found]):
            is_whole = not may_return and overwrites(prover, buffer, found)
            usage.append((True, reads_first(found), is_whole))
        else:
            usage.append((False, True, False))
    return usage
