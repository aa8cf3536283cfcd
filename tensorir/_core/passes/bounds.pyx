"""The sizes of buffers and allocations, and the run-time checks of an index against them."""

from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast, fold, logical_not
from tensorir._core.ir.ops cimport CHECKED

from tensorir._core.errors import LimitError

cdef Expr ZERO = int_imm(INT64, 0), ONE = int_imm(INT64, 1)


cdef Expr wide(Expr index):
    if index.tag == INT_IMM and index.dtype.is_signed:
        return int_imm(INT64, (<IntImm>index).number)
    return index if index.dtype is INT64 else cast(INT64.with_lanes(index.dtype.lanes), index)


# ---- Sizes


cdef tuple wide_strides(Buffer buffer):
    if buffer.strides:
        return tuple([wide(stride) for stride in buffer.strides])
    cdef list strides = [ONE] * len(buffer.shape)
    cdef Py_ssize_t axis
    for axis in range(len(strides) - 1, 0, -1):
        strides[axis - 1] = fold(MUL, strides[axis], wide(buffer.shape[axis]))
    return tuple(strides)


cdef Expr element_span(Buffer buffer):
    """How many elements past its pointer a buffer that is not empty reaches."""
    cdef Expr size = ONE
    if buffer.strides:
        for extent, stride in zip(buffer.shape, buffer.strides):
            size = size + fold(MAX, wide(extent) - 1, ZERO) * wide(stride)
    else:
        for extent in buffer.shape:
            size = fold(MUL, size, wide(extent))
    return fold(ADD, wide(buffer.elem_offset), size)


cdef Expr byte_span(Buffer buffer):
    return fold(MUL, element_span(buffer), int_imm(INT64, buffer.dtype.itemsize))


cdef Expr bytes_for(DataType dtype, tuple extents):
    cdef Expr size = int_imm(INT64, dtype.itemsize)
    for extent in extents:
        size = fold(MUL, fold(MAX, wide(extent), ZERO), size)
    return size


cdef Expr allocated_bytes(Allocate node):
    cdef Expr size = bytes_for(node.dtype, node.extents)
    return size if node.condition is TRUE else select(node.condition, size, ZERO)


cdef Expr capacity_of(Buffer buffer):
    """The bytes that a parameter or a block's temporary is sure to have."""
    if not buffer.strides and is_int(buffer.elem_offset, 0):
        return bytes_for(buffer.dtype, buffer.shape)
    cdef Expr size = byte_span(buffer)
    for extent in buffer.shape:
        if (<Expr>extent).tag != INT_IMM or is_int(extent, 0):
            size = select(extent > 0, size, ZERO)
    return size


cdef object constant_bytes(str name, DataType dtype, tuple extents):
    """None unless every extent is constant. A size past int64 is refused."""
    size = dtype.itemsize
    for extent in extents:
        if (<Expr>extent).tag != INT_IMM:
            return None
        size *= extent.value
    if size > INT64.highest:
        raise LimitError(f"{name} would take {size} bytes, which is past int64")
    return size


cdef Buffer sole_buffer(Allocate node):
    """The buffer declared right inside the allocation, if it covers exactly that memory."""
    if node.body.tag != DECL_BUFFER or node.condition is not TRUE:
        return None
    cdef Buffer buffer = (<DeclBuffer>node.body).buffer
    if buffer.data is not node.buffer_var or buffer.strides or not is_int(buffer.elem_offset, 0):
        return None
    if len(buffer.shape) != len(node.extents) or buffer.dtype is not node.dtype:
        return None
    for extent, allocated in zip(buffer.shape, node.extents):
        if extent is not allocated:
            return None
    return buffer


# ---- Checks


cdef Expr checked(Expr value, Expr condition, str error, str message):
    return call(value.dtype, CHECKED, (value, condition, string_imm(error), string_imm(message)))


cdef Expr lies_within(Expr index, Expr extent):
    cdef int lanes = index.dtype.lanes
    return fold(
        AND, fold(LESS_EQUAL, broadcast(ZERO, lanes), wide(index)),
        fold(LESS, wide(index), broadcast(wide(extent), lanes)),
    )


cdef Expr add_check(Buffer buffer, list indices, int axis, Expr predicate, str message):
    """Makes an access check one axis. Changes `indices`, or else returns a new predicate.

    The check of a vector goes into its predicate, so that a ramp stays a ramp.
    """
    cdef Expr index = indices[axis], within = lies_within(index, buffer.shape[axis])
    if predicate is None and index.dtype.lanes == 1:
        indices[axis] = checked(index, within, "IndexError", message)
        return None
    cdef int width = buffer.dtype.lanes, lanes = (<Expr>indices[-1]).dtype.lanes * width
    if width > 1 and index.dtype.lanes > 1:
        within = Shuffle([within], [lane // width for lane in range(lanes)])
    within = broadcast(within, lanes)
    if predicate is None:
        return checked(broadcast(TRUE, lanes), within, "IndexError", message)
    return checked(predicate, binary(OR, logical_not(predicate), within), "IndexError", message)
