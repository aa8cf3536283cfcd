"""Brings integer expressions into the canonical form of linear.pyx, and bounds them.

A form is the value that the expression has as an index. Data that might wrap is an opaque atom.
"""

cimport cython

from tensorir._core.arith.digits cimport with_digits_joined
from tensorir._core.arith.interval cimport *
from tensorir._core.arith.linear cimport *
from tensorir._core.arith.polynomial cimport Polynomials, is_older
from tensorir._core.ir.build cimport binary
from tensorir._core.ir.dtype cimport INT64, UINT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport *
from tensorir._core.ir.stack cimport needs_deep_stack, run_on_deep_stack
from tensorir._core.ir.traverse cimport children_of

cdef unsigned long long INDEX_KINDS = (
    (1ULL << MAX + 1) - (1ULL << CAST) | 1ULL << VAR | 1ULL << INT_IMM
)


cdef bint has_linear_form(Expr expr) noexcept:
    return expr.dtype.is_integer and expr.dtype.lanes == 1 and not expr.flags & HAS_EFFECT


cdef bint is_pure_index(Node expr) noexcept:
    """Whether it is only arithmetic on variables and constants."""
    return not expr.kinds & ~INDEX_KINDS and not expr.flags & IS_DATA


cdef bint is_total(Expr expr) noexcept:
    """Whether it can be evaluated anywhere, whatever conditions guarded it."""
    return not expr.flags & (MAY_FAIL | HAS_EFFECT) and not (
        contains(expr, BUFFER_LOAD) or contains(expr, PRODUCER_LOAD)
    )


cdef inline bint is_checked(Expr expr) noexcept:
    """Whether it may hold a run-time check, which knowing its value does not make needless."""
    return expr.flags & MAY_FAIL and contains(expr, STRING_IMM)


cdef inline bint is_point(Interval values) noexcept:
    return values.low == values.high and is_finite(values.low) and is_finite(-values.low)


cdef class Canonicalizer(Polynomials):
    def __cinit__(self):
        self.forms, self.mode_free = {}, {}
        self.epoch = 1

    # ---- Expressions to forms

    cpdef Linear linear(self, Expr expr):
        if expr.tag == INT_IMM and is_point(literal_bound(<IntImm>expr)):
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
            if is_point(values) and not expr.flags & HAS_EFFECT and not is_checked(expr):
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
        if expr.tag == ADD and contains(expr, FLOOR_MOD) and not expr.flags & IS_DATA and (
            expr.dtype.is_signed and expr.dtype.bits >= 32
        ):
            operand = with_digits_joined(expr)
            if operand is not None:
                return self.linear(operand)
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
        if b.is_constant(0) or is_checked((<Binary>expr).b):
            return None
        if expr.tag <= MOD and not (self.is_nonnegative(a) and self.is_nonnegative(b)):
            return None
        return self.divide(a, b) if expr.tag == DIV or expr.tag == FLOOR_DIV else (
            self.remainder(a, b)
        )

    cdef Linear compound(self, int tag, Linear a, Linear b):
        cdef Atom atom = self.atom(binary(tag, self.to_expr(a, INT64), self.to_expr(b, INT64)), tag)
        cdef int index
        if atom.a is None:
            atom.a, atom.b = a, b
            for index in range(a.size):
                atom.age = max(atom.age, atom_at(a, index).age)
            atom.size = printed_size(a) + printed_size(b) + 1
        elif not (atom.a.equals(a) and atom.b.equals(b)):
            raise Overflow()  # spelled alike, but only one of the two wraps
        cdef Interval values = self.atom_bound(atom)
        return constant(values.low) if is_point(values) else single(atom)

    # ---- Arithmetic on forms

    cdef long long coarse_unit(self, Linear linear, long long multiple) except -1:
        """The largest g > 1 dividing `multiple` with linear = g * x + y and 0 <= y < g, or 1."""
        cdef long long best = 1, unit, least
        cdef Interval fine
        cdef int index, other
        for index in range(linear.size if multiple != 1 else 0):
            unit = multiple
            least = max(linear.terms[index].scale, -linear.terms[index].scale)
            for other in range(linear.size):
                if not -least < linear.terms[other].scale < least:
                    unit = gcd(unit, linear.terms[other].scale)
            if unit <= best:
                continue
            fine = Interval(linear.constant % unit, linear.constant % unit)
            for other in range(linear.size):
                if cython.cmod(linear.terms[other].scale, unit) != 0:
                    fine = plus(fine, term_bound(self, linear.terms[other]))
            if 0 <= fine.low and fine.high < unit:
                best = unit
        return best

    cdef Linear divide(self, Linear a, Linear b):
        if b.size == 0 and b.constant < 0:
            return self.divide(a.scaled(-1), b.scaled(-1))
        a = with_multiples_shown(self, a, b)
        cdef Linear whole = self.exact_part(a, b)
        cdef Linear rest = less_multiple(self, a, whole, b)
        cdef Linear part = fixed_quotient(self, rest, b)
        if part is None and (b.size == 0 or self.is_nonnegative(b)):
            part = simpler_quotient(self, rest, b)
        return whole.plus(self.compound(FLOOR_DIV, rest, b) if part is None else part)

    cdef Linear remainder(self, Linear a, Linear b):
        if b.size == 0 and b.constant < 0:
            return self.remainder(a.scaled(-1), b.scaled(-1)).scaled(-1)
        a = with_multiples_shown(self, a, b)
        cdef Linear rest = less_multiple(self, a, self.exact_part(a, b), b)
        cdef Linear part = fixed_quotient(self, rest, b)
        if part is not None:
            return rest.plus(b, -part.constant)
        cdef Atom inner
        cdef int index
        for index in range(rest.size):
            inner = atom_at(rest, index)
            if inner.tag == FLOOR_MOD and (
                self.exact_quotient(inner.b.scaled(rest.terms[index].scale), b) is not None
            ):  # the inner remainder takes off only multiples of the divisor
                return self.remainder(
                    self.recombine(rest.without(index).plus(inner.a, rest.terms[index].scale)), b
                )
        cdef Linear unit = common_unit(self, rest, b)
        if unit is None:
            return self.compound(FLOOR_MOD, rest, b)
        cdef Linear coarse = in_units(self, rest, unit)
        part = self.remainder(coarse, in_units(self, b, unit))
        return rest.plus(self.multiply(part.minus(coarse), unit))

    cdef Linear extremum(self, int tag, Linear a, Linear b):
        if beats(self, tag, a, b):
            return a
        if beats(self, tag, b, a):
            return b
        cdef Linear pruned = without_beaten(self, tag, a, b)
        if pruned is None:
            pruned = without_beaten(self, tag, b, a)
        if pruned is not None:
            return pruned
        return self.compound(tag, a, b) if is_written_first(a, b) else self.compound(tag, b, a)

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
        cdef Linear weight = self.cofactor(linear, low), digits = self.forms.get(low), upper, joined
        if digits is None:
            digits = self.forms[low] = self.divide(low.a, low.b)
        cdef Atom high
        cdef int index
        for index in range(digits.size):
            high = atom_at(digits, index)
            if high.tag == FLOOR_DIV and has_factor(linear, high):
                upper = less_multiple(self, low.a, digits, low.b).minus(single(low))
                joined = linear.plus(self.multiply(weight, upper))
                if not has_factor(joined, high) and not has_factor(joined, low):
                    return joined
        for index in range(linear.size):  # y % m * c + x % c is (y * c + x % c) % (m * c)
            for high in factors_of(atom_at(linear, index)):
                if high.tag != FLOOR_MOD or high is low or not (
                    self.cofactor(linear, high).equals(self.multiply(weight, low.b))
                    and self.is_nonnegative(low.b) and self.is_nonnegative(high.b)
                ):
                    continue
                joined = self.rejoined(single(low).plus(self.multiply(high.a, low.b)), low)
                if joined is None:
                    continue
                upper = self.remainder(joined, self.multiply(high.b, low.b))
                if upper.size == 1:
                    upper = upper.minus(single(low)).minus(self.multiply(single(high), low.b))
                    joined = linear.plus(self.multiply(weight, upper))
                    if not has_factor(joined, high) and not has_factor(joined, low):
                        return joined
        return None

    # ---- Bounds

    cdef Interval bound(self, Expr expr) except *:
        """The values of an integer or bool expression, in every lane, as an index."""
        if has_linear_form(expr):
            return self.bound_of(self.linear(expr))
        return self.atom_bound(self.atom(expr, CALL))

    cdef Interval bound_of(self, Linear linear) except *:
        cdef Interval total = Interval(linear.constant, linear.constant)
        cdef int index
        for index in range(linear.size):
            total = plus(total, term_bound(self, linear.terms[index]))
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
            if atom.expr.flags & IS_DATA and not fits(values, atom.expr.dtype):
                values = range_of_type(atom.expr.dtype)
            elif atom.expr.dtype.element is UINT64 and atom.expr.tag != INT_IMM:
                if not fits(values, UINT64):  # no machine type is wider, so it may wrap too
                    values = hull(values, range_of_type(UINT64))
        elif atom.tag == MUL:
            for factor in atom.factors:
                values = times(values, self.atom_bound(factor))
            if len(atom.factors) == 2 and atom.factors[0] is atom.factors[1]:
                values.low = max(values.low, 0)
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
        if expr.tag == INT_IMM:
            return literal_bound(<IntImm>expr)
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
        if op is CHECKED or op is LIKELY or (op is AS_DATA and self.is_mode_free(args[0])):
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


# ---- Division


cdef inline Linear less_multiple(Canonicalizer self, Linear a, Linear count, Linear b):
    return a.plus(count, -b.constant) if b.size == 0 else a.minus(self.multiply(count, b))


cdef Linear with_multiples_shown(Canonicalizer self, Linear a, Linear b):
    """Writes x as x // m * m + r where r is known, and the divisor then divides the first term."""
    cdef Linear result = a, spelled
    cdef Atom atom
    cdef long long period
    cdef int index
    for index in range(a.size if b.size == 0 else 0):
        atom = atom_at(a, index)
        if atom.modulus == 1:
            continue
        period = b.constant // gcd(b.constant, a.terms[index].scale)
        if period > 1 and atom.modulus % period == 0:
            spelled = self.compound(FLOOR_DIV, single(atom), constant(period)).scaled(period)
            spelled = spelled.shifted(atom.residue % period)
            result = result.plus(spelled.minus(single(atom)), a.terms[index].scale)
    return result


cdef Linear fixed_quotient(Canonicalizer self, Linear a, Linear b):
    """a // b if it is sure to be one constant, or None."""
    if b.size != 0:
        if a.size == 0 and a.constant < 0:  # what is left of (n * m - 1) // m
            return constant(-1) if self.is_nonnegative(a.plus(b)) else None
        if self.is_nonnegative(b.minus(a).shifted(-1)) and self.is_nonnegative(a):
            return constant(0)
        return None
    cdef Interval values = floor_quotients(self.bound_of(a), Interval(b.constant, b.constant))
    return constant(values.low) if is_point(values) else None


cdef Linear simpler_quotient(Canonicalizer self, Linear a, Linear b):
    """a // b, for a divisor that is not negative, from divisions of something less. Or None."""
    cdef Linear count, unit = common_unit(self, a, b)
    if unit is not None:
        return self.divide(in_units(self, a, unit), in_units(self, b, unit))
    cdef Atom inner
    cdef int index
    for index in range(a.size):
        inner = atom_at(a, index)
        if a.terms[index].scale != 1:
            continue
        if inner.tag == FLOOR_DIV and (inner.b.size + b.size == 0 or a.lone_atom() is inner):
            return self.divide(  # (x // c + y) // d is (x + c * y) // (c * d)
                self.recombine(inner.a.plus(self.multiply(a.without(index), inner.b))),
                self.multiply(inner.b, b),
            )
        if inner.tag == FLOOR_MOD and a.lone_atom() is inner:  # x % (c * d) // d is x // d % c
            count = self.exact_quotient(inner.b, b)
            if count is not None and self.is_nonnegative(count):
                return self.remainder(self.divide(inner.a, b), count)
    return None


cdef Linear common_unit(Canonicalizer self, Linear a, Linear b):
    """A constant or atom g for which a = g * x + y, 0 <= y < g and b = g * z >= 0. Or None."""
    cdef long long largest = self.coarse_unit(a, gcd(b.content(), b.constant))
    if largest > 1:
        return constant(largest) if b.size == 0 or self.is_nonnegative(b) else None
    if b.size == 0:
        return None
    cdef Linear unit, fine
    cdef Atom factor
    for factor in factors_of(atom_at(b, 0)):
        unit = single(factor)
        if has_factor(a, factor) and self.multiply(self.cofactor(b, factor), unit).equals(b):
            fine = a.minus(self.multiply(self.cofactor(a, factor), unit))
            fine = fixed_quotient(self, fine, unit)
            if fine is not None and fine.is_constant(0) and self.is_nonnegative(b):
                return unit
    return None


cdef Linear in_units(Canonicalizer self, Linear linear, Linear unit):
    if unit.size == 0:
        return linear.multiples_of(unit.constant)
    return self.cofactor(linear, atom_at(unit, 0))


cdef bint has_factor(Linear linear, Atom factor) except -1:
    cdef int index
    for index in range(linear.size):
        if atom_at(linear, index) is factor or (
            atom_at(linear, index).factors is not None and factor in atom_at(linear, index).factors
        ):
            return True
    return False


# ---- Minimum and maximum


cdef bint beats(Canonicalizer self, int tag, Linear a, Linear b) except -1:
    return self.is_nonnegative(b.minus(a) if tag == MIN else a.minus(b))


cdef Linear without_beaten(Canonicalizer self, int tag, Linear nested, Linear other):
    """min(min(x, y), z) is min(y, z) where z <= x. None if nothing of the kind holds."""
    cdef Linear x, y
    cdef Atom atom
    cdef long long scale
    cdef int index
    for index in range(nested.size):
        atom, scale = atom_at(nested, index), nested.terms[index].scale
        if (atom.tag == MIN or atom.tag == MAX) and (atom.tag == tag) == (scale > 0):
            x = nested.without(index).plus(atom.a, scale)
            y = nested.without(index).plus(atom.b, scale)
            if beats(self, tag, other, x):
                return self.extremum(tag, y, other)
            if beats(self, tag, other, y):
                return self.extremum(tag, x, other)
    return None


cdef bint is_written_first(Linear a, Linear b) except -1:
    """Orders two operands by the oldest atom in which they differ. A constant goes last."""
    cdef Linear difference = a.minus(b)
    if a.size == 0 or b.size == 0 or difference.size == 0:
        return b.size == 0
    cdef Atom oldest = atom_at(difference, 0)
    cdef int index
    for index in range(difference.size):
        if is_older(atom_at(difference, index), oldest):
            oldest = atom_at(difference, index)
    cdef long long in_a = a.scale_of(oldest), in_b = b.scale_of(oldest)
    return in_b == 0 or (in_a != 0 and in_a > in_b)


# ---- Bounds


cdef inline Interval term_bound(Canonicalizer self, Term term) except *:
    cdef Interval values = self.atom_bound(<Atom>term.atom)
    if term.scale == 1:
        return values
    cdef long long a = multiply_ends(values.low, term.scale)
    cdef long long b = multiply_ends(values.high, term.scale)
    return rounded_out(min(a, b), max(a, b))


cdef inline Interval literal_bound(IntImm literal) noexcept:
    if literal.number < 0 and literal.dtype is UINT64:
        return rounded_out(PLUS_INFINITY, PLUS_INFINITY)
    return rounded_out(literal.number, literal.number)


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
