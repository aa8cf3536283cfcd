"""Checks and converts what users pass to the functions of this package."""

from __future__ import annotations

from typing import Any

from tensorir._core.arith.scoped import resolve_lets
from tensorir._core.errors import IRTypeError
from tensorir._core.ir.nodes import Expr, IterVar, Var
from tensorir._core.ir.operators import as_expr


def expression(value: Any) -> Expr:
    return resolve_lets(as_expr(value))


def integer(value: Any) -> Expr:
    expr = expression(value)
    if not expr.dtype.is_integer or expr.dtype.lanes != 1:
        raise IRTypeError(f"expected a scalar integer, not {expr.dtype}")
    return expr


def condition(value: Any) -> Expr:
    expr = expression(value)
    if not expr.dtype.is_bool:
        raise IRTypeError(f"a condition must be bool, not {expr.dtype}: compare it with zero")
    return expr


def variable(value: Any) -> Var:
    if not isinstance(value, Var | IterVar):
        raise IRTypeError(f"expected a variable, not {type(value).__name__}")
    return value if isinstance(value, Var) else value.var


def integer_variable(value: Any) -> Var:
    integer(variable(value))
    return variable(value)
