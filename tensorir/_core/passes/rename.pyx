"""Gives a variable that sibling statements share a copy for each, so that it names one place."""

from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport Mutator, renew_definitions


cdef class Renamer(Mutator):
    cdef set defined

    cdef bint skips(self, Node node) noexcept:
        return is_expr(node)

    cdef Stmt stmt(self, Stmt node):
        cdef list names = []
        if node.tag == FOR or node.tag == LET_STMT or node.tag == ALLOCATE:
            names.append(<object>slots(node)[1])
        elif node.tag == BLOCK:
            names += [axis.var for axis in (<Block>node).iter_vars]
            names += [buffer.data for buffer in (<Block>node).alloc_buffers]
        if not self.defined.isdisjoint(names):
            return self.stmt(<Stmt>renew_definitions(node))
        self.defined.update(names)
        return <Stmt>self.children(node)


cpdef Stmt with_distinct_definitions(Stmt root):
    cdef Renamer renamer = Renamer.__new__(Renamer)
    renamer.defined = set()
    return <Stmt>renamer.visit(root)


def separate_definitions(PrimFunc func not None):
    body = with_distinct_definitions(func.body)
    return func if body is func.body else func.with_body(body)
