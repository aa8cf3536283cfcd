from tensorir._core.ir.dtype cimport DataType
from tensorir._core.ir.nodes cimport Allocate, Buffer, Expr


cdef Expr wide(Expr index)
cdef tuple wide_strides(Buffer buffer)
cdef Expr element_span(Buffer buffer)
cdef Expr byte_span(Buffer buffer)
cdef Expr allocated_bytes(Allocate node)
cdef Expr capacity_of(Buffer buffer)
cdef object constant_bytes(str name, DataType dtype, tuple extents)
cdef Buffer sole_buffer(Allocate node)

cdef Expr checked(Expr value, Expr condition, str error, str message)
cdef Expr lies_within(Expr index, Expr extent)
cdef Expr add_check(Buffer buffer, list indices, int axis, Expr predicate, str message)
