"""Recognises indices that only split, fuse, reverse and shift iterators.

Each index is read as mixed-radix digits of marks. The map is one-to-one and onto a box when the
digits taken from each mark follow one another with neither gap nor overlap.
"""

from tensorir._core.arith.linear cimport *
from tensorir._core.arith.prover cimport Prover, compares_integers
from tensorir._core.ir.build cimport FALSE, new_var
from tensorir._core.ir.dtype cimport INT32, INT64, DataType
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast, fold
from tensorir._core.ir.traverse cimport substitute, uses_any

from tensorir._core.arith.iter_terms import IterMapResult, IterMark, IterSplitExpr, IterSumExpr

cdef enum:
    MAX_DEPTH = 96  # of an index, which bounds the recursion


class Mismatch(Exception):
    """Why the indices are no such map."""


cdef class Mark:
    cdef Linear value, extent  # 0 <= value < extent
    cdef list parts  # of a fused mark: its digits, the least significant first
    cdef list uses  # the digits that are taken from it
    cdef object described


cdef class Digit:
    """mark // lower % extent, times `scale`."""

    cdef Mark mark
    cdef Linear lower, extent, scale


cdef Mark new_mark(Linear value, Linear extent, list parts):
    cdef Mark mark = Mark.__new__(Mark)
    mark.value, mark.extent, mark.parts, mark.uses = value, extent, parts, []
    for part in parts or ():
        (<Digit>part).mark.uses.append(part)
    return mark


cdef Digit new_digit(Mark mark, Linear lower, Linear extent):
    cdef Digit digit = Digit.__new__(Digit)
    digit.mark, digit.lower, digit.extent, digit.scale = mark, lower, extent, constant(1)
    return digit


cdef class Detector:
    cdef Prover prover
    cdef DataType dtype
    cdef dict iterators  # variable -> Mark
    cdef dict marks  # all of them, by the expression of their value
    cdef dict replacements  # what eliminates the variables that a predicate ties together
    cdef dict written, fusions  # what `as_written` has made; `written` is None to do without it
    cdef Expr padding

    def __init__(self, Prover prover, DataType dtype, bint keeps_sums):
        self.prover, self.dtype, self.padding = prover, dtype, FALSE
        self.iterators, self.marks, self.replacements, self.fusions = {}, {}, {}, {}
        self.written = {} if keeps_sums else None

    # ---- Forms

    cdef Expr expr(self, Linear form):
        return self.prover.to_expr(form, self.dtype)

    cdef bint at_most(self, Linear a, Linear b) except -1:
        return self.prover.is_nonnegative(b.minus(a))

    cdef bint same(self, Linear a, Linear b) except -1:
        return self.at_most(a, b) and self.at_most(b, a)

    cdef Linear ceiling(self, Linear a, Linear b):
        return self.prover.divide(a.plus(b).shifted(-1), b)

    cdef Expr replaced(self, Expr index):
        if index.flags & (IS_DATA | HAS_EFFECT) or index.depth > MAX_DEPTH:
            raise Mismatch("an index is computed from data, or is nested too deeply")
        for var, value in self.replacements.items():
            index = <Expr>substitute(index, {var: value})
        return index

    cdef Linear form_of(self, Expr index):
        return self.prover.linear(self.replaced(index))

    cdef Linear as_written(self, Expr index):
        """The form, with a new iterator for each sum that is split, so that it stays whole."""
        if not contains(index, FLOOR_DIV) and not contains(index, FLOOR_MOD):
            return self.prover.linear(index)
        if index.tag == CAST:
            return self.as_written((<Cast>index).value)
        if index not in self.written:
            self.written[index] = self.prover.linear(index) if not is_arithmetic(index) else (
                self.combined(<Binary>index)
            )
        return self.written[index]

    cdef Linear combined(self, Binary node):
        cdef Linear a = self.as_written(node.a), b = self.as_written(node.b)
        if node.tag == ADD or node.tag == SUB:
            return self.prover.recombine(a.plus(b, 1 if node.tag == ADD else -1))
        if node.tag == MUL:
            return self.prover.multiply(a, b)
        if (node.tag != FLOOR_DIV and node.tag != FLOOR_MOD) or b.is_constant(0):
            return self.prover.linear(node)
        if a.lone_atom() is None and self.varies(a):
            key = self.prover.to_expr(a, INT64)
            if key not in self.fusions:
                parts, count = self.fused_from_zero(a)
                self.fusions[key] = self.add_iterator("fused", a, count, parts)
            a = self.prover.linear(self.fusions[key])
        return self.prover.divide(a, b) if node.tag == FLOOR_DIV else self.prover.remainder(a, b)

    cdef bint varies(self, Linear form) except -1:
        return any([uses_any(atom_at(form, i).expr, self.iterators) for i in range(form.size)])

    # ---- Reading an index

    cdef Expr add_iterator(self, str name, Linear value, Linear extent, list parts):
        """A new variable that counts from zero, so that the canonical form sees whole digits."""
        cdef Var var = new_var(name, INT64)
        self.prover.bind(var, cast(INT64, 0), self.prover.to_expr(extent, INT64))
        self.iterators[var] = self.marks[var] = new_mark(value, extent, parts)
        return var

    cdef tuple digits_of(self, Linear form):
        """The digits of a sum, the least significant first, and the rest of it."""
        cdef list digits = []
        cdef Atom atom
        cdef Digit digit
        cdef Linear base = form
        cdef int index
        for index in range(form.size):
            for atom in factors_of(atom_at(form, index)):
                weight = self.prover.cofactor(base, atom)
                if not weight.is_constant(0) and uses_any(atom.expr, self.iterators):
                    if self.varies(weight):
                        raise Mismatch(f"{self.shown(form)} multiplies iterators")
                    digit = self.digit_of(atom)
                    digit.scale = weight
                    digits.append(digit)
                    base = base.minus(self.prover.multiply(weight, single(atom)))
        return self.in_order(digits, form), base

    cdef list in_order(self, list digits, Linear form):
        """Sorts digits so that each one's step is the span of those before it."""
        cdef Digit first, digit
        cdef Linear step
        for first in digits:
            ordered, step = [first], self.span(first)
            for _ in digits:
                for digit in digits:
                    if digit not in ordered and self.same(self.step(digit), step):
                        ordered.append(digit)
                        step = self.span(digit)
            if len(ordered) == len(digits):
                return ordered
        if digits:
            raise Mismatch(f"the strides of {self.shown(form)} leave gaps, or overlap")
        return digits

    cdef Linear step(self, Digit digit):
        return digit.scale.scaled(-1) if self.at_most(digit.scale, constant(0)) else digit.scale

    cdef Linear span(self, Digit digit):
        return self.prover.multiply(self.step(digit), digit.extent)

    cdef Digit digit_of(self, Atom atom):
        cdef Mark mark
        if atom.tag == VAR:
            mark = self.iterators[atom.expr]
            return new_digit(mark, constant(1), mark.extent)
        if (atom.tag != FLOOR_DIV and atom.tag != FLOOR_MOD) or self.varies(atom.b):
            raise Mismatch(f"{self.shown(single(atom))} neither splits nor fuses iterators")
        if not self.at_most(constant(0), atom.b):
            raise Mismatch(f"the divisor of {self.shown(single(atom))} may be negative")
        cdef Digit inner = self.as_one_digit(atom.a)
        if atom.tag == FLOOR_MOD:
            return new_digit(inner.mark, inner.lower, atom.b)
        return new_digit(
            inner.mark, self.prover.multiply(inner.lower, atom.b),
            self.ceiling(inner.extent, atom.b),
        )

    cdef Digit as_one_digit(self, Linear form):
        """A form that is divided further, as a digit of a mark that may be fused for it."""
        cdef Atom atom = form.lone_atom()
        if atom is not None and atom.tag != MUL and atom.tag != FLOOR_MOD:
            return self.digit_of(atom)
        key = self.prover.to_expr(form, INT64)
        cdef Mark mark = self.marks.get(key)
        if mark is None:
            parts, count = self.fused_from_zero(form)
            mark = self.marks[key] = new_mark(form, count, parts)
        return new_digit(mark, constant(1), mark.extent)

    cdef tuple fused_from_zero(self, Linear form):
        parts, least, count = self.fused(form)
        if not (<Linear>least).is_constant(0):
            raise Mismatch(f"{self.shown(form)} is split, but does not count from zero")
        return parts, count

    cdef tuple fused(self, Linear form):
        """The digits of a form that takes consecutive values, the least of those, and how many."""
        cdef Digit digit
        cdef Linear least
        parts, least = self.digits_of(form)
        if not parts or not self.step(parts[0]).is_constant(1):
            raise Mismatch(f"{self.shown(form)} does not take consecutive values")
        for digit in parts:
            if self.step(digit) is not digit.scale:
                least = least.plus(self.prover.multiply(digit.scale, digit.extent.shifted(-1)))
        return parts, least, self.span(parts[-1])

    cdef int restrict(self, Linear margin) except -1:
        """Makes one iterator of the sum that `margin >= 0` bounds, in the place of its last."""
        cdef Linear base
        digits, base = self.digits_of(margin)
        if not digits:
            raise Mismatch("the predicate may never hold")
        cdef bint bounds_above = self.at_most((<Digit>digits[-1]).scale, constant(0))
        cdef Linear total = margin.minus(base).scaled(-1 if bounds_above else 1), least, count
        parts, least, count = self.fused(total)
        cdef Linear first = least, stop = least.plus(count)
        if bounds_above:
            stop = self.prover.extremum(MIN, stop, base.shifted(1))
        else:
            first = self.prover.extremum(MAX, least, base.scaled(-1))
        cdef Atom atom
        cdef int index
        for index in range(total.size):
            atom = atom_at(total, index)
            if atom.tag == VAR and abs(total.terms[index].scale) == 1:
                value = total.minus(first)
                var = self.add_iterator("fused", value, stop.minus(first), parts)
                solved = self.prover.linear(var).minus(value).scaled(total.terms[index].scale)
                self.replacements[atom.expr] = self.prover.to_expr(solved.plus(single(atom)), INT64)
                return 0
        raise Mismatch(f"a predicate on {self.shown(total)} bounds no whole iterator")

    # ---- Checking the digits of each mark

    cdef int reclaim(self, Mark mark) except -1:
        """(i * 6 + j) // 12 comes as i // 2. Gives such digits back to the fused mark."""
        cdef Digit top = mark.parts[-1], digit
        if self.step(top) is not top.scale or (
            not self.at_most(top.mark.extent, self.prover.multiply(top.lower, top.extent))
        ):
            return 0
        for digit in list(top.mark.uses):
            above = self.prover.exact_quotient(digit.lower, top.lower)
            if digit is not top and above is not None:
                top.mark.uses.remove(digit)
                digit.mark, digit.lower = mark, self.prover.multiply(above, top.scale)
                mark.uses.append(digit)
        return 0

    cdef int check(self, Mark mark, bint bijective) except -1:
        cdef list left = [digit for digit in mark.uses if not (<Digit>digit).extent.is_constant(1)]
        cdef Linear reach = constant(1)
        cdef Digit lowest, other
        while left:
            lowest = left[0]
            for other in left:
                lowest = other if self.at_most(other.lower, lowest.lower) else lowest
            left.remove(lowest)
            if not self.same(lowest.lower, reach) and (
                bijective or self.prover.exact_quotient(lowest.lower, reach) is None
            ):
                raise Mismatch(f"the splits of {self.shown(mark.value)} overlap, or leave a gap")
            reach = self.prover.multiply(lowest.lower, lowest.extent)
        if self.same(reach, mark.extent):
            return 0
        if bijective:
            raise Mismatch(f"the splits of {self.shown(mark.value)} do not cover it exactly")
        if not self.at_most(reach, mark.extent):
            beyond = fold(GREATER_EQUAL, self.shown(mark.value), self.expr(mark.extent))
            self.padding = fold(OR, self.padding, beyond)
        return 0

    # ---- The answer

    cdef Expr shown(self, Linear form):
        """The form in the caller's variables."""
        cdef Expr value = self.prover.to_expr(form, INT64)
        for var in reversed(self.iterators):
            meaning = self.prover.to_expr((<Mark>self.iterators[var]).value, INT64)
            value = <Expr>substitute(value, {var: meaning})
        return self.expr(self.prover.linear(value))

    cdef object describe_sum(self, list digits, Linear base):
        return IterSumExpr(
            tuple([self.describe(digit) for digit in reversed(digits)]), self.expr(base)
        )

    cdef object describe(self, Digit digit):
        cdef Mark mark = digit.mark
        if mark.described is None:
            source = self.shown(mark.value) if mark.parts is None else (
                self.describe_sum(mark.parts, self.digits_of(mark.value)[1])
            )
            mark.described = IterMark(source, self.expr(mark.extent))
        return IterSplitExpr(
            mark.described, self.expr(digit.lower), self.expr(digit.extent), self.expr(digit.scale)
        )

    cdef object detect(self, list indices, dict ranges, list conditions, object bijective):
        cdef Range span
        cdef Var var
        for var, span in ranges.items():
            if uses_any(span, ranges):
                raise Mismatch(f"the range of {var.name} depends on an iterator")
            first = self.form_of(span.min)
            counter = self.add_iterator(
                var.name, single(self.prover.atom(var, VAR)).minus(first),
                self.form_of(span.extent), None,
            )
            self.replacements[var] = cast(var.dtype, counter) + cast(var.dtype, span.min)
        # Inner sums first, since outer ones are made of them.
        pending = [part for part in conditions if uses_any(part, ranges)]
        while pending:
            margins = [self.margin(part) for part in pending]
            place = min([((<Linear>margin).size, i) for i, margin in enumerate(margins)])[1]
            if not self.prover.is_nonnegative(margins[place]):
                self.restrict(margins[place])
            del pending[place]
        forms = [
            self.form_of(index) if self.written is None else self.as_written(self.replaced(index))
            for index in indices
        ]
        sums = [self.digits_of(form) for form in forms]
        for digits, _ in sums:
            for digit in digits:
                (<Digit>digit).mark.uses.append(digit)
        for key, mark in self.marks.items():
            if key not in self.iterators:
                self.reclaim(mark)
        for mark in self.marks.values() if bijective is not None else ():
            self.check(mark, bijective)
        described = tuple([self.describe_sum(digits, base) for digits, base in sums])
        return IterMapResult(described, (), self.padding)

    cdef Linear margin(self, Expr condition):
        if not compares_integers(condition) or condition.tag < LESS:
            raise Mismatch(f"the predicate {condition} is no bound")
        return self.prover.margin(
            condition.tag, self.form_of((<Binary>condition).a), self.form_of((<Binary>condition).b)
        )


def detect(list indices, dict ranges, list conditions, bijective):
    """The digits of each index where the conditions hold. `bijective` is None to check nothing.

    Indices are read as they are written, and failing that in canonical form, where parts cancel.
    """
    cdef Detector detector
    is_narrow = all([(<Expr?>expr).dtype.bits <= 32 for expr in (*indices, *ranges)])
    for keeps_sums in (True, False):
        detector = Detector(Prover(), INT32 if is_narrow else INT64, keeps_sums)
        try:
            return detector.detect(indices, ranges, conditions, bijective)
        except Mismatch as mismatch:
            reason = str(mismatch)
        except Overflow:
            reason = "a stride or an extent is too large for its type"
    return IterMapResult((), (reason,), FALSE)
