from tensorir._core.arith.interval cimport Interval
from tensorir._core.arith.linear cimport Atom, Linear
from tensorir._core.arith.polynomial cimport Polynomials
from tensorir._core.ir.nodes cimport Expr, Node


cdef class Canonicalizer(Polynomials):
    cdef dict forms, mode_free
    cdef long long epoch  # moves on whenever what is known changes

    # Expressions to forms
    cpdef Linear linear(self, Expr expr)
    cdef Linear combine(self, Expr expr)
    cdef Linear compound(self, int tag, Linear a, Linear b)

    # Arithmetic on forms
    cdef Linear divide(self, Linear a, Linear b)
    cdef Linear remainder(self, Linear a, Linear b)
    cdef long long coarse_unit(self, Linear linear, long long multiple) except -1
    cdef Linear extremum(self, int tag, Linear a, Linear b)
    cdef Linear recombine(self, Linear linear)
    cdef Linear rejoined(self, Linear linear, Atom low)

    # Bounds
    cdef Interval bound(self, Expr expr) except *
    cdef Interval bound_of(self, Linear linear) except *
    cdef Interval atom_bound(self, Atom atom) except *
    cdef Interval opaque_bound(self, Expr expr) except *
    cpdef bint is_mode_free(self, Expr expr) except -1
    cdef bint is_nonnegative(self, Linear linear) except -1


cdef bint has_linear_form(Expr expr) noexcept
cdef bint is_pure_index(Node expr) noexcept
cdef bint is_total(Expr expr) noexcept
