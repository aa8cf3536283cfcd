from tensorir._core.analysis.access cimport Frame
from tensorir._core.ir.nodes cimport BufferStore, Expr


cdef class Update:
    cdef readonly BufferStore store
    cdef readonly Expr operand

    cpdef Expr combine(self, Expr total, Expr operand)
    cpdef Expr identity(self)


cpdef Update as_update(BufferStore store)
cpdef bint all_commute(list found) except -1
cpdef bint is_reduction(list found, Frame frame) except -1
