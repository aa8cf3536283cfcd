"""Parses the statements of a function's body.

The rule for a compound statement is a generator that yields the statements inside it, so nesting
costs no Python stack.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any

import numpy

from tensorir._core.errors import IRTypeError, LimitError, UnsupportedError
from tensorir._core.ir import operators
from tensorir._core.ir.nodes import (
    BufferLoad,
    Call,
    Evaluate,
    Expr,
    IfThenElse,
    Stmt,
    Type,
    Var,
    While,
)
from tensorir.script.builder import NOTHING, Builder
from tensorir.script.constructs import buffers, loops, statements, types
from tensorir.script.environment import Environment
from tensorir.script.evaluator import Evaluator, name_of
from tensorir.script.macros import Expansion
from tensorir.script.source import ScriptSyntaxError, Span
from tensorir.script.values import MetaVar, Mutable, Slice, as_condition

MAX_MACRO_DEPTH = 1000

Inner = Iterator[ast.stmt]


def target_names(target: ast.expr | None) -> list[str]:
    """The names that `target` binds, last first."""
    if isinstance(target, (ast.Tuple, ast.List)):
        return [name for part in reversed(target.elts) for name in target_names(part)]
    return [target.id] if isinstance(target, ast.Name) else []


def find_mutables(body: list[ast.stmt]) -> set[tuple[ast.stmt, str]]:
    """(statement, name) for each variable that a body nested in its scope assigns again."""
    found = set()
    first: dict[str, tuple[ast.stmt, list[ast.stmt]]] = {}

    def visit(body: list[ast.stmt]) -> None:
        shadowed: dict[str, Any] = {}
        for node in body:
            if isinstance(node, (ast.Assign, ast.AnnAssign, ast.AugAssign)):
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                for name in (name for target in targets for name in target_names(target)):
                    known = first.get(name)
                    if known and known[1] is not body and not isinstance(node, ast.AnnAssign):
                        found.add((known[0], name))
                    else:
                        shadowed.setdefault(name, known)
                        first[name] = node, body
            elif hasattr(node, "body"):
                visit(node.body)
                visit(getattr(node, "orelse", []))
        for name, known in shadowed.items():
            if known is None:
                del first[name]
            else:
                first[name] = known

    visit(body)
    return found


class BodyParser(Evaluator):
    def __init__(
        self, env: Environment, node: ast.FunctionDef, evaluate_size: Callable[[str], Any]
    ) -> None:
        super().__init__(env)
        self.builder = Builder(env.source.span(node), evaluate_size)
        self.ret_type: Type | None = None
        self._definitions = [node]  # the function, then the macros being expanded
        self._calls: list[Span] = []
        self._mutables: dict[ast.FunctionDef, set[tuple[ast.stmt, str]]] = {}

    def run(self, body: list[ast.stmt]) -> None:
        builder = self.builder
        pending: list[tuple[ast.stmt, Inner]] = [(self._definitions[0], iter(body))]
        try:
            while pending:
                node, inner = pending[-1]
                child = next(inner, None)
                if child is None:
                    pending.pop()
                    continue
                node = child
                builder.span = self.env.source.span(node)
                builder.targets = []
                builder.made.clear()
                nested = _RULES.get(type(node), BodyParser._unsupported)(self, node)
                if nested is not None:
                    pending.append((node, nested))
        except Exception as error:
            note = f"\nin the macro called at {self._calls[-1]}" if self._calls else ""
            self.env.source.fail(error, node, note)

    def _open(self) -> None:
        self.builder.open()
        self.env.open()

    def _close(self) -> Stmt | None:
        self.env.close()
        return self.builder.close()

    # ---- Assignment

    def _assign(self, node: ast.Assign) -> None:
        self.builder.targets = target_names(node.targets[0])
        value = self.evaluate(node.value)
        is_meta = type(value) is MetaVar
        if len(node.targets) > 1:
            value = self.builder.saved(value)
        for targets in node.targets:
            parts = list(self.unpack(targets, value.value if is_meta else value))
            if len(parts) > 1 and not is_meta and any(self._is_stored(t) for t, _ in parts):
                parts = [(target, self.builder.saved(part)) for target, part in parts]  # a swap
            for target, part in parts:
                self._assign_to(node, target, MetaVar(part) if is_meta else part)

    def _is_stored(self, target: ast.expr) -> bool:
        return not isinstance(target, ast.Name) or type(self.env.names.get(target.id)) is Mutable

    def _assign_to(self, node: ast.stmt, target: ast.expr, value: Any) -> None:
        builder = self.builder
        if type(target) is ast.Subscript:
            return builder.store(self._element(target), value)
        name = name_of(target)
        known = self.env.names.get(name)
        if type(value) is MetaVar:
            self.env.bind(name, value.value)
        elif isinstance(value, Var) and value in builder.made:
            self.env.bind(name, builder.named(value, name))
        elif type(value) is buffers.BufferSpec:
            self.env.bind(name, value.make(builder, name))
        elif isinstance(value, (Expr, Slice, int, float, numpy.generic)):
            if type(known) is Mutable:
                return builder.store(known.element, value)
            if isinstance(known, (Expr, int, float)) and self.env.is_from_outer_scope(name):
                raise ScriptSyntaxError(
                    f"{name} is no local variable, so assigning it here would not change it "
                    f"outside this body: copy it first, as in `count = {name}`"
                )
            value = operators.as_expr(value)
            self._define(node, name, types.type_of(value), value)
        elif type(value) is Expansion:
            raise IRTypeError("a macro gives a value only if its body is a single `return`")
        else:
            self.env.bind(name, value)

    def _element(self, target: ast.Subscript) -> BufferLoad:
        element = self.operand(target)
        if type(element) is not BufferLoad or isinstance(
            self.evaluate(target.value), (list, tuple)
        ):
            raise IRTypeError("only an element of a buffer can be stored to")
        return element

    def _is_mutable(self, node: ast.stmt, name: str) -> bool:
        definition = self._definitions[-1]
        if definition not in self._mutables:
            self._mutables[definition] = find_mutables(definition.body)
        return (node, name) in self._mutables[definition]

    def _define(self, node: ast.stmt, name: str, kind: str | Type, value: Any) -> None:
        is_declared = name in self.builder.unbound
        if value is not None and (is_declared or not self._is_mutable(node, name)):
            var = self.builder.variable(name, kind)
            self.builder.let(var, value)
            return self.env.bind(name, var)
        element = buffers.scalar(self.builder, name, Var(name, kind).dtype)
        if value is not None:
            self.builder.store(element, value)
        self.env.bind(name, Mutable(element))

    def _annotated(self, node: ast.AnnAssign) -> None:
        kind = types.annotated_type(self.evaluate(node.annotation))
        self._define(node, name_of(node.target), kind, node.value and self._value(node.value))

    def _value(self, node: ast.expr) -> Any:
        value = self.operand(node)
        return value if type(value) in (int, float) else operators.as_expr(value)

    def _augmented(self, node: ast.AugAssign) -> None:
        value = self.binary(type(node.op), self.operand(node.target), self.operand(node.value))
        self._assign_to(node, node.target, value)

    # ---- Other simple statements

    def _expression(self, node: ast.Expr) -> Inner | None:
        value = self.operand(node.value)
        if value is None or value is Ellipsis or isinstance(value, str):
            return None
        if type(value) is Expansion:
            return self._expand(value)
        if isinstance(value, Stmt):
            self.builder.add(value.replace(span=value.span or self.builder.span))
        elif isinstance(value, Expr):
            if value not in self.builder.made:
                self.builder.add(Evaluate(value, self.builder.span))
        elif not isinstance(node.value, ast.Call) or type(value) is loops.Loops:
            raise ScriptSyntaxError("this expression does nothing as a statement")
        return None

    def _assert(self, node: ast.Assert) -> None:
        message = "assertion failed" if node.msg is None else self.evaluate(node.msg)
        statements.Assert(self.operand(node.test), message)

    def _return(self, node: ast.Return) -> None:
        if self._calls:
            raise ScriptSyntaxError("`return` must be a macro's only statement: use T.ret(...)")
        value = 0 if node.value is None else self._value(node.value)
        if self.ret_type is not None and node.value is not None:
            value = self.builder.assignable(value, Var("result", self.ret_type), "the result")
        result = operators.as_expr(value)
        self.builder.add(Evaluate(Call(result.dtype, "ret", [result]), self.builder.span))

    def _pass(self, node: ast.stmt) -> None:
        pass

    def _unsupported(self, node: ast.stmt) -> None:
        if isinstance(node, (ast.Break, ast.Continue)):
            raise UnsupportedError("a loop cannot be left early: use `while` with a condition")
        raise ScriptSyntaxError("TVMScript has no such statement")

    # ---- Compound statements

    def _expand(self, expansion: Expansion) -> Inner:
        macro, caller = expansion.macro, self.env
        if len(self._calls) >= MAX_MACRO_DEPTH:
            raise LimitError(f"macros nest {MAX_MACRO_DEPTH} deep at most: does this one ever end?")
        if macro.home.budget is not None:
            macro.home.budget.spend(len(macro.node.body))
        self._calls.append(self.builder.span)
        self._definitions.append(macro.node)
        self.env = macro.environment(caller, expansion.arguments)
        yield from macro.node.body
        self.env.close()
        self.env = caller
        self._definitions.pop()
        self._calls.pop()

    def _for(self, node: ast.For) -> Inner:
        if node.orelse:
            raise ScriptSyntaxError("a loop has no `else` in TVMScript")
        nest = self._iteration(node.iter)
        is_packed = isinstance(node.target, ast.Name) and len(nest.loops) != 1
        if is_packed:  # for indices in T.grid(*shape)
            names = [f"{name_of(node.target)}_{axis}" for axis in range(len(nest.loops))]
        else:
            specs = nest.loops[0] if isinstance(node.target, ast.Name) else nest.loops
            names = [name_of(target) for target, _ in self.unpack(node.target, specs)]
        self._open()
        variables = list(map(loops.Loop.open, nest.loops, [self.builder] * len(names), names))
        if is_packed:
            self.env.bind(name_of(node.target), tuple(variables))
        else:
            for name, var in zip(names, variables, strict=True):
                self.env.bind(name, var)
        yield from node.body
        self.builder.add(self._close())

    def _iteration(self, node: ast.expr) -> loops.Loops:
        if isinstance(node, ast.Call) and self.evaluate(node.func) is range:
            keywords = {word.arg or "": self.evaluate(word.value) for word in node.keywords}
            return loops.python_range(*self._items(node.args), **keywords)
        nest = self.evaluate(node)
        if type(nest) is not loops.Loops:
            raise IRTypeError("a loop runs over range(...), T.grid(...), T.serial(...) or the like")
        return nest

    def _while(self, node: ast.While) -> Inner:
        if node.orelse:
            raise ScriptSyntaxError("a loop has no `else` in TVMScript")
        head = While(as_condition(self.operand(node.test)), NOTHING, self.builder.span)
        self._open()
        self.builder.enclose(head)
        yield from node.body
        self.builder.add(self._close())

    def _if(self, node: ast.If) -> Inner:
        test = self.operand(node.test)
        if not isinstance(test, Expr):  # decided now, by Python values
            yield from node.body if test else node.orelse
            return
        head = IfThenElse(as_condition(test), NOTHING, None, self.builder.span)
        cases = {}
        for case, body in (("then_case", node.body), ("else_case", node.orelse)):
            if body:
                self._open()
                yield from body
                cases[case] = self._close()
        self.builder.add(head.replace(**cases))

    def _with(self, node: ast.With) -> Inner:
        for item in node.items:
            self._open()
            self.builder.scope.awaits_construct = True
            self.builder.targets = target_names(item.optional_vars)
            value = self.evaluate(item.context_expr)
            if self.builder.scope.awaits_construct:
                raise ScriptSyntaxError("`with` takes T.block, T.init, T.allocate or the like")
            if item.optional_vars is not None:
                self.env.bind(name_of(item.optional_vars), value)
        yield from node.body
        for _ in node.items:
            self.builder.add(self._close())


_RULES: dict[type, Callable[[BodyParser, Any], Inner | None]] = {
    ast.AnnAssign: BodyParser._annotated,
    ast.Assert: BodyParser._assert,
    ast.Assign: BodyParser._assign,
    ast.AugAssign: BodyParser._augmented,
    ast.Expr: BodyParser._expression,
    ast.For: BodyParser._for,
    ast.If: BodyParser._if,
    ast.Pass: BodyParser._pass,
    ast.Return: BodyParser._return,
    ast.While: BodyParser._while,
    ast.With: BodyParser._with,
}
