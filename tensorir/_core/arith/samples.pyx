"""Evaluates forms at a few points that agree with what is known.

Most goals that a simplifier tries are false, and one counterexample says so far sooner than a
search that fails. The points only ever stop a proof, so soundness does not rest on them.
"""

from tensorir._core.arith.interval cimport Interval, add_overflows, mul_overflows
from tensorir._core.arith.linear cimport *
from tensorir._core.ir.nodes cimport *

cdef enum:
    ALL_POINTS = (1 << POINTS) - 1
    MAX_DEPTH = 48  # of atoms inside atoms
    SPREAD = 512  # how far from zero a variable without a range strays


cdef int points_where(Canonicalizer table, list facts) except -1:
    """The points at which none of the forms is negative."""
    cdef long long[POINTS] values
    cdef int valid = ALL_POINTS
    for fact in facts:
        valid &= evaluate(table, fact, values, MAX_DEPTH)
        valid &= ~negatives(values)
    return valid


cdef int counterexamples(Canonicalizer table, Linear goal) except -1:
    """The points at which the form is negative."""
    cdef long long[POINTS] values
    cdef int valid = evaluate(table, goal, values, MAX_DEPTH)
    return valid & negatives(values)


cdef inline int negatives(long long* values) noexcept:
    cdef int point, found = 0
    for point in range(POINTS):
        found |= (values[point] < 0) << point
    return found


cdef int evaluate(Canonicalizer table, Linear form, long long* values, int depth) except -1:
    """Fills in `values`, and returns the points at which they mean something."""
    cdef int index, point, valid = ALL_POINTS
    cdef long long term
    cdef Atom atom
    for point in range(POINTS):
        values[point] = form.constant
    for index in range(form.size):
        atom = atom_at(form, index)
        valid &= sample(table, atom, depth)
        for point in range(POINTS):
            if mul_overflows(atom.samples[point], form.terms[index].scale, &term) or (
                add_overflows(values[point], term, &values[point])
            ):
                valid &= ~(1 << point)
    return valid


cdef int sample(Canonicalizer table, Atom atom, int depth) except -1:
    if atom.sampled_epoch == table.epoch:
        return atom.sampled_points
    atom.sampled_epoch, atom.sampled_points = table.epoch, 0
    if depth == 0:
        return 0
    cdef long long[POINTS] a, b
    cdef long long* values = atom.samples
    cdef Interval bounds = table.atom_bound(atom)
    cdef int point, valid = ALL_POINTS
    cdef Atom factor
    if atom.tag == MUL:
        for point in range(POINTS):
            values[point] = 1
        for factor in atom.factors:
            valid &= sample(table, factor, depth - 1)
            for point in range(POINTS):
                if mul_overflows(values[point], factor.samples[point], &values[point]):
                    valid &= ~(1 << point)
    elif atom.a is None:
        for point in range(POINTS):
            values[point] = free_value(atom, point, bounds)
    else:
        valid = evaluate(table, atom.a, a, depth - 1) & evaluate(table, atom.b, b, depth - 1)
        for point in range(POINTS):
            if valid >> point & 1 and not operate(atom, point, a[point], b[point], bounds):
                valid &= ~(1 << point)
    for point in range(POINTS):
        if not bounds.low <= values[point] <= bounds.high or (
            atom.modulus > 1 and values[point] % atom.modulus != atom.residue
        ):
            valid &= ~(1 << point)
    atom.sampled_points = valid
    return valid


cdef inline bint operate(Atom atom, int point, long long a, long long b, Interval bounds) except -1:
    """Sets one sample of an atom from those of its operands. False if it has none there."""
    if atom.tag == VAR:
        a, b = max(a, bounds.low), min(b, bounds.high)
        if a > b:
            return False
        atom.samples[point] = pick(atom, point, a, b)
    elif atom.tag == MIN or atom.tag == MAX:
        atom.samples[point] = a if (a < b) == (atom.tag == MIN) else b
    elif b == 0 or b == -1:
        return False
    else:
        atom.samples[point] = a // b if atom.tag == FLOOR_DIV else a % b
    return True


cdef inline long long free_value(Atom atom, int point, Interval bounds) noexcept:
    """Near zero, at a distance that varies with the point."""
    cdef long long reach = SPREAD >> (point & 3) * 2, value
    value = <long long>(noise(atom, point) % (2 * reach + 1)) - reach
    if value < bounds.low:
        value = -value
    return min(max(value, bounds.low), bounds.high)


cdef inline long long pick(Atom atom, int point, long long first, long long last) noexcept:
    """Goals fail at the ends of ranges: all first, all last, and then mixtures."""
    cdef unsigned long long choice = noise(atom, point), width = <unsigned long long>last - first
    if point < 3:
        return first if point == 2 else last
    if choice & 3 == 0 and width != 0:
        return <long long>(first + (choice >> 2) % width)
    return first if choice & 4 else last


cdef inline unsigned long long noise(Atom atom, int point) noexcept:
    cdef unsigned long long bits = (atom.number * POINTS + point + 1) * 0x9E3779B97F4A7C15ULL
    return (bits ^ bits >> 29) * 0xBF58476D1CE4E5B9ULL >> 32
