"""Symbolic bounds: the extremes of a form as some variables run over their ranges."""

from tensorir._core.arith.interval cimport Interval, is_finite
from tensorir._core.arith.linear cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport uses_any

cdef enum:
    MAX_DEPTH = 64  # past this many replacements, constant bounds stand in


cdef Linear extreme(Prover prover, Linear form, object variables, bint upper):
    """A bound that is free of `variables`, which the prover has bound, and of loads. Or None."""
    try:
        return relax(prover, form, variables, upper, 0, {})
    except Overflow:
        return None


cdef Linear relax(Prover prover, Linear form, object variables, bint upper, int depth, dict memo):
    cdef Atom atom, inner
    cdef Linear weight, end
    cdef int index, rank, best
    cdef bint rising
    while depth < MAX_DEPTH:
        depth += 1
        inner, best = None, -1
        for index in range(form.size):
            for atom in factors_of(atom_at(form, index)):
                rank = prover.level_of(atom)
                if rank > best and varies(atom, variables):
                    inner, best = atom, rank
        if inner is None:
            return form
        weight = prover.cofactor(form, inner)
        rising = prover.is_nonnegative(weight)
        if not prover.cofactor(weight, inner).is_constant(0) or not (
            rising or prover.is_nonnegative(weight.scaled(-1))
        ):
            break
        key = (inner, upper == rising)
        if key not in memo:
            memo[key] = atom_extreme(prover, inner, variables, upper == rising, depth, memo)
        end = memo[key]
        if end is None:
            break
        form = prover.recombine(form.plus(prover.multiply(weight, end.minus(single(inner)))))
    return constant_end(prover.bound_of(form), upper)


cdef inline bint varies(Atom atom, object variables) except -1:
    if atom.tag == VAR:
        return atom.expr in variables
    return atom.expr.flags & IS_DATA or uses_any(atom.expr, variables)


cdef Linear constant_end(Interval values, bint upper):
    cdef long long end = values.high if upper else values.low
    return constant(end) if is_finite(end) else None


cdef Linear atom_extreme(
    Prover prover, Atom atom, object variables, bint upper, int depth, dict memo
):
    cdef Linear a, b, first, last
    if atom.a is None:
        return constant_end(prover.atom_bound(atom), upper)
    if atom.tag == VAR:
        a = atom.b if upper else atom.a
        return a if a.size else constant_end(atom.limit, upper)
    a = relax(prover, atom.a, variables, upper, depth, memo)
    b = relax(prover, atom.b, variables, upper, depth, memo)
    if atom.tag == MIN or atom.tag == MAX:
        if a is not None and b is not None:
            return prover.extremum(atom.tag, a, b)
        return (b if a is None else a) if upper == (atom.tag == MIN) else None
    if b is None or not b.equals(atom.b) or not prover.is_nonnegative(b.shifted(-1)):
        return constant_end(prover.atom_bound(atom), upper)
    if atom.tag == FLOOR_DIV:
        return None if a is None else prover.divide(a, b)
    first = a if not upper else relax(prover, atom.a, variables, False, depth, memo)
    last = a if upper else relax(prover, atom.a, variables, True, depth, memo)
    if first is not None and last is not None:
        if prover.divide(first, b).equals(prover.divide(last, b)):  # within one period
            return prover.remainder(a, b)
    return b.shifted(-1) if upper else constant(0)
