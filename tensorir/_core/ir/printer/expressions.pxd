from tensorir._core.ir.nodes cimport (
    Binary, Buffer, BufferRegion, Call, CommReducer, Expr, IterVar, Range,
)
from tensorir._core.ir.printer.scopes cimport Scopes


cdef enum BufferUse:
    REFERS  # to memory that exists
    ALLOCATES  # and so defines its data
    MATCHES  # and so defines its data and its offset


cdef class ExprPrinter(Scopes):
    cdef bint is_fragment  # part of a function, so that what it uses goes undeclared
    cdef dict callees  # GlobalVar -> (its spelling, its result type)
    cdef set printed_long, shared
    cdef int precedence, height  # of the text in hand

    cdef str expr(self, Expr node, int context=*)
    cdef str exprs(self, tuple nodes)
    cdef str compound(self, Expr node)
    cdef str infix(self, Expr a, str symbol, Expr b, int precedence)
    cdef str binary(self, Binary node)
    cdef str call(self, Call node)
    cdef str element(self, Buffer buffer, tuple indices)
    cdef str bounds(self, Expr start, Expr extent, str separator)
    cdef str region(self, BufferRegion node)
    cdef str buffer(self, Buffer node)
    cdef str buffer_arguments(self, Buffer node, BufferUse use, bint with_dtype=*)
    cdef str define_buffer(self, Buffer node)
    cdef str span(self, Range node)
    cdef str iter_var(self, IterVar node)
    cdef str reducer(self, CommReducer node)
    cdef str value(self, item)


cdef bint has_own_pointer(Buffer buffer) except -1
cdef bint has_no_offset(Buffer buffer) except -1
