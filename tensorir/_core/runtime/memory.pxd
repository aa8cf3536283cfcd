cimport numpy as cnp


cdef cnp.ndarray allocate(list shape, cnp.dtype dtype, bint zeroed)
cdef bint may_overlap(cnp.ndarray a, cnp.ndarray b) noexcept
cdef bint do_overlap(cnp.ndarray a, cnp.ndarray b) except -1
cdef bint are_distinct(shape, strides, item_size) except -1
