from tensorir._core.arith.linear cimport Atom, Linear
from tensorir._core.ir.dtype cimport DataType
from tensorir._core.ir.nodes cimport Expr


cdef class Polynomials:
    cdef dict atoms, printed

    cdef Atom atom(self, Expr expr, int tag)
    cdef Linear multiply(self, Linear a, Linear b)
    cdef Linear monomial(self, list factors)
    cdef Linear cofactor(self, Linear linear, Atom factor)
    cdef Linear exact_part(self, Linear a, Linear b)
    cdef Linear exact_quotient(self, Linear a, Linear b)
    cdef Expr to_expr(self, Linear linear, DataType dtype)
    cpdef Expr atom_expr(self, Atom atom, DataType dtype)


cdef bint is_older(Atom a, Atom b) noexcept
