"""The Analyzer: what is known of some variables, and the questions that it answers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tensorir._core.arith import queries
from tensorir._core.arith.prover import Prover
from tensorir._core.arith.simplify import simplify
from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.nodes import Expr, Range, Var
from tensorir._core.ir.operators import cast, const
from tensorir._core.ir.traverse import substitute, uses
from tensorir.arith import operands
from tensorir.arith.domains import as_sets, confine, membership
from tensorir.arith.sets import ConstIntBound, IntSet, ModularSet


@dataclass(eq=False)
class _Premise:
    """One thing that the prover was told. It can forget only the latest, so they are replayed."""

    subject: tuple[Var, type] | None
    content: Any
    mark: int = 0
    values_before: dict[Var, Expr] = field(default_factory=dict)


class Analyzer:
    """Simplifies, bounds and proves integer expressions, given what it knows of their variables.

    An expression is taken as an index: its arithmetic is exact, except where it is computed from
    data. Answers hold wherever the expression has a value, and so not where it divides by zero.
    """

    def __init__(self) -> None:
        self._prover = Prover()
        self._premises: list[_Premise] = []
        self._subjects: dict[tuple[Var, type], _Premise] = {}
        self._values: dict[Var, Expr] = {}  # the bindings that are substituted

    # ---- What is known

    def bind(self, var: Var, expr: Any, allow_override: bool = False) -> None:
        """Says that `var` lies in a Range, which is then not empty, or that it equals a value."""
        var = operands.variable(var)
        if isinstance(expr, Range):
            operands.integer(var)
            expr = Range.from_min_extent(operands.integer(expr.min), operands.integer(expr.extent))
        else:
            expr = const(expr, var.dtype) if isinstance(expr, int | float) else expr
            expr = cast(var.dtype, operands.expression(expr))
        if uses(expr, var) or uses(substitute(expr, self._values), var):
            raise IRValueError(f"{var.name} cannot be bound in terms of itself")
        self._state(_Premise((var, Range), expr), allow_override, "allow_override")

    def update(
        self, var: Var, info: ConstIntBound | ModularSet | IntSet, override: bool = False
    ) -> None:
        """Says that `var` is in `info`. With `override`, it replaces the last one of that class."""
        var = operands.integer_variable(var)
        content = info if isinstance(info, IntSet) else membership(var, info)
        self._state(_Premise((var, type(info)), content), override, "override")

    @contextmanager
    def constraint_scope(self, constraint: Any) -> Iterator[None]:
        """Inside the `with` block, the condition is known to hold."""
        premise = _Premise(None, operands.condition(constraint))
        self._tell(premise)
        try:
            yield
        finally:
            self._replace(premise)

    def _state(self, premise: _Premise, may_override: bool, option: str) -> None:
        assert premise.subject is not None
        old = self._subjects.get(premise.subject)
        if old is None:
            self._tell(premise)
        elif may_override:
            self._replace(old, premise)
        elif old.content is not premise.content:
            raise IRValueError(f"{premise.subject[0].name} is bound already: pass {option}=True")

    def _replace(self, old: _Premise, *new: _Premise) -> None:
        later = []
        while (last := self._premises.pop()) is not old:
            later.append(last)
        self._prover.restore(old.mark)
        self._values = old.values_before
        for premise in (*new, *reversed(later)):
            self._tell(premise)

    def _tell(self, premise: _Premise) -> None:
        premise.mark, premise.values_before = self._prover.mark(), self._values
        self._premises.append(premise)
        if premise.subject is None:
            self._prover.assume(self._prepared(premise.content))
            return
        self._subjects[premise.subject] = premise
        (var, kind), content = premise.subject, premise.content
        if kind is IntSet:
            confine(self._prover, var, content)
        elif kind is not Range:
            self._prover.assume(self._prepared(content))
        elif isinstance(content, Range):
            self._prover.bind(var, self._prepared(content.min), self._prepared(content.extent))
        else:
            value = self._prepared(content)
            self._values = {v: substitute(old, {var: value}) for v, old in self._values.items()}
            self._values[var] = value
            if var.dtype.is_integer and var.dtype.lanes == 1:  # for earlier premises that name it
                self._prover.bind_like(var, value)

    def _prepared(self, expr: Expr) -> Expr:
        return substitute(expr, self._values) if self._values else expr

    def _integer(self, expr: Any) -> Expr:
        return self._prepared(operands.integer(expr))

    # ---- Questions

    def simplify(self, expr: Any, steps: int = 2, *, as_index: bool = True) -> Expr:
        """An expression of the same value. Without `as_index`, that of a stored one, which wraps.

        It always runs until nothing changes, so `steps` is only accepted.
        """
        if self._values:
            expr = self._prepared(operands.expression(expr))
        return simplify(expr, self._prover, as_index)

    def rewrite_simplify(self, expr: Any) -> Expr:
        """The same as `simplify`: there is one simplifier."""
        return self.simplify(expr)

    def canonical_simplify(self, expr: Any) -> Expr:
        """The same as `simplify`: there is one simplifier."""
        return self.simplify(expr)

    def can_prove(self, expr: Any, strength: int = 0) -> bool:
        """True only if the condition is sure to hold. It always tries at full `strength`."""
        return queries.prove(self._prover, self._prepared(operands.condition(expr)))

    def can_prove_equal(self, lhs: Any, rhs: Any) -> bool:
        return self.can_prove(operands.expression(lhs) == rhs)

    def const_int_bound(self, expr: Any) -> ConstIntBound:
        """Constant bounds of an integer or a bool, in every lane."""
        value = self._prepared(operands.expression(expr))
        if not (value.dtype.is_integer or value.dtype.is_bool):
            raise IRTypeError(f"expected an integer or a bool, not {value.dtype}")
        low, high = queries.constant_bounds(self._prover, value)
        return ConstIntBound(
            ConstIntBound.NEG_INF if low is None else low,
            ConstIntBound.POS_INF if high is None else high,
        )

    def modular_set(self, expr: Any) -> ModularSet:
        return ModularSet(*queries.congruence(self._prover, self._integer(expr)))

    def int_set(self, expr: Any, dom_map: Mapping[Var, IntSet | Range] | None = None) -> IntSet:
        """The values of `expr` as some variables run over their sets, in terms of the others.

        They are those of `dom_map`, or else those that have a Range or an IntSet here.
        """
        value = operands.expression(expr)
        if value.dtype.lanes != 1:
            lanes = IntSet.vector(self.simplify(value))
            first, last = (self.int_set(end, dom_map) for end in (lanes.min_value, lanes.max_value))
            if first.is_nothing():
                return first
            return IntSet(first.min_value, last.max_value)
        if dom_map is None:
            running = {var for var, kind in self._subjects if kind is Range or kind is IntSet}
            return IntSet(*queries.symbolic_bounds(self._prover, self._integer(value), running))
        domains = as_sets(dom_map)
        if any(domain.is_nothing() and uses(value, var) for var, domain in domains.items()):
            return IntSet.nothing()
        # Stand-ins, of which nothing else is known
        fresh = {var: Var(var.name, var.dtype) for var in domains}
        mark = self._prover.mark()
        try:
            for var, domain in domains.items():
                ends = (substitute(end, fresh) for end in (domain.min_value, domain.max_value))
                confine(self._prover, fresh[var], IntSet(*map(self._prepared, ends)))
            value = self._integer(substitute(value, fresh))
            return IntSet(*queries.symbolic_bounds(self._prover, value, set(fresh.values())))
        finally:
            self._prover.restore(mark)
