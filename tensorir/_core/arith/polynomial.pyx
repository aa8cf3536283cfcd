"""The table of atoms, and what can be done with forms while nothing is known of any variable:
multiplying them, dividing them exactly, and writing them as expressions.
"""

from tensorir._core.arith.interval cimport everything, range_of_type
from tensorir._core.arith.linear cimport *
from tensorir._core.ir.build cimport binary, call, cast_node, int_imm
from tensorir._core.ir.dtype cimport INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport AS_DATA
from tensorir._core.ir.stack cimport needs_deep_stack, run_on_deep_stack

cdef enum:
    MAX_DEGREE = 8
    DEEP = 128
    TOO_DEEP = 16000  # of an atom, so that a form of it is within the limit of all IR


cdef class Polynomials:
    def __cinit__(self):
        self.atoms, self.printed = {}, {}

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
            atom.size = expr.depth
            atom.modulus = 1
            atom.limit = everything()
            if tag == VAR:
                atom.limit = range_of_type(expr.dtype)
                if type(expr) is SizeVar:
                    atom.limit.low = 0
            self.atoms[key] = atom
        return atom

    cdef Linear multiply(self, Linear a, Linear b):
        if b.size == 0:
            return a.scaled(b.constant)
        if a.size == 0:
            return b.scaled(a.constant)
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
        if atom.factors is None:
            atom.factors = tuple(factors)
            atom.age = (<Atom>factors[0]).age
            atom.size = sum([(<Atom>factor).size + 1 for factor in factors]) - 1
        elif atom.factors != tuple(factors):
            raise Overflow()  # spelled alike, but only one of the two wraps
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

    cdef Linear exact_quotient(self, Linear a, Linear b):
        """The form q for which a is q * b, or None if none is found."""
        cdef Linear quotient = self.exact_part(a, b)
        return quotient if self.multiply(quotient, b).equals(a) else None

    # ---- Forms to expressions

    cdef Expr to_expr(self, Linear linear, DataType dtype):
        """Raises Overflow if `dtype` lacks one of the constants."""
        cdef Atom factor = shared_factor(linear)
        if factor is None:
            return add_terms(self, None, linear, dtype)
        # Horner's rule gives back (i * n + j) * m + k, and (a + b) * (c + d).
        cdef Linear weight = self.cofactor(linear, factor), scale = single(factor)
        scale = scale.plus(self.exact_part(linear.minus(self.multiply(weight, scale)), weight))
        cdef Linear rest = linear.minus(self.multiply(weight, scale))
        cdef long long unit = gcd(weight.content(), weight.constant)
        cdef Expr product = binary(
            MUL, self.to_expr(weight.multiples_of(unit), dtype), self.to_expr(scale, dtype)
        )
        if unit != 1:
            product = binary(MUL, product, literal(dtype, unit))
        if shared_factor(rest) is None:
            return add_terms(self, product, rest, dtype)
        return binary(ADD, product, self.to_expr(rest, dtype))

    cpdef Expr atom_expr(self, Atom atom, DataType dtype):
        if atom.holds_data:
            return cast_node(dtype, call(atom.expr.dtype, AS_DATA, (atom.expr,)))
        if dtype is INT64 or atom.tag == VAR or atom.tag == CALL:
            return cast_node(dtype, atom.expr)
        key = (atom, dtype)
        cdef Expr result = self.printed.get(key)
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
        self.printed[key] = result
        return result


cdef Atom shared_factor(Linear linear):
    """The atom that the most products have, if two do. Of equals, the oldest: an extent."""
    cdef Atom factor, best = None
    cdef int index, other, count, most = 2
    for index in range(linear.size):
        if atom_at(linear, index).factors is None:
            continue
        for factor in atom_at(linear, index).factors:
            count = 0
            for other in range(linear.size):
                count += factor in factors_of(atom_at(linear, other))
            if count > most or (count == most and (best is None or is_older(factor, best))):
                best, most = factor, count
    return best


cdef Expr add_terms(Polynomials table, Expr total, Linear linear, DataType dtype):
    """`total`, which may be None, plus each term of the form."""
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
    cdef Expr part
    if total is None and (linear.size == 0 or terms[0].scale < 0):
        total = literal(dtype, offset)
        offset = 0
    for index in range(linear.size):
        term = terms[index]
        if (<Atom>term.atom).expr.depth > TOO_DEEP:
            raise Overflow()
        part = table.atom_expr(<Atom>term.atom, dtype)
        if term.scale != 1 and term.scale != -1:
            part = binary(MUL, part, literal(dtype, max(term.scale, -term.scale)))
        total = part if total is None else binary(ADD if term.scale > 0 else SUB, total, part)
    if offset != 0:
        total = binary(ADD if offset > 0 else SUB, total, literal(dtype, max(offset, -offset)))
    return total


cdef inline bint prints_before(Term a, Term b) noexcept:
    """Added before subtracted, then as in a row-major index: the larger steps first."""
    cdef int depth_a = (<Atom>a.atom).expr.depth, depth_b = (<Atom>b.atom).expr.depth
    if depth_a != depth_b and max(depth_a, depth_b) > DEEP:
        return depth_a < depth_b  # each term after it would bury it one level more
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


cdef bint is_older(Atom a, Atom b) noexcept:
    if a.age != b.age:
        return a.age < b.age
    if a.expr.tag != b.expr.tag:
        return a.expr.tag < b.expr.tag
    return a.expr.digest < b.expr.digest if a.expr.digest != b.expr.digest else a.number < b.number


cdef Expr literal(DataType dtype, long long value):
    if not dtype.lowest <= value <= dtype.highest:
        raise Overflow()
    return int_imm(dtype, value)
