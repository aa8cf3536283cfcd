"""What the names in a script stand for, and what a script may reach through them."""

from __future__ import annotations

import builtins
import difflib
import functools
import sys
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType, SimpleNamespace
from typing import Any

from tensorir._core.errors import LimitError
from tensorir._core.ir import operators
from tensorir._core.ir.dtype import DataType
from tensorir._core.ir.nodes import Buffer, Expr
from tensorir.script.source import ScriptAttributeError, Source

MISSING: Any = object()
MAX_STEPS = 2_000_000

_NAMESPACES = ("tensorir.script.tir", "tensorir.script.ir")
_ATTRIBUTES: dict[type, tuple[str, ...]] = {
    Buffer: ("access_ptr", "data", "dtype", "elem_offset", "name", "scope", "shape", "strides",
             "vload", "vstore"),
    Expr: ("astype", "dtype"),
    DataType: ("bits", "lanes"),
}  # fmt: skip


class Namespace(SimpleNamespace):
    """Names that any script may reach, such as those of `T.axis`."""


def _extreme(on_numbers: Callable[..., Any], on_exprs: Callable[..., Expr]) -> Callable[..., Any]:
    def extreme(*values: Any) -> Any:
        values = tuple(values[0]) if len(values) == 1 else values
        is_symbolic = any(isinstance(value, Expr) for value in values)
        return functools.reduce(on_exprs, values) if is_symbolic else on_numbers(values)

    return extreme


_SAFE_BUILTINS: dict[str, Any] = {
    function.__name__: function
    for function in (abs, bool, enumerate, float, int, len, list, range, reversed, tuple, zip)
} | {"min": _extreme(min, operators.minimum), "max": _extreme(max, operators.maximum)}


class Budget:
    """Bounds the work that text can ask for through repetition, comprehensions and macros."""

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise LimitError(
                f"this script needs over {MAX_STEPS:,} steps of Python-level work: "
                "write the repetition as a loop"
            )

    def spend_on(self, value: object) -> None:
        """Pays for every item of a container, as often as it occurs."""
        pending = [value]
        while pending:
            item = pending.pop()
            if isinstance(item, (str, range)):
                self.spend(len(item[: sys.maxsize]))
            elif isinstance(item, (list, tuple, dict)):
                self.spend(len(item))
                pending.extend(item.values() if isinstance(item, dict) else item)


class Environment:
    """The names of one function or macro, in nested scopes, over those that it captured.

    Decorated functions are Python code already, and are trusted. Text is not: it has a budget, and
    reaches only the attributes and builtins listed here.
    """

    def __init__(self, source: Source, captured: Mapping[str, Any], budget: Budget | None) -> None:
        self.source = source
        self.captured = captured
        self.budget = budget
        self.names: dict[str, Any] = {}
        self._shadowed: list[dict[str, Any]] = [{}]

    def open(self) -> None:
        self._shadowed.append({})

    def close(self) -> None:
        for name, value in self._shadowed.pop().items():
            if value is MISSING:
                del self.names[name]
            else:
                self.names[name] = value

    def bind(self, name: str, value: Any) -> None:
        self._shadowed[-1].setdefault(name, self.names.get(name, MISSING))
        self.names[name] = value

    def is_from_outer_scope(self, name: str) -> bool:
        return name in self.names and name not in self._shadowed[-1]

    def find(self, name: str) -> Any:
        """The value of `name`, or MISSING."""
        value = self.names.get(name, MISSING)
        if value is MISSING:
            value = self.captured.get(name, MISSING)
        if value is MISSING:
            value = _SAFE_BUILTINS.get(name, MISSING)
        if value is MISSING and self.budget is None:
            value = getattr(builtins, name, MISSING)
        return value

    def attribute(self, owner: Any, name: str) -> Any:
        if type(owner) is ModuleType and owner.__name__ in _NAMESPACES:
            if name in owner.__all__:
                return getattr(owner, name)
            try:
                return owner.__getattr__(name)
            except AttributeError:
                known: Iterable[str] = {*owner.__all__, *dir(owner)}
        elif isinstance(owner, Namespace):
            known = vars(owner)
        elif self.budget is None:
            return getattr(owner, name)
        else:
            known = next(
                (names for cls, names in _ATTRIBUTES.items() if isinstance(owner, cls)), ()
            )
        if name in known and type(owner) is not ModuleType:
            return getattr(owner, name)
        raise ScriptAttributeError(f"a script can use no {name!r} here{suggestion(name, known)}")


def suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, [word for word in known if word != name], n=1)
    return f": did you mean {close[0]!r}?" if close else ""
