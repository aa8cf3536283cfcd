"""Lets a loop stay parallel or vectorised only where its iterations are proved independent."""

from tensorir._core.analysis.access cimport Access, Frame, accesses, frames_between, variables_of
from tensorir._core.analysis.dependence cimport is_plain, owning_loops, surely_conflicts
from tensorir._core.analysis.reduction cimport is_reduction
from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport Mutator, find, uses_any

import warnings

from tensorir._core.errors import IRValueError

cdef enum:
    MAX_INDEX_DEPTH = 32  # a deeper index is left to the prover


cdef class Serialiser(Mutator):
    cdef dict reasons

    cdef bint skips(self, Node node) noexcept:
        return not node.flags & (HAS_PARALLEL | HAS_VECTORIZED)

    cdef Stmt stmt(self, Stmt node):
        node = <Stmt>self.children(node)
        if node.tag != FOR or (<For>node).loop_var not in self.reasons:
            return node
        warnings.warn(
            f"the {node.kind.name.lower()} loop {node.loop_var.name} runs serially, because "
            f"{self.reasons[node.loop_var]}", stacklevel=4,
        )
        return node.replace(kind=SERIAL)


cdef bint moves_with(Expr index, Var var, set moving) except -1:
    """Whether it is a multiple of `var`, other than zero, plus what names none of `moving`."""
    if not index.dtype.is_signed:
        return False
    if index.tag == CAST:
        return moves_with((<Cast>index).value, var, moving)
    if not ADD <= index.tag <= MUL:
        return index is var
    cdef Expr a = (<Binary>index).a, b = (<Binary>index).b
    if index.tag == MUL:
        return b.tag == INT_IMM and not is_int(b, 0) and moves_with(a, var, moving)
    if not uses_any(a, moving):
        return moves_with(b, var, moving)
    return not uses_any(b, moving) and moves_with(a, var, moving)


cdef bint is_elementwise(list shared, Frame frame) except -1:
    """The usual case, which needs no proof: on some axis, all use one index that the loop moves."""
    if not is_plain(shared):
        return False
    cdef Access first = shared[0]
    cdef set moving = variables_of([frame, *frames_between(frame, first.frame)])
    cdef Expr index
    for axis, index in enumerate(first.indices):
        if index.flags & IS_DATA or index.depth > MAX_INDEX_DEPTH:
            continue
        if all([(<Access>access).indices[axis] is index for access in shared]):
            if moves_with(index, frame.var, moving):
                return True
    return False


cdef dict by_writing_loop(list found, tuple kinds):
    """For the frame of each loop of those kinds that writes the memory, the accesses inside."""
    cdef dict groups = {}, writing = {}
    cdef Access access
    cdef Frame frame
    if not any([access.is_write for access in found]):
        return writing
    for access in found:
        for frame in frames_between(access.declared_in, access.frame):
            if frame.loop is not None and frame.loop.kind in kinds:
                groups.setdefault(frame, []).append(access)
                if access.is_write:
                    writing[frame] = groups[frame]
    return writing


def check_independence(PrimFunc func not None, tuple kinds=(PARALLEL, VECTORIZED)):
    if not func.flags & (HAS_PARALLEL | HAS_VECTORIZED):
        return func
    cdef Prover prover = Prover()
    prover.bind_shapes(func.param_buffers)
    cdef Serialiser serialiser = Serialiser.__new__(Serialiser)
    serialiser.reasons = {
        loop.loop_var: "it calls a function with effects"
        for loop in (find(func, For) if func.flags & HAS_EFFECT else ())
        if loop.kind in kinds and (<Node>loop).flags & HAS_EFFECT
    }
    cdef Frame frame
    for data, found in accesses(func.body).items():
        for frame, shared in by_writing_loop(found, kinds).items():
            if is_elementwise(shared, frame):
                continue
            if "reduction" in frame.loop.annotations and is_reduction(shared, frame):
                continue
            if owning_loops(prover, shared, [frame]):
                continue
            if surely_conflicts(prover, shared, frame):
                raise IRValueError(
                    f"the iterations of the {frame.loop.kind.name.lower()} loop {frame.var.name} "
                    f"conflict: one writes an element of {data.name} that another uses. "
                    "Make the loop serial"
                )
            serialiser.reasons[frame.var] = f"its iterations might share elements of {data.name}"
    return serialiser.visit(func) if serialiser.reasons else func
