"""Turns every access into one int64 offset from the buffer's pointer."""

from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport fold
from tensorir._core.ir.traverse cimport Mutator
from tensorir._core.passes.bounds cimport element_span, wide, wide_strides


cdef class Flattener(Mutator):
    cdef dict strides

    cdef bint skips(self, Node node) noexcept:
        return not contains(node, BUFFER)

    cdef Buffer buffer(self, Buffer node):
        self.strides[node] = wide_strides(node)
        cdef Expr size = element_span(node)
        if len(node.shape) == 1 and not node.strides and size is wide(node.shape[0]):
            return node
        cdef Buffer flat = <Buffer>draft(node)
        flat.shape, flat.strides, flat.elem_offset = (size,), (), int_imm(INT64, 0)
        return <Buffer>seal(flat)

    cdef tuple offset(self, Buffer buffer, tuple indices):
        cdef Expr index, stride, total = wide(buffer.elem_offset)
        cdef int lanes
        for index, stride in zip(self.visit_all(indices), <tuple>self.strides[buffer]):
            lanes = index.dtype.lanes
            if index.tag == RAMP and (not index.flags & IS_DATA or index.dtype.element is INT64):
                base, step = wide((<Ramp>index).base), wide((<Ramp>index).stride)
                return (ramp(total + base * stride, step * stride, lanes),)
            index = wide(index)
            if not is_int(stride, 1):
                index = fold(MUL, index, broadcast(stride, lanes))
            total = index if is_int(total, 0) else fold(ADD, broadcast(total, lanes), index)
        return (total,)

    cdef Expr expr(self, Expr node):
        if node.tag != BUFFER_LOAD:
            return <Expr>self.children(node)
        cdef BufferLoad read = <BufferLoad>node
        return load(
            <Buffer>self.visit(read.buffer), self.offset(read.buffer, read.indices),
            None if read.predicate is None else <Expr>self.visit(read.predicate),
        )

    cdef Stmt stmt(self, Stmt node):
        if node.tag != BUFFER_STORE:
            return <Stmt>self.children(node)
        cdef BufferStore write = <BufferStore>node
        buffer = <Buffer>self.visit(write.buffer)
        return store(
            buffer, <Expr>self.visit(write.value), self.offset(write.buffer, write.indices),
            None if write.predicate is None else <Expr>self.visit(write.predicate),
        )


def flatten_buffers(PrimFunc func not None):
    """Expects block-free IR. Parameters keep their shapes, and are used through flat views."""
    cdef Flattener flattener = Flattener.__new__(Flattener)
    flattener.strides = {}
    body = flattener.visit(func.body)
    for buffer in reversed(func.param_buffers):
        if flattener.memo.get(buffer, buffer) is not buffer:
            body = DeclBuffer(flattener.memo[buffer], body)
    return func if body is func.body else func.with_body(body)
