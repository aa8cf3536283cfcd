"""Declaring buffers, and the ways of reaching into one."""

from tensorir._core.ir.dtype cimport DataType, as_dtype
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport as_expr, cast, const

from tensorir._core.errors import IRTypeError, IRValueError


def pointer(str name, dtype, scope="global"):
    """A variable that points to `dtype` in a storage scope."""
    return Var(name, PointerType(PrimType(dtype), scope))


def decl_buffer(
    shape, dtype=None, name="buffer", data=None, strides=None, elem_offset=None, scope="",
    data_alignment=-1, offset_factor=0, buffer_type="", axis_separators=None, span=None,
):
    """A buffer. With an `offset_factor` and no `elem_offset`, the offset is a new variable."""
    if buffer_type not in ("", "default") or axis_separators:
        raise IRValueError("buffer_type and axis_separators are not supported")
    extents = [as_expr(size) for size in (shape if isinstance(shape, (list, tuple)) else [shape])]
    dtype = as_dtype("float32" if dtype is None else dtype)
    index_type = extents[0].dtype if extents else "int32"
    if elem_offset is None and offset_factor:
        elem_offset = Var(f"{name}_elem_offset", index_type)
    elif elem_offset is None or (type(elem_offset) is int and elem_offset == 0):
        elem_offset = const(0, index_type)
    return Buffer(
        pointer(name, dtype, scope) if data is None else data, dtype, extents, strides,
        elem_offset, name, data_alignment if data_alignment > 0 else 64, max(offset_factor, 1),
    )


cpdef tuple strides_of(Buffer buffer, dtype=None):
    """The stride of each axis in elements, in `dtype` if one is given."""
    if buffer.strides:
        return tuple([cast(dtype or stride.dtype, stride) for stride in buffer.strides])
    cdef list strides = []
    stride = const(1, dtype or buffer.elem_offset.dtype)
    for extent in reversed(buffer.shape):
        strides.append(stride)
        stride = stride * cast(dtype or extent.dtype, extent)
    return tuple(reversed(strides))


cpdef BufferRegion whole(Buffer buffer):
    return BufferRegion(buffer, [Range(extent) for extent in buffer.shape])


def subscript(Buffer buffer, indices):
    """`buffer[indices]`: a BufferLoad, or a BufferRegion where there are slices without a step."""
    indices = tuple(indices) if isinstance(indices, (list, tuple)) else (indices,)
    slices = [index for index in indices if isinstance(index, slice)]
    if not slices:
        return BufferLoad(buffer, indices)
    if len(indices) != len(buffer.shape):
        raise IRValueError(
            f"buffer {buffer.name} has {len(buffer.shape)} axes, but {len(indices)} indices came"
        )
    ranges = [axis_range(index, extent) for index, extent in zip(indices, buffer.shape)]
    if all([index.step is None for index in slices]):
        return BufferRegion(buffer, ranges)
    if len(slices) != 1 or slices[0] is not indices[-1]:
        raise IRTypeError(f"only the last index into {buffer.name} may be a vector")
    return BufferLoad(buffer, (*indices[:-1], lanes_of(ranges[-1], slices[0].step)))


cdef Range axis_range(index, Expr extent):
    if not isinstance(index, slice):
        return Range.from_min_extent(as_expr(index), 1)
    start = 0 if index.start is None else index.start
    cdef Range plain = Range(start, extent if index.stop is None else index.stop)
    from tensorir._core.arith.simplify import simplify  # the arithmetic is built on this layer
    return plain.replace(extent=simplify(plain.extent))


def lanes_of(Range axis, step=1):
    """The index that covers a constant number of elements of `axis`: a Ramp, or a scalar."""
    step = as_expr(step)
    if axis.extent.tag != INT_IMM or not isinstance(step, IntImm) or step.value < 1:
        raise IRValueError("a vector slice needs a constant length and a constant, positive step")
    lanes = -(-axis.extent.value // step.value)
    return axis.min if lanes == 1 else Ramp(axis.min, cast(axis.min.dtype, step), lanes)


cdef list vector_indices(Buffer buffer, begin, DataType dtype):
    begin = begin if isinstance(begin, (list, tuple)) else [begin]
    cdef list indices = [as_expr(index) for index in begin]
    cdef int count = dtype.lanes // buffer.dtype.lanes
    if dtype.element is not buffer.dtype.element or dtype.lanes % buffer.dtype.lanes:
        raise IRTypeError(f"buffer {buffer.name} holds {buffer.dtype}, not {dtype}")
    if indices and count > 1 and indices[-1].dtype.lanes == 1:
        indices[-1] = Ramp(indices[-1], const(1, indices[-1].dtype), count)
    return indices


def vload(Buffer buffer, begin, dtype=None, predicate=None):
    indices = vector_indices(buffer, begin, as_dtype(dtype or buffer.dtype))
    return BufferLoad(buffer, indices, predicate)


def vstore(Buffer buffer, begin, value, predicate=None):
    value = as_expr(value)
    return BufferStore(buffer, value, vector_indices(buffer, begin, value.dtype), predicate)


def access_ptr(Buffer buffer, access_mask, content_lanes=1, offset=0, extent=None):
    """A pointer to the buffer's elements from `offset` on, which says what may be done there."""
    if isinstance(access_mask, str):
        if set(access_mask) - set("rw"):
            raise IRValueError(f"an access mask is made of 'r' and 'w', not {access_mask!r}")
        access_mask = ("r" in access_mask) + 2 * ("w" in access_mask)
    if extent is None:
        extent = strides_of(buffer)[0] * buffer.shape[0] if buffer.shape else 1
        extent = extent - offset
    dtype = buffer.dtype.with_lanes(buffer.dtype.lanes * content_lanes)
    element = Call(dtype, "type_annotation", ())
    start = (buffer.elem_offset + offset) // content_lanes
    return Call(
        "handle", "tvm_access_ptr",
        (element, buffer.data, start, as_expr(extent) // content_lanes, access_mask),
    )
