"""Holds what is known at a place in a program, and proves conditions from it.

A goal `form >= 0` is proved from constant bounds, or by cancelling a term against a known fact,
or by replacing its innermost atom with the symbolic bound that hurts most.
"""

from tensorir._core.arith.canonical cimport has_linear_form
from tensorir._core.arith.congruence cimport Congruence, congruence_of
from tensorir._core.arith.interval cimport *
from tensorir._core.arith.linear cimport *
from tensorir._core.arith.samples cimport counterexamples, points_where
from tensorir._core.ir.build cimport binary, int_imm
from tensorir._core.ir.dtype cimport INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport CHECKED, LIKELY
from tensorir._core.ir.stack cimport needs_deep_stack, run_on_deep_stack

cdef enum:
    STEPS_PER_PROOF = 200  # a proof that takes more is given up, which is always sound
    MAX_FACTS = 64  # a bit for each, in the set of those that a proof has used
    MAX_SPLIT_SIZE = 48  # of a min or max whose operands each give a fact
    MAX_TERMS_TO_SOLVE = 4
    MAX_FACTORS = 8
    MAX_CASES = 3  # nested minima and maxima that are tried both ways


cdef bint compares_integers(Node condition) noexcept:
    return is_comparison(condition) and has_linear_form((<Binary>condition).a) and (
        has_linear_form((<Binary>condition).b)
    )


cdef int negated(int comparison) noexcept:
    if comparison == EQUAL or comparison == NOT_EQUAL:
        return EQUAL + NOT_EQUAL - comparison
    return LESS + GREATER_EQUAL - comparison


cdef class Prover(Canonicalizer):
    def __cinit__(self):
        self.facts, self.truths, self.undo = [], {}, []

    # ---- What is known

    cpdef Py_ssize_t mark(self):
        """`restore` with this forgets all that is bound or assumed from now on."""
        return len(self.undo)

    cpdef int restore(self, Py_ssize_t mark) except -1:
        cdef Atom atom
        while len(self.undo) > mark:
            entry = self.undo.pop()
            if entry is None:
                self.facts.pop()
            elif isinstance(entry, Expr):
                del self.truths[entry]
            elif isinstance(entry[0], Atom):
                atom = entry[0]
                atom.limit.low, atom.limit.high, atom.modulus, atom.residue = entry[1:5]
                atom.a, atom.b, atom.level = entry[5:]
            else:
                self.forms, self.mode_free = entry
                self.epoch += 1
        return 0

    cdef int forget_results(self) except -1:
        self.undo.append((self.forms, self.mode_free))
        self.forms, self.mode_free = {}, {}
        self.epoch += 1
        return 0

    cdef int set_limit(self, Atom atom, Interval limit) except -1:
        self.undo.append((
            atom, atom.limit.low, atom.limit.high, atom.modulus, atom.residue,
            atom.a, atom.b, atom.level,
        ))
        atom.limit = limit
        return 0

    cdef int define(self, Var var, Interval limit, Linear first, Linear last) except -1:
        self.forget_results()
        cdef Atom atom = self.atom(var, VAR)
        self.set_limit(atom, Interval(limit.low, max(limit.low, limit.high)))
        atom.a, atom.b, atom.modulus, atom.residue = first, last, 1, 0
        self.levels += 1
        atom.level = self.levels
        return 0

    cpdef int bind(self, Var var, Expr start, Expr extent) except -1:
        """Says that `var` lies in the range, which is therefore not empty."""
        cdef Linear first = self.linear(start), count = self.linear(extent), last
        try:
            last = copy_of(first.plus(count).shifted(-1))
            if count.is_constant(1) and not start.flags & IS_DATA:
                last = first  # one object, which tells `linear` to put it in the variable's place
            if count.size:
                self.forget_results()
                add_positive(self, extent, MAX_FACTORS)
        except Overflow:
            return self.unbind(var)
        cdef Interval values = Interval(self.bound_of(first).low, self.bound_of(last).high)
        return self.define(var, values, first, last)

    cpdef int bind_like(self, Var var, Expr value) except -1:
        """Says that `var` equals the index `value`. Forms still name `var`; proofs see through."""
        cdef Linear form = self.linear(value)
        return self.define(var, self.bound_of(form), form, copy_of(form))

    cpdef int bind_data(self, Var var, Expr value) except -1:
        """Says that `var` holds what the data `value` was when it was bound."""
        cdef Interval values = range_of_type(var.dtype)
        self.atom(var, VAR).holds_data = True
        # A variable known by its bounds may lose its uses, and then its let, with the check in it.
        if not is_call(value, CHECKED) and self.is_mode_free(value):
            values = intersection(values, self.bound(value))
        return self.define(var, values, None, None)

    cpdef int unbind(self, Var var) except -1:
        """Says that `var` could be any index."""
        return self.define(var, everything(), None, None)

    cpdef int bind_shapes(self, object buffers) except -1:
        """Says that these buffers exist, so that no extent of theirs is negative."""
        cdef Expr extent
        for buffer in buffers:
            for extent in () if buffer is None else (<Buffer>buffer).shape:
                if extent.tag != INT_IMM and not contains(extent, BUFFER_LOAD):
                    self.assume(binary(LESS_EQUAL, int_imm(extent.dtype, 0), extent))
        return 0

    cdef int add_fact(self, Linear fact) except -1:
        if fact.size == 0 or self.bound_of(fact).low >= 0 or len(self.facts) >= MAX_FACTS and (
            fact.size > 1 or atom_at(fact, 0).tag != VAR
        ):
            return 0
        fact = fact.multiples_of(fact.content())
        cdef Atom atom = atom_at(fact, 0)
        cdef Interval limit
        cdef long long scale
        cdef int index
        if fact.size == 1:
            limit = Interval(-fact.constant, PLUS_INFINITY) if fact.terms[0].scale > 0 else (
                Interval(MINUS_INFINITY, fact.constant)
            )
            limit = intersection(limit, atom.limit)
            if limit.low <= limit.high:  # else this place is never reached
                self.set_limit(atom, limit)
        self.epoch += 1
        if fact.size > 1 or atom.tag != VAR:
            self.facts.append(fact)
            self.undo.append(None)
        if fact.size == 1 and atom.tag == FLOOR_DIV and atom.b.size == 0:
            # A bound on a quotient bounds the dividend: (n + 15) // 16 >= 1 gives n >= 1.
            if fact.terms[0].scale > 0:
                self.add_fact(atom.a.plus(atom.b, fact.constant))
            else:
                self.add_fact(atom.b.scaled(fact.constant + 1).minus(atom.a).shifted(-1))
        elif fact.size == 1 and atom.tag == MUL and self.atom_bound(atom).low > 0:
            for factor in atom.factors:  # n * m >= 1 leaves neither at zero
                if self.atom_bound(factor).low == 0:
                    self.add_fact(single(factor).shifted(-1))
        for index in range(fact.size):  # i < min(n, 16) gives i < n and i < 16
            atom, scale = atom_at(fact, index), fact.terms[index].scale
            if atom.tag == VAR and 1 < fact.size <= MAX_TERMS_TO_SOLVE:  # i < n <= 9 gives i < 9
                limit = self.bound_of(fact.without(index))
                if is_finite(limit.high) and is_finite(-limit.high):
                    self.add_fact(single(atom, scale).shifted(limit.high))
            is_least = atom.tag == MIN if scale > 0 else atom.tag == MAX
            if is_least and atom.size < MAX_SPLIT_SIZE:
                self.add_fact(fact.without(index).plus(atom.a, scale))
                return self.add_fact(fact.without(index).plus(atom.b, scale))
        return 0

    cdef Linear margin(self, int tag, Linear a, Linear b):
        """The form that is not negative exactly where the ordering `a tag b` holds."""
        cdef Linear difference = b.minus(a) if tag == LESS or tag == LESS_EQUAL else a.minus(b)
        return self.recombine(difference).shifted(-1 if tag == LESS or tag == GREATER else 0)

    cpdef int assume(self, Expr condition, bint truth=True) except -1:
        """Says that the condition, as an index, has this value."""
        if condition.flags & HAS_EFFECT or condition.dtype.lanes != 1 or condition in self.truths:
            return 0
        if needs_deep_stack(condition):
            return run_on_deep_stack(self.assume, (condition, truth))
        if is_call(condition, LIKELY):
            return self.assume((<Call>condition).args[0], truth)
        if condition.tag == NOT:
            return self.assume((<Not>condition).a, not truth)
        self.forget_results()
        add_truth(self, condition, truth)
        if condition.tag == (AND if truth else OR):
            self.assume((<Binary>condition).a, truth)
            return self.assume((<Binary>condition).b, truth)
        if not compares_integers(condition):
            return 0
        cdef int tag = condition.tag if truth else negated(condition.tag)
        cdef Linear a = self.linear((<Binary>condition).a), b = self.linear((<Binary>condition).b)
        self.forget_results()
        try:
            if tag == EQUAL:
                add_equation(self, self.recombine(a.minus(b)))
            elif tag != NOT_EQUAL:
                self.add_fact(self.margin(tag, a, b))
            elif self.is_nonnegative(a.minus(b)):
                self.add_fact(self.margin(GREATER, a, b))
            elif self.is_nonnegative(b.minus(a)):
                self.add_fact(self.margin(LESS, a, b))
            else:
                add_truth(self, nonzero_key(self, a.minus(b)), True)
        except Overflow:
            pass
        return 0

    # ---- Proofs

    cpdef bint proves(self, Expr condition, bint truth=True) except -1:
        """Whether the condition, as an index, is sure to have this value."""
        if condition.tag == INT_IMM:
            return is_int(condition, truth)
        if condition in self.truths:
            return self.truths[condition] == truth
        if needs_deep_stack(condition):
            return run_on_deep_stack(self.proves, (condition, truth))
        if is_call(condition, LIKELY):
            return self.proves((<Call>condition).args[0], truth)
        if condition.tag == NOT:
            return self.proves((<Not>condition).a, not truth)
        if condition.tag == BROADCAST:
            return self.proves((<Broadcast>condition).value, truth)
        cdef Binary pair = <Binary>condition
        cdef bint proved
        if condition.tag == AND or condition.tag == OR:
            key = (condition, truth)
            if key not in self.forms:
                proved = self.proves(pair.a, truth)
                if proved == (condition.tag == (AND if truth else OR)):
                    proved = self.proves(pair.b, truth)
                self.forms[key] = proved
            return self.forms[key]
        if not compares_integers(condition):
            return False
        cdef int tag = condition.tag if truth else negated(condition.tag)
        cdef Linear a = self.linear(pair.a), b = self.linear(pair.b), difference
        try:
            if tag != EQUAL and tag != NOT_EQUAL:
                return self.is_nonnegative(self.margin(tag, a, b))
            difference = self.recombine(a.minus(b))
            if tag == EQUAL:
                return self.is_nonnegative(difference) and (
                    self.is_nonnegative(difference.scaled(-1))
                )
            return is_nonzero(self, difference, MAX_CASES) or (
                len(self.truths) != 0 and nonzero_key(self, difference) in self.truths
            )
        except Overflow:
            return False

    cdef bint is_nonnegative(self, Linear linear) except -1:
        if self.searches == 0:  # a proof inside a proof draws on the same steps
            self.steps = STEPS_PER_PROOF
        self.searches += 1
        try:
            return self.search(linear, 0)
        except Overflow:
            return False
        finally:
            self.searches -= 1

    cdef bint search(self, Linear goal, unsigned long long used_facts) except -1:
        cdef Interval values = self.bound_of(goal)
        if values.low >= 0 or values.high < 0 or self.steps <= 0:
            return values.low >= 0
        if self.sampled_epoch != self.epoch:
            self.sampled_epoch, self.sample_points = self.epoch, points_where(self, self.facts)
        if self.sample_points and self.sample_points & counterexamples(self, goal):
            return False
        self.steps -= 1
        goal = goal.multiples_of(goal.content())
        cdef Linear fact
        cdef Atom atom, chosen = None
        cdef long long scale
        cdef int number, index, shared, rank, best
        for number in range(len(self.facts)):
            if used_facts >> number & 1:
                continue
            fact = self.facts[number]
            shared, best = -1, -1
            for index in range(fact.size):
                scale = goal.scale_of(atom_at(fact, index))
                rank = self.level_of(atom_at(fact, index))
                if scale != 0 and (scale > 0) == (fact.terms[index].scale > 0) and rank > best:
                    shared, best = index, rank
            if shared >= 0:
                scale = fact.terms[shared].scale
                # For integers, k * goal > -k is enough.
                fact = goal.scaled(max(scale, -scale)).shifted(max(scale, -scale) - 1).plus(
                    fact, -abs(goal.scale_of(atom_at(fact, shared)))
                )
                if self.search(fact, used_facts | 1ULL << number):
                    return True
        best = -1
        for index in range(goal.size):
            for atom in factors_of(atom_at(goal, index)):
                if atom_at(goal, index) is atom and (
                    atom.a is None or (atom.tag == VAR and atom.a.size + atom.b.size == 0)
                ):
                    continue  # its constant bounds have said it all
                rank = 0 if atom.a is None else self.level_of(atom) * 64 + min(atom.expr.depth, 63)
                if rank > best:
                    chosen, best = atom, rank
        return chosen is not None and self.eliminates(goal, chosen, used_facts)

    cdef bint eliminates(self, Linear goal, Atom atom, unsigned long long used) except -1:
        """Proves goal = weight * atom + rest by putting a bound in the place of the atom."""
        cdef Linear weight = self.cofactor(goal, atom)
        if not self.cofactor(weight, atom).is_constant(0):
            return False
        cdef Linear rest = goal.minus(self.multiply(weight, single(atom)))
        cdef bint rising = self.search(weight, used)
        cdef bint falling = not rising and self.search(weight.scaled(-1), used)
        cdef Linear a = atom.a, b = atom.b
        cdef bint first
        cdef Interval values
        if a is None:  # a factor of a product, with only constant bounds
            values = self.atom_bound(atom)
            return (rising or falling) and is_finite(values.low if rising else values.high) and (
                self.search(rest.plus(weight, values.low if rising else values.high), used)
            )
        if atom.tag == VAR:
            return (falling or self.search(rest.plus(self.multiply(weight, a)), used)) and (
                rising or self.search(rest.plus(self.multiply(weight, b)), used)
            )
        if atom.tag == MIN or atom.tag == MAX:
            first = self.search(rest.plus(self.multiply(weight, a)), used)
            if first == (falling if atom.tag == MIN else rising):
                return first  # where the atom is no worse than either operand, one is enough
            return self.search(rest.plus(self.multiply(weight, b)), used)
        if not (rising or falling) or not self.search(b, used):  # a zero divisor gives no value
            return False
        if atom.tag == FLOOR_DIV:
            worst = at_worst(self, a, falling)  # dividing it keeps the rounding exact
            if worst is not None and (
                self.search(rest.plus(self.multiply(weight, self.divide(worst, b))), used)
            ):
                return True
            a = a.minus(b).shifted(1) if rising else a  # a - b < b * (a // b) <= a
            return self.search(
                self.multiply(rest.shifted(1), b).plus(self.multiply(weight, a)).shifted(-1), used
            )
        if self.search(rest if rising else rest.plus(self.multiply(weight, b.shifted(-1))), used):
            return True
        a = a.minus(self.multiply(self.divide(a, b), b))
        return a.scale_of(atom) == 0 and self.search(rest.plus(self.multiply(weight, a)), used)

    cdef int level_of(self, Atom atom) noexcept:
        if atom.tag == VAR or atom.tag == CALL or atom.expr.depth > 12:
            return atom.level
        cdef int index, level = 0
        if atom.tag == MUL:
            for factor in atom.factors:
                level = max(level, self.level_of(factor))
            return level
        for index in range(atom.a.size):
            level = max(level, self.level_of(atom_at(atom.a, index)))
        for index in range(atom.b.size):
            level = max(level, self.level_of(atom_at(atom.b, index)))
        return level


cdef bint is_nonzero(Prover prover, Linear form, int depth) except -1:
    if misses_zero(form) or prover.is_nonnegative(form.shifted(-1)) or (
        prover.is_nonnegative(form.scaled(-1).shifted(-1))
    ):
        return True
    cdef Atom atom
    cdef long long scale
    cdef int index
    for index in range(form.size if depth else 0):
        atom, scale = atom_at(form, index), form.terms[index].scale
        if atom.tag == MIN or atom.tag == MAX:
            return is_nonzero(prover, form.without(index).plus(atom.a, scale), depth - 1) and (
                is_nonzero(prover, form.without(index).plus(atom.b, scale), depth - 1)
            )
    return False


cdef bint misses_zero(Linear form) except -1:
    """Whether its remainder by some number shows that it is not zero."""
    if congruence_of(form).residue != 0:
        return True
    cdef Congruence found
    cdef Atom atom
    cdef long long scale
    cdef int index
    for index in range(form.size):
        atom, scale = atom_at(form, index), form.terms[index].scale
        if atom.tag == FLOOR_MOD and atom.b.size == 0:  # its dividend, less a multiple
            found = congruence_of(form.without(index).plus(atom.a, scale))
            if found.residue % gcd(found.modulus, checked_product(scale, atom.b.constant)) != 0:
                return True
        elif atom.tag == FLOOR_DIV and atom.b.size == 0 and abs(scale) == 1:
            # Were the form zero, this would be the division's remainder.
            found = congruence_of(atom.a.plus(form.without(index), scale * atom.b.constant))
            if not 0 <= found.residue < atom.b.constant:
                return True
    return False


cdef Linear at_worst(Prover prover, Linear form, bint upper):
    """A bound of the form, with its innermost variable at one end. None if that is constant."""
    cdef Atom atom, inner = None
    cdef int index
    for index in range(form.size):
        atom = atom_at(form, index)
        if atom.tag == VAR and atom.a is not None and (inner is None or atom.level > inner.level):
            inner = atom
    if inner is None:
        return None
    cdef long long scale = form.scale_of(inner)
    cdef Linear end = inner.b if upper == (scale > 0) else inner.a
    return form.plus(end.minus(single(inner)), scale) if end.size else None


cdef Linear copy_of(Linear form):
    """An equal form that is another object."""
    return constant(form.constant) if form.size == 0 else form.scaled(-1).scaled(-1)


cdef int add_truth(Prover prover, Expr key, bint truth) except -1:
    if key not in prover.truths:
        prover.truths[key] = truth
        prover.undo.append(key)
    return 0


cdef Expr nonzero_key(Prover prover, Linear difference):
    """What `truths` has if the difference is known not to be zero, whichever its sign."""
    if difference.size and difference.terms[0].scale < 0:
        difference = difference.scaled(-1)
    # An opaque value that wraps could be spelled like a sum that does not.
    cdef Expr key = prover.to_expr(difference, INT64)
    if not prover.linear(key).equals(difference):
        raise Overflow()
    return key


cdef int add_positive(Prover prover, Expr extent, int depth) except -1:
    """The extent of a fused loop is positive, and so are those that it is the product of."""
    prover.add_fact(prover.linear(extent).shifted(-1))
    if extent.tag != MUL or extent.flags & IS_DATA or depth == 0:
        return 0
    cdef Expr a = (<Binary>extent).a, b = (<Binary>extent).b
    if prover.is_nonnegative(prover.linear(a)) or prover.is_nonnegative(prover.linear(b)):
        add_positive(prover, a, depth - 1)
        add_positive(prover, b, depth - 1)
    return 0


cdef int add_equation(Prover prover, Linear zero) except -1:
    prover.add_fact(zero)
    prover.add_fact(zero.scaled(-1))
    if zero.size != 1 or abs(zero.terms[0].scale) != 1:
        return 0
    cdef Atom remainder = atom_at(zero, 0)
    if remainder.tag != FLOOR_MOD or remainder.b.size:
        return 0
    # x % m == r: the quotient is exact, and other remainders of x may follow.
    cdef Linear dividend = remainder.a.shifted(zero.constant * zero.terms[0].scale)
    cdef long long modulus = remainder.b.constant
    cdef Linear gap = dividend.plus(prover.divide(remainder.a, remainder.b), -modulus)
    prover.add_fact(gap)
    prover.add_fact(gap.scaled(-1))
    cdef Atom atom = atom_at(dividend, 0)
    if dividend.size == 1 and dividend.terms[0].scale == 1 and modulus > atom.modulus:
        prover.set_limit(atom, atom.limit)
        atom.modulus, atom.residue = modulus, -dividend.constant % modulus
    return 0
