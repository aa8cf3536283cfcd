from tensorir._core.ir.nodes cimport Buffer, Expr, Stmt


cdef class Readings:
    cdef dict variables

    cdef Expr once(self, Expr value)
    cdef Buffer layout(self, Buffer buffer)
    cdef Stmt before(self, Stmt body)
