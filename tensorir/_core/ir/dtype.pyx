"""Scalar and vector types. There is one object for each, so `is` compares them."""

from libc.limits cimport LLONG_MAX
from libc.math cimport INFINITY, copysign, fabs, frexp, isfinite, ldexp, nearbyint

import numpy

from tensorir._core.errors import IRTypeError, LimitError

MAX_LANES = 4096

cdef dict by_name = {}


cdef class DataType(str):
    """A type, which is also the string that names it. `as_dtype` finds one by name."""

    def __init__(self, *args):
        raise IRTypeError("DataType objects come from as_dtype(name)")

    def __eq__(self, other):
        if isinstance(other, str):
            return self is by_name.get(other) if type(other) is str else self is other
        return NotImplemented

    def __ne__(self, other):
        return not self == other

    def __hash__(self):
        return str.__hash__(self)

    def __reduce__(self):
        return as_dtype, (str(self),)

    @property
    def itemsize(self):
        """Bytes in memory. A bool takes one."""
        return (self.bits + 7) // 8 * self.lanes

    @property
    def numpy(self):
        """The NumPy dtype of one lane."""
        if self.code == CODE_BFLOAT:
            import ml_dtypes  # which can take most of a second
            return numpy.dtype(ml_dtypes.bfloat16)
        return numpy.dtype("uintp" if self.is_handle else str(self.element))

    cpdef DataType with_lanes(self, int lanes):
        if lanes == self.lanes:
            return self
        cdef DataType scalar = self.element
        found = scalar.vectors.get(lanes)
        if found is not None:
            return <DataType>found
        if lanes < 1 or scalar.code == CODE_HANDLE or scalar.code == CODE_VOID:
            raise IRTypeError(f"there is no vector of {lanes} lanes of {scalar}")
        if lanes > MAX_LANES:
            raise LimitError(f"a vector has at most {MAX_LANES} lanes, not {lanes}")
        return define(f"{scalar}x{lanes}", scalar.code, scalar.bits, lanes, scalar)

    cpdef bint holds(self, DataType other):
        """Whether this integer type has every value of the integer or bool type `other`."""
        return self.lowest <= other.lowest and (
            self.bits > other.bits or (self.bits == other.bits and self.code == other.code)
        )

    cpdef bint fits(self, object value):
        """Whether this integer or bool type has the Python int `value`."""
        if self.element is UINT64:
            return 0 <= value <= 0xFFFFFFFFFFFFFFFF
        return self.lowest <= value <= self.highest

    cdef long long wrap(self, long long value) noexcept:
        cdef int spare = 64 - self.bits
        cdef unsigned long long high = <unsigned long long>value << spare
        return <long long>high >> spare if self.is_signed else <long long>(high >> spare)

    cpdef double round(self, double value):
        """The nearest value of this float type, ties to even; infinity when out of range."""
        if self.bits == 64 or not isfinite(value):
            return value
        if self.bits == 32:
            return <float>value
        cdef int exponent
        cdef int digits = 8 if self.code == CODE_BFLOAT else 11
        cdef int max_exponent = 128 if self.code == CODE_BFLOAT else 16
        frexp(value, &exponent)
        cdef int last_place = max(exponent, 3 - max_exponent) - digits
        value = ldexp(nearbyint(ldexp(value, -last_place)), last_place)
        return value if fabs(value) < ldexp(1, max_exponent) else copysign(INFINITY, value)


cdef DataType define(str name, TypeCode code, int bits, int lanes=1, DataType element=None):
    cdef DataType dtype = DataType.__new__(DataType, name)
    dtype.code = code
    dtype.bits = bits
    dtype.lanes = lanes
    dtype.is_signed = code == CODE_INT
    dtype.is_integer = code == CODE_INT or code == CODE_UINT
    dtype.is_bool = code == CODE_BOOL
    dtype.is_float = code == CODE_FLOAT or code == CODE_BFLOAT
    dtype.is_handle = code == CODE_HANDLE
    if dtype.is_integer or dtype.is_bool:
        dtype.highest = LLONG_MAX >> max(0, 63 - bits + dtype.is_signed)
        dtype.lowest = -dtype.highest - 1 if dtype.is_signed else 0
    if element is None:
        element = dtype
        dtype.vectors = {}
    dtype.element = element
    element.vectors[lanes] = by_name[name] = dtype
    return dtype


BOOL = define("bool", CODE_BOOL, 1)
for width in (8, 16, 32, 64):
    define(f"int{width}", CODE_INT, width)
    define(f"uint{width}", CODE_UINT, width)
for width in (16, 32, 64):
    define(f"float{width}", CODE_FLOAT, width)
define("bfloat16", CODE_BFLOAT, 16)
HANDLE = define("handle", CODE_HANDLE, 64)
VOID = define("void", CODE_VOID, 0)
INT8, INT32, INT64, UINT64 = [by_name[name] for name in ("int8", "int32", "int64", "uint64")]
FLOAT32, FLOAT64 = by_name["float32"], by_name["float64"]
by_name.update({"uint1": BOOL, "int": INT32, "float": FLOAT32, "": VOID})


cpdef DataType as_dtype(object name):
    """The type with this name. NumPy's dtypes and scalar types name one too."""
    if type(name) is DataType and (<DataType>name).lanes:
        return <DataType>name
    if isinstance(name, numpy.dtype) or (
        isinstance(name, type) and issubclass(name, numpy.generic)
    ):
        name = numpy.dtype(name).name
    if isinstance(name, str):
        found = by_name.get(name)
        if found is not None:
            return <DataType>found
        scalar, _, lanes = name.rpartition("x")
        if scalar in by_name and "x" not in scalar and lanes.isdecimal() and len(lanes) < 9:
            return (<DataType>by_name[scalar]).with_lanes(int(lanes))
    raise IRTypeError(
        f"{name!r} is not a type: use bool, int8 to int64, uint8 to uint64, float16, bfloat16, "
        "float32, float64, handle, or a vector such as 'float32x16'"
    )
