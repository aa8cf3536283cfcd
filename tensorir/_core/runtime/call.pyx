# cython: boundscheck=False, wraparound=False
"""Calls machine code: checks the arguments against a signature, and fills the slots."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uintptr_t
from libc.string cimport memcpy

from tensorir._core.ir.dtype cimport DataType, as_dtype
from tensorir._core.runtime.execute cimport Entry, run_interruptibly, take_interruption
from tensorir._core.runtime.layout cimport laid_out
from tensorir._core.runtime.memory cimport allocate, do_overlap, may_overlap
from tensorir._core.runtime.parameters cimport Parameter, scalar_from_bits
from tensorir._core.runtime.sizes cimport KNOWN, UNKNOWN, Sizes, Values

import sys

from tensorir._core.errors import (
    RUNTIME_ERRORS, AllocationError, IRTypeError, IRValueError, UnsupportedError,
)
from tensorir._core.runtime.tensors import is_torch

cnp.import_array()

cdef extern from "<alloca.h>":
    void* alloca(size_t)

# Below this many loop iterations, the GIL is kept: giving it up costs as much as the rest of a
# call, and in a busy process getting it back takes milliseconds.
cdef int64_t BRIEF_WORK = 1 << 15


@cython.final
@cython.no_gc
cdef class Pin:
    """Hides a reference from the collector, which would finalize it before its last user."""

    cdef object owner

    def __cinit__(self, owner):
        self.owner = owner


cdef class Function:
    """A compiled function that takes arrays and numbers."""

    cdef readonly object signature
    cdef Entry entry
    cdef Pin code
    cdef object refusal, failures
    cdef Sizes sizes
    cdef tuple parameters
    cdef Py_ssize_t required  # the arguments that cannot be left out
    cdef bint is_row_major  # every buffer, with no offset
    cdef int work
    cdef DataType result

    def __init__(self, signature, failures, uintptr_t address=0, owner=None, refusal=None):
        """The code at `address` lives as long as `owner`. With none, calls raise the `refusal`."""
        self.signature, self.failures, self.refusal = signature, failures, refusal
        self.code = Pin(owner)
        self.sizes = Sizes(signature)
        self.parameters = tuple([Parameter(signature, i) for i in range(len(signature.parameters))])
        self.required, self.is_row_major = 0, True
        cdef Parameter parameter
        for count, parameter in enumerate(self.parameters, 1):
            if not parameter.is_optional:
                self.required = count
            if parameter.is_array:
                self.is_row_major &= not parameter.strides and parameter.entry.offset is None
        self.work = -1 if signature.work is None else signature.work
        self.result = None if signature.result is None else as_dtype(signature.result)
        self.entry = <Entry>address

    def __call__(self, *arguments):
        if not self.entry:
            raise UnsupportedError(self.refusal)
        cdef Py_ssize_t count = self.sizes.count
        cdef Values values
        values.numbers = <int64_t*>alloca(count * (sizeof(int64_t) + 1))
        values.states = <unsigned char*>(values.numbers + count)
        memcpy(values.numbers, self.sizes.initial.numbers, count * sizeof(int64_t))
        memcpy(values.states, self.sizes.initial.states, count)
        if not self.takes_as_they_are(arguments):
            return self.adapt_and_run(arguments, values)
        self.bind(arguments, values)
        return self.run(values)

    cdef bint takes_as_they_are(self, tuple arguments) noexcept:
        """Whether all came, as NumPy arrays that the machine code can work on directly."""
        if len(arguments) != len(self.parameters) or not self.is_row_major:
            return False
        cdef Parameter parameter
        cdef Py_ssize_t index
        for index in range(len(arguments)):
            parameter = <Parameter>self.parameters[index]
            if parameter.is_array and not is_plain(parameter, arguments[index]):
                return False
        for index in range(len(arguments)):
            parameter = <Parameter>self.parameters[index]
            if parameter.is_written and self.meets(index, arguments, False):
                return False
        return True

    cdef bint meets(self, Py_ssize_t index, tuple arrays, bint outputs_only) noexcept:
        """Whether this array may share memory with another."""
        cdef Parameter parameter
        cdef Py_ssize_t other
        for other in range(len(arrays)):
            parameter = <Parameter>self.parameters[other]
            if other != index and (parameter.is_written if outputs_only else parameter.is_array):
                if may_overlap(<cnp.ndarray>arrays[index], <cnp.ndarray>arrays[other]):
                    return True
        return False

    cdef int bind(self, tuple arguments, Values values) except -1:
        """Fills the slots from scalars and NumPy arrays, and checks the arrays' shapes."""
        cdef Parameter parameter
        cdef cnp.ndarray array
        cdef Py_ssize_t index
        cdef int axis, place
        cdef bint is_settled = True
        for index in range(len(arguments)):
            parameter = <Parameter>self.parameters[index]
            if not parameter.is_array:
                values.numbers[index] = parameter.scalar_bits(arguments[index])
                values.states[index] = KNOWN
        for index in range(len(arguments)):
            parameter = <Parameter>self.parameters[index]
            if not parameter.is_array:
                continue
            array = <cnp.ndarray>arguments[index]
            if array.ndim != parameter.ndim:
                raise self.wrong_shape(parameter, array, values)
            values.numbers[index] = <int64_t>array.data
            for axis in range(parameter.ndim):
                place = parameter.shape[axis]
                if values.states[place] == KNOWN:
                    is_settled &= values.numbers[place] == array.shape[axis]
                elif place >= self.sizes.slot_count:
                    is_settled = False
                elif array.shape[axis] <= self.sizes.rules[place].highest:
                    values.numbers[place], values.states[place] = array.shape[axis], KNOWN
                else:
                    name, dtype, _ = self.signature.slot(place)
                    raise parameter.error(
                        IRValueError,
                        f"has an extent of {array.shape[axis]}, too large for {name}, which is "
                        f"{dtype}: make that variable int64",
                    )
        if self.sizes.has_operations:
            self.sizes.evaluate(values)
        return 0 if is_settled else self.settle_shapes(arguments, values)

    cdef int settle_shapes(self, tuple arguments, Values values) except -1:
        """Solves extents such as n + 1 for the variables still unknown, then checks every one."""
        cdef Parameter parameter
        cdef Py_ssize_t index, misfit
        cdef int axis, place
        cdef int64_t extent
        cdef bint has_learnt = True
        while has_learnt:
            has_learnt, misfit = False, -1
            for index in reversed(range(len(arguments))):
                parameter = <Parameter>self.parameters[index]
                for axis in range(parameter.ndim):
                    place = parameter.shape[axis]
                    extent = (<cnp.ndarray>arguments[index]).shape[axis]
                    if values.states[place] == UNKNOWN:
                        has_learnt |= self.sizes.solve(values, place, extent)
                    if values.states[place] != KNOWN or values.numbers[place] != extent:
                        misfit = index
        if misfit >= 0:
            raise self.wrong_shape(self.parameters[misfit], arguments[misfit], values)
        return 0

    cdef object wrong_shape(self, Parameter parameter, array, Values values):
        places = parameter.entry.shape
        expected = formulas = tuple_text([self.signature.formula(place) for place in places])
        advice = ""
        if all([values.states[<int>place] == KNOWN for place in places]):
            numbers = tuple_text([str(values.numbers[<int>place]) for place in places])
            expected = formulas if numbers == formulas else f"{formulas} = {numbers}"
        elif array.ndim == parameter.ndim:
            advice = ": the arguments give its variables no values that fit"
        complaint = f"must have shape {expected}, not {array.shape}{advice}"
        return parameter.error(IRValueError, complaint)

    cdef object run(self, Values values):
        cdef int32_t status
        if (
            self.work >= 0 and values.states[self.work] == KNOWN
            and values.numbers[self.work] < BRIEF_WORK
        ):
            status = self.entry(values.numbers)
        else:
            status = run_interruptibly(self.entry, values.numbers)
        if status < 0:
            raise take_interruption()
        if status > 0:
            kind, message = self.failures[status - 1]
            raise RUNTIME_ERRORS[kind](message)
        if self.result is None:
            return None
        return scalar_from_bits(self.result, values.numbers[self.sizes.slot_count - 1])

    cdef object adapt_and_run(self, tuple arguments, Values values):
        """The general call: any tensors, in any layout, with outputs left out or overlapping."""
        if not self.required <= len(arguments) <= len(self.parameters):
            raise self.wrong_count(len(arguments))
        cdef Parameter parameter
        cdef Py_ssize_t index
        cdef list converted = list(arguments), results = [], stand_ins = []
        cdef bint wants_torch = False
        for index in range(len(arguments)):
            parameter = <Parameter>self.parameters[index]
            if parameter.is_array:
                converted[index] = parameter.as_array(arguments[index])
                if converted[index] is not arguments[index]:
                    wants_torch = wants_torch or is_torch(arguments[index])
        cdef tuple given = tuple(converted)
        self.bind(given, values)
        self.refuse_overlapping_outputs(given)
        for parameter in self.parameters[len(arguments):]:
            results.append(self.new_output(parameter, values, wants_torch))
            converted.append(parameter.as_array(results[len(results) - 1]))

        cdef cnp.ndarray array
        for index in range(len(converted)):
            parameter = <Parameter>self.parameters[index]
            if not parameter.is_array:
                continue
            is_overwritten = not parameter.is_written and self.meets(index, given, True)
            array = laid_out(parameter, converted[index], is_overwritten, self.sizes, values)
            if array is not converted[index]:
                stand_ins.append((parameter, array, converted[index]))
            values.numbers[index] = <int64_t>array.data
        if not self.is_row_major:
            self.apply_offsets(values)

        returned = self.run(values)
        for parameter, array, original in stand_ins:
            if parameter.is_written:
                cnp.PyArray_CopyInto(original, array)
        if self.result is not None:
            results.append(returned)
        return None if not results else results[0] if len(results) == 1 else tuple(results)

    cdef object wrong_count(self, Py_ssize_t count):
        most = len(self.parameters)
        expected = f"{self.required} to {most}" if self.required < most else str(most)
        message = f"{self.signature} takes {expected} arguments, not {count}"
        if count < self.required and (<Parameter>self.parameters[self.required - 1]).is_written:
            name = self.signature.parameters[self.required - 1].name
            message += f": {name} is read before it is written, so it cannot be left out"
        return IRTypeError(message)

    cdef int refuse_overlapping_outputs(self, tuple arrays) except -1:
        cdef Parameter first, second
        cdef Py_ssize_t i, j
        for j in range(len(arrays)):
            second = <Parameter>self.parameters[j]
            for i in range(j if second.is_written else 0):
                first = <Parameter>self.parameters[i]
                if first.is_written and do_overlap(arrays[i], arrays[j]):
                    complaint = f"overlaps {first.entry.name}, and both are written"
                    raise second.error(IRValueError, complaint)
        return 0

    cdef object new_output(self, Parameter parameter, Values values, bint wants_torch):
        cdef list shape = []
        cdef int axis, place
        for axis in range(parameter.ndim):
            place = parameter.shape[axis]
            if values.states[place] != KNOWN or values.numbers[place] < 0:
                outcome = values.numbers[place] if values.states[place] == KNOWN else "no value"
                raise parameter.error(
                    IRValueError,
                    f"cannot be allocated: the other arguments give {outcome} for its extent "
                    f"{self.signature.formula(place)}",
                )
            shape.append(values.numbers[place])
        if not wants_torch:
            return allocate(shape, parameter.element, not parameter.starts_blank)
        torch = sys.modules["torch"]  # whose allocator aligns as ours does
        create = torch.empty if parameter.starts_blank else torch.zeros
        try:
            return create(shape, dtype=getattr(torch, parameter.dtype), device="cpu")
        except RuntimeError as error:
            raise AllocationError(
                f"cannot allocate {parameter.dtype} of shape {tuple(shape)}"
            ) from error

    cdef int apply_offsets(self, Values values) except -1:
        """An array is its buffer's elements, so the buffer's data starts that much earlier."""
        cdef Parameter parameter
        cdef Py_ssize_t index
        cdef int place
        for index, parameter in enumerate(self.parameters):
            if parameter.is_array and parameter.entry.offset is not None:
                place = parameter.entry.offset
                if values.states[place] != KNOWN and not self.sizes.solve(values, place, 0):
                    formula = self.signature.formula(place)
                    raise parameter.error(IRValueError, f"has an offset, {formula}, with no value")
                values.numbers[index] -= values.numbers[place] * parameter.element.itemsize
        return 0


cdef inline bint is_plain(Parameter parameter, value) noexcept:
    cdef int flags = cnp.NPY_ARRAY_C_CONTIGUOUS
    if parameter.is_written:
        flags |= cnp.NPY_ARRAY_WRITEABLE
    return (
        cnp.PyArray_Check(value)
        and cnp.PyArray_DESCR(<cnp.ndarray>value) == <cnp.PyArray_Descr*>parameter.element
        and cnp.PyArray_CHKFLAGS(<cnp.ndarray>value, flags)
    )


cdef str tuple_text(list items):
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"
