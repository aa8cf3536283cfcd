"""Lets, asserts and attributes. Each holds for the rest of its scope, or inside its `with`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tensorir._core.errors import IRTypeError
from tensorir._core.ir import operators
from tensorir._core.ir.nodes import AssertStmt, AttrStmt, Evaluate, Expr, Let, Var
from tensorir.script.builder import NOTHING, current
from tensorir.script.constructs.types import Subscriptable, annotated_type
from tensorir.script.values import MetaVar, as_condition, attribute_value, attributes, converted


def meta_var(value: Any) -> Any:
    """`t = T.meta_var(value)` only names the value: each use of `t` stands for it."""
    return MetaVar(value)


def evaluate(value: Any) -> None:
    builder = current("T.evaluate")
    builder.add(Evaluate(value, builder.span))


def LetStmt(value: Any, type_annotation: Any = None, *, var: Var | None = None) -> Var:
    builder = current("T.LetStmt")
    if var is None:
        kind = annotated_type(
            operators.as_expr(value).dtype if type_annotation is None else type_annotation
        )
        var = builder.variable(builder.next_name("v"), kind)
    builder.let(var, value)
    builder.made.add(var)
    return var


def _let(first: Any, value: Any = None, body: Any = None) -> Any:
    """`T.let[T.int32]` is TVM 0.27's annotation; `T.let(var, value[, body])` is from 2023."""
    if value is None:
        return first
    if body is None:
        return LetStmt(value, var=first)
    return let_expression(body, {first: value})


let = Subscriptable(_let)


def let_expression(expr: Any, where: Mapping[Var, Any]) -> Expr:
    """`T.Let(x * x, where={x: value})`, with `x` declared before."""
    result = operators.as_expr(expr)
    for var, value in reversed(list(where.items())):
        if not isinstance(var, Var):
            raise IRTypeError("T.Let binds variables, declared as in `x = T.int32()`")
        result = Let(var, converted(value, var.dtype), result)
    return result


def Assert(condition: Any, message: Any) -> None:
    builder = current("T.Assert")
    match message:
        case (str(), [*parts]):  # TVM 0.27's ("RuntimeError", ["text"])
            message = "".join(parts)
    builder.enclose(AssertStmt(as_condition(condition), message, NOTHING, builder.span))


def attr(node: Any, attr_key: str | None = None, value: Any = None) -> None:
    """`T.attr(node, key, value)`, or `T.attr({key: value})` where no node is meant."""
    builder = current("T.attr")
    if attr_key is None:
        for key, item in attributes(node).items():
            attr(0, key, item)
    else:
        builder.enclose(AttrStmt(attribute_value(node), attr_key, value, NOTHING, builder.span))


def func_attr(attrs: Mapping[str, Any]) -> None:
    current("T.func_attr").attrs.update(attributes(attrs))


def target(description: Any, host: Any = None) -> Any:
    """A target in an attribute is kept as its description, a string or a dict."""
    return attribute_value(description)
