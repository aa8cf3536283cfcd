"""Emits a module: its functions, and the declarations, strings and failures that they share."""

from __future__ import annotations

import graphlib
import re
from dataclasses import dataclass
from typing import Protocol

from tensorir._core.emit.function import emit_function
from tensorir._core.errors import IRTypeError, IRValueError, UnsupportedError
from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import Call, GlobalVar
from tensorir._core.ir.traverse import find

_PRELUDE = """\
@tensorir_interrupted = external global i32
@.zeros = private constant [8 x i8] zeroinitializer
!0 = !{!"branch_weights", i32 1000000, i32 1}"""

_ARCHITECTURES = {"x86": "x86_64", "aarch64": "aarch64"}
_FOREIGN_INTRINSIC = re.compile(r"llvm\.(x86|aarch64|arm|nvvm|amdgcn|riscv|wasm|ppc)\.")


class _Machine(Protocol):
    @property
    def arch(self) -> str: ...


@dataclass(frozen=True)
class EmittedModule:
    text: str
    symbols: dict[str, str]  # by function name
    failures: list[tuple[str, str]]  # the error and the message for each status from 1 up


def _quoted(text: str) -> str:
    data = text.encode(errors="surrogatepass")
    return '"' + "".join(f"\\{byte:02X}" for byte in data) + '"'


class _Shared:
    """What the emitter of each function asks of its module."""

    def __init__(self, names: list[str], call_depth: int, target: _Machine) -> None:
        self.call_depth = call_depth
        # Numbered, so that no name of the user's can clash with libm or with the runtime.
        self.symbols = {name: f"tensorir_kernel_{number}" for number, name in enumerate(names)}
        self.definitions: list[str] = []
        self.failures: dict[tuple[str, str], int] = {}
        self._declared: dict[str, tuple[str, str, tuple[str, ...]]] = {}
        self._target = target
        self._private_count = 0

    def symbol_of(self, name: str) -> str:
        return "@" + self.symbols[name]

    def private_symbol(self) -> str:
        self._private_count += 1
        return f"@.private.{self._private_count}"

    def define(self, text: str) -> None:
        self.definitions.append(text)

    def declare(self, name: str, result: str, parameters: tuple[str, ...]) -> str:
        if name not in self._declared:
            if not re.fullmatch(r"[A-Za-z_][\w.$]*", name, re.ASCII):
                raise IRValueError(f"{name!r} cannot be the name of an external function")
            self._declared[name] = "@" + name, result, parameters
            self.define(f"declare {result} @{name}({', '.join(parameters)})")
        symbol, *signature = self._declared[name]
        if signature != [result, parameters]:
            raise IRTypeError(f"{name} is called with two different signatures")
        return symbol

    def require_external(self, name: str) -> None:
        if name.startswith("llvm."):
            raise UnsupportedError(f"call {name} with call_llvm_intrin")
        if name.startswith("tensorir_"):
            raise IRValueError(f"{name!r} cannot be called: such names belong to the runtime")

    def require_intrinsic(self, name: str) -> None:
        family = _FOREIGN_INTRINSIC.match(name)
        if not name.startswith("llvm."):
            raise IRValueError(f"{name!r} is not the name of an LLVM intrinsic")
        if family and _ARCHITECTURES.get(family[1]) != self._target.arch:
            raise UnsupportedError(f"{self._target.arch} has no intrinsic {name}")

    def string(self, text: str) -> str:
        symbol, size = self.private_symbol(), len(text.encode(errors="surrogatepass")) + 1
        self.define(f"{symbol} = private constant [{size} x i8] c{_quoted(text + chr(0))}")
        return symbol

    def status_for(self, error: str, message: str) -> int:
        return self.failures.setdefault((error, message), len(self.failures) + 1)


def _call_depth(module: IRModule) -> int:
    """How many of the module's functions can be running at once."""
    callees = {
        name: {call.op.name_hint for call in find(func, Call) if isinstance(call.op, GlobalVar)}
        for name, func in module.named_functions()
    }
    try:
        callees_first = list(graphlib.TopologicalSorter(callees).static_order())
    except graphlib.CycleError as error:
        cycle = " calls ".join(reversed(error.args[1]))
        raise UnsupportedError(f"functions cannot be recursive, and {cycle}") from None
    depths: dict[str, int] = {}
    for name in callees_first:
        depths[name] = 1 + max((depths[callee] for callee in callees[name]), default=0)
    return max(depths.values(), default=1)


def emit_module(module: IRModule, target: _Machine) -> EmittedModule:
    """LLVM text for lowered functions."""
    shared = _Shared(list(module), _call_depth(module), target)
    for name, func in module.named_functions():
        shared.define(emit_function(shared, shared.symbol_of(name), func))
    text = "\n".join([_PRELUDE, *shared.definitions, ""])
    return EmittedModule(text, shared.symbols, list(shared.failures))
