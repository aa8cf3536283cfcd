from cpython.object cimport PyObject

from tensorir._core.arith.interval cimport Interval
from tensorir._core.ir.nodes cimport Expr


cdef enum:
    POINTS = 8


cdef class Linear


cdef class Atom:
    cdef int tag  # VAR, MUL, FLOOR_DIV, FLOOR_MOD, MIN, MAX, or CALL for all that is opaque
    cdef int number  # order of creation, by which terms are merged
    cdef Expr expr  # in int64, but for a variable or an opaque value
    cdef Linear a, b  # the operands, or the first and last value of a variable with a range
    cdef tuple factors  # of a product, in order; (self,) would be a cycle, so else None
    cdef unsigned long long age  # of its newest variable, by which terms are printed
    cdef int level  # how deep its innermost variable is bound
    cdef long long size  # about how many nodes it prints as
    cdef bint holds_data  # a variable that a let binds to data, so that arithmetic on it wraps
    cdef Interval limit  # what bindings and assumptions say of it directly
    cdef long long modulus, residue  # and likewise, atom % modulus == residue
    cdef Interval cached
    cdef long long cached_epoch
    cdef long long[POINTS] samples  # see samples.pyx
    cdef long long sampled_epoch
    cdef int sampled_points


cdef struct Term:
    PyObject* atom
    long long scale


cdef class Linear:
    cdef long long constant
    cdef int size
    cdef Term* terms
    cdef Term[4] room

    cdef Linear plus(self, Linear other, long long scale=*)
    cdef Linear minus(self, Linear other)
    cdef Linear scaled(self, long long scale)
    cdef Linear shifted(self, long long offset)
    cdef Linear without(self, int index)
    cdef long long scale_of(self, Atom atom) noexcept
    cdef bint equals(self, Linear other) noexcept
    cdef bint is_constant(self, long long value) noexcept
    cdef Atom lone_atom(self)
    cdef long long content(self) noexcept
    cdef Linear multiples_of(self, long long divisor)


cdef object Overflow

cdef Linear constant(long long value)
cdef Linear single(Atom atom, long long scale=*)
cdef long long printed_size(Linear linear) noexcept
cdef long long gcd(long long a, long long b) noexcept
cdef long long checked_product(long long a, long long b) except? -1


cdef inline Atom atom_at(Linear linear, int index):
    return <Atom>linear.terms[index].atom


cdef inline tuple factors_of(Atom atom):
    return (atom,) if atom.factors is None else atom.factors
