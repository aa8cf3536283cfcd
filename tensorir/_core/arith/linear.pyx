"""The canonical form of an index: a constant plus integer multiples of atoms.

An atom is a variable, a product of atoms, a floor division, remainder, min or max of two forms,
or an opaque value. Atoms belong to the Canonicalizer that made them, and forms only borrow them.
"""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyTypeObject
from libc.string cimport memcpy

from tensorir._core.arith.interval cimport add_overflows, is_finite, mul_overflows

cdef extern from *:
    """
    static void set_release(PyTypeObject *cls, destructor release) { cls->tp_dealloc = release; }
    static inline PyObject *revive(PyObject *dead) { Py_SET_REFCNT(dead, 1); return dead; }
    """
    void set_release(PyTypeObject* cls, void (*release)(PyObject*) noexcept)
    object revive(PyObject* dead)
    void PyObject_Free(void* memory)

cdef enum:
    MAX_TERMS = 64  # so that a long chain of sums costs linear time
    SPARE_FORMS = 256

Overflow = type("Overflow", (ArithmeticError,), {"__doc__": "A form too large to represent."})


@cython.final
@cython.no_gc
cdef class Atom:
    pass


@cython.final
@cython.no_gc
cdef class Linear:
    cdef Linear plus(self, Linear other, long long scale=1):
        """self + scale * other"""
        if scale == 0 or (other.size == 0 and other.constant == 0):
            return self
        if scale == 1 and self.size == 0 and self.constant == 0:
            return other
        cdef Linear total = with_room(self.size + other.size)
        cdef int left = 0, right = 0, order
        cdef Term term
        total.constant = checked_sum(self.constant, checked_product(other.constant, scale))
        while left < self.size or right < other.size:
            order = 1 if left == self.size else -1 if right == other.size else (
                (<Atom>self.terms[left].atom).number - (<Atom>other.terms[right].atom).number
            )
            if order < 0:
                term = self.terms[left]
            else:
                term = other.terms[right]
                term.scale = checked_product(term.scale, scale)
                if order == 0:
                    term.scale = checked_sum(term.scale, self.terms[left].scale)
            left += order <= 0
            right += order >= 0
            if term.scale != 0:
                total.terms[total.size] = term
                total.size += 1
        if total.size > MAX_TERMS:
            raise Overflow()
        return total

    cdef Linear minus(self, Linear other):
        return self.plus(other, -1)

    cdef Linear scaled(self, long long scale):
        return self if scale == 1 else ZERO.plus(self, scale)

    cdef Linear shifted(self, long long offset):
        if offset == 0:
            return self
        cdef Linear total = with_room(self.size)
        memcpy(total.terms, self.terms, self.size * sizeof(Term))
        total.size, total.constant = self.size, checked_sum(self.constant, offset)
        return total

    cdef Linear without(self, int index):
        return self.plus(single(atom_at(self, index)), -self.terms[index].scale)

    cdef long long scale_of(self, Atom atom) noexcept:
        cdef int index
        for index in range(self.size):
            if self.terms[index].atom == <PyObject*>atom:
                return self.terms[index].scale
        return 0

    cdef bint equals(self, Linear other) noexcept:
        if self.size != other.size or self.constant != other.constant:
            return False
        cdef int index
        for index in range(self.size):
            if self.terms[index].atom != other.terms[index].atom or (
                self.terms[index].scale != other.terms[index].scale
            ):
                return False
        return True

    cdef bint is_constant(self, long long value) noexcept:
        return self.size == 0 and self.constant == value

    cdef Atom lone_atom(self):
        """The atom that this form is exactly, or None."""
        if self.size == 1 and self.constant == 0 and self.terms[0].scale == 1:
            return atom_at(self, 0)
        return None

    cdef long long content(self) noexcept:
        """The greatest common divisor of the scales, or 0 without terms."""
        cdef long long divisor = 0
        cdef int index
        for index in range(self.size):
            divisor = gcd(divisor, self.terms[index].scale)
        return divisor

    cdef Linear multiples_of(self, long long divisor):
        """The terms whose scale `divisor` divides, and the constant, all floor-divided by it."""
        if divisor == 1:
            return self
        cdef Linear quotient = with_room(self.size)
        cdef int index
        quotient.constant = self.constant // divisor
        for index in range(self.size):
            if cython.cmod(self.terms[index].scale, divisor) == 0:
                quotient.terms[quotient.size] = Term(
                    self.terms[index].atom, cython.cdiv(self.terms[index].scale, divisor)
                )
                quotient.size += 1
        return quotient


# Forms are made and dropped by the hundred for each index, so dead ones are kept ready for use.
cdef (PyObject*)[SPARE_FORMS] spare
cdef int spare_count = 0


cdef void retire(PyObject* dead) noexcept:
    global spare_count
    if (<Linear>dead).terms != (<Linear>dead).room:
        PyMem_Free((<Linear>dead).terms)
    if spare_count == SPARE_FORMS:
        PyObject_Free(dead)
    else:
        spare[spare_count] = dead
        spare_count += 1


set_release(<PyTypeObject*>Linear, retire)


cdef inline Linear with_room(int size):
    global spare_count
    cdef Linear linear
    if spare_count:
        spare_count -= 1
        linear = <Linear>revive(spare[spare_count])
        linear.constant = linear.size = 0
    else:
        linear = Linear.__new__(Linear)
    linear.terms = linear.room
    if size > 4:
        linear.terms = <Term*>PyMem_Malloc(size * sizeof(Term))
        if linear.terms == NULL:
            raise MemoryError()
    return linear


cdef Linear constant(long long value):
    cdef Linear linear = with_room(0)
    linear.constant = checked_sum(value, 0)
    return linear


cdef Linear single(Atom atom, long long scale=1):
    cdef Linear linear = with_room(1)
    linear.terms[0] = Term(<PyObject*>atom, scale)
    linear.size = 1
    return linear


cdef long long printed_size(Linear linear) noexcept:
    """How many nodes the form has as a tree. It saturates, since a DAG may unfold to any size."""
    cdef long long total = -1
    cdef bint subtracts_all = True
    cdef int index
    for index in range(linear.size):
        total += (<Atom>linear.terms[index].atom).size
        total += 1 if -1 <= linear.terms[index].scale <= 1 else 3
        subtracts_all &= linear.terms[index].scale < 0
    return min(total + (2 if linear.constant != 0 or subtracts_all else 0), 1LL << 48)


cdef long long gcd(long long a, long long b) noexcept:
    while b != 0:
        a, b = b, cython.cmod(a, b)
    return -a if a < 0 else a


cdef inline long long checked_sum(long long a, long long b) except? -1:
    cdef long long total
    if add_overflows(a, b, &total) or not is_finite(total) or not is_finite(-total):
        raise Overflow()
    return total


cdef long long checked_product(long long a, long long b) except? -1:
    cdef long long product
    if mul_overflows(a, b, &product):
        raise Overflow()
    return checked_sum(product, 0)


cdef Linear ZERO = constant(0)
