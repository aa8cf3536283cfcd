"""Finds structure in indices and conditions: linear equations, bounds and iterator maps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any

from tensorir._core.analysis.access import conjuncts
from tensorir._core.arith import iter_map, queries
from tensorir._core.arith.iter_terms import IterMapResult, IterMark, IterSplitExpr, IterSumExpr
from tensorir._core.arith.prover import Prover
from tensorir._core.arith.simplify import simplify
from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.nodes import Expr, Range, Var
from tensorir.arith import operands
from tensorir.arith.domains import as_sets, confine
from tensorir.arith.sets import IntSet


def detect_linear_equation(expr: Any, var_list: Sequence[Var]) -> list[Expr]:
    """[c0, c1, ..., base] for which `expr` is c0 * var0 + c1 * var1 + ... + base, or [].

    None of them depends on the variables. Casts that keep the value are seen through.
    """
    variables = [operands.integer_variable(var) for var in var_list]
    return queries.linear_coefficients(Prover(), operands.integer(expr), variables)


def deduce_bound(
    var: Var, cond: Any, hint_map: Mapping[Var, IntSet], relax_map: Mapping[Var, IntSet]
) -> IntSet:
    """Values of `var` for which `cond` holds, whatever values those in `relax_map` take.

    `hint_map` gives the sets of variables that may stay in the answer. The answer is the empty set
    if `cond` is not made of comparisons that are linear in `var`.
    """
    var, prover = operands.integer_variable(var), Prover()
    relaxed = {other: domain for other, domain in as_sets(relax_map).items() if other is not var}
    prover.unbind(var)
    for other, domain in {**as_sets(hint_map), **relaxed}.items():
        if other is not var:
            confine(prover, other, domain)
    conditions = conjuncts(simplify(operands.condition(cond), prover))
    ends = queries.solve(prover, var, conditions, set(relaxed))
    return IntSet.nothing() if ends is None else IntSet(*ends)


class IterMapLevel(IntEnum):
    """How much `detect_iter_map` demands of the way that the indices use the iterators."""

    Bijective = 0  # every part of every iterator, once
    Surjective = 1  # no part twice
    NoCheck = 3


def detect_iter_map(
    indices: Sequence[Any],
    input_iters: Mapping[Var, Range],
    predicate: Any = True,
    check_level: IterMapLevel | str = IterMapLevel.Surjective,
) -> IterMapResult:
    """Writes each index as splits and fusions of the iterators, where `predicate` holds."""
    levels = {name.lower(): level for name, level in IterMapLevel.__members__.items()}
    level = levels.get(check_level.lower()) if isinstance(check_level, str) else check_level
    if level not in levels.values():
        raise IRValueError(f"check_level is one of {', '.join(levels)}, not {check_level!r}")
    if not isinstance(input_iters, Mapping) or not all(
        isinstance(span, Range) for span in input_iters.values()
    ):
        raise IRTypeError("input_iters must be a dict from variables to Ranges")
    return iter_map.detect(
        [operands.integer(index) for index in indices],
        {operands.integer_variable(var): span for var, span in input_iters.items()},
        [simplify(part) for part in conjuncts(operands.condition(predicate))],
        None if level == IterMapLevel.NoCheck else level == IterMapLevel.Bijective,
    )


def normalize_iter_map_to_expr(expr: IterSumExpr | IterSplitExpr | IterMark | Expr) -> Expr:
    """The plain expression that a part of `detect_iter_map`'s answer stands for."""
    if isinstance(expr, IterSumExpr):
        return sum(map(normalize_iter_map_to_expr, expr.args), start=expr.base)
    if isinstance(expr, IterMark):
        return normalize_iter_map_to_expr(expr.source)
    if not isinstance(expr, IterSplitExpr):
        return operands.integer(expr)
    digits = normalize_iter_map_to_expr(expr.source) // expr.lower_factor
    is_top = Prover().proves(expr.lower_factor * expr.extent >= expr.source.extent)
    return (digits if is_top else digits % expr.extent) * expr.scale
