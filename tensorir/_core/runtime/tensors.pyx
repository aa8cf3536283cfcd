"""Other libraries' tensors, seen as NumPy arrays through DLPack, without a copy."""

cimport cython
cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_SetName
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from tensorir._core.ir.dtype cimport as_dtype

import sys

import numpy

from tensorir._core.errors import IRTypeError, IRValueError

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type, cnp.dtype, int, cnp.npy_intp*, cnp.npy_intp*, void*, int, void*
    )

# The structures of DLPack 1.x.
cdef struct DLTensor:
    char* data
    int32_t device_type, device_id, ndim
    uint8_t code, bits
    uint16_t lanes
    int64_t* shape
    int64_t* strides
    uint64_t byte_offset

cdef struct Unversioned:
    DLTensor tensor
    void* context
    void (*deleter)(Unversioned*) noexcept

cdef struct Versioned:
    uint32_t major, minor
    void* context
    void (*deleter)(Versioned*) noexcept
    uint64_t flags
    DLTensor tensor

cdef struct ExchangeAPI:
    uint32_t major, minor
    void* previous
    void* allocate
    int (*export)(object, Versioned**) except -1

cdef enum:
    MAX_AXES = 64
    READ_ONLY = 1
    IS_A_COPY = 2
    BFLOAT16 = 4 << 8 | 16

cdef tuple HOST_MEMORY = (1, 3, 11)  # the CPU's own, and pinned by CUDA or ROCm
cdef dict DEVICE_NAMES = {2: "cuda", 4: "opencl", 7: "vulkan", 8: "metal", 10: "rocm"}
cdef dict DTYPES = {  # by type code << 8 | bits
    code << 8 | 8 * numpy.dtype(kind).itemsize: numpy.dtype(kind)
    for code, kinds in {
        0: ("i1", "i2", "i4", "i8"),
        1: ("u1", "u2", "u4", "u8"),
        2: ("f2", "f4", "f8"),
        5: ("c8", "c16"),
        6: ("?",),
    }.items()
    for kind in kinds
}


@cython.final
cdef class Loan:
    """Keeps a tensor's memory alive."""

    cdef Versioned* versioned
    cdef Unversioned* unversioned

    def __dealloc__(self):
        if self.versioned and self.versioned.deleter:
            self.versioned.deleter(self.versioned)
        if self.unversioned and self.unversioned.deleter:
            self.unversioned.deleter(self.unversioned)


cdef bint is_instance(value, str module, str name) except -1:
    """Imports nothing: a library that is not loaded has no instances."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


cpdef bint is_torch(value) except -1:
    return is_instance(value, "torch", "Tensor")


def as_array(value, bint is_output):
    """A view of `value`. An error's message is meant to follow the name of a parameter."""
    cdef bint is_writable = True
    if is_torch(value):
        value = plain_torch(value, is_output)
    elif not hasattr(type(value), "__dlpack__"):
        raise IRTypeError(f"must be a NumPy array or a DLPack tensor, not {type(value).__name__}")
    elif is_instance(value, "jax", "Array"):
        is_writable = False  # immutable, though its capsule may not say so

    cdef Loan loan
    try:
        loan = borrow(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise IRValueError(f"must be a dense tensor in the CPU's memory: {reason}") from error
    if loan.unversioned:
        return view(&loan.unversioned.tensor, loan, is_writable)
    if loan.versioned.major != 1:
        raise IRValueError(f"must come as DLPack 1, not {loan.versioned.major}")
    is_writable = is_writable and not loan.versioned.flags & (READ_ONLY | IS_A_COPY)
    return view(&loan.versioned.tensor, loan, is_writable)


cdef object plain_torch(tensor, bint is_output):
    """Makes the checks that torch's quick export leaves out."""
    torch = sys.modules["torch"]
    if tensor.requires_grad:
        if torch.is_grad_enabled():
            raise IRValueError(
                "requires a gradient, which a kernel does not record: "
                "detach it, or call under torch.no_grad()"
            )
        tensor = tensor.detach()
    if tensor.is_neg():  # its memory holds the values before negation
        if is_output:
            raise IRValueError("is written, so it cannot be a negated view: call resolve_neg()")
        return tensor.resolve_neg()
    if is_output:  # so that autograd notices if it has saved the old values
        torch.autograd.graph.increment_version(tensor)
    return tensor


cdef Loan borrow(value):
    cdef Loan loan = Loan.__new__(Loan)
    cdef ExchangeAPI* exchange
    capsule = getattr(type(value), "__dlpack_c_exchange_api__", None)
    if PyCapsule_IsValid(capsule, "dlpack_exchange_api"):
        exchange = <ExchangeAPI*>PyCapsule_GetPointer(capsule, "dlpack_exchange_api")
        if exchange.major == 1:
            exchange.export(value, &loan.versioned)
            return loan
    try:
        capsule = value.__dlpack__(max_version=(1, 0))
    except TypeError:  # it is older than that keyword
        capsule = value.__dlpack__()
    if PyCapsule_IsValid(capsule, "dltensor_versioned"):
        loan.versioned = <Versioned*>PyCapsule_GetPointer(capsule, "dltensor_versioned")
        PyCapsule_SetName(capsule, "used_dltensor_versioned")
    else:
        loan.unversioned = <Unversioned*>PyCapsule_GetPointer(capsule, "dltensor")
        PyCapsule_SetName(capsule, "used_dltensor")
    return loan


cdef cnp.ndarray view(DLTensor* tensor, Loan loan, bint is_writable):
    if tensor.device_type not in HOST_MEMORY:
        device = DEVICE_NAMES.get(tensor.device_type, f"DLPack device {tensor.device_type}")
        raise IRValueError(f"must be on the CPU, not on {device}")
    cdef int kind = tensor.code << 8 | tensor.bits
    cdef cnp.dtype dtype = as_dtype("bfloat16").numpy if kind == BFLOAT16 else DTYPES.get(kind)
    if dtype is None or tensor.lanes != 1 or tensor.ndim > MAX_AXES:
        raise IRTypeError(
            f"has a type that kernels lack: {tensor.ndim} axes of DLPack code {tensor.code}, "
            f"{tensor.bits} bits and {tensor.lanes} lanes"
        )
    cdef cnp.npy_intp[MAX_AXES] shape, strides
    cdef bint is_empty = False
    for axis in range(tensor.ndim):
        shape[axis] = tensor.shape[axis]
        strides[axis] = tensor.strides[axis] * (tensor.bits // 8) if tensor.strides else 0
        is_empty |= shape[axis] == 0
    if is_empty:
        return numpy.empty([shape[axis] for axis in range(tensor.ndim)], dtype)
    if not tensor.data:
        raise IRValueError("must hold data, but has no memory behind it")
    Py_INCREF(dtype)  # NumPy takes this reference
    cdef cnp.ndarray array = PyArray_NewFromDescr(
        numpy.ndarray, dtype, tensor.ndim, shape, &strides[0] if tensor.strides else NULL,
        tensor.data + tensor.byte_offset, cnp.NPY_ARRAY_WRITEABLE if is_writable else 0, NULL,
    )
    cnp.set_array_base(array, loan)
    return array
