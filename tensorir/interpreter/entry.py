"""Running a function, a module or one expression."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorir._core.errors import IRTypeError, IRValueError, LimitError
from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import Buffer, Expr, PrimFunc, Var
from tensorir._core.ir.operators import as_expr
from tensorir.interpreter import arguments
from tensorir.interpreter.arguments import Argument
from tensorir.interpreter.expressions import Return
from tensorir.interpreter.memory import Memory, Pointer
from tensorir.interpreter.scope import Binding, Frame, Mode
from tensorir.interpreter.statements import Action, Statements


def interpret(program: PrimFunc | IRModule, *args: Any, entry: str | None = None) -> Any:
    """Runs a function, or the function `entry` of a module ("main", or its only one).

    The arguments are a kernel's: an array for each buffer, from which symbolic shapes are bound,
    and a number for each scalar. Trailing outputs that are left out are allocated as zeros. The
    result is those outputs and then the value of `T.ret`: None, one thing, or a tuple.

    An access out of bounds, or a read of a temporary that was never written, raises.
    """
    if not isinstance(program, PrimFunc | IRModule):
        raise IRTypeError(f"interpret runs a PrimFunc or an IRModule, not {type(program).__name__}")
    module = IRModule.from_expr(program) if isinstance(program, PrimFunc) else program
    name = entry or (next(iter(module)) if len(module) == 1 else "main")
    try:
        with np.errstate(all="ignore"):
            return _Machine(module).run(name, args)
    except RecursionError:
        raise LimitError("functions call each other too deeply for the interpreter") from None


def evaluate(
    expr: Expr | float, values: Mapping[Var | Buffer, Any] | None = None, as_index: bool = True
) -> Any:
    """The value of an expression: a Python scalar, or a tuple of lanes.

    `values` has a number for each variable and an array for each buffer. With `as_index`, integer
    arithmetic is exact unless it is computed from data; without, it wraps like a stored value.
    """
    machine, values = _Machine(IRModule()), values or {}
    known = {v: arguments.scalar_for(v, x) for v, x in values.items() if isinstance(v, Var)}
    arrays = {b: arguments.array_for(b.name, x) for b, x in values.items() if isinstance(b, Buffer)}
    with np.errstate(all="ignore"):
        machine.place(arrays, known)
        statements, frame = machine.context(known)
        root = as_expr(expr)
        return _typed(
            root, statements.exprs.root(root, Mode.INDEX if as_index else Mode.DATA)(frame)
        )


def _typed(expr: Expr, value: Any) -> Any:
    if not expr.dtype.is_bool:
        return value
    return tuple(map(bool, value)) if expr.dtype.lanes > 1 else bool(value)


class _Machine:
    """Runs the functions of a module, each compiled when it is first called."""

    def __init__(self, module: IRModule) -> None:
        self.module = module
        self.compiled: dict[tuple[str, bool], tuple[list[Binding], list[Action]]] = {}

    def context(self, values: dict[Var, Any]) -> tuple[Statements, Frame]:
        statements, frame = Statements(self.call), Frame()
        frame.update({statements.scope.define(var): value for var, value in values.items()})
        return statements, frame

    def place(
        self, arrays: Mapping[Buffer, np.ndarray | None], values: dict[Var, Any]
    ) -> list[Argument]:
        """Finds memory for the buffers, and adds their shapes and pointers to `values`."""
        given = {buffer: array for buffer, array in arrays.items() if array is not None}
        for buffer, known in given.items():
            arguments.bind_shape(buffer, known, values)
        statements, frame = self.context(values)
        placed = []
        for buffer, array in arrays.items():
            is_shared = array is not None and any(
                other is not buffer and np.may_share_memory(array, given[other]) for other in given
            )
            layout = statements.exprs.layout(buffer)(frame)
            placed.append(Argument(buffer, layout, array, is_shared))
            values[buffer.data] = placed[-1].pointer
        return placed

    def run(self, name: str, args: Sequence[Any]) -> Any:
        """A call from Python."""
        func = self.module[name]
        if len(args) > len(func.params) or None in func.param_buffers[len(args) :]:
            raise IRTypeError(f"{name} takes {len(func.params)} arguments, not {len(args)}")
        values: dict[Var, Any] = {}
        arrays: dict[Buffer, np.ndarray | None] = {}
        for place, (param, buffer) in enumerate(zip(func.params, func.param_buffers, strict=True)):
            if buffer is not None:
                is_given = place < len(args)
                arrays[buffer] = arguments.array_for(buffer.name, args[place]) if is_given else None
            elif param.dtype.is_handle and isinstance(args[place], np.ndarray):
                if not args[place].flags.c_contiguous:
                    raise IRValueError(f"{param.name} is a bare pointer: pass a contiguous array")
                values[param] = Pointer(Memory(args[place].reshape(-1).view(np.uint8)))
            else:
                values[param] = arguments.fitting(param, arguments.scalar_for(param, args[place]))
        placed = self.place(arrays, values)
        values.update({param: values[buffer.data] for param, buffer in func.buffer_map.items()})
        returned = self.invoke(name, values, from_python=True)
        arguments.write_back(placed)
        results = [argument.elements for argument in placed if argument.array is None]
        if returned is not None:
            results.append(returned)
        return tuple(results) if len(results) > 1 else results[0] if results else None

    def call(self, name: str, args: list[Any]) -> Any:
        """A call from another function, which passes a pointer for each buffer."""
        func = self.module[name]
        if len(args) != len(func.params):
            raise IRTypeError(f"{name} takes {len(func.params)} arguments, not {len(args)}")
        values = dict(zip(func.params, args, strict=True))
        values.update({buffer.data: values[param] for param, buffer in func.buffer_map.items()})
        returned = self.invoke(name, values, from_python=False)
        return 0 if returned is None else returned

    def invoke(self, name: str, values: dict[Var, Any], from_python: bool) -> Any:
        if (name, from_python) not in self.compiled:
            func, statements = self.module[name], Statements(self.call)
            bindings = [statements.scope.define(var) for var in values]
            actions = [statements.declare(buffer) for buffer in func.buffer_map.values()]
            self.compiled[name, from_python] = bindings, [*actions, statements.compile(func.body)]
        bindings, actions = self.compiled[name, from_python]
        frame = Frame()
        frame.update(zip(bindings, values.values(), strict=True))
        try:
            for action in actions:
                action(frame)
        except Return as returned:
            return returned.args[0]
        return None
