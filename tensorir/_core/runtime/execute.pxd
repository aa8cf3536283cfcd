from libc.stdint cimport int32_t, int64_t


ctypedef int32_t (*Entry)(int64_t* slots) noexcept nogil

cdef int32_t run_interruptibly(Entry entry, int64_t* slots) noexcept
cdef object take_interruption()
