"""Joins neighbouring digits of one number in a sum, as they are written.

Flattening the indices of a fused loop, or of a reshape, puts together what was just taken apart.
The canonical form gets there too, but only after it has worked out each digit for nothing.
"""

from cpython.object cimport PyObject

from tensorir._core.ir.build cimport binary, int_imm
from tensorir._core.ir.nodes cimport *

cdef enum:
    MAX_DIGITS = 12
    MAX_STEPS = 64  # nodes that are looked at
    MAX_CONSTANT = 0x7FFFFFFF  # so that each fits int32, and the product of two fits int64


cdef struct Digit:  # number // lower % extent * scale; the top digit has extent 0, and no `%`
    PyObject* number
    long long lower, extent, scale


cdef struct Sum:
    Digit[MAX_DIGITS] digits
    int count, steps


cdef Expr with_digits_joined(Expr index):
    """The same exact index, of 32 bits or more, with fewer digits. None if none can be joined."""
    cdef Sum total
    total.count = total.steps = 0
    if not gather(index, 1, &total):
        return None
    cdef int count = total.count
    while join_two(&total):
        pass
    if total.count == count:
        return None
    cdef Expr result = written(total.digits[0])
    for count in range(1, total.count):
        result = binary(ADD, result, written(total.digits[count]))
    return result


cdef inline long long constant_operand(Expr expr, int tag) noexcept:
    """The right operand, if this is that operation by a positive constant. Else 0."""
    if expr.tag != tag or (<Binary>expr).b.tag != INT_IMM:
        return 0
    cdef long long number = (<IntImm>(<Binary>expr).b).number
    return number if 0 < number <= MAX_CONSTANT else 0


cdef bint gather(Expr expr, long long scale, Sum* total) noexcept:
    """Adds the terms of `expr * scale`. False if they are too many."""
    total.steps += 1
    if total.steps > MAX_STEPS or total.count == MAX_DIGITS:
        return False
    cdef long long factor = constant_operand(expr, MUL)
    if contains(expr, FLOOR_MOD) or contains(expr, FLOOR_DIV):
        if expr.tag == ADD:
            return gather((<Binary>expr).a, scale, total) and gather((<Binary>expr).b, scale, total)
        if factor and scale * factor <= MAX_CONSTANT:
            return gather((<Binary>expr).a, scale * factor, total)
    total.digits[total.count] = digit_of(expr, MAX_DIGITS)
    total.digits[total.count].scale = scale
    total.count += 1
    return True


cdef Digit digit_of(Expr expr, int depth) noexcept:
    cdef long long by = max(constant_operand(expr, FLOOR_DIV), constant_operand(expr, FLOOR_MOD))
    if by == 0 or depth == 0:
        return Digit(<PyObject*>expr, 1, 0, 1)
    cdef Digit digit = digit_of((<Binary>expr).a, depth - 1)
    if digit.extent % by != 0 or digit.lower * by > MAX_CONSTANT:
        digit = Digit(<PyObject*>(<Binary>expr).a, 1, 0, 1)
    if expr.tag == FLOOR_MOD:
        return Digit(digit.number, digit.lower, by, 1)
    return Digit(digit.number, digit.lower * by, digit.extent // by, 1)


cdef bint join_two(Sum* total) noexcept:
    cdef Digit* low
    cdef Digit* high
    cdef int first, second
    for first in range(total.count):
        for second in range(total.count):
            low, high = &total.digits[first], &total.digits[second]
            if (
                first != second and low.number == high.number
                and high.lower == low.lower * low.extent and high.scale == low.scale * low.extent
                and low.extent * high.extent <= MAX_CONSTANT
            ):
                low.extent *= high.extent
                total.count -= 1
                high[0] = total.digits[total.count]
                return True
    return False


cdef Expr written(Digit digit):
    cdef Expr expr = <Expr>digit.number
    if digit.lower != 1:
        expr = binary(FLOOR_DIV, expr, int_imm(expr.dtype, digit.lower))
    if digit.extent != 0:
        expr = binary(FLOOR_MOD, expr, int_imm(expr.dtype, digit.extent))
    return expr if digit.scale == 1 else binary(MUL, expr, int_imm(expr.dtype, digit.scale))
