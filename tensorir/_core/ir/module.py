"""IRModule: functions by name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.nodes import GlobalVar, PrimFunc

FunctionName = str | GlobalVar


def _text(name: FunctionName) -> str:
    return name.name_hint if isinstance(name, GlobalVar) else name


class UnknownFunctionError(IRValueError, KeyError):
    """A name that the module lacks."""


class IRModule:
    """Functions that may call each other. The module can change; its functions cannot."""

    def __init__(
        self,
        functions: Mapping[Any, PrimFunc] | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> None:
        self._functions: dict[str, PrimFunc] = {}
        self.attrs = dict(attrs or {})
        for name, func in (functions or {}).items():
            self[name] = func

    @staticmethod
    def from_expr(func: PrimFunc) -> IRModule:
        """A module of one function, named by its `global_symbol`, or else "main"."""
        return IRModule({func.attrs.get("global_symbol", "main"): func})

    @property
    def functions(self) -> dict[GlobalVar, PrimFunc]:
        return {GlobalVar(name): func for name, func in self._functions.items()}

    def named_functions(self) -> Iterator[tuple[str, PrimFunc]]:
        return iter(self._functions.items())

    def functions_items(self) -> list[tuple[GlobalVar, PrimFunc]]:
        return list(self.functions.items())

    def get_global_var(self, name: str) -> GlobalVar:
        self[name]
        return GlobalVar(name)

    def get_global_vars(self) -> list[GlobalVar]:
        return list(self.functions)

    def update(self, other: IRModule | Mapping[Any, PrimFunc]) -> None:
        self._functions.update(
            (other if isinstance(other, IRModule) else IRModule(other))._functions
        )

    def with_attr(self, key: str, value: Any) -> IRModule:
        return IRModule(self._functions, {**self.attrs, key: value})

    def __getitem__(self, name: FunctionName) -> PrimFunc:
        if name not in self:
            raise UnknownFunctionError(
                f"the module has no function {_text(name)!r}, only {list(self._functions)}"
            )
        return self._functions[_text(name)]

    def __setitem__(self, name: FunctionName, func: PrimFunc) -> None:
        if not isinstance(name, str | GlobalVar) or not isinstance(func, PrimFunc):
            raise IRTypeError(
                "a module maps names to PrimFuncs, "
                f"not {type(name).__name__} to {type(func).__name__}"
            )
        self._functions[_text(name)] = func

    def __contains__(self, name: FunctionName) -> bool:
        return _text(name) in self._functions

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def script(self, **options: Any) -> str:
        """This module as TVMScript."""
        from tensorir._core.ir.printer import script  # which needs this class

        return script(self, **options)

    def show(self, **options: Any) -> None:
        """Prints this module as highlighted TVMScript."""
        from tensorir._core.ir.printer import show

        show(self, **options)

    def __repr__(self) -> str:
        return self.script()
