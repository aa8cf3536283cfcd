"""Tells a prover the sets that variables lie in."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tensorir._core.arith.prover import Prover
from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.nodes import Expr, Range, Var
from tensorir._core.ir.operators import cast, logical_and
from tensorir.arith import operands
from tensorir.arith.sets import ConstIntBound, IntSet, ModularSet, neg_inf, pos_inf


def wide(expr: Any) -> Expr:
    return cast("int64", expr)


def as_set(domain: Any) -> IntSet:
    if isinstance(domain, Range):
        return IntSet(domain.min, wide(domain.min) + wide(domain.extent) - 1)
    if not isinstance(domain, IntSet):
        raise IRTypeError(f"expected an IntSet or a Range, not {type(domain).__name__}")
    return domain


def as_sets(domains: Any) -> dict[Var, IntSet]:
    if not isinstance(domains, Mapping):
        raise IRTypeError(f"expected a dict from variables to sets, not {type(domains).__name__}")
    return {operands.integer_variable(var): as_set(domain) for var, domain in domains.items()}


def membership(var: Var, info: ConstIntBound | ModularSet) -> Expr:
    """The condition that `var` is in the set."""
    if isinstance(info, ModularSet):
        period = abs(info.coeff)
        return wide(var) % period == info.base % period if period else wide(var) == info.base
    if not isinstance(info, ConstIntBound):
        raise IRTypeError(
            f"expected a ConstIntBound, a ModularSet or an IntSet, not {type(info).__name__}"
        )
    if info.min_value > info.max_value:
        raise IRValueError(f"{info} is empty")
    return logical_and(
        wide(var) >= info.min_value if info.min_value > info.NEG_INF else True,
        wide(var) <= info.max_value if info.max_value < info.POS_INF else True,
    )


def confine(prover: Prover, var: Var, domain: IntSet) -> None:
    low, high = domain.min_value, domain.max_value
    if domain.is_nothing():
        return
    if low is not neg_inf() and high is not pos_inf() and not (low.is_data or high.is_data):
        prover.bind(var, low, wide(high) - wide(low) + 1)
        return
    prover.unbind(var)
    if low is not neg_inf():
        prover.assume(wide(low) <= wide(var))
    if high is not pos_inf():
        prover.assume(wide(var) <= wide(high))
