# cython: cdivision=True
"""Computes a signature's values: forwards from the variables, or backwards from an extent."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport INT64_MIN

from tensorir._core.ir.dtype cimport DataType, as_dtype

from tensorir._core.runtime.signature import NOTATION

cdef extern from *:
    bint add_overflows "__builtin_add_overflow"(int64_t, int64_t, int64_t*) nogil
    bint sub_overflows "__builtin_sub_overflow"(int64_t, int64_t, int64_t*) nogil
    bint mul_overflows "__builtin_mul_overflow"(int64_t, int64_t, int64_t*) nogil

cdef enum Operation:  # those of NOTATION, in its order, after GIVEN
    GIVEN, ADD, SUB, MUL, FLOORDIV, FLOORMOD, TRUNCDIV, TRUNCMOD, MIN, MAX
    SHIFT_LEFT, SHIFT_RIGHT, AND, OR, XOR, LESS, EQUAL, SELECT

cdef dict OPERATIONS = {name: code for code, name in enumerate(NOTATION, <int>ADD)}


@cython.final
cdef class Sizes:
    def __cinit__(self, signature):
        self.slot_count = signature.slot_count
        self.count = self.slot_count + len(signature.steps)
        self.rules = <Rule*>PyMem_Calloc(self.count, sizeof(Rule))
        self.initial.numbers = <int64_t*>PyMem_Calloc(self.count, sizeof(int64_t))
        self.initial.states = <unsigned char*>PyMem_Calloc(self.count, 1)
        if not (self.rules and self.initial.numbers and self.initial.states):
            raise MemoryError
        cdef Py_ssize_t place
        cdef DataType dtype
        for place, variable in enumerate(signature.variables, len(signature.parameters)):
            dtype = as_dtype(variable.dtype)
            self.rules[place].lowest = 0 if variable.is_size else dtype.lowest
            self.rules[place].highest = dtype.highest
        for place, (operation, operands) in enumerate(signature.steps, self.slot_count):
            if operation == "constant":
                self.initial.numbers[place] = operands[0]
                self.initial.states[place] = KNOWN
            else:
                self.has_operations = True
                self.rules[place].operation = OPERATIONS[operation]
                self.rules[place].operands = [operands[0], operands[1], operands[-1]]

    def __dealloc__(self):
        PyMem_Free(self.rules)
        PyMem_Free(self.initial.numbers)
        PyMem_Free(self.initial.states)

    cdef void evaluate(self, Values values) noexcept:
        """Carries out every step whose operands have become known."""
        cdef Py_ssize_t place
        cdef Rule* rule
        cdef int64_t* numbers = values.numbers
        cdef int a, b
        for place in range(self.slot_count, self.count):
            if values.states[place] != UNKNOWN:
                continue
            rule = &self.rules[place]
            a, b = rule.operands[0], rule.operands[1]
            if values.states[a] != KNOWN:
                values.states[place] = values.states[a]
            elif rule.operation == SELECT:
                b = b if numbers[a] else rule.operands[2]
                numbers[place], values.states[place] = numbers[b], values.states[b]
            elif values.states[b] != KNOWN:
                values.states[place] = values.states[b]
            elif fails(rule.operation, numbers[a], numbers[b], &numbers[place]):
                values.states[place] = UNDEFINED
            else:
                values.states[place] = KNOWN

    cdef bint solve(self, Values values, int place, int64_t number) noexcept:
        """Binds the one unknown variable under `place` so that it gives `number`, if it can."""
        cdef Rule* rule
        cdef bint left_is_known, is_stuck
        cdef int64_t known
        while place >= self.slot_count:
            rule = &self.rules[place]
            left_is_known = values.states[rule.operands[0]] == KNOWN
            if values.states[rule.operands[not left_is_known]] != KNOWN:
                return False
            known = values.numbers[rule.operands[not left_is_known]]
            if rule.operation == ADD:
                is_stuck = fails(SUB, number, known, &number)
            elif rule.operation == SUB and left_is_known:
                is_stuck = fails(SUB, known, number, &number)
            elif rule.operation == SUB:
                is_stuck = fails(ADD, number, known, &number)
            elif rule.operation == MUL:
                is_stuck = known <= 0 or number % known or fails(TRUNCDIV, number, known, &number)
            else:
                is_stuck = True
            if is_stuck:
                return False
            place = rule.operands[left_is_known]
        rule = &self.rules[place]
        if values.states[place] != UNKNOWN or not rule.lowest <= number <= rule.highest:
            return False
        values.numbers[place], values.states[place] = number, KNOWN
        self.evaluate(values)
        return True


cdef bint fails(int operation, int64_t a, int64_t b, int64_t* result) noexcept:
    """Computes exactly, unless the result does not exist or does not fit."""
    cdef bint rounds_down
    if operation == ADD:
        return add_overflows(a, b, result)
    if operation == SUB:
        return sub_overflows(a, b, result)
    if operation == MUL:
        return mul_overflows(a, b, result)
    if operation == SHIFT_LEFT:
        return not 0 <= b < 63 or mul_overflows(a, <int64_t>1 << b, result)
    if FLOORDIV <= operation <= TRUNCMOD:
        if b == 0 or (b == -1 and a == INT64_MIN):
            return True
        rounds_down = operation <= FLOORMOD and a % b != 0 and (a < 0) != (b < 0)
        if operation == FLOORDIV or operation == TRUNCDIV:
            result[0] = a / b - rounds_down
        else:
            result[0] = a % b + (b if rounds_down else 0)
    elif operation == MIN:
        result[0] = min(a, b)
    elif operation == MAX:
        result[0] = max(a, b)
    elif operation == SHIFT_RIGHT:
        result[0] = a >> (b if 0 <= b < 63 else 63)
    elif operation == AND:
        result[0] = a & b
    elif operation == OR:
        result[0] = a | b
    elif operation == XOR:
        result[0] = a ^ b
    elif operation == LESS:
        result[0] = a < b
    else:
        result[0] = a == b
    return False
