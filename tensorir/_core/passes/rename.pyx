"""Gives a variable that sibling statements share a copy for each, so that it names one place."""

from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport Mutator, renew_definitions

cdef unsigned long long DEFINING_KINDS = (
    1ULL << FOR | 1ULL << LET_STMT | 1ULL << ALLOCATE | 1ULL << BLOCK
)


cdef class Renamer(Mutator):
    cdef set defined

    cdef bint skips(self, Node node) noexcept:
        return not is_stmt(node) or not node.kinds & DEFINING_KINDS

    cdef bint is_new(self, Var var) except -1:
        cdef Py_ssize_t known = len(self.defined)
        self.defined.add(var)
        return len(self.defined) > known

    cdef Stmt stmt(self, Stmt node):
        cdef bint is_new = True
        if node.tag == FOR or node.tag == LET_STMT or node.tag == ALLOCATE:
            is_new = self.is_new(<Var>slots(node)[1])
        elif node.tag == BLOCK:
            for axis in (<Block>node).iter_vars:
                is_new &= self.is_new((<IterVar>axis).var)
            for buffer in (<Block>node).alloc_buffers:
                is_new &= self.is_new((<Buffer>buffer).data)
        return <Stmt>self.children(node) if is_new else self.renewed(node)

    cdef Stmt renewed(self, Stmt node):
        """What was shared inside the statement is still shared inside its copy."""
        return <Stmt>self.children(renew_definitions(node))


cpdef Stmt with_distinct_definitions(Stmt root):
    cdef Renamer renamer = Renamer.__new__(Renamer)
    renamer.defined = set()
    return <Stmt>renamer.visit(root)


def separate_definitions(PrimFunc func not None):
    body = with_distinct_definitions(func.body)
    return func if body is func.body else func.with_body(body)
