"""The functions of `T` that only build expressions."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir import nodes, operators
from tensorir._core.ir.nodes import Call, CommReducer, Expr, IterVar, Range, Var
from tensorir._core.ir.ops import OPS, Op
from tensorir._core.ir.printer.expressions import ITER_TYPES
from tensorir.script.constructs.statements import let_expression
from tensorir.script.constructs.types import dtype_of
from tensorir.script.values import range_between
from tensorir.tir import op

# These neither cast nor fold, so they can spell any node.
_CONSTRUCTORS = """
    Add Sub Mul Div Mod FloorDiv FloorMod Min Max EQ NE LT LE GT GE And Or Not Ramp Broadcast
    Shuffle Call IntImm FloatImm StringImm BufferLoad BufferRegion CommReducer Reduce
"""


def _cast_node(dtype: Any, value: Any) -> Expr:
    if type(value) is float:  # which is no float32 yet
        return operators.cast(dtype_of(dtype), value)
    return nodes.Cast(dtype_of(dtype), value)


def _select(condition: Any, true_value: Any, false_value: Any) -> Expr:
    test = operators.as_expr(condition)
    if not isinstance(test, nodes.IntImm) or not test.dtype.is_bool:
        return operators.where(test, true_value, false_value)
    return nodes.Select(test, *operators.unify(true_value, false_value))


def _range(begin: Any, end: Any = None) -> Range:
    return range_between(0, begin) if end is None else range_between(begin, end)


def _iter_var(var: Var | str, dom: Range | None, iter_type: Any, thread_tag: str = "") -> IterVar:
    if isinstance(iter_type, str):
        if iter_type not in ITER_TYPES:
            raise IRValueError(f"an iter_var is one of {', '.join(ITER_TYPES)}")
        iter_type = ITER_TYPES.index(iter_type)
    return IterVar(dom, var, iter_type, thread_tag)


def _comm_reducer(combine: Callable[..., Any], identity: Sequence[Any]) -> CommReducer:
    """`T.comm_reducer(lambda x, y: x + y, [T.float32(0)])`."""
    starts = [operators.as_expr(value) for value in identity]
    names = list(inspect.signature(combine).parameters)
    if len(names) != 2 * len(starts):
        raise IRTypeError(f"a reducer of {len(starts)} values takes {2 * len(starts)} operands")
    operands = [Var(name, start.dtype) for name, start in zip(names, starts * 2, strict=True)]
    result = combine(*operands)
    results = result if isinstance(result, (list, tuple)) else [result]
    return CommReducer(operands[: len(starts)], operands[len(starts) :], results, starts)


def _reduce(
    combiner: Any,
    source: Any,
    axis: Any,
    condition: Any = True,
    value_index: int = 0,
    init: Any = (),
) -> Expr:
    return nodes.Reduce(combiner, source, axis, condition, value_index, init)


def _storage_sync(scope: str, *barrier: Any) -> Expr:
    """TVM 0.27 prints two more arguments, which only its own passes use."""
    return Call("int32", "tvm_storage_sync", [scope])


def _plain_call(operation: Op) -> Callable[..., Expr]:
    """For an operation that `tir` has no function for. A type that is not implied comes first."""
    result = operation.signature[-1]

    def function(*args: Any) -> Expr:
        if result == "_":
            return Call(args[0] if args else "void", operation, args[1:])
        if result == "h":
            return Call("handle", operation, args)
        typed = operators.as_expr(args[operation.signature.index(result)])
        return Call(typed.dtype, operation, args)

    return function


def _with_dtype_keyword(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """In 2023 each call ended in `dtype=`, which now comes first, or is implied."""
    comes_first = name.startswith("call_") or name in (
        "infinity", "max_value", "min_value", "reinterpret", "type_annotation", "undef",
    )  # fmt: skip

    @functools.wraps(function)
    def accepting(*args: Any, dtype: Any = None, **kwargs: Any) -> Any:
        if dtype is not None and comes_first:
            args = (dtype, *args)
        return function(*args, **kwargs)

    return accepting


_CALLS: dict[str, Callable[..., Any]] = {
    **{name: _plain_call(operation) for name, operation in OPS.items()},
    **{name: getattr(op, name) for name in op.__all__},
    "tvm_storage_sync": _storage_sync,
}

FUNCTIONS: dict[str, Any] = {
    **{name: _with_dtype_keyword(function, name) for name, function in _CALLS.items()},
    **{name: getattr(nodes, name) for name in _CONSTRUCTORS.split()},
    "Cast": _cast_node,
    "Let": let_expression,
    "Range": _range,
    "Select": _select,
    "broadcast": nodes.Broadcast,
    "cast": lambda value, dtype: operators.cast(dtype_of(dtype), value),
    "comm_reducer": _comm_reducer,
    "const": op.const,
    "iter_var": _iter_var,
    "ramp": nodes.Ramp,
    "reduce": _reduce,
}
