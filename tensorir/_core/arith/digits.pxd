from tensorir._core.ir.nodes cimport Expr


cdef Expr with_digits_joined(Expr index)
