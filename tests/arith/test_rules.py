"""Proves the table of rules with z3, in the form in which it runs."""

import itertools
import operator

import pytest
import z3

from tensorir import arith, tir
from tensorir._core.arith import rules
from tensorir._core.arith.rewrite import Meaning, apply_rules, compile_rule
from tensorir._core.arith.rules import RULES, always, c, in_index, p, q, select, x, y
from tensorir._core.ir.traverse import children_of, post_order, substitute, variables
from tensorir.interpreter import evaluate

EXACT = None
WRAPPING = list(itertools.product((8, 16, 32, 64), (True, False)))  # bits, and whether signed
MAY_OVERFLOW = (tir.Add, tir.Sub, tir.Mul, tir.FloorDiv, tir.FloorMod, tir.Ramp)
# Sums of words are equal by algebra in each case, and slow to compare bit by bit.
SPLIT_CASES = z3.Then("cofactor-term-ite", z3.With("simplify", som=True, bv_sort_ac=True))
SAME_IN_Z3 = {
    **{tir.Add: operator.add, tir.Sub: operator.sub, tir.Mul: operator.mul},
    **{tir.EQ: operator.eq, tir.NE: operator.ne},
}


class Model:
    """A pattern's value in one lane, and whether evaluating it fails, for z3.

    The integers are exact, or machine words. As data, the test of a choice is still an index,
    where a wildcard may have another value.
    """

    def __init__(self, word, as_index, cannot_fail):
        self.word, self.as_index, self.axioms = word, as_index, []
        self.cannot_fail = {*cannot_fail, *rules.CONSTANTS}

    def integer(self, name):
        return z3.BitVec(name, self.word[0]) if self.word else z3.Int(name)

    def less(self, a, b):
        return z3.ULT(a, b) if self.word and not self.word[1] else a < b

    def divided(self, a, b):
        """The floor quotient and remainder."""
        if not self.word:
            quotient = z3.If(b > 0, a / b, -a / -b)
            return quotient, a - quotient * b
        # Bit by bit, z3 cannot divide wide words. These facts of division are checked below.
        kind = a.sort()
        quotient, rest = (z3.Function(name, kind, kind, kind) for name in ("quotient", "rest"))
        self.axioms += division_facts(a, b, quotient, rest)
        return quotient(a, b), rest(a, b)

    def __call__(self, expr):
        kind, never = type(expr), z3.BoolVal(False)
        if kind is tir.Var:
            name = f"{expr.name} {self.as_index}"
            value = z3.Bool(name) if expr.dtype == "bool" else self.integer(name)
            return value, never if expr in self.cannot_fail else z3.Bool(f"{name} fails")
        if kind is tir.IntImm:
            is_bool = expr.dtype == "bool"
            return z3.BoolVal(bool(expr)) if is_bool else self.integer("") * 0 + expr.value, never
        values, failures = zip(*map(self, children_of(expr)), strict=True)
        if kind in (tir.Select, tir.Call):
            test, fails = Model(EXACT, True, self.cannot_fail)(children_of(expr)[0])
            sides = z3.If(test, *failures[1:]) if kind is tir.Call else z3.Or(*failures[1:])
            return z3.If(test, *values[1:]), z3.Or(fails, sides)
        if kind in (tir.And, tir.Or):
            goes_on = values[0] if kind is tir.And else z3.Not(values[0])
            return z3.If(goes_on, *values[::-1]), z3.Or(failures[0], z3.And(goes_on, failures[1]))
        if kind in (tir.FloorDiv, tir.FloorMod):
            return self.divided(*values)[kind is tir.FloorMod], z3.Or(*failures, values[1] == 0)
        return self.strict(kind, values[0], values[-1]), z3.Or(*failures)

    def strict(self, kind, a, b):
        if kind in SAME_IN_Z3:
            return SAME_IN_Z3[kind](a, b)
        return {
            tir.Not: lambda: z3.Not(a),
            tir.Broadcast: lambda: a,
            tir.Ramp: lambda: a + b * self.integer("lane"),
            tir.Min: lambda: z3.If(self.less(a, b), a, b),
            tir.Max: lambda: z3.If(self.less(a, b), b, a),
            tir.LT: lambda: self.less(a, b),
            tir.GT: lambda: self.less(b, a),
            tir.LE: lambda: z3.Not(self.less(b, a)),
            tir.GE: lambda: z3.Not(self.less(a, b)),
        }[kind]()


def division_facts(a, b, quotient, rest):
    return [
        z3.Implies(b != 0, quotient(a, b) * b + rest(a, b) == a),
        z3.Implies(b != 0, rest(rest(a, b), b) == rest(a, b)),
        z3.Implies(b == 1, rest(a, b) == 0),
    ]


def is_valid(claim, *premises):
    solver = z3.SimpleSolver()
    solver.set(rlimit=20_000_000)
    goal = z3.Goal()
    goal.add(*premises, z3.Not(claim))
    solver.add(SPLIT_CASES(goal).as_expr())
    return solver.check() == z3.unsat


def is_true(rule):
    """Wherever `before` has a value, `after` has the same, in each order of the operands."""
    nodes = post_order(rule.before) + post_order(rule.after)
    # Where nothing can overflow, words are just some of the integers, which z3 finds far easier.
    words = WRAPPING if any(isinstance(node, MAY_OVERFLOW) for node in nodes) else [EXACT]
    as_data = [] if rule.needs_index else [(word, False) for word in words]
    for word, as_index in [(EXACT, True), *as_data]:
        for pattern in compile_rule(rule):
            model = Model(word, as_index, pattern.exposed)
            (before, failed), (after, fails) = model(pattern.before), model(rule.after)
            guard = True if rule.guard is None else model(rule.guard)[0]
            claim = z3.And(before == after, z3.Not(fails))
            if not is_valid(claim, guard, z3.Not(failed), *model.axioms):
                return False
    return True


def each_rule(test):
    return pytest.mark.parametrize("rule", RULES, ids=lambda rule: str(rule.before))(test)


@each_rule
def test_is_true(rule):
    assert is_true(rule)


@pytest.mark.parametrize(
    "rule",
    [
        in_index(x - y - x, y),
        in_index(x // c < y, x < c * y),  # needs a guard
        always(x // c < y, x < c * y, c > 0),  # true of indices only
        always(x < x + 1, rules.true),
        always(x - 1 < x, rules.true),
        always(select(p, q, rules.false), p & q),  # would turn an index into data
        in_index(x - x, x // y * y + x % y - x),  # could divide by zero
    ],
    ids=lambda rule: str(rule.before),
)
def test_a_false_rule_is_not_proved(rule):
    assert not is_true(rule)


@pytest.mark.parametrize("signed", [True, False])
def test_the_facts_of_division_hold_for_bytes(signed):
    def rest(a, b):
        return a % b if signed else z3.URem(a, b)

    def quotient(a, b):
        return z3.If(rest(a, b) == z3.SRem(a, b), a / b, a / b - 1) if signed else z3.UDiv(a, b)

    assert is_valid(z3.And(*division_facts(*z3.BitVecs("a b", 8), quotient, rest)))


def instances(rule):
    """The rule's patterns with constants that pass its guard, and other variables."""
    for numbers in itertools.permutations((3, 4, 1, 0), 2):
        chosen = {var: tir.const(n) for var, n in zip(rules.CONSTANTS, numbers, strict=True)}
        if rule.guard is None or evaluate(substitute(rule.guard, chosen)):
            others = set(variables(rule.before)) - set(chosen)
            chosen |= {var: tir.Var(var.name, var.dtype) for var in others}
            return [(found, substitute(found.before, chosen)) for found in compile_rule(rule)]
    raise AssertionError("no constants pass the guard")


def size(expr):
    return expr.dtype.lanes + sum(map(size, children_of(expr)))


@each_rule
def test_fires_and_shrinks(rule):
    meaning = Meaning.EXACT if rule.needs_index else Meaning.WRAPPING
    for pattern, expr in instances(rule):
        result = pattern.apply(expr, meaning)
        assert size(result) < size(expr)
        assert size(arith.Analyzer().simplify(expr, as_index=rule.needs_index)) <= size(result)


@each_rule
def test_is_not_hidden_by_another(rule):
    others = [found for other in RULES if other is not rule for found in PATTERNS[id(other)]]
    meaning = Meaning.EXACT if rule.needs_index else Meaning.WRAPPING
    assert any(
        all(other.apply(expr, meaning) is None for other in others) for _, expr in instances(rule)
    )


PATTERNS = {id(rule): compile_rule(rule) for rule in RULES}


def test_a_rule_of_indices_leaves_data_alone():
    i, load = tir.Var("i", "int32"), tir.decl_buffer((1,), "int32")[0]
    assert apply_rules(tir.min(i * 4, x * 4), Meaning.EXACT) is tir.min(i, x) * 4
    for expr, meaning in [
        (tir.min(i * 4, x * 4), Meaning.WRAPPING),
        (tir.min(load * 4, x * 4), Meaning.EITHER),
        (tir.min(tir.min(load, x * x), load), Meaning.MIXED),
    ]:
        assert apply_rules(expr, meaning) is expr


def test_a_guarded_load_stays_guarded():
    i = tir.Var("i", "int32")
    unsafe = tir.decl_buffer((4,), "int32")[i] > 0
    expr = ((i < 4) & unsafe) | ((i < 3) & unsafe)
    assert apply_rules(expr, Meaning.MIXED) is expr
