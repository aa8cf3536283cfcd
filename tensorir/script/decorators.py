"""@T.prim_func, @T.macro and @I.ir_module, on the functions and classes of Python code."""

from __future__ import annotations

import ast
import dataclasses
import inspect
import sys
from collections import ChainMap
from collections.abc import Iterator, Mapping
from types import CellType, FrameType, FunctionType
from typing import Any

from tensorir._core.errors import IRTypeError
from tensorir.script.environment import Environment
from tensorir.script.functions import FunctionOptions, PendingFunction, parse_module
from tensorir.script.macros import Macro
from tensorir.script.source import Definition, ScriptSyntaxError, definition_of
from tensorir.script.values import attributes

_MODULE_ATTRS = "__module_attrs__"


class _Closure(Mapping[str, Any]):
    """Reads its cells late, so that a macro finds itself and those defined after it."""

    def __init__(self, function: FunctionType) -> None:
        names = function.__code__.co_freevars
        self._cells: dict[str, CellType] = dict(zip(names, function.__closure__ or (), strict=True))

    def __getitem__(self, name: str) -> Any:
        try:
            return self._cells[name].cell_contents
        except ValueError:  # not assigned yet
            raise KeyError(name) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)


def _surrounding_locals(function: FunctionType) -> dict[str, Any]:
    """Those of the running functions and classes around the definition, which annotations use."""
    found: dict[str, Any] = {}
    code = function.__code__
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if any(constant is code for constant in frame.f_code.co_consts):
            if frame.f_locals is function.__globals__:
                break
            found, code = dict(frame.f_locals) | found, frame.f_code
        frame = frame.f_back
    return {name: value for name, value in found.items() if type(value) is not PendingFunction}


def _capture(function: Any, decorator: str) -> tuple[Definition, Environment]:
    if not isinstance(function, FunctionType):
        raise IRTypeError(f"{decorator} goes on a function, not on {type(function).__name__}")
    definition = definition_of(function)
    captured: ChainMap[str, Any] = ChainMap(
        _Closure(function),  # type: ignore[arg-type]
        _surrounding_locals(function),
        function.__globals__,
    )
    return definition, Environment(definition.source, captured, None)


def _is_module(node: ast.AST | None, env: Environment) -> bool:
    for decorator in node.decorator_list if isinstance(node, ast.ClassDef) else ():
        head, *path = ast.unparse(getattr(decorator, "func", decorator)).split(".")
        value = env.find(head)
        for name in path:
            value = getattr(value, name, None)
        if isinstance(value, ModuleDecorator):
            return True
    return False


@dataclasses.dataclass(frozen=True)
class FunctionDecorator:
    """Parses a function into a PrimFunc.

    `private=True` gives it no global symbol, and `check_well_formed=False` skips the verifier.
    """

    options: FunctionOptions

    def __call__(self, function: Any = None, /, **options: Any) -> Any:
        known = {field.name for field in dataclasses.fields(FunctionOptions)}
        if unknown := options.keys() - known:
            raise IRTypeError(f"T.prim_func has no option {min(unknown)!r}, only {sorted(known)}")
        chosen = dataclasses.replace(self.options, **options)
        if function is None:
            return FunctionDecorator(chosen)
        definition, env = _capture(function, "@T.prim_func")
        pending = PendingFunction(definition.node, env, chosen, function.__annotations__)
        return pending if _is_module(definition.parent, env) else pending.parse()


@dataclasses.dataclass(frozen=True)
class MacroDecorator:
    """Makes a function a macro. With `hygienic=False` it sees the names around each call."""

    hygienic: bool = True

    def __call__(self, function: Any = None, /, *, hygienic: bool | None = None) -> Any:
        is_hygienic = self.hygienic if hygienic is None else hygienic
        if function is None:
            return MacroDecorator(is_hygienic)
        definition, env = _capture(function, "@T.macro")
        return Macro(definition.node, env, inspect.signature(function), is_hygienic)


@dataclasses.dataclass(frozen=True)
class ModuleDecorator:
    """Parses a class of functions into an IRModule. They call each other as `Class.name(...)`."""

    check_well_formed: bool = True

    def __call__(self, cls: Any = None, /, *, check_well_formed: bool | None = None) -> Any:
        checks = self.check_well_formed if check_well_formed is None else check_well_formed
        if cls is None:
            return ModuleDecorator(checks)
        if not isinstance(cls, type):
            raise IRTypeError(f"@I.ir_module goes on a class, not on {type(cls).__name__}")
        return parse_module(cls.__name__, vars(cls), vars(cls).get(_MODULE_ATTRS), checks)


def module_attrs(attrs: Mapping[str, Any]) -> None:
    """Gives attributes to the module in whose class it is called."""
    namespace = sys._getframe(1).f_locals
    if "__qualname__" not in namespace:
        raise ScriptSyntaxError("I.module_attrs belongs directly in a class under @I.ir_module")
    namespace[_MODULE_ATTRS] = namespace.get(_MODULE_ATTRS, {}) | attributes(attrs)


prim_func = FunctionDecorator(FunctionOptions())
macro = MacroDecorator()
ir_module = ModuleDecorator()
