from tensorir._core.emit.writer cimport Value, Writer
from tensorir._core.ir.nodes cimport Binary, BufferLoad, Call, Expr, Shuffle, Var


cdef class ExprEmitter(Writer):
    cdef dict bindings  # variable -> value
    cdef dict emitted  # expression -> value
    cdef dict fleeting  # the same for those that read memory, until the next store or loop
    cdef dict checked_in  # the scope that made an expression's run-time checks
    cdef list history  # the expressions in the order that they were emitted
    cdef dict bound_at  # for a variable, the length of `history` when it was last bound
    cdef bint calls_read_memory
    cdef int unfolded  # the branches of the statement at hand

    cdef int bind(self, Var var, Value value) except -1
    cpdef Value value(self, Expr node)
    cdef Value emit(self, Expr node)
    cdef Value binary(self, Binary node)
    cdef Value lane_mask(self, Binary node)
    cdef Value shuffled(self, Shuffle node)
    cdef Value call(self, Call node)
    cdef Value branches(self, Call node)
    cdef Value external(self, Call node)
    cdef int fail_unless(self, Value condition, Value status) except -1
    cdef Value failure(self, str error, str message)

    # Given by the subclasses
    cdef Value load(self, BufferLoad node)
    cdef Value pointer(self, Call node)
    cdef Value invoke(self, Call node)
