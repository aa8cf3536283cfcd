cdef enum TypeCode:
    CODE_INT, CODE_UINT, CODE_BOOL, CODE_FLOAT, CODE_BFLOAT, CODE_HANDLE, CODE_VOID


cdef class DataType(str):
    cdef TypeCode code
    cdef readonly int bits, lanes
    cdef readonly DataType element
    cdef readonly bint is_integer  # int or uint, not bool
    cdef readonly bint is_signed, is_bool, is_float, is_handle
    # The range of an integer or bool type. uint64's upper end is cut to int64's.
    cdef long long lowest, highest
    cdef dict vectors

    cpdef DataType with_lanes(self, int lanes)
    cpdef bint holds(self, DataType other)
    cpdef bint fits(self, object value)
    cdef long long wrap(self, long long value) noexcept
    cpdef double round(self, double value)


cdef DataType BOOL, INT8, INT32, INT64, UINT64, FLOAT32, FLOAT64, HANDLE, VOID

cpdef DataType as_dtype(object name)
