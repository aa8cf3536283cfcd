from tensorir._core.ir.nodes cimport Stmt


cdef class Lifetime:
    cdef Py_ssize_t first, last


cdef dict lifetimes(object parts)
cdef Stmt nested(tuple parts, list scopes)
