"""Writes out the iterations of each unrolled loop."""

from tensorir._core.ir.build cimport int_imm, sequence
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport fold
from tensorir._core.ir.traverse cimport Mutator, children_of, substitute

from tensorir._core.ir.traverse import definitions

cdef enum:
    MAX_STATEMENTS = 16384  # more would only make LLVM slow, so such a loop stays a loop


cdef long long statement_count(Stmt root) except -1:
    """The innermost statements, each as often as it occurs."""
    cdef list pending = [root]
    cdef long long count = 0
    cdef Node node
    while pending and count <= MAX_STATEMENTS:
        node = pending.pop()
        if node.tag == BUFFER_STORE or node.tag == EVALUATE:
            count += 1
        elif is_stmt(node):
            pending += children_of(node)
    return count


cdef class Unroller(Mutator):
    cdef bint skips(self, Node node) noexcept:
        return not node.flags & HAS_UNROLLED

    cdef Stmt stmt(self, Stmt node):
        node = <Stmt>self.children(node)
        if node.tag != FOR or (<For>node).kind is not UNROLLED:
            return node
        cdef For loop = <For>node
        if loop.extent.tag != INT_IMM or loop.min.flags & IS_DATA:
            return loop.replace(kind=SERIAL)
        count = loop.extent.value
        if count * statement_count(loop.body) > MAX_STATEMENTS or (
            count <= 0 and contains(loop, BLOCK)  # an init still runs
        ):
            return loop.replace(kind=SERIAL)
        cdef list copies = [], defined = definitions(loop.body)
        for step in range(count):
            replacements = {var: seal(draft(var)) for var in defined}  # each copy has its own
            replacements[loop.loop_var] = fold(ADD, loop.min, int_imm(loop.min.dtype, step))
            copies.append(substitute(loop.body, replacements))
        return sequence(copies)


def unroll_loops(PrimFunc func not None):
    return Unroller()(func)
