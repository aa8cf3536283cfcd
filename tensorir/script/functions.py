"""Parses whole functions, and gathers them into modules."""

from __future__ import annotations

import ast
import contextlib
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tensorir._core.analysis.verify import verify
from tensorir._core.errors import IRTypeError, IRValueError, TensorIRError
from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import PrimFunc, PrimType, SizeVar, Var
from tensorir._core.ir.printer.document import needs_root_block, result_dtype
from tensorir.script.builder import ACTIVE
from tensorir.script.constructs import types
from tensorir.script.constructs.buffers import BufferSpec
from tensorir.script.environment import Environment, Namespace
from tensorir.script.macros import Callee
from tensorir.script.parser import BodyParser
from tensorir.script.source import Located, ScriptSyntaxError


@dataclass(frozen=True)
class FunctionOptions:
    private: bool = False  # it gets no global_symbol
    check_well_formed: bool = True
    name: str | None = None  # where that is no identifier
    root_block: bool = True  # one is put round a body that has blocks
    s_tir: bool = True  # TVM 0.27's mark for a function with blocks, which all of ours may have


@dataclass(frozen=True)
class PendingFunction:
    """A function that waits for its module, since it may call the others."""

    node: ast.FunctionDef
    home: Environment
    options: FunctionOptions
    annotations: Mapping[str, Any] = field(default_factory=dict)  # that Python has evaluated

    def parse(self, checks: bool = True) -> PrimFunc:
        parser = FunctionParser(self, {})
        func = parser.finish()
        if checks and self.options.check_well_formed:
            parser.verify(func)
        return func


class FunctionParser(BodyParser):
    """Reads the signature when it is made, and the body in `finish`."""

    def __init__(self, function: PendingFunction, module_names: dict[str, Any]) -> None:
        home, node = function.home, function.node
        captured = ChainMap(module_names, home.captured) if module_names else home.captured  # type: ignore[arg-type]
        super().__init__(Environment(home.source, captured, home.budget), node, self._size)
        self.function = function
        self.name = function.options.name if function.options.name is not None else node.name
        self._body = list(node.body)
        self._params: dict[str, Var] = {}
        self._unread = {arg.arg: arg for arg in (*node.args.posonlyargs, *node.args.args)}
        self._in_signature, self._in_string = True, False
        with self._working_on(node):
            self._read_signature(node)
        self._in_signature = False

    @contextlib.contextmanager
    def _working_on(self, node: Located) -> Iterator[None]:
        token = ACTIVE.set(self.builder)
        try:
            yield
        except Exception as error:
            self.env.source.fail(error, node)
        finally:
            ACTIVE.reset(token)

    def _read_signature(self, node: ast.FunctionDef) -> None:
        args, order = node.args, list(self._unread)
        if args.vararg or args.kwarg or args.kwonlyargs or args.defaults:
            raise ScriptSyntaxError("a function takes plain parameters, without defaults or stars")
        if len(order) != len(args.posonlyargs) + len(args.args):
            raise ScriptSyntaxError("two parameters have one name")
        for name in order:
            if name in self._unread:
                self._read_parameter(self._unread.pop(name))
        self.builder.params = [self._params[name] for name in order]
        returns = node.returns and self._annotation("return", node.returns)
        if returns is not None:
            kind = types.annotated_type(returns)
            self.ret_type = PrimType(kind) if isinstance(kind, str) else kind

    def _annotation(self, name: str, node: ast.expr) -> Any:
        known = self.function.annotations.get(name, "")
        return self.evaluate(node) if isinstance(known, str) else known

    def _read_parameter(self, arg: ast.arg) -> None:
        name = arg.arg
        with self._working_on(arg):
            if arg.annotation is None:
                raise IRTypeError(f"give {name} a type, such as T.handle or T.Buffer((8,), ...)")
            annotation = self._annotation(name, arg.annotation)
            if isinstance(annotation, BufferSpec):
                buffer = annotation.make(self.builder, name)
                self._params[name] = Var(f"{name}_handle", "handle")
                self.builder.bind_parameter(self._params[name], buffer)
                self.env.bind(name, buffer)
            else:
                cls = SizeVar if isinstance(annotation, SizeVar) else Var
                self._params[name] = cls(name, types.annotated_type(annotation))
                self.env.bind(name, self._params[name])

    def undefined(self, name: str) -> Any:
        """A signature may use a later parameter, or a size that the body declares."""
        if self._in_signature and name in self._unread:
            self._read_parameter(self._unread.pop(name))
        elif self._in_signature and (declaration := self._declaration(name)):
            self._body.remove(declaration)
            self.run([declaration])
        elif self._in_string:
            self.env.bind(name, Var(name, "int64"))
        else:
            return super().undefined(name)
        return self.env.names[name]

    def _declaration(self, name: str) -> ast.stmt | None:
        for node in self._body:
            match node:
                case ast.Assign([ast.Name(target)], ast.Call(_, [] | [ast.Constant(str())])):
                    if target == name:
                        return node
        return None

    def _size(self, text: str) -> Any:
        """A size such as "n" or "n * 2". A name in it that nothing defines is a new variable."""
        try:
            tree = ast.parse(text.strip(), mode="eval").body
        except (SyntaxError, ValueError):
            raise IRValueError(f"{text!r} is not a size") from None
        was_in_string, self._in_string = self._in_string, True
        for node in ast.walk(tree):
            ast.copy_location(node, self._definitions[-1])
            if not isinstance(node, ast.Name) or node.id in self.env.names:
                continue
            if text.isidentifier() or isinstance(self.env.find(node.id), TypeVar):
                self.undefined(node.id)  # not a Python value that happens to have that name
        size = self.evaluate(tree)
        self._in_string = was_in_string
        return size

    def finish(self) -> PrimFunc:
        builder, options = self.builder, self.function.options
        with self._working_on(self.function.node):
            self.run(self._body)
            body, root = builder.body(), builder.root
            if root.allocations or root.matches or (options.root_block and needs_root_block(body)):
                body = root.around(body)
            attrs = {} if options.private else {"global_symbol": self.name}
            return PrimFunc(
                builder.params, body, self.ret_type, builder.param_buffers, attrs | builder.attrs
            )

    def verify(self, program: PrimFunc | IRModule) -> None:
        with self._working_on(self.function.node):
            try:
                verify(program)
            except TensorIRError as error:
                raise self.env.source.add_caret(error) from None


def parse_module(
    class_name: str, members: Mapping[str, Any], attrs: Mapping[str, Any] | None, checks: bool
) -> IRModule:
    """The module of those of a class's members that are functions."""
    callees = Namespace()
    parts: dict[str, FunctionParser | PrimFunc] = {}
    for key, member in members.items():
        if isinstance(member, PendingFunction):
            parser = FunctionParser(member, {class_name: callees})
            name, params, ret_type = parser.name, parser.builder.params, parser.ret_type
            if name in parts:
                raise IRValueError(f"{class_name} has two functions named {name!r}")
            parts[name] = parser
        elif isinstance(member, PrimFunc):
            name, params, ret_type = key, list(member.params), member.ret_type
            parts[name] = member
        else:
            continue
        vars(callees)[key] = Callee(name, params, result_dtype(ret_type))
    functions = {
        name: part if isinstance(part, PrimFunc) else part.finish() for name, part in parts.items()
    }
    module = IRModule(functions, attrs)
    parsers = [part for part in parts.values() if isinstance(part, FunctionParser)]
    checked = [parser for parser in parsers if checks and parser.function.options.check_well_formed]
    for parser in checked:
        parser.verify(module[parser.name])
    if len(checked) == len(module) > 1:
        checked[0].verify(module)  # for the calls between them
    return module
