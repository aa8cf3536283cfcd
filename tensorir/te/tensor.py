"""Tensors, and the base of the operations that produce them."""

from __future__ import annotations

import functools
import operator
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.dtype import DataType
from tensorir._core.ir.nodes import Expr, Operand
from tensorir._core.ir.operators import is_operand
from tensorir._core.te.tracing import element, in_stage_body

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike
    from tensorir._core.ir.nodes import ExprLike


class Requirement(NamedTuple):
    """What an operation needs of its symbolic extents. The function asserts it on entry."""

    condition: Expr
    message: str


class Operation:
    """A stage: it reads `input_tensors`, and produces `num_outputs` tensors."""

    def __init__(
        self,
        name: str,
        results: Sequence[tuple[tuple[Expr, ...], DataType]],
        input_tensors: tuple[Tensor, ...] = (),
        tag: str = "",
        attrs: Mapping[str, Any] | None = None,
        requires: Sequence[Requirement] = (),
    ) -> None:
        if not isinstance(name, str):
            raise IRTypeError(f"a stage's name must be a string, not {type(name).__name__}")
        self.name = name
        self.tag = tag
        self.attrs = dict(attrs) if attrs else {}
        self.requires = tuple(requires)
        self.input_tensors = input_tensors
        self.num_outputs = len(results)
        self._results = results
        # Weak, since the collector cannot see through IR: it would free a chain of cycles at the
        # rate of one stage a collection.
        self._outputs: dict[int, weakref.ref[Tensor]] = {}

    def output(self, index: int) -> Tensor:
        tensor = self._outputs[index]() if index in self._outputs else None
        if tensor is None:
            if not 0 <= index < self.num_outputs:
                raise IRValueError(f"{self.name} has no output number {index}")
            tensor = Tensor(self, index, *self._results[index])
            self._outputs[index] = weakref.ref(tensor)
        return tensor

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return tuple([self.output(index) for index in range(self.num_outputs)])

    def same_as(self, other: object) -> bool:
        return self is other

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


@functools.cache
def _topi() -> Any:
    """The operator library is written in te, so it is imported on first use."""
    return import_module("tensorir.topi")


def _binary(function: Callable[[Any, Any], Any], name: str, reflected: bool = False) -> Any:
    def method(self: Tensor, other: Any) -> Any:
        if not (isinstance(other, Tensor) or is_operand(other)):
            return NotImplemented
        operands = (other, self) if reflected else (self, other)
        wants_element = in_stage_body.get() or (isinstance(other, Operand) and _reads(other))
        if wants_element and not any(isinstance(x, Tensor) and x.shape for x in operands):
            return function(*[x.asobject() if isinstance(x, Tensor) else x for x in operands])
        return _topi().elementwise(function, *operands, name=f"T_{name}")

    return method


def _reads(value: Operand) -> bool:
    return isinstance(value, Expr) and value.is_data


def _both_ways(function: Callable[[Any, Any], Any], name: str) -> tuple[Any, Any]:
    return _binary(function, name), _binary(function, name, reflected=True)


def _unary(function: Callable[[Any], Any], name: str) -> Any:
    return lambda self: self._map(function, name)


class Tensor:
    """One output of an operation.

    `A[i, j]` is an element. Slices, `.T` and Python's operators give new tensors, as in NumPy.
    A 0-d tensor also stands for its element.
    """

    takes_operators = True  # so that `expression + tensor` is left to this class
    __array_ufunc__ = None

    def __init__(
        self, op: Operation, value_index: int, shape: tuple[Expr, ...], dtype: DataType
    ) -> None:
        self.op = op
        self.value_index = value_index
        self.shape = shape
        self.dtype = dtype

    @property
    def name(self) -> str:
        return self.op.name if self.op.num_outputs == 1 else f"{self.op.name}_v{self.value_index}"

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        shape = ", ".join(map(str, self.shape))
        return f"Tensor(name={self.name!r}, shape=[{shape}], dtype={self.dtype!r})"

    def same_as(self, other: object) -> bool:
        return self is other

    # ---- Elements and slices

    def __call__(self, *indices: ExprLike) -> Expr:
        return element(self, indices)

    def asobject(self) -> Expr:
        if self.shape:
            raise IRTypeError(
                f"tensor {self.name} has {self.ndim} axes, and a scalar is needed here: "
                "index it, or use topi on the whole tensor"
            )
        return self()

    def __getitem__(self, indices: Any) -> Any:
        is_inside = in_stage_body.get()
        if not isinstance(indices, tuple):
            indices = tuple(indices) if is_inside and isinstance(indices, list) else (indices,)
        if all(map(_is_scalar, indices)):
            is_whole = len(indices) == len(self.shape)
            if is_inside:
                return element(self, indices) if is_whole else TensorSlice(self, ())[indices]
            if is_whole and not any(isinstance(index, Tensor) for index in indices):
                return self(*map(_from_end, indices, self.shape))
        return _topi().slicing.subscript(self, indices)

    def __iter__(self) -> Iterator[Any]:
        raise IRTypeError("a tensor cannot be iterated: index it, or use topi.split")

    @property
    def T(self) -> Tensor:
        return _topi().transpose(self)

    # ---- Operators

    def _map(self, function: Callable[[Any], Any], name: str) -> Any:
        if in_stage_body.get() and not self.shape:
            return function(self())
        return _topi().elementwise(function, self, name=f"T_{name}")

    def astype(self, dtype: DTypeLike) -> Any:
        return self._map(lambda value: value.astype(dtype), "cast")

    __add__, __radd__ = _both_ways(operator.add, "add")
    __sub__, __rsub__ = _both_ways(operator.sub, "subtract")
    __mul__, __rmul__ = _both_ways(operator.mul, "multiply")
    __truediv__, __rtruediv__ = _both_ways(operator.truediv, "divide")
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv, "floor_divide")
    __mod__, __rmod__ = _both_ways(operator.mod, "floor_mod")
    __pow__, __rpow__ = _both_ways(operator.pow, "power")
    __and__, __rand__ = _both_ways(operator.and_, "bitwise_and")
    __or__, __ror__ = _both_ways(operator.or_, "bitwise_or")
    __xor__, __rxor__ = _both_ways(operator.xor, "bitwise_xor")
    __lshift__, __rlshift__ = _both_ways(operator.lshift, "left_shift")
    __rshift__, __rrshift__ = _both_ways(operator.rshift, "right_shift")
    __lt__ = _binary(operator.lt, "less")
    __le__ = _binary(operator.le, "less_equal")
    __gt__ = _binary(operator.gt, "greater")
    __ge__ = _binary(operator.ge, "greater_equal")
    __neg__ = _unary(operator.neg, "negative")
    __abs__ = _unary(operator.abs, "abs")
    __invert__ = _unary(operator.invert, "bitwise_not")
    _equal = _binary(operator.eq, "equal")
    _not_equal = _binary(operator.ne, "not_equal")

    def __pos__(self) -> Tensor:
        return self

    def __matmul__(self, other: Tensor) -> Tensor:
        return _topi().matmul(self, other) if isinstance(other, Tensor) else NotImplemented

    def __eq__(self, other: object) -> Any:
        return self._compare(self._equal, other, self is other)

    def __ne__(self, other: object) -> Any:
        return self._compare(self._not_equal, other, self is not other)

    def _compare(self, comparison: Callable[[Any], Any], other: object, truth: bool) -> Any:
        if isinstance(other, Tensor) and not in_stage_body.get():
            return _Comparison(lambda: comparison(other), truth)
        return comparison(other)

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise IRValueError(
            f"tensor {self.name} has no truth value before it is computed: use topi.where"
        )


class _Comparison(Tensor):
    """`a == b`: elementwise as a tensor, and `a is b` as a truth value.

    It is built on first use, so that `a in tensors` works whatever their shapes.
    """

    def __init__(self, build: Callable[[], Tensor], truth: bool) -> None:
        self._build = build
        self._truth = truth

    def __bool__(self) -> bool:
        return self._truth

    def __getattr__(self, name: str) -> Any:
        if name not in ("op", "value_index", "shape", "dtype"):
            raise AttributeError(name)
        vars(self).update(vars(self._build()))
        self.op._outputs[0] = weakref.ref(self)
        return vars(self)[name]


class TensorSlice:
    """`A[i]` on the way to `A[i][j]`, in the body of a stage."""

    def __init__(self, tensor: Tensor, indices: tuple[ExprLike, ...]) -> None:
        self.tensor = tensor
        self.indices = indices

    def __getitem__(self, more: Any) -> Any:
        indices = self.indices + (more if isinstance(more, tuple) else (more,))
        if len(indices) < self.tensor.ndim:
            return TensorSlice(self.tensor, indices)
        return self.tensor(*indices)

    def asobject(self, *operands: object) -> Expr:
        """Raises: there are too few indices for an element."""
        return self.tensor(*self.indices)

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = asobject
    __truediv__ = __rtruediv__ = __neg__ = __iter__ = astype = asobject


def _is_scalar(index: object) -> bool:
    return isinstance(index, Expr) or (
        not index.shape if isinstance(index, Tensor) else is_operand(index)
    )


def _from_end(index: ExprLike, extent: Expr) -> ExprLike:
    return extent + int(index) if isinstance(index, (int, np.integer)) and index < 0 else index
