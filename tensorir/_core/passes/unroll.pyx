"""Writes out the iterations of each unrolled loop."""

from tensorir._core.ir.build cimport sequence
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport Mutator, find, renew_definitions, substitute

cdef enum:
    MAX_STORES = 16384  # more would only make LLVM slow, so such a loop stays a loop


cdef class Unroller(Mutator):
    cdef bint skips(self, Node node) noexcept:
        return not node.flags & HAS_UNROLLED

    cdef Stmt stmt(self, Stmt node):
        node = <Stmt>self.children(node)
        if node.tag != FOR or (<For>node).kind is not UNROLLED:
            return node
        cdef For loop = <For>node
        if loop.extent.tag != INT_IMM or loop.min.flags & IS_DATA or (
            loop.extent.value * max(len(find(loop.body, BufferStore)), 1) > MAX_STORES
        ):
            return loop.replace(kind=SERIAL)
        return sequence([
            renew_definitions(substitute(loop.body, {loop.loop_var: loop.min + step}))
            for step in range(loop.extent.value)
        ])


def unroll_loops(PrimFunc func not None):
    return Unroller()(func)
