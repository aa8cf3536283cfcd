from tensorir._core.arith.scoped cimport ScopedMutator
from tensorir._core.ir.nodes cimport Expr, For, Stmt


cdef class Simplifier(ScopedMutator):
    cpdef Expr simplify(self, Expr expr, bint exact=*)
    cdef bint keeps_wrapping(self, Expr index, Expr simpler) except -1
    cdef Expr data(self, Expr node)
    cdef Expr canonical(self, Expr expr)
    cdef Expr condition(self, Expr node)
    cdef Expr without_implied(self, Expr chain, int tag, int depth)
    cdef Expr rewritten(self, Expr node)
    cdef Expr local(self, Expr node)
    cdef Stmt loop(self, For node)
