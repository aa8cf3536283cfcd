from tensorir._core.ir.nodes cimport Stmt


cdef class Nest:
    cdef readonly Stmt stmt
    cdef readonly dict paths  # for each block name and loop variable, the statements down to it
    cdef readonly set used, written  # pointers, and None for effects
    cdef readonly bint is_plain  # it reaches memory only through that memory's own buffer
    cdef dict cached_accesses

    cpdef dict accesses(self)


cdef class Site:
    cdef readonly Nest nest
    cdef readonly tuple path
    cdef readonly Stmt node  # a For or a BlockRealize

    cpdef list loops(self)
    cpdef Py_ssize_t chain_start(self)
    cpdef Stmt replaced(self, Stmt new)


cpdef Nest nest_of(Stmt stmt)
cpdef Site site_in(Nest nest, object key)
cpdef refuse(str reason, object site=*)
cpdef Stmt replace_along(tuple path, Stmt new)
cpdef Stmt under(object loops, Stmt body)
cpdef list loops_in(tuple path)
cpdef set block_names(Stmt stmt)
