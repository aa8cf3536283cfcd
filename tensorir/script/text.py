"""`from_source`: parses a script from text, which is interpreted and never run as Python."""

from __future__ import annotations

import ast
import contextlib
from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from tensorir._core.errors import IRTypeError
from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import PrimFunc
from tensorir.script import ir, tir
from tensorir.script.decorators import FunctionDecorator, MacroDecorator, ModuleDecorator
from tensorir.script.environment import MAX_STEPS, Budget, Environment, Namespace
from tensorir.script.evaluator import Evaluator, name_of
from tensorir.script.functions import PendingFunction, parse_module
from tensorir.script.macros import Macro, signature_of
from tensorir.script.source import ScriptSyntaxError, Source
from tensorir.script.values import MetaVar, attributes

_SCRIPT = Namespace(ir=ir, tir=tir, tirx=tir, ir_module=ir.ir_module)
_PREDEFINED = {
    "T": tir,
    "I": ir,
    "tir": tir,
    "tvm": Namespace(script=_SCRIPT),
    "tensorir": Namespace(script=_SCRIPT),
    "TypeVar": lambda name: TypeVar(name),  # TVM 0.27 declares the sizes in a signature so
}


def from_source(
    text: str | bytes,
    extra_vars: Mapping[str, Any] | None = None,
    check_well_formed: bool = True,
    *,
    filename: str = "<script>",
) -> Any:
    """The PrimFunc or IRModule that `text` defines.

    The text sees `T`, `I`, a few pure builtins and `extra_vars`. Errors and spans name `filename`.
    """
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    if not isinstance(text, str):
        raise IRTypeError(f"from_source takes the text of a script, not {type(text).__name__}")
    source = Source(text, filename)
    names = {**_PREDEFINED, **(extra_vars or {})}
    env = Environment(source, names, Budget(MAX_STEPS + 100 * len(text)))
    reader = _Reader(env, names, check_well_formed)
    for node in source.body:
        reader.read(node)
    if not reader.programs:
        raise ScriptSyntaxError(f"{filename} has no @T.prim_func function or @I.ir_module class")
    node, program = reader.programs[-1]
    if len(reader.programs) > 1 and not isinstance(program, IRModule):
        with reader.reading(node):
            raise ScriptSyntaxError("put several functions in a class under @I.ir_module")
    return program


class _Reader(Evaluator):
    """Reads the top level of a script, or the body of a module's class."""

    def __init__(
        self, env: Environment, names: dict[str, Any], checks: bool, in_class: bool = False
    ) -> None:
        super().__init__(env)
        self.names = names
        self.checks = checks
        self.in_class = in_class
        self.functions: dict[str, PendingFunction | PrimFunc] = {}
        self.attrs: dict[str, Any] = {}
        self.programs: list[tuple[ast.stmt, PrimFunc | IRModule]] = []

    @contextlib.contextmanager
    def reading(self, node: ast.stmt) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.env.source.fail(error, node)

    def read(self, node: ast.stmt) -> None:
        with self.reading(node):
            match node:
                case ast.FunctionDef():
                    self._function(node)
                case ast.ClassDef() if not self.in_class:
                    self._module(node)
                case ast.Assign([targets], value):
                    for target, part in self.unpack(targets, self.evaluate(value)):
                        self._assign(name_of(target), part)
                case ast.ImportFrom("tensorir.script" | "tvm.script", aliases):
                    known = [alias for alias in aliases if alias.name in vars(_SCRIPT)]
                    self.names.update({a.asname or a.name: vars(_SCRIPT)[a.name] for a in known})
                case ast.Expr(ast.Call(function, [attrs], [])) if (
                    self.in_class and self.evaluate(function) is ir.module_attrs
                ):
                    self.attrs.update(attributes(self.evaluate(attrs)))
                case ast.Import() | ast.ImportFrom() | ast.Pass() | ast.Expr(ast.Constant()):
                    pass
                case _:
                    raise ScriptSyntaxError("only definitions and constants may stand here")

    def _assign(self, name: str, value: Any) -> None:
        if isinstance(value, PrimFunc) and self.in_class:
            self.functions[name] = value
        else:
            self.names[name] = value.value if isinstance(value, MetaVar) else value

    def _decorator(self, node: ast.FunctionDef | ast.ClassDef) -> Any:
        return self.evaluate(node.decorator_list[0]) if len(node.decorator_list) == 1 else None

    def _function(self, node: ast.FunctionDef) -> None:
        decorator = self._decorator(node)
        if isinstance(decorator, MacroDecorator):
            signature = signature_of(node.args, self.evaluate)
            self.names[node.name] = Macro(node, self.env, signature, decorator.hygienic)
        elif not isinstance(decorator, FunctionDecorator):
            raise ScriptSyntaxError("a function needs one decorator: @T.prim_func or @T.macro")
        elif self.in_class:
            self.functions[node.name] = PendingFunction(node, self.env, decorator.options)
        else:
            func = PendingFunction(node, self.env, decorator.options).parse(self.checks)
            self.names[node.name] = func
            self.programs.append((node, func))

    def _module(self, node: ast.ClassDef) -> None:
        decorator = self._decorator(node)
        if not isinstance(decorator, ModuleDecorator) or node.bases or node.keywords:
            raise ScriptSyntaxError("a class needs the decorator @I.ir_module, and has no bases")
        names: dict[str, Any] = {}
        env = Environment(self.env.source, ChainMap(names, self.names), self.env.budget)
        inner = _Reader(env, names, self.checks, in_class=True)
        for member in node.body:
            inner.read(member)
        checks = self.checks and decorator.check_well_formed
        self.programs.append((node, parse_module(node.name, inner.functions, inner.attrs, checks)))
