from tensorir._core.emit.memory cimport MemoryEmitter
from tensorir._core.ir.nodes cimport Allocate, Stmt


cdef class RegisterEmitter(MemoryEmitter):
    cdef set promoted  # the pointers of the allocations that have no memory
    cdef dict registers  # (pointer, offset) -> what is there now

    cdef bint promote(self, Allocate node, object size) except -1
    cdef int demote(self, Allocate node) except -1
    cdef list enter_loop(self, Stmt body)
    cdef int close_loop(self, list carried, str before, str last) except -1
    cdef int merge(self, list arrivals) except -1
