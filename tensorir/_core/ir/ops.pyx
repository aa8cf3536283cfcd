"""The table of built-in operations that a Call can name."""

from tensorir._core.ir.dtype cimport BOOL, DataType
from tensorir._core.ir.nodes cimport (
    BUFFER_LOAD, HAS_EFFECT, HAS_MATH, IS_DATA, MAY_FAIL, STRING_IMM, Call, Expr,
)

from tensorir._core.errors import RUNTIME_ERRORS, IRTypeError, IRValueError

OPS = {}

# A signature has a letter for each argument, then ">" and one for the result. The capitals of one
# signature stand for one type. A "*" lets any arguments follow.
LETTERS = {
    "T": "any type",
    "F": "a float",
    "I": "an integer",
    "N": "a number",
    "B": "an integer or bool",
    "c": "a bool, scalar or with the result's lanes",
    "i": "a scalar integer",
    "s": "a string",
    "h": "a handle",
    "l": "a buffer element",
    "_": "anything",
}


cdef class Op:
    """A built-in operation."""

    @staticmethod
    def get(name):
        return get_op(name)

    @property
    def is_pure(self):
        return not self.flags & HAS_EFFECT

    def same_as(self, other):
        return self is other

    def __repr__(self):
        return f"Op({self.name})"

    def __reduce__(self):
        return get_op, (self.name,)

    cdef int check(self, Call call) except -1:
        cdef str wanted = self.signature[:-2].rstrip("*")
        cdef Py_ssize_t count = len(call.args)
        if count < len(wanted) or (count > len(wanted) and self.signature[-3:-2] != "*"):
            raise IRTypeError(f"{self.short_name} takes {len(wanted)} arguments, not {count}")
        cdef DataType common = None
        cdef Py_UCS4 letter
        cdef Expr value
        for index in range(len(wanted) + 1):
            letter = (wanted + self.signature[-1])[index]
            value = call.args[index] if index < len(wanted) else call
            if letter.isupper() and common is None:
                common = value.dtype
            if not accepts(letter, value, call.dtype) or (
                letter.isupper() and value.dtype is not common
            ):
                place = f"argument {index + 1}" if value is not call else "the result"
                shared = letter.isupper() and value.dtype is not common
                raise IRTypeError(
                    f"{place} of {self.short_name} must be "
                    f"{common if shared else LETTERS[chr(letter)]}, not {value.dtype}"
                )
        if count:
            check_special(self, call, call.args[0])
        call.flags |= self.flags
        return 0


cdef bint accepts(Py_UCS4 letter, Expr value, DataType result) noexcept:
    cdef DataType dtype = value.dtype
    if letter == "F":
        return dtype.is_float
    if letter == "I":
        return dtype.is_integer
    if letter == "N":
        return dtype.is_integer or dtype.is_float
    if letter == "B":
        return dtype.is_integer or dtype.is_bool
    if letter == "c":
        return dtype is BOOL or (dtype.is_bool and dtype.lanes == result.lanes)
    if letter == "i":
        return dtype.is_integer and dtype.lanes == 1
    if letter == "s":
        return value.tag == STRING_IMM
    if letter == "h":
        return dtype.is_handle
    return letter != "l" or value.tag == BUFFER_LOAD


cdef int check_special(Op op, Call call, Expr first) except -1:
    """The rules that a signature cannot say."""
    if op is REINTERPRET:
        if first.dtype.bits * first.dtype.lanes != call.dtype.bits * call.dtype.lanes:
            raise IRTypeError(f"cannot reinterpret {first.dtype} as {call.dtype}: the sizes differ")
    elif op is CHECKED and call.args[2].value not in RUNTIME_ERRORS:
        raise IRValueError(f"checked can raise {', '.join(RUNTIME_ERRORS)}")
    elif op.signature == "F>c" and call.dtype.lanes != first.dtype.lanes:
        raise IRTypeError(f"{op.short_name} of {first.dtype} cannot give {call.dtype}")
    elif op.short_name == "pow" and call.dtype.is_signed:
        call.flags |= MAY_FAIL  # on a negative exponent
    return 0


cdef Op define(str names, str signature, int flags=0, bint elementwise=True):
    cdef Op op = None
    for name in names.split():
        op = OPS[name] = Op.__new__(Op)
        op.name = "tir." + name
        op.short_name = name
        op.signature = signature
        op.flags = flags
        op.is_elementwise = elementwise
    return op


define("exp exp2 exp10 expm1 log log2 log10 log1p sigmoid erf rsqrt", "F>F", HAS_MATH)
define("sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh", "F>F", HAS_MATH)
define("atan2 hypot nextafter", "FF>F", HAS_MATH)
define("pow", "NN>N", HAS_MATH | IS_DATA)
define("sqrt fabs floor ceil trunc round nearbyint", "F>F")  # both roundings are ties-to-even
define("copysign", "FF>F")
define("fma", "FFF>F")  # fused where the target can
define("isnan", "F>c")
define("popcount clz", "I>I", IS_DATA)
BITWISE_AND = define("bitwise_and", "BB>B")
BITWISE_OR = define("bitwise_or", "BB>B")
BITWISE_XOR = define("bitwise_xor", "BB>B")
BITWISE_NOT = define("bitwise_not", "B>B")
SHIFT_LEFT = define("shift_left", "II>I")
SHIFT_RIGHT = define("shift_right", "II>I")
REINTERPRET = define("reinterpret", "_>_", IS_DATA)
IF_THEN_ELSE_OP = define("if_then_else", "cTT>T")
LIKELY = define("likely", "T>T")
# The argument as if it had been stored and loaded again: integers wrap, and a float product is
# rounded before anything is added to it. Inlining leaves this where a store used to be.
AS_DATA = define("as_data", "T>T", IS_DATA)
# checked(value, condition, error, message) is `value`, and raises unless every lane of
# `condition` holds.
CHECKED = define("checked", "Tcss>T", MAY_FAIL)
UNDEF = define("undef", ">_", IS_DATA)
ASSUME = define("assume", "c>_", HAS_EFFECT, False)
RET = define("ret", "_>_", HAS_EFFECT, False)
ADDRESS_OF = define("address_of", "l>h", 0, False)
# tvm_access_ptr(type_annotation, data, offset, extent, mask), with mask 1 to read and 2 to write
ACCESS_PTR = define("tvm_access_ptr", "_hiii>h", 0, False)
define("type_annotation", ">_", 0, False)
define("call_extern call_llvm_intrin", "s*>_", HAS_EFFECT | IS_DATA, False)
define("call_pure_extern call_llvm_pure_intrin", "s*>_", IS_DATA, False)
define("tvm_storage_sync", "s>_", HAS_EFFECT, False)


cpdef Op get_op(object name):
    """The operation called "exp" or "tir.exp"."""
    if isinstance(name, Op) and (<Op>name).name is not None:
        return <Op>name
    found = OPS.get(name.removeprefix("tir.")) if isinstance(name, str) else None
    if found is None:
        raise IRValueError(f"there is no built-in operation {name!r}")
    return <Op>found
