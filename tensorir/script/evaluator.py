"""Evaluates a script's expressions, by walking their syntax trees."""

from __future__ import annotations

import ast
import functools
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

from tensorir._core.errors import IRTypeError, IRValueError, LimitError
from tensorir._core.ir import operators
from tensorir._core.ir.nodes import Buffer, Expr, IntImm, Operand, PrimFunc
from tensorir.script.constructs.buffers import view
from tensorir.script.environment import MISSING, Budget, Environment, suggestion
from tensorir.script.macros import Expansion, Macro, bound_arguments, signature_of
from tensorir.script.source import ScriptNameError, ScriptSyntaxError
from tensorir.script.values import MetaVar, Mutable, Slice, as_condition, subscript

MAX_INTEGER_BITS = 4096

_BINARY: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow,
    ast.LShift: operator.lshift, ast.RShift: operator.rshift, ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_, ast.BitXor: operator.xor, ast.MatMult: operator.matmul,
}  # fmt: skip
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
_PYTHON_TESTS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Is: operator.is_, ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items, ast.NotIn: lambda item, items: item not in items,
}  # fmt: skip
_UNARY: dict[type, Callable[[Any], Any]] = {
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert,
}  # fmt: skip
_FUNCTION_NAME = re.compile(r"^[\w.<>]+(?=\(\))")
_CONTAINERS = (list, tuple, dict, str, range)


def _check_growth(op: type, a: Any, b: Any, budget: Budget) -> None:
    """Refuses a Python operation whose result would be huge, before it is computed."""
    if isinstance(a, int) and isinstance(b, int):
        bits = a.bit_length()
        grown: dict[type, int] = {ast.Pow: (bits - 1) * b, ast.LShift: b, ast.Mult: b.bit_length()}
        if bits + grown.get(op, 0) > MAX_INTEGER_BITS:
            raise LimitError(f"an integer in a script has at most {MAX_INTEGER_BITS} bits")
    elif op is ast.Mod and isinstance(a, str):
        raise IRTypeError("format text with an f-string, not with %")
    elif op is ast.Mult:
        for items, count in ((a, b), (b, a)):
            if isinstance(items, _CONTAINERS):
                budget.spend(len(items) * max(operator.index(count), 0))


def _is_unknown(value: Any) -> bool:
    """Whether only running the program tells it, so that Python's own tests would mislead."""
    return isinstance(value, (Operand, Slice)) and type(value) is not IntImm


def _holds_unknown(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and any(
        _is_unknown(item) or _holds_unknown(item) for item in value
    )


class Evaluator:
    def __init__(self, env: Environment) -> None:
        self.env = env

    def evaluate(self, node: ast.expr) -> Any:
        try:
            if self.env.budget is not None:
                self.env.budget.spend(1)
            return _RULES.get(type(node), Evaluator._refuse)(self, node)
        except Exception as error:
            self.env.source.fail(error, node)

    def operand(self, node: ast.expr) -> Any:
        value = self.evaluate(node)
        if type(value) is MetaVar:
            value = value.value
        return value.asobject() if type(value) is Slice else value

    def undefined(self, name: str) -> Any:
        """The value of a name that nothing defines."""
        raise ScriptNameError(f"{name!r} is not defined here{suggestion(name, self.env.names)}")

    def binary(self, op: type, a: Any, b: Any) -> Any:
        budget = self.env.budget
        if budget is None or isinstance(a, Expr) or (isinstance(b, Expr) and type(a) is int):
            return _BINARY[op](a, b)
        _check_growth(op, a, b, budget)
        result = _BINARY[op](a, b)
        budget.spend_on(result)
        return result

    def unpack(self, target: ast.expr, value: Any) -> Iterator[tuple[ast.expr, Any]]:
        """Each simple target in `target`, with its part of `value`."""
        if not isinstance(target, (ast.Tuple, ast.List)):
            yield target, value
            return
        if not isinstance(value, (list, tuple, range)):
            value = [value]
        if len(value) != len(target.elts):
            raise IRValueError(f"there are {len(target.elts)} names for {len(value)} values")
        for part, item in zip(target.elts, value, strict=True):
            yield from self.unpack(part, item)

    def _within(self, env: Environment, node: ast.expr) -> Any:
        outer, self.env = self.env, env
        try:
            return self.evaluate(node)
        finally:
            self.env = outer

    # ---- One rule for each kind of expression

    def _refuse(self, node: ast.expr) -> Any:
        raise ScriptSyntaxError("TVMScript has no such expression")

    def _constant(self, node: ast.Constant) -> Any:
        if type(node.value) is bytes:
            self._refuse(node)
        return node.value

    def _name(self, node: ast.Name) -> Any:
        env = self.env
        value = env.names.get(node.id, MISSING)
        if value is MISSING:
            value = env.find(node.id)
            if value is MISSING:
                return self.undefined(node.id)
        if type(value) is Mutable:
            return value.element
        if type(value) in _CONTAINERS and env.budget is not None:
            env.budget.spend_on(value)
        return value

    def _attribute(self, node: ast.Attribute) -> Any:
        owner = self.operand(node.value)
        if node.attr == "view" and isinstance(owner, Buffer):
            return functools.partial(view, owner)
        return self.env.attribute(owner, node.attr)

    def _items(self, nodes: list[ast.expr]) -> list[Any]:
        items = []
        for node in nodes:
            if type(node) is ast.Starred:
                items.extend(self.evaluate(node.value))
            else:
                items.append(self.evaluate(node))
        return items

    def _tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._items(node.elts))

    def _list(self, node: ast.List) -> Any:
        return self._items(node.elts)

    def _dict(self, node: ast.Dict) -> Any:
        result: dict[Any, Any] = {}
        for key, value in zip(node.keys, node.values, strict=True):
            item = self.evaluate(value)
            result.update(item if key is None else {self.evaluate(key): item})
        return result

    def _slice(self, node: ast.Slice) -> Any:
        return slice(*[part and self.operand(part) for part in (node.lower, node.upper, node.step)])

    def _subscript(self, node: ast.Subscript) -> Any:
        owner, index = self.evaluate(node.value), self.evaluate(node.slice)
        if type(owner) is Buffer:
            return subscript(owner, tuple(index) if type(index) in (tuple, list) else (index,))
        if isinstance(owner, Expr):
            raise IRTypeError(f"a {owner.dtype} cannot be indexed: only a buffer can")
        return owner[index]

    def _call(self, node: ast.Call) -> Any:
        function, args = self.evaluate(node.func), self._items(node.args)
        kwargs: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            kwargs.update(value if keyword.arg is None else {keyword.arg: value})
        if type(function) is Macro:
            return self._call_macro(function, bound_arguments(function.signature, args, kwargs))
        if type(function) is PrimFunc:
            raise IRTypeError("put both functions in an @I.ir_module, and call `Module.name(...)`")
        try:
            result = function(*args, **kwargs)
        except TypeError as error:  # about the arguments: name the function as the script does
            error.args = (_FUNCTION_NAME.sub(lambda _: ast.unparse(node.func), str(error)),)
            raise
        if type(result) in _CONTAINERS and self.env.budget is not None:
            self.env.budget.spend_on(result)
        return result

    def _call_macro(self, macro: Macro, arguments: dict[str, Any]) -> Any:
        result = macro.result
        if result is None:
            return Expansion(macro, arguments)
        env = macro.environment(self.env, arguments)
        value = self._within(env, result)
        env.close()
        return value

    def _binary(self, node: ast.BinOp) -> Any:
        chain = [node]  # a long sum leans left, too far to recurse
        while type(left := chain[-1].left) is ast.BinOp:
            chain.append(left)
        value = self.operand(left)
        for link in reversed(chain):
            try:
                value = self.binary(type(link.op), value, self.operand(link.right))
            except Exception as error:
                self.env.source.fail(error, link)
        return value

    def _unary(self, node: ast.UnaryOp) -> Any:
        value = self.operand(node.operand)
        if type(node.op) is not ast.Not:
            return _UNARY[type(node.op)](value)
        return operators.logical_not(as_condition(value)) if isinstance(value, Expr) else not value

    def _logical(self, node: ast.BoolOp) -> Any:
        is_and = type(node.op) is ast.And
        combine = operators.logical_and if is_and else operators.logical_or
        value = self.operand(node.values[0])
        for following in node.values[1:]:
            if isinstance(value, Expr):
                value = combine(as_condition(value), as_condition(self.operand(following)))
            elif bool(value) == is_and:
                value = self.operand(following)
        return value

    def _compare(self, node: ast.Compare) -> Any:
        result: Any = True
        left = self.operand(node.left)
        for op, following in zip(node.ops, node.comparators, strict=True):
            right = self.operand(following)
            if right is not None and (_holds_unknown(left) or _holds_unknown(right)):
                raise IRTypeError("compare expressions one by one, joined by `and` or `or`")
            if type(op) in _PYTHON_TESTS:
                if _is_unknown(left) and right is not None:
                    raise IRTypeError("`is` and `in` are for Python values: compare with ==")
                test = _PYTHON_TESTS[type(op)](left, right)
            elif isinstance(left, Operand) or isinstance(right, Operand):
                # Not by the operator, which would turn `0 < i` round, and `i < n` for a SizeVar.
                method = getattr(Operand, f"__{_COMPARISONS[type(op)].__name__}__")
                test = method(*operators.unify(left, right))
            else:
                test = _COMPARISONS[type(op)](left, right)
            if not isinstance(test, Expr) and not test:
                return False
            result = test if result is True else operators.logical_and(result, test)
            left = right
        return result

    def _conditional(self, node: ast.IfExp) -> Any:
        test = self.operand(node.test)
        if not isinstance(test, Expr):
            return self.evaluate(node.body if test else node.orelse)
        values = self.operand(node.body), self.operand(node.orelse)
        return operators.if_then_else(as_condition(test), *values)

    def _lambda(self, node: ast.Lambda) -> Any:
        home, signature = self.env, signature_of(node.args, self.evaluate)

        def function(*args: Any, **kwargs: Any) -> Any:
            arguments = bound_arguments(signature, args, kwargs)
            home.open()
            for name, value in (closure | arguments).items():
                home.bind(name, value)
            result = self._within(home, node.body)
            home.close()
            return result

        used = {name.id for name in ast.walk(node.body) if isinstance(name, ast.Name)}
        closure = {name: home.names[name] for name in used if name in home.names}
        function.__signature__ = signature  # type: ignore[attr-defined]
        return function

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp, level: int = 0) -> Any:
        if level == len(node.generators):
            return [self.evaluate(node.elt)]
        clause, results = node.generators[level], []
        for item in self.evaluate(clause.iter):
            self.env.open()
            for target, value in self.unpack(clause.target, item):
                self.env.bind(name_of(target), value)
            if all(map(self._python_test, clause.ifs)):
                results += self._comprehension(node, level + 1)
            self.env.close()
        return results

    def _python_test(self, node: ast.expr) -> bool:
        test = self.operand(node)
        if _is_unknown(test):
            raise IRTypeError("a comprehension can test only what is known while parsing")
        return bool(test)

    def _text(self, node: ast.JoinedStr) -> Any:
        return "".join(map(self.evaluate, node.values))

    def _formatted(self, node: ast.FormattedValue) -> Any:
        if node.conversion != -1 or (node.format_spec and self.env.budget is not None):
            self._refuse(node)
        spec = self.evaluate(node.format_spec) if node.format_spec else ""
        return format(self.evaluate(node.value), spec)


def name_of(target: ast.expr) -> str:
    if not isinstance(target, ast.Name):
        raise ScriptSyntaxError("only a name can be assigned to here")
    return target.id


_RULES: dict[type, Callable[[Evaluator, Any], Any]] = {
    ast.Attribute: Evaluator._attribute,
    ast.BinOp: Evaluator._binary,
    ast.BoolOp: Evaluator._logical,
    ast.Call: Evaluator._call,
    ast.Compare: Evaluator._compare,
    ast.Constant: Evaluator._constant,
    ast.Dict: Evaluator._dict,
    ast.FormattedValue: Evaluator._formatted,
    ast.GeneratorExp: Evaluator._comprehension,
    ast.IfExp: Evaluator._conditional,
    ast.JoinedStr: Evaluator._text,
    ast.Lambda: Evaluator._lambda,
    ast.List: Evaluator._list,
    ast.ListComp: Evaluator._comprehension,
    ast.Name: Evaluator._name,
    ast.Slice: Evaluator._slice,
    ast.Subscript: Evaluator._subscript,
    ast.Tuple: Evaluator._tuple,
    ast.UnaryOp: Evaluator._unary,
}
