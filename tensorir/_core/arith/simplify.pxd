from tensorir._core.arith.scoped cimport ScopedMutator
from tensorir._core.ir.nodes cimport Binary, Expr, For, Stmt


cdef class Simplifier(ScopedMutator):
    cpdef Expr simplify(self, Expr expr, bint exact=*)
    cdef Expr canonical(self, Expr expr)
    cdef Expr comparison(self, Binary node)
    cdef Expr local(self, Expr node)
    cdef Stmt loop(self, For node)
