"""One parameter of a kernel: what it accepts, taken by itself."""

cimport cython
from cpython.number cimport PyIndex_Check, PyNumber_Index
from libc.string cimport memcpy

from tensorir._core.ir.dtype cimport FLOAT32, FLOAT64, UINT64, as_dtype
from tensorir._core.runtime.memory cimport are_distinct

import numpy

from tensorir._core.errors import IRTypeError, IRValueError, TensorIRError
from tensorir._core.runtime import tensors
from tensorir._core.runtime.signature import Array

cnp.import_array()


@cython.final
cdef class Parameter:
    def __cinit__(self, signature, Py_ssize_t position):
        self.entry = entry = signature.parameters[position]
        self.title = f"argument {position + 1} ({entry.name}) of {signature.name}"
        self.dtype = as_dtype(entry.dtype)
        self.element = self.dtype.numpy
        self.is_array = isinstance(entry, Array)
        if self.is_array:
            self.is_written = entry.is_written
            self.is_optional = entry.is_written and not entry.needs_input
            self.starts_blank = self.is_optional and entry.is_fully_written
            self.strides = tuple(entry.strides)
            self.ndim = len(entry.shape)
            self.shape = [*entry.shape, *[0] * (MAX_AXES - self.ndim)]

    cdef object error(self, type kind, str complaint):
        return kind(f"{self.title} {complaint}")

    cdef int64_t scalar_bits(self, value) except? -1:
        """The slot's content: an integer's value, or a float's bytes."""
        cdef DataType dtype = self.dtype
        cdef int64_t bits = 0
        cdef double number = 0
        cdef float single
        cdef cnp.ndarray narrow
        try:
            if dtype.is_float:
                if cnp.PyArray_IsAnyScalar(value) and isinstance(value, numpy.complexfloating):
                    raise TypeError
                number = value
            elif not PyIndex_Check(value) and isinstance(value, numpy.bool_):
                value = int(value)
            else:
                value = PyNumber_Index(value)
        except (TypeError, OverflowError):
            complaint = f"must be a {dtype} scalar, not {type(value).__name__}"
            raise self.error(IRTypeError, complaint) from None

        if dtype is FLOAT64:
            memcpy(&bits, &number, sizeof(number))
        elif dtype is FLOAT32:
            single = <float>number
            memcpy(&bits, &single, sizeof(single))
        elif dtype.is_float:
            narrow = numpy.array(dtype.round(number), self.element)
            memcpy(&bits, narrow.data, 2)
        elif not (UINT64 if dtype.is_handle else dtype).fits(value):
            raise self.error(IRValueError, f"must fit {dtype}, and {value} does not")
        elif value < 0 and self.entry.is_size:
            raise self.error(IRValueError, f"is a size, so it cannot be {value}")
        else:
            bits = value if value < 0 else <int64_t><unsigned long long>value
        return bits

    cdef cnp.ndarray as_array(self, value):
        """A view of `value`, which has the right element type, in either byte order."""
        cdef cnp.ndarray array
        if cnp.PyArray_Check(value):
            array = value if cnp.PyArray_CheckExact(value) else numpy.asarray(value)
        elif isinstance(value, numpy.generic):
            array = numpy.asarray(value)
            cnp.PyArray_CLEARFLAGS(array, cnp.NPY_ARRAY_WRITEABLE)
        else:
            try:
                array = tensors.as_array(value, self.is_written)
            except TensorIRError as error:
                raise self.error(type(error), str(error)) from error.__cause__
        if array.descr is not self.element and array.descr.newbyteorder("=") != self.element:
            raise self.error(IRTypeError, f"must have dtype {self.dtype}, not {array.descr}")
        if self.is_written and not cnp.PyArray_ISWRITEABLE(array):
            raise self.error(IRValueError, "is written, so it must be writable, not read-only")
        if self.is_written and not cnp.PyArray_IS_C_CONTIGUOUS(array) and overlaps_itself(array):
            raise self.error(IRValueError, "is written, so its elements must not share memory")
        return array


cdef bint overlaps_itself(array) except -1:
    if are_distinct(array.shape, array.strides, array.itemsize):
        return False
    if any([extent > 1 and not stride for extent, stride in zip(array.shape, array.strides)]):
        return True
    # Axes that interleave come only from as_strided and the like, so this may be slow.
    grid = numpy.indices(array.shape, sparse=True)
    starts = numpy.sort(sum([index * step for index, step in zip(grid, array.strides)]), axis=None)
    return numpy.diff(starts).min() < array.itemsize


cdef object scalar_from_bits(DataType dtype, int64_t bits):
    """A result as a Python number."""
    if dtype.is_float:
        return float(numpy.frombuffer((<char*>&bits)[:dtype.bits // 8], dtype.numpy)[0])
    if dtype.is_bool:
        return bool(bits & 1)
    if dtype.is_signed or dtype.bits < 64:
        return dtype.wrap(bits)
    return <unsigned long long>bits
