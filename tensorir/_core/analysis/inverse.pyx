"""Runs an index map backwards: which iteration touches a given element?

The answer is a guess, read off the indices as mixed-radix digits. Callers prove what they need of
it, so a wrong guess costs a missed proof and nothing else.
"""

from tensorir._core.arith.linear cimport *
from tensorir._core.ir.build cimport cast_node
from tensorir._core.ir.dtype cimport INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport uses_any


cdef class Solver:
    cdef Prover prover
    cdef set unknowns, solved
    cdef dict values  # of variables
    cdef dict pending  # the sums inside quotients and remainders, and what their digits add up to

    cdef bint is_unknown(self, Atom atom) except -1:
        return atom.expr in self.unknowns if atom.tag == VAR else uses_any(atom.expr, self.unknowns)

    cdef int solve(self, Linear form, Linear value) except -1:
        cdef Prover prover = self.prover
        cdef list digits = []
        cdef Atom atom
        cdef Linear weight, origin, digit
        cdef int index
        for index in range(form.size):
            for atom in factors_of(atom_at(form, index)):
                if atom.expr.flags & IS_DATA:
                    return 0
                if self.is_unknown(atom) and atom not in digits:
                    digits.append(atom)
        cdef list ordered = []
        for atom in digits:
            weight = prover.cofactor(form, atom)
            for index in range(weight.size):
                if self.is_unknown(atom_at(weight, index)):
                    return 0
            # Count each digit up from the end of its range where the index is least.
            rising = prover.bound_of(weight).high > 0
            origin = constant(0)
            if atom.tag == VAR and atom.a is not None:
                origin = atom.a if rising else atom.b
            elif atom.tag == FLOOR_DIV and -(1 << 40) < prover.atom_bound(atom).low < 0:
                origin = constant(prover.atom_bound(atom).low)
            form = form.minus(prover.multiply(weight, single(atom).minus(origin)))
            weight = weight if rising else weight.scaled(-1)
            degree = max([len(factors_of(atom_at(weight, i))) for i in range(weight.size)] or [0])
            size = abs(weight.terms[0].scale if weight.size else weight.constant)
            direction = 1 if rising else -1
            ordered.append((-degree, -size, len(ordered), atom, weight, origin, direction))
        value = value.minus(form)
        for _, _, _, atom, weight, origin, direction in sorted(ordered):
            digit = origin.plus(prover.divide(value, weight), direction)
            value = prover.remainder(value, weight)
            if atom not in self.solved:
                self.solved.add(atom)
                self.assign(atom, digit)
        return 0

    cdef int assign(self, Atom atom, Linear digit) except -1:
        if atom.tag == VAR:
            self.values[atom.expr] = digit.plus(self.values.get(atom.expr) or constant(0))
        elif atom.tag == FLOOR_DIV or atom.tag == FLOOR_MOD:
            if atom.tag == FLOOR_DIV:
                digit = self.prover.multiply(digit, atom.b)
            if atom.a.lone_atom() is not None:
                return self.assign(atom.a.lone_atom(), digit)
            inner = (<Binary>atom.expr).a
            self.pending[inner] = digit.plus(self.pending.get(inner) or constant(0))
        return 0


cpdef dict invert(Prover prover, tuple indices, tuple targets, set unknowns):
    """Values of the unknowns for which `indices` would equal `targets`. Some may be missing.

    The prover has the unknowns bound to their ranges.
    """
    cdef Solver solver = Solver.__new__(Solver)
    solver.prover, solver.unknowns = prover, unknowns
    solver.solved, solver.values, solver.pending = set(), {}, {}
    try:
        for index, target in zip(indices, targets):
            if (<Expr>index).dtype.lanes == 1:
                solver.solve(prover.linear(index), prover.linear(target))
        while solver.pending:
            inner = max([(expr.depth, i, expr) for i, expr in enumerate(solver.pending)])[2]
            solver.solve(prover.linear(inner), solver.pending.pop(inner))
        values = {
            var: cast_node(var.dtype, prover.to_expr(value, INT64))
            for var, value in solver.values.items()
        }
    except Overflow:
        return {}
    # The range of one unknown may name another, which the targets alone do not tell.
    return {var: value for var, value in values.items() if not uses_any(value, unknowns)}
