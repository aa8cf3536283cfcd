from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.nodes cimport Buffer, PrimFunc, Stmt, Var
from tensorir._core.schedule.nest cimport Nest, Site


cdef class State:
    cdef readonly PrimFunc frame  # the function, but for what its root block holds
    cdef PrimFunc cached
    cdef readonly dict temporaries  # pointer -> buffer
    cdef readonly set names, ambiguous
    cdef readonly dict renamed  # a block's old name -> its new one
    cdef dict homes, ranks, users, writers, regular, first_sites
    cdef readonly State parent  # of the inside of a block, and then:
    cdef Site scope
    cdef bint is_init

    cpdef Site site(self, object key)
    cpdef State scope_of(self, object key)
    cpdef State owner_of(self, str name, Buffer buffer)
    cdef State inside(self, tuple path, Py_ssize_t depth)
    cpdef list users_of(self, Var data)
    cpdef list writers_of(self, Var data)
    cpdef tuple position(self, Nest nest)
    cpdef Prover prover_at(self, object loops)
    cpdef str new_name(self, str wanted)
    cpdef bint is_regular(self, str name) except -1
    cpdef int commit(self, dict changes, object added=*, object removed=*) except -1
    cpdef dict as_outer_change(self, dict changes, object added, object removed)
    cpdef int note_regular(self, dict verdicts) except -1
    cpdef int set_frame(self, PrimFunc frame) except -1
    cdef int fill(self, Stmt body, object buffers) except -1
    cdef int enrol(self, Nest nest, tuple rank) except -1


cpdef list as_nests(object new)
