"""What Python's operators and the `tir` functions build: casts inserted, constants folded.

Folding never hides an overflow, since only the place of an expression says whether it wraps.
"""

from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.math cimport isnan

from tensorir._core.ir.build cimport (
    FALSE, TRUE, binary, broadcast, call, cast_node, float_imm, int_imm, not_node, select,
)
from tensorir._core.ir.dtype cimport BOOL, FLOAT32, INT8, INT64, UINT64, as_dtype
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport *

import math

import numpy

from tensorir._core.errors import DivisionByZeroError, IRTypeError, IRValueError
from tensorir._core.ir.kinds import as_node

cdef extern from *:
    bint add_overflows "__builtin_add_overflow"(long long, long long, long long*) nogil
    bint sub_overflows "__builtin_sub_overflow"(long long, long long, long long*) nogil
    bint mul_overflows "__builtin_mul_overflow"(long long, long long, long long*) nogil


cpdef bint is_operand(object value):
    if isinstance(value, (int, float, Operand)):
        return True
    return isinstance(value, numpy.generic) or (
        hasattr(value, "asobject") and not getattr(value, "takes_operators", False)
    )


cpdef Expr as_expr(object value):
    """A Python int is int32 if it fits, else int64; a Python float is float32."""
    if isinstance(value, Expr):
        return <Expr>value
    converted = as_node(value)
    if not isinstance(converted, Expr):
        raise IRTypeError(f"expected an expression or a number, not {type(value).__name__}")
    return <Expr>converted


cpdef Expr const(object value, object dtype=None):
    """The constant `value`, in every lane of `dtype`."""
    if dtype is None:
        return as_expr(value)
    cdef DataType wanted = as_dtype(dtype)
    if isinstance(value, (IntImm, FloatImm)):
        value = value.value
    if wanted.is_float:
        return broadcast(FloatImm(wanted.element, value), wanted.lanes)
    if isinstance(value, (float, numpy.floating)):
        if not math.isfinite(value) or value != int(value):
            raise IRValueError(f"{value} is not a value of {wanted}")
        value = int(value)
    return broadcast(IntImm(wanted.element, value), wanted.lanes)


# ---- Casts


cdef Expr cast_constant(DataType dtype, Expr value):
    """None where the answer depends on whether the place is an index or data."""
    number = value.value
    if dtype.is_bool:
        return TRUE if number != 0 else FALSE
    if dtype.is_float:
        exact = value.tag == FLOAT_IMM or dtype.bits == 64 or abs(number) <= 1 << 53
        return float_imm(dtype, number) if exact else None  # or it would be rounded twice
    if not dtype.is_integer:
        return None
    if value.tag == FLOAT_IMM:
        highest = (1 << <object>(dtype.bits - dtype.is_signed)) - 1
        number = 0 if isnan(number) else int(min(max(number, dtype.lowest), highest))
    return IntImm(dtype, number) if dtype.fits(number) else None


cpdef Expr cast(object dtype, object value):
    """`value` as `dtype`. A scalar is broadcast to a vector type."""
    cdef DataType wanted = as_dtype(dtype)
    if type(value) is float:
        value = FloatImm("float64", value)
    elif type(value) is int and (wanted.is_float or wanted.fits(value)):
        return const(value, wanted)
    cdef Expr folded, source = as_expr(value)
    if source.dtype is wanted:
        return source
    if source.tag == BROADCAST and source.dtype.lanes == wanted.lanes:
        source = (<Broadcast>source).value
    if source.dtype.lanes == 1 and wanted.lanes > 1:
        return broadcast(cast(wanted.element, source), wanted.lanes)
    if source.tag == INT_IMM or source.tag == FLOAT_IMM:
        folded = cast_constant(wanted, source)
        if folded is not None:
            return folded
    return cast_node(wanted, source)


cpdef DataType common_type(DataType a, DataType b):
    """The type in which an operator meets operands of these two."""
    if a is b:
        return a
    if a.lanes != b.lanes and a.lanes != 1 and b.lanes != 1:
        raise IRTypeError(f"cannot combine {a} and {b}: their lanes differ")
    cdef DataType x = a.element, y = b.element, common
    if not (x.is_float or x.is_integer or x.is_bool) or not (
        y.is_float or y.is_integer or y.is_bool
    ):
        raise IRTypeError(f"cannot combine {a} and {b}")
    if x.is_float and y.is_float:
        common = x if x is y or x.bits > y.bits else y if y.bits > x.bits else FLOAT32
    elif x.is_float or y.is_float:
        common = x if x.is_float else y
    elif x.holds(y) or y.holds(x):
        common = x if x.holds(y) else y
    elif x is UINT64 or y is UINT64:
        raise IRTypeError(f"no integer type holds both {a} and {b}: cast one of them")
    else:
        common = as_dtype(f"int{2 * (y.bits if x.is_signed else x.bits)}")
    return common.with_lanes(max(a.lanes, b.lanes))


cdef list recent_integers = [None] * 256  # literals recur, and finding one beats interning it


cdef inline Expr small_integer(DataType dtype, long long number):
    cdef Py_ssize_t place = (number + dtype.bits * 3) & 255
    cdef IntImm found = <IntImm>recent_integers[place]
    if found is None or found.number != number or found.dtype is not dtype:
        found = recent_integers[place] = int_imm(dtype, number)
    return found


cdef Expr literal_beside(object number, Expr other):
    """A Python number, in the type that it takes from the other operand."""
    cdef DataType dtype = other.dtype.element
    if dtype.is_float:
        return float_imm(dtype, number) if type(number) is float else FloatImm(dtype, number)
    if type(number) is float or not dtype.is_integer:
        return as_expr(number)
    cdef int overflow
    cdef long long small = PyLong_AsLongLongAndOverflow(number, &overflow)
    if not overflow and dtype.lowest <= small <= dtype.highest:
        return small_integer(dtype, small)
    if dtype.fits(number):
        return IntImm(dtype, number)
    if other.flags & IS_DATA:
        raise IRValueError(f"{number} does not fit in {dtype}: cast the other operand first")
    return as_expr(number)


cpdef tuple unify(object a, object b):
    """Both operands as expressions of one type."""
    cdef bint a_is_literal = type(a) is int or type(a) is float
    cdef bint b_is_literal = type(b) is int or type(b) is float
    cdef Expr x, y
    if b_is_literal and not (a_is_literal and type(b) is float):
        x = as_expr(a)
        y = as_expr(b) if a_is_literal and type(a) is int else literal_beside(b, x)
    else:
        y = as_expr(b)
        x = literal_beside(a, y) if a_is_literal else as_expr(a)
    if x.dtype is y.dtype:
        return x, y
    cdef DataType dtype = common_type(x.dtype, y.dtype)
    return cast(dtype, x), cast(dtype, y)


# ---- Binary operators


cdef bint holds_for(int tag, object a, object b) except -1:
    if tag == EQUAL or tag == NOT_EQUAL:
        return (a == b) == (tag == EQUAL)
    if tag == LESS or tag == GREATER:
        return a < b if tag == LESS else a > b
    return a <= b if tag == LESS_EQUAL else a >= b


cdef Expr fold_integers(int tag, IntImm a, IntImm b):
    cdef long long x = a.number, y = b.number, result
    if tag >= EQUAL:
        return TRUE if holds_for(tag, a.value, b.value) else FALSE
    if a.dtype is UINT64 and (x < 0 or y < 0):
        return None
    if tag == MIN or tag == MAX:
        return a if (x < y) == (tag == MIN) else b
    if tag == ADD or tag == SUB or tag == MUL:
        if (
            add_overflows(x, y, &result) if tag == ADD
            else sub_overflows(x, y, &result) if tag == SUB
            else mul_overflows(x, y, &result)
        ):
            return None
    elif y == 0 or (y == -1 and x == INT64.lowest):
        return None
    else:
        result = x // y
        if (tag == DIV or tag == MOD) and result < 0 and x % y != 0:
            result += 1
        if tag == MOD or tag == FLOOR_MOD:
            result = x - result * y
    return int_imm(a.dtype, result) if a.dtype.lowest <= result <= a.dtype.highest else None


cdef Expr fold_floats(int tag, FloatImm a, FloatImm b):
    cdef double x = a.value, y = b.value
    if tag >= EQUAL:
        return TRUE if holds_for(tag, x, y) else FALSE
    if tag == ADD or tag == SUB:
        return float_imm(a.dtype, x + y if tag == ADD else x - y)
    if tag == MUL or (tag == DIV and y != 0):
        return float_imm(a.dtype, x * y if tag == MUL else x / y)
    if (tag == MIN or tag == MAX) and (x < y or x > y):
        return a if (x < y) == (tag == MIN) else b
    return None


cdef Expr fold(int tag, Expr a, Expr b):
    """The operation on two operands of one type, less what their constants decide."""
    cdef Expr folded = None
    if (a.tag > FLOAT_IMM or a.tag == VAR) and (b.tag > FLOAT_IMM or b.tag == VAR):
        return binary(tag, a, b)
    if a.dtype is not b.dtype:
        return binary(tag, a, b)  # which says what is wrong
    if tag == AND or tag == OR:
        if a is (TRUE if tag == AND else FALSE):
            folded = b
        elif b is (TRUE if tag == AND else FALSE) or (a.tag == INT_IMM and a.dtype is BOOL):
            folded = a
        elif b.dtype is BOOL and not a.flags & HAS_EFFECT:
            folded = b
    elif a.tag == INT_IMM and b.tag == INT_IMM:
        folded = fold_integers(tag, <IntImm>a, <IntImm>b)
    elif a.tag == FLOAT_IMM and b.tag == FLOAT_IMM:
        folded = fold_floats(tag, <FloatImm>a, <FloatImm>b)
    elif a.dtype.is_integer:
        if is_int(b, 0 if tag <= SUB else 1) and (tag <= DIV or tag == FLOOR_DIV):
            folded = a
        elif (tag == ADD and is_int(a, 0)) or (tag == MUL and is_int(a, 1)):
            folded = b
        elif not (a.flags | b.flags) & (IS_DATA | HAS_EFFECT):
            if (tag == MUL and (is_int(a, 0) or is_int(b, 0))) or (
                (tag == MOD or tag == FLOOR_MOD) and is_int(b, 1)
            ):
                folded = int_imm(a.dtype, 0)
    return binary(tag, a, b) if folded is None else folded


cdef Expr operate(int tag, object a, object b):
    cdef Expr x, y
    if isinstance(a, Expr) and (type(b) is int or type(b) is float):
        b = literal_beside(b, <Expr>a)
    elif isinstance(b, Expr) and (type(a) is int or type(a) is float):
        a = literal_beside(a, <Expr>b)
    if isinstance(a, Expr) and isinstance(b, Expr) and (<Expr>a).dtype is (<Expr>b).dtype:
        x, y = <Expr>a, <Expr>b
    else:
        x, y = unify(a, b)
    if x.dtype.is_bool and tag <= MAX:  # as in NumPy
        if tag == SUB:
            raise IRTypeError("bool cannot be subtracted: use ^, or cast to an integer first")
        if not DIV <= tag <= FLOOR_MOD:
            return fold(OR if tag == ADD or tag == MAX else AND, x, y)
        x, y = cast(INT8.with_lanes(x.dtype.lanes), x), cast(INT8.with_lanes(x.dtype.lanes), y)
    if DIV <= tag <= FLOOR_MOD and is_int(y, 0):
        raise DivisionByZeroError("integer division by the constant zero")
    return fold(tag, x, y)


cdef object python_operator(int tag, object a, object b):
    if not (isinstance(a, Expr) or is_operand(a)) or not (isinstance(b, Expr) or is_operand(b)):
        return NotImplemented
    if tag == DIV:
        a, b = unify(a, b)
        if not (<Expr>a).dtype.is_float:
            raise IRTypeError(
                f"/ is ambiguous on {a.dtype}: use // or truncdiv, or cast to a float first"
            )
    elif (tag == EQUAL or tag == NOT_EQUAL) and isinstance(a, Expr) and isinstance(b, Expr):
        if (<Expr>a).dtype.is_handle != (<Expr>b).dtype.is_handle:
            return NotImplemented  # so that `in` works on a function's parameters
    return operate(tag, a, b)


set_binary_operator(python_operator)


def truncdiv(a, b):
    """Division that rounds integers towards zero."""
    return operate(DIV, a, b)


def truncmod(a, b):
    return operate(MOD, a, b)


def floordiv(a, b):
    return operate(FLOOR_DIV, a, b)


def floormod(a, b):
    return operate(FLOOR_MOD, a, b)


def ceildiv(a, b):
    return operate(FLOOR_DIV, operate(ADD, a, b - 1), b)


def minimum(a, b):
    return operate(MIN, a, b)


def maximum(a, b):
    return operate(MAX, a, b)


def logical_and(a, b):
    return operate(AND, a, b)


def logical_or(a, b):
    return operate(OR, a, b)


cpdef Expr logical_not(object a):
    cdef Expr value = as_expr(a)
    if value is TRUE or value is FALSE:
        return FALSE if value is TRUE else TRUE
    return (<Not>value).a if value.tag == NOT else not_node(value)


# ---- Operators that are calls


cdef Expr bitwise(Op op, object a, object b):
    cdef Expr x, y
    x, y = unify(a, b)
    if x.dtype.is_bool:
        if op is BITWISE_AND or op is BITWISE_OR or op is BITWISE_XOR:
            return fold(AND if op is BITWISE_AND else OR if op is BITWISE_OR else NOT_EQUAL, x, y)
        x, y = cast(INT8.with_lanes(x.dtype.lanes), x), cast(INT8.with_lanes(x.dtype.lanes), y)
    return call(x.dtype, op, (x, y))


def bitwise_and(a, b):
    return bitwise(BITWISE_AND, a, b)


def bitwise_or(a, b):
    return bitwise(BITWISE_OR, a, b)


def bitwise_xor(a, b):
    return bitwise(BITWISE_XOR, a, b)


def shift_left(a, b):
    return bitwise(SHIFT_LEFT, a, b)


def shift_right(a, b):
    return bitwise(SHIFT_RIGHT, a, b)


def bitwise_not(a):
    cdef Expr value = as_expr(a)
    return logical_not(value) if value.dtype.is_bool else call(value.dtype, BITWISE_NOT, (value,))


def negative(a):
    cdef Expr value = as_expr(a)
    return operate(MUL, value, -1) if value.dtype.is_float else operate(
        SUB, const(0, value.dtype), value
    )


def absolute(a):
    cdef Expr value = as_expr(a)
    if value.dtype.is_float:
        return call(value.dtype, get_op("fabs"), (value,))
    return operate(MAX, value, negative(value)) if value.dtype.is_signed else value


def power(a, b):
    """a ** b. Squares and the like are products, as they are in NumPy."""
    cdef Expr x, y
    x, y = unify(a, b)
    if x.dtype.is_bool:
        x, y = cast(INT8.with_lanes(x.dtype.lanes), x), cast(INT8.with_lanes(x.dtype.lanes), y)
    if y.tag == INT_IMM and y.value < 0:
        raise IRValueError("an integer cannot be raised to a negative power: cast to a float first")
    if (y.tag == INT_IMM or y.tag == FLOAT_IMM) and y.value in (1, 2, 3):
        return x if y.value == 1 else x * x if y.value == 2 else x * x * x
    return call(x.dtype, get_op("pow"), (x, y))


cdef Expr choose(object condition, object true_value, object false_value, bint lazily):
    cdef Expr test = as_expr(condition), x, y
    x, y = unify(true_value, false_value)
    if not test.dtype.is_bool:
        raise IRTypeError(f"a condition must be bool, not {test.dtype}: compare it with zero")
    if test.tag == INT_IMM:
        return x if test is TRUE else y
    if x.dtype.lanes == 1:
        x, y = broadcast(x, test.dtype.lanes), broadcast(y, test.dtype.lanes)
    return call(x.dtype, IF_THEN_ELSE_OP, (test, x, y)) if lazily else select(test, x, y)


def if_then_else(condition, true_value, false_value):
    """Evaluates only the value that it gives, so the condition may guard a load."""
    return choose(condition, true_value, false_value, True)


def where(condition, true_value, false_value):
    """A Select, with casts inserted."""
    return choose(condition, true_value, false_value, False)


def reinterpret(dtype, value):
    cdef Expr source = as_expr(value)
    cdef DataType wanted = as_dtype(dtype)
    return source if source.dtype is wanted else call(wanted, REINTERPRET, (source,))


def min_value(dtype):
    """The lowest finite value of a type."""
    cdef DataType wanted = as_dtype(dtype)
    return negative(max_value(wanted)) if wanted.is_float else const(wanted.lowest, wanted)


def max_value(dtype):
    """The highest finite value of a type."""
    cdef DataType wanted = as_dtype(dtype)
    if wanted.is_float:
        if wanted.element == "bfloat16":
            return const(float.fromhex("0x1.fep127"), wanted)
        return const(float(numpy.finfo(wanted.numpy).max), wanted)
    return const((1 << <object>(wanted.bits - wanted.is_signed)) - 1, wanted)
