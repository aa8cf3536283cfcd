"""Takes the guards of an accumulator tile out of the loop that updates it.

Testing them at each step would cost branches and registers. So elements past the edge are updated
too, from zeros or from a clamped row, and are never copied back.
"""

from tensorir._core.analysis.access cimport conjunction, conjuncts
from tensorir._core.ir.build cimport TRUE, branch, int_imm
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport const, fold
from tensorir._core.ir.ops cimport CHECKED, IF_THEN_ELSE_OP
from tensorir._core.ir.traverse cimport find, substitute, uses, uses_any
from tensorir._core.passes.guards cimport stop_of

from tensorir._core.ir.operators import if_then_else


cdef class Edges:
    def __cinit__(self):
        self.relaxed, self.masks, self.clamps, self.entry = {}, {}, {}, TRUE

    cdef Expr read(self, Expr value):
        """The load, made safe for the whole tile."""
        needed = [guard for guard, axes in self.masks.items() if uses_any(value, axes)]
        clamped = substitute(value, self.clamps)
        return if_then_else(conjunction(needed), clamped, const(0, value.dtype))

    cdef Stmt guarded(self, Expr condition, Stmt body):
        parts = [self.relaxed.get(part, part) for part in conjuncts(condition)]
        return branch(conjunction(parts), body)


cdef bint may_overrun(Access write, Node nest) except -1:
    """Whether the nest is this update alone, and computing it on other values can do no harm."""
    cdef Expr value = write.stmt.value
    return not (
        len(find(nest, Stmt)) != len(find(nest, For)) + len(find(nest, IfThenElse)) + 1
        or (value.flags & MAY_FAIL and not value.dtype.is_float)
        or any([index.is_data for read in find(value, BufferLoad) for index in read.indices])
        or any([node.op is CHECKED or node.op is IF_THEN_ELSE_OP for node in find(value, Call)])
    )


cdef Expr at_start(Expr guard, object axes):
    return <Expr>substitute(guard, {var: int_imm(var.dtype, 0) for var in axes})


cdef Edges edges_of(Prover prover, Access write, list frames, tuple axes, set sizes):
    """`frames` lead to the update, and `axes` are the variables of the tile's own loops."""
    cdef Edges edges = Edges()
    loops = [frame.loop for frame in frames if frame.loop is not None]
    lanes = {each.loop_var for each in loops if each.kind is VECTORIZED}
    guards = {
        guard: [var for var in axes if uses(guard, var)]
        for frame in frames if frame.loop is None for guard in conjuncts(frame.condition)
        if uses_any(guard, axes)
    }
    if not guards or not may_overrun(write, loops[0]) or any([
        stop_of(prover, guard, var) is None or (len(own) > 1 and lanes.isdisjoint(own))
        for guard, own in guards.items() for var in own
    ]):
        return edges
    # An edge at a known place keeps its test of whole rows and registers, which then fold away.
    is_static = not any([uses_any(guard, sizes) for guard in guards])
    for guard, own in guards.items():
        if not lanes.isdisjoint(own):
            edges.masks[guard] = own
        elif not is_static:
            last = stop_of(prover, guard, own[0]) - 1
            edges.clamps[own[0]] = fold(MIN, edges.clamps.get(own[0], own[0]), last)
        if not is_static:
            edges.relaxed[guard] = TRUE
            edges.entry = fold(AND, edges.entry, at_start(guard, own))
        elif guard in edges.masks:
            edges.relaxed[guard] = at_start(guard, lanes)
    return edges
