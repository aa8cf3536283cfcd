from tensorir._core.emit.expressions cimport ExprEmitter
from tensorir._core.emit.writer cimport Value
from tensorir._core.ir.nodes cimport Buffer, BufferStore, Expr, Var


cdef class MemoryEmitter(ExprEmitter):
    cdef Value address(self, Value base, str element, Expr index)
    cdef Value offset(self, Value base, str element, Value index)
    cdef Value displaced(self, Value base, str element, long long count)
    cdef Value read(self, Var data, str type, str text, tuple operands)
    cdef Value read_run(self, Buffer buffer, Value address, str type, Value mask)
    cdef Value read_strided(self, Buffer buffer, Value address, int stride, int lanes, Value mask)
    cdef Value mask(self, Expr predicate)
    cdef int write(self, BufferStore node) except -1
    cdef Value addresses(self, Buffer buffer, Expr index)
