from tensorir._core.ir.nodes cimport Buffer, Expr, PrimFunc, Var


cdef class Origin:
    cdef Var data
    cdef Expr count
    cdef object unit

    cdef Expr offset(self)


cdef Expr element_offset(Buffer buffer, tuple indices)
cdef dict parameter_origins(PrimFunc func)
cdef Origin origin_of(Expr pointer, dict known)
