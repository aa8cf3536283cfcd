from tensorir._core.ir.nodes cimport Call


cdef class Op:
    cdef readonly str name  # "tir.exp"
    cdef readonly str short_name  # "exp"
    cdef readonly str signature
    cdef readonly bint is_elementwise
    cdef unsigned char flags

    cdef int check(self, Call call) except -1


cdef Op IF_THEN_ELSE_OP, LIKELY, AS_DATA, CHECKED, REINTERPRET, ASSUME, UNDEF, RET
cdef Op BITWISE_AND, BITWISE_OR, BITWISE_XOR, BITWISE_NOT, SHIFT_LEFT, SHIFT_RIGHT
cdef Op ADDRESS_OF, ACCESS_PTR

cpdef Op get_op(object name)
