"""Lets a loop stay parallel or vectorised only where its iterations are proved independent."""

from tensorir._core.analysis.access cimport Access, Frame, accesses, frames_between
from tensorir._core.analysis.dependence cimport inside, owning_loops, surely_conflicts
from tensorir._core.analysis.reduction cimport is_reduction
from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport Mutator, find

import warnings

from tensorir._core.errors import IRValueError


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


def check_independence(PrimFunc func not None):
    if not func.flags & (HAS_PARALLEL | HAS_VECTORIZED):
        return func
    cdef Prover prover = Prover()
    prover.bind_shapes(func.param_buffers)
    cdef Serialiser serialiser = Serialiser.__new__(Serialiser)
    serialiser.reasons = {
        loop.loop_var: "it calls a function with effects" for loop in find(func, For)
        if loop.kind in (PARALLEL, VECTORIZED) and (<Node>loop).flags & HAS_EFFECT
    }
    cdef Access access
    cdef Frame frame
    for data, found in accesses(func.body).items():
        frames = {
            frame: None for access in found if access.is_write
            for frame in frames_between(access.declared_in, access.frame)
            if frame.loop is not None and frame.loop.kind in (PARALLEL, VECTORIZED)
        }
        for frame in frames:
            shared = inside(found, frame)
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
