cimport numpy as cnp
from libc.stdint cimport int64_t

from tensorir._core.ir.dtype cimport DataType


cdef enum:
    MAX_AXES = 64  # NumPy's limit


cdef class Parameter:
    cdef object entry  # its row of the signature
    cdef str title
    cdef DataType dtype
    cdef cnp.dtype element
    cdef bint is_array, is_written, is_optional, starts_blank
    cdef int ndim
    cdef int[MAX_AXES] shape  # places of values, as are the strides
    cdef tuple strides

    cdef int64_t scalar_bits(self, value) except? -1
    cdef cnp.ndarray as_array(self, value)
    cdef object error(self, type kind, str complaint)


cdef object scalar_from_bits(DataType dtype, int64_t bits)
