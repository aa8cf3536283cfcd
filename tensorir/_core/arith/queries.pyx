"""What `tensorir.arith` asks of a prover, as expressions and numbers rather than forms.

Callers pass scalar integers whose lets are resolved. None stands for an infinite end.
"""

from tensorir._core.arith.canonical cimport has_linear_form
from tensorir._core.arith.congruence cimport Congruence, congruence_of
from tensorir._core.arith.interval cimport Interval, fits, is_finite
from tensorir._core.arith.linear cimport *
from tensorir._core.arith.prover cimport Prover, compares_integers
from tensorir._core.arith.relax cimport extreme
from tensorir._core.arith.simplify cimport Simplifier
from tensorir._core.ir.build cimport binary, int_imm
from tensorir._core.ir.dtype cimport INT64, DataType
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport uses, uses_any
from tensorir._core.ir.traverse cimport variables as variables_in

cdef enum:
    MAX_CASES = 16
    MAX_DEPTH_FOR_CASES = 32


cdef Expr exactly(Prover prover, Linear form, DataType dtype):
    """The form in `dtype` if it keeps its value there, else in int64, else raises Overflow."""
    cdef Expr result
    for dtype in (dtype, INT64):
        try:
            result = prover.to_expr(form, dtype)
        except Overflow:
            continue
        if not result.flags & IS_DATA or prover.linear(result).equals(form):
            return result
    raise Overflow()


cdef Expr end_of(Prover prover, Linear form, DataType dtype):
    try:
        return None if form is None else exactly(prover, form, dtype)
    except Overflow:
        return None


def prove(Prover prover not None, Expr condition not None):
    """As it is, or once simplified, or else for each value of one variable with a short range."""
    if prover.proves(condition):
        return True
    condition = Simplifier(prover).simplify(condition)
    if condition.tag == INT_IMM or condition.depth > MAX_DEPTH_FOR_CASES:
        return prover.proves(condition)
    return prover.proves(condition) or any([
        holds_in_each_case(prover, condition, var) for var in variables_in(condition)[:MAX_CASES]
    ])


cdef bint holds_in_each_case(Prover prover, Expr condition, Var var) except -1:
    if not has_linear_form(var):
        return False
    cdef Interval values = prover.bound(var)
    if not fits(values, var.dtype) or not 0 < <object>values.high - values.low < MAX_CASES:
        return False
    for value in range(values.low, values.high + 1):
        mark = prover.mark()
        try:
            prover.assume(binary(EQUAL, var, int_imm(var.dtype, value)))
            if not prover.proves(Simplifier(prover).simplify(condition)):
                return False
        finally:
            prover.restore(mark)
    return True


def constant_bounds(Prover prover not None, Expr expr not None):
    cdef Interval values = prover.bound(expr)
    return (
        values.low if is_finite(values.low) else None,
        values.high if is_finite(values.high) else None,
    )


def symbolic_bounds(Prover prover not None, Expr expr not None, set variables not None):
    """The least and the greatest value as the variables run over their ranges."""
    cdef Linear form = prover.linear(expr)
    return tuple([
        end_of(prover, extreme(prover, form, variables, upper), expr.dtype)
        for upper in (False, True)
    ])


def congruence(Prover prover not None, Expr expr not None):
    """(modulus, residue)"""
    cdef Congruence found
    try:
        found = congruence_of(prover.linear(expr))
    except Overflow:
        return 1, 0
    return found.modulus, found.residue


cdef bint depends_on(Linear form, object variables) except -1:
    return any([uses_any(atom_at(form, index).expr, variables) for index in range(form.size)])


def linear_coefficients(Prover prover not None, Expr expr not None, list variables not None):
    """The coefficient of each variable and then the rest, all free of the variables. Or []."""
    cdef Linear rest = prover.linear(expr), weight
    cdef list parts = []
    cdef Atom atom
    try:
        for var in variables:
            atom = prover.atom(<Var?>var, VAR)
            weight = prover.cofactor(rest, atom)
            rest = rest.minus(prover.multiply(weight, single(atom)))
            parts.append(weight)
        parts.append(rest)
        if any([depends_on(part, variables) for part in parts]):
            return []
        return [exactly(prover, part, expr.dtype) for part in parts]
    except Overflow:
        return []


def solve(Prover prover not None, Var var not None, list conditions, set relaxed):
    """(least, greatest) of values of `var` that meet the conditions whatever `relaxed` are.

    None unless each is a comparison that is linear in `var`.
    """
    cdef list ends = [None, None]
    cdef Linear a, b
    try:
        for part in conditions:
            if not uses(part, var) and prover.proves(part):
                continue
            if not compares_integers(<Expr?>part) or (<Expr>part).tag == NOT_EQUAL:
                return None
            a, b = prover.linear((<Binary>part).a), prover.linear((<Binary>part).b)
            tag = (<Expr>part).tag
            for tag in [LESS_EQUAL, GREATER_EQUAL] if tag == EQUAL else [tag]:
                if not tighten(prover, ends, prover.margin(tag, a, b), var, relaxed):
                    return None
        return tuple([None if end is None else exactly(prover, end, var.dtype) for end in ends])
    except Overflow:
        return None


cdef bint tighten(Prover prover, list ends, Linear margin, Var var, set relaxed) except -1:
    """Narrows `ends` to where margin = weight * var + rest is not negative."""
    cdef Atom atom = prover.atom(var, VAR)
    cdef Linear weight = prover.cofactor(margin, atom)
    cdef Linear rest = margin.minus(prover.multiply(weight, single(atom)))
    if depends_on(weight, relaxed | {var}) or depends_on(rest, {var}):
        return False
    cdef bint upper = not prover.is_nonnegative(weight.shifted(-1))
    weight = weight.scaled(-1 if upper else 1)
    if depends_on(rest, relaxed):
        rest = extreme(prover, rest, relaxed, False)
    if rest is None or depends_on(rest, {var}) or not prover.is_nonnegative(weight.shifted(-1)):
        return False
    cdef Linear end = prover.divide(rest, weight).scaled(1 if upper else -1)
    if ends[upper] is not None:
        end = prover.extremum(MIN if upper else MAX, ends[upper], end)
    ends[upper] = end
    return True
