"""Traces a pointer back to the memory that it points into."""

from tensorir._core.ir.build cimport int_imm
from tensorir._core.ir.dtype cimport INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport fold
from tensorir._core.ir.ops cimport ACCESS_PTR, ADDRESS_OF, CHECKED, REINTERPRET
from tensorir._core.passes.bounds cimport wide, wide_strides

import math

cdef Expr ZERO = int_imm(INT64, 0)


cdef class Origin:
    """The place `count * unit` bytes past `data`. At `data` itself, the unit is 0."""

    def __init__(self, Var data, Expr count=ZERO, unit=0):
        self.data, self.count, self.unit = data, count, 0 if count is ZERO else unit

    cdef Expr offset(self):
        return self.count * self.unit


cdef Origin advanced(Origin origin, Expr count, unit):
    if origin is None:
        return None
    common = math.gcd(origin.unit, unit)
    total = origin.count * (origin.unit // common) + count * (unit // common)
    return Origin(origin.data, total, common)


cdef Expr element_offset(Buffer buffer, tuple indices):
    """Of the first lane, in int64."""
    cdef Expr index, total = wide(buffer.elem_offset)
    for index, stride in zip(indices, wide_strides(buffer)):
        if index.dtype.lanes > 1:
            index = (<Ramp>index).base if index.tag == RAMP else Shuffle([index], [0])
        total = fold(ADD, total, fold(MUL, wide(index), stride))
    return total


cdef dict parameter_origins(PrimFunc func):
    """A buffer parameter's handle is another name of the buffer's pointer."""
    return {
        param: Origin(buffer.data) for param, buffer in zip(func.params, func.param_buffers)
        if buffer is not None and buffer.data is not param
    }


cdef Origin origin_of(Expr pointer, dict known):
    """None if it cannot be told. `known` has the origins of variables."""
    while pointer.tag == CAST or is_call(pointer, REINTERPRET) or is_call(pointer, CHECKED):
        pointer = pointer.value if pointer.tag == CAST else pointer.args[0]
    if pointer.tag == VAR:
        return known.get(pointer) or Origin(pointer)
    if is_call(pointer, ADDRESS_OF):
        buffer, indices = pointer.args[0].buffer, pointer.args[0].indices
        return advanced(
            origin_of(buffer.data, known), element_offset(buffer, indices), buffer.dtype.itemsize
        )
    if is_call(pointer, ACCESS_PTR) and pointer.depth < 100:
        element, data, count = pointer.args[:3]
        return advanced(origin_of(data, known), wide(count), element.dtype.itemsize or 1)
    return None
