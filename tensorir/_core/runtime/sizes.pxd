from libc.stdint cimport int64_t


cdef enum State:
    UNKNOWN, KNOWN, UNDEFINED  # the last: an overflow or a zero divisor went into it


cdef struct Values:
    int64_t* numbers
    unsigned char* states


cdef struct Rule:  # how one value comes about
    int operation
    int[3] operands
    int64_t lowest, highest  # of a variable


cdef class Sizes:
    cdef Py_ssize_t count, slot_count
    cdef bint has_operations
    cdef Rule* rules
    cdef Values initial

    cdef void evaluate(self, Values values) noexcept
    cdef bint solve(self, Values values, int place, int64_t number) noexcept
