"""Gives a kernel each array in the layout that its buffer declares, copying only if it must."""

from libc.stdint cimport INT64_MAX
from libc.string cimport memcpy

from tensorir._core.runtime.memory cimport allocate, are_distinct
from tensorir._core.runtime.sizes cimport KNOWN, UNKNOWN

import numpy

from tensorir._core.errors import IRValueError

cnp.import_array()


cdef cnp.ndarray laid_out(
    Parameter parameter, cnp.ndarray array, bint must_copy, Sizes sizes, Values values
):
    """`array`, or a stand-in for it. Binds the variables in the buffer's strides."""
    must_copy = must_copy or not cnp.PyArray_ISNOTSWAPPED(array)
    cdef tuple places = parameter.strides
    cdef cnp.ndarray stand_in
    if not places:
        if not must_copy and cnp.PyArray_IS_C_CONTIGUOUS(array):
            return array
        stand_in = allocate(list((<object>array).shape), parameter.element, False)
    else:
        if not must_copy and adopt_strides(array, places, sizes, values):
            return array
        stand_in = allocate_strided(parameter, (<object>array).shape, sizes, values)
    if not parameter.starts_blank:
        cnp.PyArray_CopyInto(stand_in, array)
    return stand_in


cdef bint adopt_strides(array, places, Sizes sizes, Values values) except -1:
    """Binds the strides to the array's own. If they cannot be those, it binds nothing."""
    cdef bytes states_before = values.states[:sizes.count]
    cdef int place
    cdef bint fits = True
    for place, extent, step in zip(places, array.shape, array.strides):
        if extent > 1:  # otherwise the stride is never used, and arrays carry any
            stride, rest = divmod(step, array.itemsize)
            if values.states[place] == UNKNOWN and stride >= 0:
                sizes.solve(values, place, stride)
            fits &= not rest and values.states[place] == KNOWN and values.numbers[place] == stride
    if fits and choose_strides(array.shape, places, sizes, values):
        return True
    memcpy(values.states, <char*>states_before, sizes.count)
    return False


cdef bint choose_strides(shape, places, Sizes sizes, Values values) except -1:
    """Makes each stride that is still free step over all the others. Says if all are known."""
    cdef int place, other
    for place in reversed(places):
        if values.states[place] == UNKNOWN:
            reach = 1
            for other, extent in zip(places, shape):
                if values.states[other] == KNOWN:
                    reach = max(reach, abs(<object>values.numbers[other]) * extent)
            sizes.solve(values, place, min(reach, INT64_MAX))
    return all([values.states[place] == KNOWN for place in places])


cdef cnp.ndarray allocate_strided(Parameter parameter, shape, Sizes sizes, Values values):
    places = parameter.strides
    if not choose_strides(shape, places, sizes, values):
        raise parameter.error(IRValueError, "needs strides that its buffer's variables cannot give")
    strides = [values.numbers[<int>place] for place in places]
    if 0 in shape:
        return allocate(list(shape), parameter.element, False)
    if min(strides) < 0 or not are_distinct(shape, strides, 1):
        raise parameter.error(
            IRValueError,
            f"must itself have the strides {tuple(strides)} (in elements) and overlap no output: "
            f"an array of shape {shape} cannot be copied into that layout",
        )
    length = 1 + sum([stride * (extent - 1) for stride, extent in zip(strides, shape)])
    memory = allocate([min(length, INT64_MAX)], parameter.element, False)
    steps = [stride * memory.itemsize * (extent > 1) for stride, extent in zip(strides, shape)]
    return numpy.ndarray(shape, memory.dtype, memory.view(numpy.uint8), strides=steps)
