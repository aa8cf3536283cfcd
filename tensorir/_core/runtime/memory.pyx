"""Where arrays lie: allocating aligned ones, and finding out which share memory."""

from cpython.ref cimport Py_INCREF
from libc.stdint cimport uintptr_t

import numpy

from tensorir._core.errors import AllocationError

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type, cnp.dtype, int, cnp.npy_intp*, cnp.npy_intp*, void*, int, void*
    )

cdef extern from *:
    bint add_overflows "__builtin_add_overflow"(cnp.npy_intp, cnp.npy_intp, cnp.npy_intp*) nogil
    bint mul_overflows "__builtin_mul_overflow"(cnp.npy_intp, cnp.npy_intp, cnp.npy_intp*) nogil

cdef enum:
    ALIGNMENT = 64
    MAX_AXES = 64

cdef type ndarray = numpy.ndarray


cdef cnp.ndarray allocate(list shape, cnp.dtype dtype, bint zeroed):
    """A row-major array that starts on a cache line, so that no vector straddles two."""
    cdef cnp.npy_intp[MAX_AXES] extents
    cdef cnp.npy_intp size = dtype.itemsize
    cdef bint overflows = False
    cdef Py_ssize_t axis
    for axis in range(len(shape)):
        extents[axis] = shape[axis]
        overflows |= mul_overflows(size, extents[axis], &size)
    cdef cnp.ndarray memory, array
    cdef char* start
    try:
        if overflows or add_overflows(size, ALIGNMENT, &size):
            raise MemoryError
        if zeroed:
            memory = cnp.PyArray_ZEROS(1, &size, cnp.NPY_UINT8, 0)
        else:
            memory = cnp.PyArray_EMPTY(1, &size, cnp.NPY_UINT8, 0)
        start = memory.data + (-<uintptr_t>memory.data & (ALIGNMENT - 1))
        Py_INCREF(dtype)  # NumPy takes this reference
        array = PyArray_NewFromDescr(
            ndarray, dtype, len(shape), extents, NULL, start, cnp.NPY_ARRAY_WRITEABLE, NULL
        )
    except (MemoryError, ValueError):
        raise AllocationError(f"cannot allocate {dtype} of shape {tuple(shape)}") from None
    cnp.set_array_base(array, memory)
    return array


cdef struct Span:
    char* start
    char* end


cdef inline Span span_of(cnp.ndarray array) noexcept:
    cdef Span span = Span(array.data, array.data + cnp.PyArray_ITEMSIZE(array))
    cdef cnp.npy_intp reach
    cdef int axis
    for axis in range(array.ndim):
        if array.shape[axis] == 0:
            return Span(NULL, NULL)
        reach = (array.shape[axis] - 1) * array.strides[axis]
        if reach < 0:
            span.start += reach
        else:
            span.end += reach
    return span


cdef bint may_overlap(cnp.ndarray a, cnp.ndarray b) noexcept:
    cdef Span first = span_of(a), second = span_of(b)
    return first.start < second.end and second.start < first.end


cdef bint do_overlap(cnp.ndarray a, cnp.ndarray b) except -1:
    """Tells interleaved arrays from overlapping ones, unless that would take too long."""
    try:
        return may_overlap(a, b) and numpy.shares_memory(a, b, max_work=100_000)
    except numpy.exceptions.TooHardError:
        return True


cdef bint are_distinct(shape, strides, item_size) except -1:
    """Whether each axis steps over all the finer ones, so that no two elements meet."""
    if 0 in shape:
        return True
    reach = item_size
    for stride, extent in sorted(zip([abs(stride) for stride in strides], shape)):
        if extent > 1 and stride < reach:
            return False
        reach += stride * (extent - 1)
    return True
