"""What a function's parameters define besides themselves."""

from tensorir._core.ir.nodes cimport VAR, Buffer, Expr, PrimFunc


cpdef list shape_variables(PrimFunc func):
    """The variables, other than parameters, that a call binds from its arrays.

    They stand bare in the shape, strides or offset of a parameter, and come in order of first use.
    """
    cdef set seen = set(func.params)
    cdef list found = []
    cdef Buffer buffer
    cdef Expr size
    for buffer in func.param_buffers:
        if buffer is None:
            continue
        for size in (*buffer.shape, *buffer.strides, buffer.elem_offset):
            if size.tag == VAR and size not in seen:
                seen.add(size)
                found.append(size)
    return found


cpdef set call_variables(PrimFunc func):
    """All the variables whose values a call fixes."""
    return {*func.params, *shape_variables(func)}
