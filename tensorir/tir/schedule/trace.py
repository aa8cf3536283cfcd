"""The record of a schedule's primitives, which prints as Python and replays."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tensorir._core.ir import nodes
from tensorir._core.ir.nodes import Buffer, Expr, FloatImm, IntImm, StringImm, Var
from tensorir._core.ir.traverse import substitute, variables
from tensorir.tir.schedule.handles import BlockRV, ExprRV, LoopRV
from tensorir.tir.schedule.index_map import IndexMap

_LETTERS = {BlockRV: "b", LoopRV: "l", ExprRV: "v"}
_OPERATORS: dict[type, str] = {
    nodes.Add: "+", nodes.Sub: "-", nodes.Mul: "*", nodes.FloorDiv: "//", nodes.FloorMod: "%",
}  # fmt: skip


class Instruction(NamedTuple):
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any


def _mapped(value: Any, convert: Callable[[Any], Any]) -> Any:
    """A copy of nested lists, tuples and dicts, with each item converted."""
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(_mapped(v, convert) for v in value)
    if isinstance(value, Mapping):
        return {key: _mapped(item, convert) for key, item in value.items()}
    return convert(value)


def _key(handle: Any) -> Hashable:
    return id(handle) if isinstance(handle, ExprRV) else handle


def _results(result: Any) -> list[Any]:
    return result if isinstance(result, list) else [] if result is None else [result]


def _plain(value: Any) -> Any:
    """What does not belong to one schedule, as the primitives also take it."""
    if isinstance(value, Buffer | BlockRV):
        return value.name
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(value) if isinstance(value, range) else value


class _Code(str):
    __repr__ = str.__str__


def _expression(expr: Expr, bound: tuple[Var, ...] = ()) -> str:
    """Python that builds it, in which `bound` are in scope."""
    if isinstance(expr, Var):
        return expr.name if expr in set(bound) else f"sch.get_var({expr.name!r})"
    if isinstance(expr, StringImm) or (isinstance(expr, IntImm) and expr.dtype == "int32"):
        return repr(expr.value)
    if isinstance(expr, IntImm | FloatImm):
        return f"tir.const({_literal(expr.value)!r}, {str(expr.dtype)!r})"
    if isinstance(expr, nodes.Cast):
        return f"tir.Cast({str(expr.dtype)!r}, {_expression(expr.value, bound)})"
    if isinstance(expr, nodes.Call):
        args = ", ".join(_expression(arg, bound) for arg in expr.args)
        return f"tir.Call({str(expr.dtype)!r}, {expr.op.short_name!r}, [{args}])"
    fields = ("a", "b", "condition", "true_value", "false_value")
    parts = [_expression(getattr(expr, name), bound) for name in fields if hasattr(expr, name)]
    if type(expr) in _OPERATORS:
        return f"({parts[0]} {_OPERATORS[type(expr)]} {parts[1]})"
    return f"tir.{type(expr).__name__}({', '.join(parts)})"


def _literal(value: Any) -> Any:
    if isinstance(value, IndexMap):
        names = ", ".join(var.name for var in value.initial_indices)
        indices = ", ".join(_expression(i, value.initial_indices) for i in value.final_indices)
        return _Code(f"lambda {names}: [{indices}]")
    if isinstance(value, Expr):
        return _Code(_expression(value))
    if isinstance(value, float) and not math.isfinite(value):
        return _Code(f"float('{value}')")
    return value


def _for_schedule(sch: Any, value: Any, bound: tuple[Var, ...] = ()) -> Any:
    """With that schedule's own size variables, found by name."""
    if isinstance(value, IndexMap):
        names = value.initial_indices
        return IndexMap(names, tuple(_for_schedule(sch, i, names) for i in value.final_indices))
    if not isinstance(value, Expr):
        return value
    return substitute(value, {v: sch.get_var(v.name) for v in set(variables(value)) - set(bound)})


@dataclass
class Trace:
    insts: list[Instruction] = field(default_factory=list)

    def record(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        """The caller may change its lists afterwards, so they are copied."""
        args = tuple([arg[:] if type(arg) is list else arg for arg in args])
        if kwargs:
            kwargs = {key: arg[:] if type(arg) is list else arg for key, arg in kwargs.items()}
        self.insts.append(
            Instruction(name, args, kwargs, result[:] if type(result) is list else result)
        )

    @property
    def decisions(self) -> dict[int, Any]:
        """What each sampling instruction drew, by its place in `insts`."""
        steps = enumerate(self.insts)
        return {n: step.kwargs["decision"] for n, step in steps if "decision" in step.kwargs}

    def with_decision(
        self, inst: Instruction, decision: Any, remove_postproc: bool = False
    ) -> Trace:
        """A copy in which one sampling instruction draws something else; with None, at random."""
        changed = inst._replace(kwargs={**inst.kwargs, "decision": decision})
        return Trace([changed if step is inst else step for step in self.insts])

    def apply_to_schedule(self, sch: Any, remove_postproc: bool = False) -> None:
        """Runs the same primitives on another schedule."""
        handles: dict[Hashable, Any] = {}

        def convert(value: Any) -> Any:
            if type(value) in _LETTERS and _key(value) in handles:
                return handles[_key(value)]
            return _for_schedule(sch, _plain(value))

        for step in list(self.insts):
            args, kwargs = _mapped((step.args, step.kwargs), convert)
            result = getattr(sch, step.name)(*args, **kwargs)
            handles.update(zip(map(_key, _results(step.result)), _results(result), strict=False))

    def as_python(self) -> list[str]:
        """One line for each primitive, on a schedule named `sch`, with `tir` imported."""
        names: dict[Hashable, _Code] = {}

        def convert(value: Any) -> Any:
            if type(value) in _LETTERS and _key(value) in names:
                return names[_key(value)]
            return _literal(_plain(value))

        def define(handle: Any) -> _Code:
            if handle is None:
                return _Code("_")
            return names.setdefault(_key(handle), _Code(f"{_LETTERS[type(handle)]}{len(names)}"))

        lines = []
        for step in self.insts:
            args, kwargs = _mapped((step.args, step.kwargs), convert)
            arguments = [*map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())]
            line = f"sch.{step.name}({', '.join(arguments)})"
            has_results = bool(_results(step.result))
            lines.append(f"{_mapped(step.result, define)!r} = {line}" if has_results else line)
        return lines

    def __str__(self) -> str:
        body = "".join(f"    {line}\n" for line in self.as_python() or ["pass"])
        return f"from tensorir import tir\n\n\ndef apply_trace(sch: tir.Schedule) -> None:\n{body}"

    def show(self) -> None:
        print(self)
