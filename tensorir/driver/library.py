"""A compiled module: its program, its machine code, and how to call each function."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tensorir._core.emit.module import EmittedModule, emit_module
from tensorir._core.errors import IRValueError, TensorIRError
from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import Call
from tensorir._core.ir.traverse import find
from tensorir._core.runtime.signature import Signature
from tensorir.codegen import backend
from tensorir.codegen.link import LinkError, LoadedCode
from tensorir.driver.describe import describe
from tensorir.driver.lower import lower
from tensorir.target import Target


class Program:
    """What was asked for. It is held as IR or as TVMScript, and the other is made on demand."""

    def __init__(self, source: IRModule | str, schedule: str) -> None:
        self._source = source
        self.schedule = schedule

    @functools.cached_property
    def module(self) -> IRModule:
        return _parse(self._source) if isinstance(self._source, str) else self._source

    @functools.cached_property
    def text(self) -> str:
        return self._source if isinstance(self._source, str) else self._source.script()

    def check_text(self) -> None:
        """Makes sure that the text can stand for the program, while the program is at hand."""
        if isinstance(self._source, IRModule):
            try:
                _parse(self.text)
            except TensorIRError as error:
                raise IRValueError(
                    f"the program cannot be saved, since its TVMScript does not parse: {error}"
                ) from error

    def emit(self, target: Target) -> EmittedModule:
        return emit_module(lower(self.module, target, self.schedule), target)


def _parse(text: str) -> IRModule:
    from tensorir.script import from_source

    module = from_source(text)
    assert isinstance(module, IRModule)
    return module


class MachineCode(NamedTuple):
    target: Target
    object_code: bytes
    symbols: Mapping[str, str]  # by function name
    signatures: Mapping[str, Signature]
    failures: Sequence[Sequence[str]]  # for status k, row k - 1 has the error's kind and message


class Library:
    def __init__(self, program: Program, code: MachineCode, llvm_text: str | None = None) -> None:
        self.program, self.code, self._llvm_text = program, code, llvm_text
        self.why_not_runnable = code.target.why_not_runnable()
        self.loaded = None if self.why_not_runnable else self._load()

    @staticmethod
    def compile(program: Program, target: Target) -> Library:
        emitted = program.emit(target)
        signatures = {name: describe(name, program.module[name]) for name in emitted.symbols}
        if intrinsics := _foreign_names(program.module, "llvm"):
            backend.require_intrinsics(intrinsics, emitted.text, target)
        object_code = backend.object_code(emitted.text, target)
        code = MachineCode(target, object_code, emitted.symbols, signatures, emitted.failures)
        return Library(program, code, emitted.text)

    @property
    def llvm_text(self) -> str:
        return self._llvm_text or self.program.emit(self.code.target).text

    def _load(self) -> LoadedCode:
        try:
            return LoadedCode(self.code.object_code, self.code.symbols.values())
        except LinkError:
            if missing := _missing_externs(self.program.module):
                raise IRValueError(
                    f"the program calls {', '.join(missing)}, which this process does not have: "
                    "first load the library with ctypes.CDLL(path, ctypes.RTLD_GLOBAL)"
                ) from None
            raise


def _foreign_names(module: IRModule, kind: str) -> set[str]:
    """What the program's "extern" or "llvm" calls name."""
    return {
        call.args[0].value  # type: ignore[attr-defined]
        for _, func in module.named_functions()
        for call in find(func, Call)
        if kind in getattr(call.op, "short_name", "")
    }


def _missing_externs(module: IRModule) -> list[str]:
    import ctypes

    process = ctypes.CDLL(None)
    return sorted(name for name in _foreign_names(module, "extern") if not hasattr(process, name))
