"""Chooses, among forms of one value, the one that prints shortest.

Analyses want sums kept apart, so this is done only to what the simplifier writes out.
"""

from tensorir._core.arith.linear cimport *
from tensorir._core.ir.dtype cimport UINT64, DataType
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport fold


cdef Linear shortest_form(Prover prover, Linear form):
    """Each step makes the form shorter, so the search ends. May raise Overflow."""
    cdef Linear other
    cdef Atom atom
    cdef int index
    for index in range(form.size):
        if atom_at(form, index).tag == VAR:
            continue
        for atom in factors_of(atom_at(form, index)):
            other = None
            if atom.tag == FLOOR_DIV or atom.tag == FLOOR_MOD:
                other = with_other_digit(prover, form, atom)
            elif (atom.tag == MIN or atom.tag == MAX) and atom is atom_at(form, index):
                other = with_terms_moved(prover, form, index)
            if other is not None and printed_size(other) < printed_size(form):
                return shortest_form(prover, other)
    return form


cdef Linear with_other_digit(Prover prover, Linear form, Atom digit):
    """Trades a quotient for the remainder, or the reverse: x - x // c * c is x % c."""
    cdef Linear a = digit.a, b = digit.b, weight
    cdef bint may_cancel = False
    cdef int index
    for index in range(a.size):
        may_cancel |= form.scale_of(atom_at(a, index)) != 0 or atom_at(a, index).modulus > 1
    if not may_cancel:
        return None
    weight = prover.cofactor(form, digit)
    if digit.tag == FLOOR_MOD:
        a = a.minus(prover.multiply(prover.divide(a, b), b)).minus(single(digit))
        return form.plus(prover.multiply(weight, a))
    weight = prover.exact_quotient(weight, b)
    if weight is None:
        return None
    a = a.minus(prover.remainder(a, b)).minus(prover.multiply(single(digit), b))
    return form.plus(prover.multiply(weight, a))


cdef Linear with_terms_moved(Prover prover, Linear form, int place):
    """Moves terms into or out of a min or max: min(x + 4, n) - x is min(n - x, 4)."""
    cdef Atom atom = atom_at(form, place)
    cdef long long scale = form.terms[place].scale
    cdef long long best = printed_size(form) + printed_size(atom.a) + printed_size(atom.b)
    cdef Linear shift, a, b, outside, best_shift = None
    cdef int sign, best_sign = 1
    for shift in candidate_shifts(atom, form.without(place), scale):
        outside = form.plus(shift, -scale)
        for sign in range(-1, 2, 2):  # min(a, b) is also -max(-a, -b)
            a, b = atom.a.plus(shift).scaled(sign), atom.b.plus(shift).scaled(sign)
            size = printed_size(a) + printed_size(b) + printed_size(
                outside.plus(single(atom), scale * (sign - 1))
            )
            if size < best:
                best, best_shift, best_sign = size, shift, sign
    if best_shift is None:
        return None
    a, b = atom.a.plus(best_shift).scaled(best_sign), atom.b.plus(best_shift).scaled(best_sign)
    return form.without(place).plus(best_shift, -scale).plus(
        prover.extremum(atom.tag if best_sign > 0 else MIN + MAX - atom.tag, a, b),
        scale * best_sign,
    )


cdef list candidate_shifts(Atom extremum, Linear outside, long long scale):
    """What could be added to both operands to cancel one term, or all, in one of three places."""
    cdef list shifts = [constant(0)]
    cdef Linear source
    cdef int index
    for source in (extremum.a.scaled(-1), extremum.b.scaled(-1), outside.multiples_of(scale)):
        if source.constant != 0:
            shifts.append(constant(source.constant))
        for index in range(source.size):
            shifts.append(single(atom_at(source, index), source.terms[index].scale))
        if source.size + (source.constant != 0) > 1:
            shifts.append(source)
    return shifts


cdef Expr shortest_comparison(Prover prover, Binary node):
    """Brings it to `sum < sum`, `sum <= sum` or `sum == sum`, with no subtraction."""
    cdef DataType dtype = node.a.dtype
    if dtype is UINT64:  # a sum could wrap where the difference did not
        return node
    cdef Linear a = prover.linear(node.a), b = prover.linear(node.b), difference
    cdef long long unit
    cdef Expr result
    try:
        if node.tag > NOT_EQUAL:
            difference = reduced_margin(prover, prover.margin(node.tag, a, b))
            result = written(prover, LESS_EQUAL, difference.scaled(-1), dtype)
        else:
            difference = shortest_form(prover, prover.recombine(a.minus(b)))
            unit = gcd(difference.content(), difference.constant)
            result = written(prover, node.tag, difference.multiples_of(max(unit, 1)), dtype)
    except Overflow:
        return node
    return node if result.flags & IS_DATA else result


cdef Linear reduced_margin(Prover prover, Linear margin):
    """A shorter form that is negative exactly where `margin` is."""
    margin = shortest_form(prover, margin)
    margin = margin.multiples_of(prover.coarse_unit(margin, 0))
    cdef Linear a, b
    cdef Atom atom
    cdef long long scale
    cdef bint needs_both
    cdef int index
    for index in range(margin.size):
        atom, scale = atom_at(margin, index), margin.terms[index].scale
        if atom.tag == MIN or atom.tag == MAX:  # one operand may never be the one that decides
            needs_both = (atom.tag == MIN) == (scale > 0)
            a = margin.without(index).plus(atom.a, scale)
            b = margin.without(index).plus(atom.b, scale)
            if prover.is_nonnegative(a if needs_both else a.scaled(-1).shifted(-1)):
                return reduced_margin(prover, b)
            if prover.is_nonnegative(b if needs_both else b.scaled(-1).shifted(-1)):
                return reduced_margin(prover, a)
    return margin


cdef Expr written(Prover prover, int tag, Linear difference, DataType dtype):
    """`difference tag 0`, with each term on the side where it is added."""
    cdef Linear right = constant(0)
    cdef int index
    for index in range(difference.size):
        if difference.terms[index].scale < 0:
            right = right.plus(single(atom_at(difference, index)), -difference.terms[index].scale)
    cdef Linear left = difference.plus(right)
    if tag == LESS_EQUAL and left.size and (left.constant != 0 or right.size == 0):
        left, tag = left.shifted(-1), LESS
    elif left.size == 0 and tag != LESS_EQUAL:
        left, right = right, left
    if left.size and (right.size == 0 or left.constant < 0):
        left, right = left.shifted(-left.constant), right.shifted(-left.constant)
    return fold(tag, prover.to_expr(left, dtype), prover.to_expr(right, dtype))
