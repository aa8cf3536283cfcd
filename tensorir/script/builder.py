"""The function under construction, which the statements of a script add to."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir import operators
from tensorir._core.ir.nodes import (
    Block,
    BlockRealize,
    Buffer,
    BufferLoad,
    BufferRegion,
    BufferStore,
    Evaluate,
    Expr,
    For,
    IterVar,
    LetStmt,
    MatchBufferRegion,
    Node,
    SeqStmt,
    Stmt,
    Type,
    Var,
)
from tensorir._core.ir.traverse import substitute, uses
from tensorir.script.source import ScriptSyntaxError, Span
from tensorir.script.values import Slice, converted

NOTHING = Evaluate(0)
ACTIVE: ContextVar[Builder | None] = ContextVar("builder", default=None)

NodeT = TypeVar("NodeT", bound=Node)


@dataclass
class BlockDraft:
    name: str
    span: Span | None
    is_realized: bool = True
    axes: list[IterVar] = field(default_factory=list)
    bindings: list[Expr] = field(default_factory=list)
    predicate: Expr | None = None
    reads: list[BufferRegion] | None = None
    writes: list[BufferRegion] | None = None
    init: Stmt | None = None
    allocations: list[Buffer] = field(default_factory=list)
    matches: list[MatchBufferRegion] = field(default_factory=list)
    annotations: dict[str, Any] = field(default_factory=dict)

    def around(self, body: Stmt) -> Stmt:
        block = Block(
            self.axes, self.reads, self.writes, self.name, body, self.init, self.allocations,
            self.matches, self.annotations, self.span,
        )  # fmt: skip
        if not self.is_realized:
            return block
        predicate = True if self.predicate is None else self.predicate
        return BlockRealize(self.bindings, predicate, block, self.span)


class Scope:
    """One indented body.

    A let, an allocation or a loop is *opened* in a scope, and takes all that follows as its body.
    """

    __slots__ = ("awaits_construct", "block", "finish", "opened", "statements")

    def __init__(self) -> None:
        self.statements: list[Stmt] = []
        self.opened: list[tuple[list[Stmt], Stmt]] = []  # each with the statements before it
        self.block: BlockDraft | None = None  # whose body this is
        self.finish: Callable[[Stmt], Stmt | None] | None = None
        self.awaits_construct = False  # it belongs to a `with` whose expression is being evaluated


def _sequence(statements: list[Stmt]) -> Stmt:
    if len(statements) > 1:
        return SeqStmt(statements, statements[0].span)
    return statements[0] if statements else NOTHING


class Builder:
    def __init__(self, span: Span, evaluate_size: Callable[[str], Any]) -> None:
        self.span = span  # of the statement in hand
        self.evaluate_size = evaluate_size  # a size that is written as a string
        self.scope = Scope()
        self.root = self.scope.block = BlockDraft("root", span)
        self.outer_scopes: list[Scope] = []
        self.params: list[Var] = []
        self.param_buffers: dict[Var, Buffer] = {}
        self.attrs: dict[str, Any] = {}
        self.loops: dict[Var, For] = {}
        self.threads: dict[Var, str] = {}
        self.unbound: dict[str, Var] = {}  # declared, and so to be taken by a binding of that name
        self.targets: list[str] = []  # that the statement in hand assigns to, last first
        self.made: set[Var] = set()  # by the statement in hand

    # ---- Scopes

    def open(self) -> None:
        self.outer_scopes.append(self.scope)
        self.scope = Scope()

    def close(self) -> Stmt | None:
        """The innermost scope as a statement, or None if it went elsewhere."""
        scope, body = self.scope, self.body()
        self.scope = self.outer_scopes.pop()
        return body if scope.finish is None else scope.finish(body)

    def body(self) -> Stmt:
        statements = self.scope.statements
        for before, head in reversed(self.scope.opened):
            statements = [*before, head.replace(body=_sequence(statements))]
        return _sequence(statements)

    def add(self, stmt: Stmt | None) -> None:
        if stmt is not None:
            self.scope.statements.append(stmt)

    def enclose(self, head: Stmt) -> None:
        """Makes the rest of the scope the body of `head`."""
        scope = self.scope
        scope.opened.append((scope.statements, head))
        scope.statements = []
        scope.awaits_construct = False

    def claim_with(self, construct: str, finish: Callable[[Stmt], Stmt | None]) -> None:
        if not self.scope.awaits_construct:
            raise ScriptSyntaxError(f"write `with {construct}(...):`")
        self.scope.awaits_construct = False
        self.scope.finish = finish

    def block(self, construct: str) -> BlockDraft:
        if self.scope.block is None or self.scope.block is self.root:
            raise ScriptSyntaxError(f"{construct} belongs directly inside `with T.block(...):`")
        return self.scope.block

    def outside_lets(self, node: NodeT, scope: Scope | None = None) -> NodeT:
        """`node` for the head of a block, where the lets of the block's body are not in scope."""
        for _, head in reversed((scope or self.scope).opened):
            if isinstance(head, LetStmt) and uses(node, head.var):
                if head.value.is_data:
                    raise IRValueError(
                        f"{head.var.name} is read from memory inside the block, so the block's "
                        "own declarations cannot use it: assign it before the block"
                    )
                node = substitute(node, {head.var: head.value})
        return node

    # ---- Variables

    def next_name(self, default: str) -> str:
        """The name that the script is about to give to what a construct makes."""
        return self.targets.pop() if self.targets else default

    def named(self, var: Var, name: str) -> Var:
        """A variable that the statement in hand made. `T.int32()` makes one without a name."""
        if not var.name:
            var = self.unbound[name] = var.replace(name=name)
        return var

    def variable(self, name: str, kind: str | Type) -> Var:
        """A variable to bind: the one that was declared with this name and type, or a new one."""
        var = self.unbound.get(name)
        if var is None or var.dtype != (kind if isinstance(kind, str) else "handle"):
            var = Var(name, kind)
        self.made.add(var)
        return var

    def bind_parameter(self, handle: Var, buffer: Buffer) -> None:
        self.param_buffers[handle] = buffer
        for size in (*buffer.shape, *buffer.strides, buffer.elem_offset):
            if isinstance(size, Var) and self.unbound.get(size.name) is size:
                del self.unbound[size.name]  # the call binds it, so a loop of that name shadows it

    def let(self, var: Var, value: Any) -> None:
        self.enclose(LetStmt(var, self.assignable(value, var, var.name), NOTHING, self.span))

    def saved(self, value: Any) -> Any:
        """`value` as it is now, whatever is stored before it is used."""
        value = value.asobject() if type(value) is Slice else value
        if not isinstance(value, Expr) or not value.is_data:
            return value
        var = Var("saved", value.dtype)
        self.let(var, value)
        return var

    def store(self, element: BufferLoad, value: Any) -> None:
        buffer = element.buffer
        stored = self.assignable(value, element, buffer.name)
        self.scope.statements.append(
            BufferStore(buffer, stored, element.indices, element.predicate, self.span)
        )

    def assignable(self, value: Any, target: Expr, name: str) -> Expr:
        """`value` cast to the type of `target`, with a warning if that is likely a mistake."""
        wanted = target.dtype
        if isinstance(value, Expr) and value.dtype is wanted:
            return value
        found = operators.const(0).dtype if type(value) is int else operators.as_expr(value).dtype
        if found.lanes != wanted.lanes:
            raise IRTypeError(
                f"cannot assign {found} to {name}, which takes {wanted} here: their lanes differ"
            )
        result = converted(value, wanted)
        if (found.is_float and wanted.is_integer) or found.is_handle != wanted.is_handle:
            warnings.warn_explicit(
                f"assigning {found} to {name}, which takes {wanted}, may lose information: "
                f'write T.Cast("{wanted}", ...) if that is meant',
                UserWarning, self.span.filename, self.span.line,
            )  # fmt: skip
        return result


def current(construct: str) -> Builder:
    builder = ACTIVE.get()
    if builder is None:
        raise ScriptSyntaxError(f"{construct} works only inside a function under @T.prim_func")
    return builder
