from tensorir._core.ir.nodes cimport Expr


cdef Expr spelt_out(Expr index)
