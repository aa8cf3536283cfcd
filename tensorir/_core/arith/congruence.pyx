"""What is known of a form's remainders. Raises Overflow for a modulus past int64."""

from tensorir._core.arith.linear cimport *
from tensorir._core.ir.nodes cimport *

cdef enum:
    MAX_DEPTH = 4  # of atoms inside atoms, which may be shared


cdef Congruence congruence_of(Linear linear) except *:
    return of_form(linear, MAX_DEPTH)


cdef inline Congruence reduced(long long modulus, long long residue) except *:
    return Congruence(modulus, residue % modulus if modulus else residue)


cdef Congruence of_form(Linear linear, int depth) except *:
    cdef Linear residue = constant(linear.constant)
    cdef long long modulus = 0
    cdef Congruence term
    cdef int index
    for index in range(linear.size):
        term = of_atom(atom_at(linear, index), depth)
        modulus = gcd(modulus, checked_product(term.modulus, linear.terms[index].scale))
        residue = residue.shifted(checked_product(term.residue, linear.terms[index].scale))
    return reduced(modulus, residue.constant)


cdef Congruence of_atom(Atom atom, int depth) except *:
    if atom.modulus > 1 or depth == 0 or (atom.a is None and atom.tag != MUL):
        return Congruence(atom.modulus, atom.residue)
    cdef Congruence a = Congruence(0, 1), b
    if atom.tag == MUL:
        for factor in atom.factors:
            a = product(a, of_atom(factor, depth - 1))
        return a
    if atom.tag == VAR and not atom.a.equals(atom.b):
        return Congruence(1, 0)
    a, b = of_form(atom.a, depth - 1), of_form(atom.b, depth - 1)
    if atom.tag == FLOOR_MOD:  # a, less some multiple of b
        return reduced(gcd(a.modulus, gcd(b.modulus, b.residue)), a.residue)
    if atom.tag != FLOOR_DIV:  # one of the two
        return reduced(
            gcd(gcd(a.modulus, b.modulus), constant(a.residue).shifted(-b.residue).constant),
            a.residue,
        )
    if b.modulus == 0 and b.residue > 0 and a.modulus % b.residue == 0:
        return reduced(a.modulus // b.residue, a.residue // b.residue)
    return Congruence(1, 0)


cdef Congruence product(Congruence a, Congruence b) except *:
    cdef long long cross = gcd(
        checked_product(a.modulus, b.residue), checked_product(a.residue, b.modulus)
    )
    return reduced(
        gcd(checked_product(a.modulus, b.modulus), cross), checked_product(a.residue, b.residue)
    )
