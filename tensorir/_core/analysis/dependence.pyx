"""Dependence between iterations, all from one question: which iteration touches this element?

If the element decides the iteration, iterations are independent. If a write of this iteration can
be found for every read, the buffer carries nothing between iterations.

Each function takes the accesses to one piece of memory, and a prover that knows the function's
shapes but none of the loops.
"""

from tensorir._core.analysis.access cimport common_frame, enter, frames_between, variables_of
from tensorir._core.analysis.inverse cimport invert
from tensorir._core.arith.linear cimport Linear, Overflow
from tensorir._core.arith.relax cimport extreme
from tensorir._core.ir.build cimport FALSE, TRUE, binary, cast_node, int_imm, new_var, not_node
from tensorir._core.ir.dtype cimport INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport fold
from tensorir._core.ir.traverse cimport substitute, uses_any


cpdef tuple any_element(Buffer buffer):
    return tuple([new_var("element", INT64) for _ in buffer.shape])


cdef inline Expr wide(Expr index):
    return cast_node(INT64, index)


cpdef bint is_plain(list found) except -1:
    """Whether all go through one view of the memory, where equal indices mean equal elements."""
    cdef Buffer buffer = (<Access>found[0]).buffer
    for access in found:
        if (<Access>access).buffer is not buffer:
            return False
    return buffer is not None


cdef list lanes(Access access):
    """The indices of the access, or those of its first and of its last lane."""
    cdef Expr last = access.indices[-1] if access.indices else TRUE
    if last.tag != RAMP:
        return [access.indices]
    ends = last.base, last.base + last.stride * (last.lanes - 1)
    return [access.indices[:-1] + (end,) for end in ends]


cdef Expr at(Expr expr, tuple element, tuple indices):
    return <Expr>substitute(expr, {
        element[axis]: wide(indices[axis]) for axis in range(len(element))
        if (<Expr>indices[axis]).dtype.lanes == 1
    })


cpdef list inside(list found, Frame frame):
    return [access for access in found if common_frame((<Access>access).frame, frame) is frame]


cpdef int assume_in_bounds(Prover prover, Buffer buffer, tuple indices) except -1:
    cdef Expr index
    for index, extent in zip(indices, buffer.shape):
        if index.dtype.lanes == 1 and not contains(index, BUFFER_LOAD):
            prover.assume(binary(LESS_EQUAL, int_imm(index.dtype, 0), index))
            prover.assume(binary(LESS, wide(index), wide(extent)))
    return 0


# ---- Independence


cdef list box(Prover prover, Access access, Frame start):
    """The first and last index on each axis, over all that `start` holds. None where unknown."""
    cdef list ends = lanes(access), result = []
    cdef set moving = variables_of(frames_between(start, access.frame))
    cdef Py_ssize_t mark = prover.mark()
    enter(prover, frames_between(None, access.frame))
    for first, last in zip(ends[0], ends[-1]):
        if first is last or prover.proves(first <= last):
            result.append((
                extreme(prover, prover.linear(first), moving, False),
                extreme(prover, prover.linear(last), moving, True),
            ))
        else:
            result.append((None, None))
    prover.restore(mark)
    return result


cdef bint are_apart(Prover prover, Access a, Access b, Frame start) except -1:
    cdef Linear low, high
    for one, other in zip(box(prover, a, start), box(prover, b, start)):
        for high, low in ((one[1], other[0]), (other[1], one[0])):
            try:
                if high is not None and low is not None:
                    if prover.is_nonnegative(low.minus(high).shifted(-1)):
                        return True
            except Overflow:
                pass
    return False


cdef set decided_by_element(Prover prover, dict guess, tuple element, Access access, set loops):
    cdef Py_ssize_t mark = prover.mark()
    enter(prover, frames_between(None, access.frame))
    cdef list ends = lanes(access)
    loops = {
        var for var in loops
        if all([prover.proves(binary(EQUAL, at(guess[var], element, end), var)) for end in ends])
        and (len(ends) == 1 or is_monotone(guess[var], element[-1]))
    }
    prover.restore(mark)
    return loops


cdef bint is_monotone(Expr expr, Var var) except -1:
    """So that what holds for the first and last lane of a ramp holds between them."""
    return not contains(expr, FLOOR_MOD) or not uses_any(expr, (var,))


cpdef set owning_loops(Prover prover, list found, list band):
    """The variables of `band` that are equal in any two iterations that share a written element.

    `band` is a chain of loop frames around all of `found`. Loops outside it stand still.
    """
    cdef set owners = variables_of(band)
    cdef list writes = [access for access in found if (<Access>access).is_write]
    if not writes:
        return owners
    if not is_plain(found):
        return set()
    cdef Frame start = (<Frame>band[0]).parent
    cdef set fixed = {
        frame.var for frame in band if frame.loop is not None and is_int(frame.loop.extent, 1)
    }
    owners -= fixed
    cdef tuple element = any_element((<Access>found[0]).buffer)
    cdef Access write, other
    cdef Py_ssize_t mark
    cdef dict settled = {}  # for each place checked, the write whose guess it agreed with
    for write in writes:
        if settled.get((id(write.frame), *map(id, write.indices))) is writes[0]:
            if len(settled) == len({(id(a.frame), *map(id, a.indices)) for a in found}):
                continue
        mark = prover.mark()
        enter(prover, frames_between(None, write.frame))
        guess = invert(
            prover, lanes(write)[0], element, variables_of(frames_between(start, write.frame))
        )
        for var in owners:
            if prover.linear(var).size == 0:  # a branch allows this write in one iteration only
                guess[var] = prover.to_expr(prover.linear(var), var.dtype)
        prover.restore(mark)
        owners = decided_by_element(prover, guess, element, write, owners & set(guess))
        for other in found:
            place = (id(other.frame), *map(id, other.indices))
            if not owners or settled.get(place) is write:
                continue
            agreed = owners if place == (id(write.frame), *map(id, write.indices)) else (
                decided_by_element(prover, guess, element, other, owners)
            )
            if len(agreed) == len(owners):
                settled[place] = write
            elif not are_apart(prover, write, other, start):
                owners = agreed
    return owners | fixed


cpdef bint surely_conflicts(Prover prover, list found, Frame frame) except -1:
    """Whether two iterations of the loop are sure to touch one element, with one writing it."""
    cdef Access write, other
    cdef list sure = [access for access in found if always_runs(prover, access, frame)]
    for write in sure:
        for other in sure if write.is_write else ():
            for distance in (1, -1, 2, -2):
                if prover.bound(frame.loop.extent).high <= abs(distance):
                    break
                later = {frame.var: frame.var + distance}
                if write.buffer is other.buffer and all([
                    prover.proves(substitute(mine, later) == theirs)
                    for mine, theirs in zip(write.indices, other.indices)
                ]):
                    return True
    return False


cdef bint always_runs(Prover prover, Access access, Frame start) except -1:
    cdef Frame frame
    if access.is_partial or any([index.is_data for index in access.indices]):
        return False
    for frame in frames_between(start, access.frame):
        if frame.var is None or (
            frame.loop is not None and prover.bound(frame.loop.extent).high < 1
        ):
            return False
    return True


# ---- Covering


cpdef Expr written_where(Prover prover, Access write, Frame start, tuple element):
    """A condition on `element` under which `write` reaches it within one run of `start`."""
    if write.is_partial or any([i.is_data or i.dtype.lanes > 1 for i in write.indices]):
        return FALSE
    cdef list frames = frames_between(start, write.frame)
    cdef Py_ssize_t mark = prover.mark()
    enter(prover, frames_between(None, write.frame))
    cdef dict iteration = invert(prover, write.indices, element, variables_of(frames))
    prover.restore(mark)
    cdef Expr condition = TRUE
    cdef Frame frame
    for frame in frames:
        if frame.loop is not None:
            first = substitute(frame.loop.min, iteration)
            iteration.setdefault(frame.var, first)
            condition = fold(AND, condition, fold(LESS_EQUAL, first, frame.var))
            condition = fold(AND, condition, fold(
                LESS, wide(frame.var), fold(ADD, wide(first), wide(frame.loop.extent))
            ))
        elif frame.condition is not None:
            condition = fold(
                AND, condition, frame.condition if frame.truth else not_node(frame.condition)
            )
        elif frame.var is None:
            return FALSE
    for index, wanted in zip(write.indices, element):
        condition = fold(AND, condition, binary(EQUAL, wide(index), wanted))
    return FALSE if condition.flags & IS_DATA else <Expr>substitute(condition, iteration)


cpdef bint is_covered(Prover prover, Access write, Access read) except -1:
    """Whether `write`, which is earlier in the text, has written whatever `read` reads.

    It has done so in the same iteration of all the loops that they share.
    """
    if write.buffer is not read.buffer or read.buffer is None:
        return False
    cdef tuple element = any_element(read.buffer)
    cdef Frame shared = common_frame(write.frame, read.frame)
    cdef Expr condition = written_where(prover, write, shared, element)
    if condition is FALSE:
        return False
    cdef Py_ssize_t mark = prover.mark()
    enter(prover, frames_between(None, read.frame))
    cdef list indices = list(read.indices)
    if indices and (<Expr>indices[-1]).tag == RAMP:
        lane = new_var("lane", indices[-1].base.dtype)
        prover.bind(lane, int_imm(lane.dtype, 0), int_imm(lane.dtype, indices[-1].lanes))
        indices[-1] = indices[-1].base + indices[-1].stride * lane
    for axis, index in enumerate(indices):
        if index.is_data or index.dtype.lanes > 1:
            indices[axis] = new_var("any", INT64)
    condition = at(condition, element, tuple(indices))
    cdef bint covered = prover.proves(condition)
    if not covered:
        assume_in_bounds(prover, read.buffer, tuple(indices))
        covered = prover.proves(condition)
    prover.restore(mark)
    return covered


cdef int covered_depth(Prover prover, list found, int deepest) except -1:
    """The depth of the innermost frame in each run of which every read follows its write."""
    cdef Access read, write
    cdef int best, depth
    for position, read in enumerate(found):
        if read.is_write:
            continue
        best = 0
        for write in reversed(found[max(0, position - 64):position]):
            depth = common_frame(write.frame, read.frame).depth
            if depth <= best or best >= deepest:
                break
            if write.is_write and is_covered(prover, write, read):
                best = depth
        deepest = min(deepest, best)
    return deepest


cpdef Frame private_frame(Prover prover, list found):
    """The innermost frame around all of `found` whose runs pass no value to each other."""
    cdef Frame frame = (<Access>found[0]).frame
    for access in found:
        frame = common_frame(frame, (<Access>access).frame)
    cdef list frames = frames_between(None, frame)
    if not frames:
        return frame
    cdef int covered = covered_depth(prover, found, frame.depth) if is_plain(found) else 0
    for frame in frames:
        if frame.depth > covered and frame.condition is None and not (
            frame.var is not None and (frame.loop is None or owning_loops(prover, found, [frame]))
        ):
            return frame.parent
    return frame
