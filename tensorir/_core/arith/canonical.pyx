"""Brings integer expressions into the canonical form of linear.pyx, and bounds them.

A form is the value that the expression has as an index. Data that might wrap is an opaque atom.
"""

from tensorir._core.arith.interval cimport *
from tensorir._core.arith.linear cimport *
from tensorir._core.ir.build cimport binary, cast_node, int_imm
from tensorir._core.ir.dtype cimport INT64, UINT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport *
from tensorir._core.ir.stack cimport needs_deep_stack, run_on_deep_stack
from tensorir._core.ir.traverse cimport children_of

cdef enum:
    MAX_DEGREE = 8

cdef unsigned long long INDEX_KINDS = (
    (1ULL << MAX + 1) - (1ULL << CAST) | 1ULL << VAR | 1ULL << INT_IMM
)


cdef bint has_linear_form(Expr expr) noexcept:
    return expr.dtype.is_integer and expr.dtype.lanes == 1 and not expr.flags & HAS_EFFECT


cdef bint is_pure_index(Node expr) noexcept:
    """Whether it is only arithmetic on variables and constants."""
    return not expr.kinds & ~INDEX_KINDS and not expr.flags & IS_DATA


cdef inline bint prints_before(Term a, Term b) noexcept:
    """Added before subtracted, then as in a row-major index: the larger steps first."""
    if (a.scale > 0) != (b.scale > 0):
        return a.scale > 0
    if ((<Atom>a.atom).factors is None) != ((<Atom>b.atom).factors is None):
        return (<Atom>b.atom).factors is None
    if (<Atom>a.atom).factors is not None and (
        len((<Atom>a.atom).factors) != len((<Atom>b.atom).factors)
    ):
        return len((<Atom>a.atom).factors) > len((<Atom>b.atom).factors)
    if a.scale != b.scale:
        return (a.scale > b.scale) == (a.scale > 0)
    return is_older(<Atom>a.atom, <Atom>b.atom)


cdef inline bint is_older(Atom a, Atom b) noexcept:
    if a.age != b.age:
        return a.age < b.age
    if a.expr.tag != b.expr.tag:
        return a.expr.tag < b.expr.tag
    return a.expr.digest < b.expr.digest if a.expr.digest != b.expr.digest else a.number < b.number


cdef Expr literal(DataType dtype, long long value):
    if not dtype.lowest <= value <= dtype.highest:
        raise Overflow()
    return int_imm(dtype, value)


cdef class Canonicalizer:
    def __cinit__(self):
        self.atoms, self.forms, self.mode_free = {}, {}, {}
        self.epoch = 1

    # ---- Expressions to forms and back

    cpdef Linear linear(self, Expr expr):
        if expr.tag == INT_IMM and is_finite((<IntImm>expr).number) and (
            (<IntImm>expr).number >= 0 or expr.dtype is not UINT64
        ):
            return constant((<IntImm>expr).number)
        found = self.forms.get(expr)
        if found is not None:
            return <Linear>found
        if needs_deep_stack(expr):
            return run_on_deep_stack(self.linear, (expr,))
        cdef Linear form
        try:
            form = self.combine(expr)
        except Overflow:
            form = None
        if form is not None and (expr.flags & IS_DATA or expr.dtype is UINT64):
            if not fits(self.bound_of(form), expr.dtype):
                form = None
        cdef Atom atom
        cdef Interval values
        if form is None:
            atom = self.atom(expr, VAR if expr.tag == VAR else CALL)
            values = self.atom_bound(atom)
            if values.low == values.high and not expr.flags & (HAS_EFFECT | MAY_FAIL):
                form = constant(values.low)
            else:
                form = atom.a if atom.tag == VAR and atom.a is atom.b is not None else single(atom)
        self.forms[expr] = form
        return form

    cdef Linear combine(self, Expr expr):
        """The form of an operation from those of its operands, or None if it is opaque."""
        cdef Expr operand
        if expr.tag == CAST:
            operand = (<Cast>expr).value
            if not has_linear_form(operand):
                return None
            if operand.dtype is UINT64 and not fits(self.bound(operand), INT64):
                return None
            return self.linear(operand)
        if is_call(expr, LIKELY) or is_call(expr, AS_DATA):
            operand = (<Call>expr).args[0]
            if (<Call>expr).op is AS_DATA and not self.is_mode_free(operand):
                return None
            return self.linear(operand)
        if not is_arithmetic(expr) or expr.flags & HAS_EFFECT:
            return None
        cdef Linear a = self.linear((<Binary>expr).a), b = self.linear((<Binary>expr).b)
        if expr.tag == ADD:
            return self.recombine(a.plus(b))
        if expr.tag == SUB:
            return self.recombine(a.minus(b))
        if expr.tag == MUL:
            return self.multiply(a, b)
        if expr.dtype is UINT64 and not fits(hull(self.bound_of(a), self.bound_of(b)), INT64):
            return None
        if expr.tag == MIN or expr.tag == MAX:
            return self.extremum(expr.tag, a, b)
        if b.is_constant(0):
            return None
        if expr.tag <= MOD and not (self.is_nonnegative(a) and self.is_nonnegative(b)):
            return None
        return self.divide(a, b) if expr.tag == DIV or expr.tag == FLOOR_DIV else (
            self.remainder(a, b)
        )

    cdef Expr to_expr(self, Linear linear, DataType dtype):
        """Raises Overflow if `dtype` lacks one of the constants."""
        cdef Term[64] terms
        cdef Term term
        cdef int index, place
        for index in range(linear.size):
            term = linear.terms[index]
            place = index
            while place > 0 and prints_before(term, terms[place - 1]):
                terms[place] = terms[place - 1]
                place -= 1
            terms[place] = term
        cdef long long offset = linear.constant
        cdef Expr total = None, part
        if linear.size == 0 or terms[0].scale < 0:
            total = literal(dtype, offset)
            offset = 0
        for index in range(linear.size):
            term = terms[index]
            part = self.atom_expr(<Atom>term.atom, dtype)
            if term.scale != 1 and term.scale != -1:
                part = binary(MUL, part, literal(dtype, max(term.scale, -term.scale)))
            total = part if total is None else binary(ADD if term.scale > 0 else SUB, total, part)
        if offset != 0:
            total = binary(ADD if offset > 0 else SUB, total, literal(dtype, max(offset, -offset)))
        return total

    cpdef Expr atom_expr(self, Atom atom, DataType dtype):
        if dtype is INT64 or atom.tag == VAR or atom.tag == CALL:
            return cast_node(dtype, atom.expr)
        key = (atom, dtype)
        cdef Expr result = self.forms.get(key)
        if result is not None:
            return result
        if needs_deep_stack(atom.expr):
            return run_on_deep_stack(self.atom_expr, (atom, dtype))
        if atom.tag == MUL:
            for factor in atom.factors:
                part = self.atom_expr(factor, dtype)
                result = part if result is None else binary(MUL, result, part)
        else:
            result = binary(atom.tag, self.to_expr(atom.a, dtype), self.to_expr(atom.b, dtype))
        self.forms[key] = result
        return result

    cdef Atom atom(self, Expr expr, int tag):
        # A data expression that might wrap is another value than the exact one that looks like it.
        key = (expr,) if tag == CALL and is_arithmetic(expr) else expr
        cdef Atom atom = self.atoms.get(key)
        if atom is None:
            atom = Atom.__new__(Atom)
            atom.tag = tag
            atom.number = len(self.atoms)
            atom.expr = expr
            atom.age = (<Var>expr).serial if tag == VAR else 0 if tag != CALL else <size_t>-1
            atom.limit = everything()
            if tag == VAR:
                atom.limit = range_of_type(expr.dtype)
                if type(expr) is SizeVar:
                    atom.limit.low = 0
            self.atoms[key] = atom
        return atom

    cdef Linear compound(self, int tag, Linear a, Linear b):
        cdef Atom atom = self.atom(binary(tag, self.to_expr(a, INT64), self.to_expr(b, INT64)), tag)
        cdef int index
        if atom.a is None:
            atom.a, atom.b = a, b
            for index in range(a.size):
                atom.age = max(atom.age, atom_at(a, index).age)
        cdef Interval values = self.atom_bound(atom)
        return constant(values.low) if values.low == values.high else single(atom)

    # ---- Arithmetic on forms

    cdef Linear multiply(self, Linear a, Linear b):
        if b.size == 0:
            return a.scaled(b.constant)
        cdef Linear total = b.scaled(a.constant)
        cdef int left, right
        for left in range(a.size):
            total = total.plus(single(atom_at(a, left), a.terms[left].scale), b.constant)
            for right in range(b.size):
                total = total.plus(
                    self.monomial([*factors_of(atom_at(a, left)), *factors_of(atom_at(b, right))]),
                    checked_product(a.terms[left].scale, b.terms[right].scale),
                )
        return total

    cdef Linear monomial(self, list factors):
        if len(factors) < 2:
            return single(factors[0]) if factors else constant(1)
        if len(factors) > MAX_DEGREE:
            raise Overflow()
        cdef int index, place
        for index in range(len(factors)):  # the newest first, as in `i * n`
            place = index
            while place > 0 and is_older(factors[place - 1], factors[place]):
                factors[place - 1], factors[place] = factors[place], factors[place - 1]
                place -= 1
        cdef Expr product = self.atom_expr(factors[0], INT64)
        for factor in factors[1:]:
            product = binary(MUL, product, self.atom_expr(factor, INT64))
        cdef Atom atom = self.atom(product, MUL)
        atom.factors = tuple(factors)
        atom.age = (<Atom>factors[0]).age
        return single(atom)

    cdef Linear cofactor(self, Linear linear, Atom factor):
        """What multiplies `factor`, itself perhaps a product, in the terms that have it."""
        cdef Linear total = constant(0)
        cdef list rest
        cdef int index
        for index in range(linear.size):
            if atom_at(linear, index) is factor:
                total = total.shifted(linear.terms[index].scale)
            elif atom_at(linear, index).factors is not None:
                rest = list(atom_at(linear, index).factors)
                for part in factors_of(factor):
                    if part not in rest:
                        break
                    rest.remove(part)
                else:
                    total = total.plus(self.monomial(rest), linear.terms[index].scale)
        return total

    cdef Linear exact_part(self, Linear a, Linear b):
        """A form q for which a - q * b is simpler than a."""
        if b.size == 0:
            return a.multiples_of(b.constant)
        cdef int index, lead = 0
        for index in range(b.size):
            if len(factors_of(atom_at(b, index))) > len(factors_of(atom_at(b, lead))):
                lead = index
        cdef Linear quotient = self.cofactor(a, atom_at(b, lead)).multiples_of(b.terms[lead].scale)
        return quotient if a.minus(self.multiply(quotient, b)).size < a.size else constant(0)

    cdef long long coarse_unit(self, Linear linear, long long multiple) except -1:
        """The largest g > 1 dividing `multiple` with linear = g * x + y and 0 <= y < g, or 1."""
        cdef long long best = 1, unit, least
        cdef Interval fine
        cdef int index, other
        for index in range(linear.size):
            unit = multiple
            least = max(linear.terms[index].scale, -linear.terms[index].scale)
            for other in range(linear.size):
                if not -least < linear.terms[other].scale < least:
                    unit = gcd(unit, linear.terms[other].scale)
            if unit > best:
                fine = self.bound_of(linear.plus(linear.multiples_of(unit), -unit))
                if 0 <= fine.low and fine.high < unit:
                    best = unit
        return best

    cdef Linear divide(self, Linear a, Linear b):
        if b.size == 0 and b.constant < 0:
            return self.divide(a.scaled(-1), b.scaled(-1))
        cdef Linear whole = self.exact_part(a, b)
        cdef Linear rest = a.minus(self.multiply(whole, b))
        if b.size != 0:
            if self.is_nonnegative(rest) and self.is_nonnegative(b.minus(rest).shifted(-1)):
                return whole
            return whole.plus(self.compound(FLOOR_DIV, rest, b))
        cdef long long divisor = b.constant
        cdef Interval values = floor_quotients(self.bound_of(rest), Interval(divisor, divisor))
        if values.low == values.high:
            return whole.shifted(values.low)
        cdef long long unit = self.coarse_unit(rest, divisor)
        if unit > 1:
            return whole.plus(self.divide(rest.multiples_of(unit), constant(divisor // unit)))
        cdef Atom inner
        cdef int index
        for index in range(rest.size):
            inner = atom_at(rest, index)
            if rest.terms[index].scale != 1 or inner.tag == VAR or inner.b is None or inner.b.size:
                continue
            if inner.tag == FLOOR_DIV:  # (x // c + y) // d is (x + c * y) // (c * d)
                return whole.plus(self.divide(
                    self.recombine(inner.a.plus(rest.without(index), inner.b.constant)),
                    inner.b.scaled(divisor),
                ))
            if inner.tag == FLOOR_MOD and rest.lone_atom() and inner.b.constant % divisor == 0:
                return whole.plus(  # x % (c * d) // d is x // d % c
                    self.remainder(self.divide(inner.a, b), constant(inner.b.constant // divisor))
                )
        return whole.plus(self.compound(FLOOR_DIV, rest, b))

    cdef Linear remainder(self, Linear a, Linear b):
        if b.size == 0 and b.constant < 0:
            return self.remainder(a.scaled(-1), b.scaled(-1)).scaled(-1)
        cdef Linear rest = a.minus(self.multiply(self.exact_part(a, b), b))
        if b.size != 0:
            if self.is_nonnegative(rest) and self.is_nonnegative(b.minus(rest).shifted(-1)):
                return rest
            return self.compound(FLOOR_MOD, rest, b)
        cdef long long divisor = b.constant
        cdef Interval values = floor_quotients(self.bound_of(rest), Interval(divisor, divisor))
        if values.low == values.high:
            return rest.plus(b, -values.low)
        cdef Atom inner
        cdef int index
        for index in range(rest.size):
            inner = atom_at(rest, index)
            if inner.tag == FLOOR_MOD and inner.b.size == 0 and (
                checked_product(inner.b.constant, rest.terms[index].scale) % divisor == 0
            ):  # the inner remainder takes off only multiples of the divisor
                return self.remainder(
                    self.recombine(rest.without(index).plus(inner.a, rest.terms[index].scale)), b
                )
        cdef long long unit = self.coarse_unit(rest, divisor)
        cdef Linear coarse
        if unit > 1:
            coarse = rest.multiples_of(unit)
            return rest.plus(self.remainder(coarse, constant(divisor // unit)).minus(coarse), unit)
        return self.compound(FLOOR_MOD, rest, b)

    cdef Linear extremum(self, int tag, Linear a, Linear b):
        if self.is_nonnegative(b.minus(a)):
            return a if tag == MIN else b
        if self.is_nonnegative(a.minus(b)):
            return b if tag == MIN else a
        if a.size == 0 or (b.size and is_older(atom_at(b, 0), atom_at(a, 0))):
            a, b = b, a
        return self.compound(tag, a, b)

    cdef Linear recombine(self, Linear linear):
        """Joins what a split took apart: x // c * c + x % c is x."""
        cdef Linear joined
        cdef Atom atom
        cdef int index
        if linear.size < 2:
            return linear
        for index in range(linear.size):
            atom = atom_at(linear, index)
            if atom.tag != FLOOR_MOD and atom.tag != MUL:
                continue
            for atom in factors_of(atom):
                joined = self.rejoined(linear, atom) if atom.tag == FLOOR_MOD else None
                if joined is not None:
                    return self.recombine(joined)
        return linear

    cdef Linear rejoined(self, Linear linear, Atom low):
        """`linear` with the remainder `low` merged into the digits above it, or None."""
        cdef Linear weight = self.cofactor(linear, low)
        cdef Linear digits = self.divide(low.a, low.b), upper, joined
        cdef Atom high
        cdef int index
        for index in range(digits.size):
            high = atom_at(digits, index)
            if high.tag == FLOOR_DIV and not self.cofactor(linear, high).is_constant(0):
                upper = low.a.minus(self.multiply(digits, low.b)).minus(single(low))
                joined = linear.plus(self.multiply(weight, upper))
                if self.cofactor(joined, high).is_constant(0) and (
                    self.cofactor(joined, low).is_constant(0)
                ):
                    return joined
        if weight.size or low.b.size:
            return None
        for index in range(linear.size):  # y % m * c + x % c is (y * c + x % c) % (m * c)
            high = atom_at(linear, index)
            if high.tag == FLOOR_MOD and high is not low and high.b.size == 0 and (
                linear.terms[index].scale == checked_product(weight.constant, low.b.constant)
            ):
                joined = self.rejoined(single(low).plus(high.a, low.b.constant), low)
                if joined is not None:
                    upper = self.remainder(joined, high.b.scaled(low.b.constant))
                    if upper.size == 1:
                        return linear.without(index).plus(upper.minus(single(low)), weight.constant)
        return None

    # ---- Bounds

    cdef Interval bound(self, Expr expr) except *:
        """The values of an integer or bool expression, in every lane, as an index."""
        if has_linear_form(expr):
            return self.bound_of(self.linear(expr))
        return self.atom_bound(self.atom(expr, CALL))

    cdef Interval bound_of(self, Linear linear) except *:
        cdef Interval total = Interval(linear.constant, linear.constant)
        cdef long long scale
        cdef int index
        for index in range(linear.size):
            scale = linear.terms[index].scale
            total = plus(
                total, times(self.atom_bound(atom_at(linear, index)), Interval(scale, scale))
            )
        return total

    def refresh(self, Atom atom):
        self.atom_bound(atom)

    cdef Interval atom_bound(self, Atom atom) except *:
        if atom.tag == VAR:
            return atom.limit
        if atom.cached_epoch == self.epoch:
            return atom.cached
        if needs_deep_stack(atom.expr):
            run_on_deep_stack(self.refresh, (atom,))
            return atom.cached
        cdef Interval values = Interval(1, 1)
        if atom.tag == CALL:
            values = self.opaque_bound(atom.expr)
            if atom.expr.dtype.is_bool or atom.expr.flags & IS_DATA or atom.expr.dtype is UINT64:
                if not fits(values, atom.expr.dtype):
                    values = range_of_type(atom.expr.dtype)
        elif atom.tag == MUL:
            for factor in atom.factors:
                values = times(values, self.atom_bound(factor))
        else:
            values = operation_bound(atom.tag, self.bound_of(atom.a), self.bound_of(atom.b))
        atom.cached = intersection(values, atom.limit)
        atom.cached_epoch = self.epoch
        return atom.cached

    cdef Interval opaque_bound(self, Expr expr) except *:
        cdef Interval a, b
        cdef tuple args
        if expr.dtype.is_bool:
            return Interval(0, 1)
        if is_arithmetic(expr):
            return operation_bound(
                expr.tag, self.bound((<Binary>expr).a), self.bound((<Binary>expr).b)
            )
        if expr.tag == VAR:
            return range_of_type(expr.dtype)
        if expr.tag == CAST and ((<Cast>expr).value.dtype.is_integer or expr.value.dtype.is_bool):
            return self.bound((<Cast>expr).value)
        if expr.tag == BROADCAST:
            return self.bound((<Broadcast>expr).value)
        if expr.tag == RAMP:
            b = times(self.bound((<Ramp>expr).stride), Interval(0, expr.dtype.lanes - 1))
            return plus(self.bound((<Ramp>expr).base), b)
        if expr.tag == SELECT:
            return hull(self.bound(expr.true_value), self.bound(expr.false_value))
        if expr.tag != CALL:
            return everything()
        op, args = (<Call>expr).op, (<Call>expr).args
        if op is IF_THEN_ELSE_OP:
            return hull(self.bound(args[1]), self.bound(args[2]))
        if op is CHECKED or (op is AS_DATA and self.is_mode_free(args[0])):
            return self.bound(args[0])
        if op is AS_DATA and (<Expr>args[0]).tag == FLOOR_MOD and self.is_mode_free(args[0].b):
            return floor_remainders(everything(), self.bound(args[0].b))
        if op is BITWISE_AND or op is SHIFT_RIGHT:
            a, b = self.bound(args[0]), self.bound(args[1])
            if op is SHIFT_RIGHT and b.low == b.high and 0 <= b.low < min(expr.dtype.bits, 63):
                return floor_quotients(a, Interval(1LL << b.low, 1LL << b.low))
            if op is BITWISE_AND and (a.low >= 0 or b.low >= 0):
                return Interval(0, min(a.high if a.low >= 0 else PLUS_INFINITY,
                                       b.high if b.low >= 0 else PLUS_INFINITY))
        return everything()

    cpdef bint is_mode_free(self, Expr expr) except -1:
        """Whether it has the same value as data, where it wraps, and as an index."""
        if expr.tag == INT_IMM or expr.tag == BUFFER_LOAD or expr.tag == PRODUCER_LOAD:
            return True
        if is_call(expr, AS_DATA) or (expr.tag == VAR and not expr.dtype.is_integer):
            return True
        found = self.mode_free.get(expr)
        if found is not None:
            return found
        if needs_deep_stack(expr):
            return run_on_deep_stack(self.is_mode_free, (expr,))
        cdef bint free = expr.tag != LET and expr.tag != REDUCE
        cdef list operands = children_of(expr) if expr.tag != VAR else []
        if expr.tag == SELECT or is_call(expr, IF_THEN_ELSE_OP):
            del operands[0]  # a condition is an index wherever it stands
        for operand in operands:
            free = free and self.is_mode_free(operand)
        if free and expr.dtype.is_integer and not expr.flags & IS_DATA:
            free = fits(self.bound(expr), expr.dtype) or (expr.tag == VAR and expr.dtype.bits == 64)
        self.mode_free[expr] = free
        return free

    cdef bint is_nonnegative(self, Linear linear) except -1:
        return self.bound_of(linear).low >= 0


cdef Interval operation_bound(int tag, Interval a, Interval b) noexcept:
    if tag == ADD or tag == SUB:
        return plus(a, b if tag == ADD else times(b, Interval(-1, -1)))
    if tag == MUL:
        return times(a, b)
    if tag == MIN:
        return Interval(min(a.low, b.low), min(a.high, b.high))
    if tag == MAX:
        return Interval(max(a.low, b.low), max(a.high, b.high))
    if tag == FLOOR_DIV:
        return floor_quotients(a, b)
    if tag == FLOOR_MOD:
        return floor_remainders(a, b)
    if tag == DIV:
        return magnitudes_up_to(a)
    b = magnitudes_up_to(floor_remainders(everything(), b))
    return intersection(hull(a, Interval(0, 0)), b)
