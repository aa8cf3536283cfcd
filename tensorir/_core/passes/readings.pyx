"""Reads values from memory once, before a statement that could change them."""

from tensorir._core.ir.build cimport call, let_stmt, new_var
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport AS_DATA


cdef class Readings:
    def __cinit__(self):
        self.variables = {}

    cdef Expr once(self, Expr value):
        if not contains(value, BUFFER_LOAD):
            return value
        if value not in self.variables:
            self.variables[value] = new_var("loaded", value.dtype)
        return call(value.dtype, AS_DATA, (self.variables[value],))

    cdef Buffer layout(self, Buffer buffer):
        if not contains(buffer, BUFFER_LOAD):
            return buffer
        return buffer.replace(
            shape=[self.once(extent) for extent in buffer.shape],
            strides=[self.once(stride) for stride in buffer.strides],
            elem_offset=self.once(buffer.elem_offset),
        )

    cdef Stmt before(self, Stmt body):
        for value, var in reversed(self.variables.items()):
            body = let_stmt(var, value, body)
        return body
