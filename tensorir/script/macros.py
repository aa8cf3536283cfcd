"""Macros, lambdas and the functions of a module: what a script can define and call."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tensorir._core.errors import IRTypeError
from tensorir._core.ir.dtype import DataType
from tensorir._core.ir.nodes import Buffer, Call, Expr, GlobalVar, Var
from tensorir.script.environment import Environment
from tensorir.script.source import ScriptSyntaxError
from tensorir.script.values import converted

_Parameter = inspect.Parameter


def signature_of(args: ast.arguments, evaluate: Callable[[ast.expr], Any]) -> inspect.Signature:
    positional = [*args.posonlyargs, *args.args]
    defaults = [None] * (len(positional) - len(args.defaults)) + list(args.defaults)
    groups: list[tuple[Any, Sequence[ast.arg | None], Sequence[ast.expr | None]]] = [
        (_Parameter.POSITIONAL_OR_KEYWORD, positional, defaults),
        (_Parameter.VAR_POSITIONAL, [args.vararg], [None]),
        (_Parameter.KEYWORD_ONLY, args.kwonlyargs, args.kw_defaults),
        (_Parameter.VAR_KEYWORD, [args.kwarg], [None]),
    ]
    return inspect.Signature(
        [
            _Parameter(arg.arg, kind, default=evaluate(default) if default else _Parameter.empty)
            for kind, names, values in groups
            for arg, default in zip(names, values, strict=True)
            if arg is not None
        ]
    )


def bound_arguments(signature: inspect.Signature, args: Any, kwargs: Any) -> dict[str, Any]:
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    return bound.arguments


@dataclass(frozen=True, eq=False)
class Macro:
    """Statements that are parsed in place of each call. If they are one `return`, it is a value.

    A hygienic macro sees the names around its definition, and any other those around its call.
    """

    node: ast.FunctionDef
    home: Environment
    signature: inspect.Signature
    is_hygienic: bool

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise ScriptSyntaxError(f"call the macro {self.node.name} from a script, not from Python")

    @property
    def result(self) -> ast.expr | None:
        *before, last = self.node.body
        is_value = isinstance(last, ast.Return) and len(before) == (
            ast.get_docstring(self.node, clean=False) is not None
        )
        return last.value if isinstance(last, ast.Return) and is_value else None

    def environment(self, caller: Environment, arguments: dict[str, Any]) -> Environment:
        """The names for one expansion. Close it afterwards."""
        outer = self.home if self.is_hygienic else caller
        inner = Environment(self.home.source, outer.captured, self.home.budget)
        if not self.is_hygienic:
            inner.names = caller.names  # shared, not copied: closing undoes what the macro binds
        inner.open()
        for name, value in arguments.items():
            inner.bind(name, value)
        return inner


@dataclass(frozen=True, eq=False)
class Expansion:
    """A call of a macro, for the statement parser to carry out."""

    macro: Macro
    arguments: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Callee:
    """`Module.name`, in the module's own functions."""

    name: str
    params: Sequence[Var]
    dtype: DataType

    def __call__(self, *args: Any) -> Expr:
        if len(args) != len(self.params):
            raise IRTypeError(f"{self.name} takes {len(self.params)} arguments, not {len(args)}")
        return Call(self.dtype, GlobalVar(self.name), list(map(_argument, args, self.params)))


def _argument(value: Any, param: Var) -> Any:
    if isinstance(value, Buffer):
        return value.data
    is_literal = type(value) is int or (type(value) is float and param.dtype.is_float)
    return converted(value, param.dtype) if is_literal and not param.dtype.is_handle else value
