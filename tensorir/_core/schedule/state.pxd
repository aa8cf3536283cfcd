from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.nodes cimport Buffer, Node, PrimFunc, Stmt, Var


cdef class Nest:
    cdef readonly Stmt stmt
    cdef readonly dict paths  # for each block name and loop variable, the statements down to it
    cdef readonly set used, written  # pointers
    cdef dict cached_accesses

    cpdef dict accesses(self)


cdef class Site:
    cdef readonly Nest nest
    cdef readonly tuple path
    cdef readonly Stmt node  # a For or a BlockRealize

    cpdef list loops(self)
    cpdef Stmt replaced(self, Stmt new)


cdef class State:
    cdef PrimFunc frame, cached
    cdef readonly list nests
    cdef readonly dict temporaries  # pointer -> buffer
    cdef readonly set names
    cdef dict homes, users, regular, first_sites
    cdef readonly set ambiguous

    cpdef Site site(self, object key)
    cpdef list users_of(self, Var data)
    cpdef Py_ssize_t position(self, Nest nest) except -1
    cpdef Prover prover_at(self, object loops)
    cpdef str new_name(self, str wanted)
    cpdef bint is_regular(self, str name) except -1
    cpdef int commit(self, dict changes, object added=*, object removed=*) except -1
    cdef int enrol(self, Nest nest) except -1


cpdef Nest nest_of(Stmt stmt)
cpdef Site site_in(Nest nest, object key)
cpdef refuse(str reason, object site=*)
cpdef Stmt replace_along(tuple path, Stmt new)
