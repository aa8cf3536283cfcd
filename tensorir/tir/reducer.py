"""Reducers: functions that build a Reduce, or that combine the operands given."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir import operators
from tensorir._core.ir.dtype import DataType
from tensorir._core.ir.nodes import CommReducer, Expr, IterVar, Reduce, Var
from tensorir._core.ir.operators import as_expr, const

if TYPE_CHECKING:
    from tensorir._core.ir.nodes import ExprLike


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, (list, tuple)) else (value,)


def _names_axes(value: object) -> bool:
    if isinstance(value, IterVar):
        return value.iter_type == IterVar.CommReduce
    return isinstance(value, (list, tuple))


def _in_types(values: Any, dtypes: tuple[DataType, ...], what: str) -> list[Expr]:
    """Python numbers take the types. An expression stays, for its node to check."""
    values = _as_tuple(values)
    if len(values) != len(dtypes):
        raise IRValueError(f"{what} has {len(values)} values, but {len(dtypes)} are reduced")
    return [
        const(value, dtype) if isinstance(value, (int, float)) else as_expr(value)
        for value, dtype in zip(values, dtypes, strict=True)
    ]


class Reducer:
    """`reducer(expr, axis=k)` reduces over `k`, and `reducer(a, b, ...)` combines its operands."""

    def __init__(self, fcombine: Callable[..., Any], fidentity: Callable[..., Any], name: str):
        self.__name__ = name
        self._combine = fcombine
        self._identity = fidentity
        self._combiners: dict[tuple[tuple[DataType, ...], bool], CommReducer] = {}

    def __repr__(self) -> str:
        return f"<reducer {self.__name__}>"

    def __call__(
        self,
        expr: ExprLike | Sequence[ExprLike],
        *operands: Any,
        axis: IterVar | Sequence[IterVar] | None = None,
        where: ExprLike | None = None,
        init: ExprLike | Sequence[ExprLike] | None = None,
    ) -> Any:
        """An expression, or a tuple of them if `expr` is one.

        Only the points at which `where` holds count, and `init` stands in for the identity.
        """
        if axis is None and operands and _names_axes(operands[0]):
            options: dict[str, Any] = {"where": where, "init": init}
            options.update(zip(("axis", "where", "init"), operands, strict=False))
            return self(expr, **options)
        if axis is None and operands and where is None and init is None:
            operands = (expr, *operands)
            return as_expr(functools.reduce(self._combine, operands))
        if axis is None or operands:
            raise IRTypeError(f"{self.__name__} takes either axis=... or two or more operands")

        axes = _as_tuple(axis)
        for item in axes:
            if not isinstance(item, IterVar):
                raise IRTypeError(f"an axis of {self.__name__} must come from te.reduce_axis")
        if len({item.var for item in axes}) != len(axes):
            raise IRValueError(f"{self.__name__} was given one axis twice")
        is_tuple = isinstance(expr, (list, tuple))
        sources = [as_expr(source) for source in _as_tuple(expr)]
        dtypes = tuple(source.dtype for source in sources)
        combiner = self._combiner(dtypes, is_tuple)
        starts = () if init is None else _in_types(init, dtypes, "init")
        results = tuple(
            Reduce(combiner, sources, axes, where, index, starts) for index in range(len(sources))
        )
        return results if is_tuple else results[0]

    def _combiner(self, dtypes: tuple[DataType, ...], is_tuple: bool) -> CommReducer:
        if (dtypes, is_tuple) not in self._combiners:
            lhs, rhs = (tuple(Var(name, dtype) for dtype in dtypes) for name in "xy")
            result = self._combine(lhs, rhs) if is_tuple else self._combine(lhs[0], rhs[0])
            self._combiners[dtypes, is_tuple] = CommReducer(
                lhs,
                rhs,
                _in_types(result, dtypes, f"the result of {self.__name__}"),
                _in_types(self._identity(*dtypes), dtypes, f"the identity of {self.__name__}"),
            )
        return self._combiners[dtypes, is_tuple]


def comm_reducer(
    fcombine: Callable[..., Any], fidentity: Callable[..., Any], name: str = "reduce"
) -> Reducer:
    """A reducer from `fcombine(x, y)` and `fidentity(*dtypes)`.

    To reduce several values together, `fcombine` takes and gives tuples:

        product = comm_reducer(lambda x, y: x * y, lambda dtype: const(1, dtype))
        te.compute((), lambda: product(A[k], axis=k))
    """
    return Reducer(fcombine, fidentity, name)


def lowest(dtype: DataType) -> Expr:
    """The identity of max."""
    return const(-math.inf, dtype) if dtype.is_float else operators.min_value(dtype)


def highest(dtype: DataType) -> Expr:
    """The identity of min."""
    return const(math.inf, dtype) if dtype.is_float else operators.max_value(dtype)


sum = comm_reducer(operator.add, lambda dtype: const(0, dtype), "sum")
min = comm_reducer(operators.minimum, highest, "min")
max = comm_reducer(operators.maximum, lowest, "max")
