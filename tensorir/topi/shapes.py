"""Reasoning about axes and extents, for extents that are constant or symbolic."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from tensorir import te
from tensorir._core.arith.simplify import simplify
from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.dtype import DataType
from tensorir._core.ir.nodes import Expr, IntImm, IterVar, Var
from tensorir._core.passes.index_types import index_as
from tensorir.te import Requirement, Tensor

# Arithmetic on sizes is done on Python's ints wherever they are constant, so it cannot overflow.
Size: TypeAlias = int | Expr
Axes: TypeAlias = int | Sequence[int] | None


def simplified(value: Any) -> Size:
    """An int if the value is constant."""
    if type(value) is int:
        return value
    if isinstance(value, Expr) and value.depth > 1:
        value = simplify(value)
    if isinstance(value, Expr) and not isinstance(value, IntImm):
        return value
    if isinstance(value, Tensor):
        return value.asobject()
    return constant(value, "an extent or offset")


def constant(value: Any, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise IRTypeError(f"{what} must be a constant integer, not {value!r}") from None


def as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, (list, tuple, range)) else [values]


def as_tensor(value: Tensor) -> Tensor:
    if not isinstance(value, Tensor):
        raise IRTypeError(f"expected a te.Tensor, not {type(value).__name__}")
    return value


def shape_of(tensor: Tensor) -> list[Size]:
    return [size.value if isinstance(size, IntImm) else size for size in as_tensor(tensor).shape]


def rank_of(tensor: Tensor) -> int:
    return as_tensor(tensor).ndim


def require_rank(tensor: Tensor, rank: int, user: str) -> None:
    if rank_of(tensor) != rank:
        raise IRValueError(f"{user} needs {rank} axes of {tensor.name}, which has {tensor.ndim}")


def product(sizes: Iterable[Size]) -> Size:
    return simplified(math.prod(sizes))


def same_size(a: Size, b: Size) -> bool:
    """Whether the two are provably equal."""
    return a is b or bool(simplified(a - b) == 0)


def least(a: Size, b: Size) -> Size:
    return min(a, b) if isinstance(a, int) and isinstance(b, int) else simplified(te.min(a, b))


def greatest(a: Size, b: Size) -> Size:
    return max(a, b) if isinstance(a, int) and isinstance(b, int) else simplified(te.max(a, b))


def ceil_divide(a: Size, b: Size) -> Size:
    return simplified((a + (b - 1)) // b)


def exact(index: Size) -> Expr:
    """An index or size in int64 throughout, so that it does not wrap when it is used as data."""
    return te.const(index, "int64") if isinstance(index, int) else index_as("int64", index)


def axis_number(axis: int, ndim: int, user: str) -> int:
    """`axis`, counted from the start."""
    number = constant(axis, f"an axis of {user}")
    if not -ndim <= number < ndim:
        raise IRValueError(f"{user}: axis {number} is out of range for {ndim} axes")
    return number % ndim


def axis_numbers(axes: Axes, ndim: int, user: str) -> list[int]:
    """None stands for every axis."""
    if axes is None:
        return list(range(ndim))
    numbers = [axis_number(axis, ndim, user) for axis in as_list(axes)]
    if len(set(numbers)) != len(numbers):
        raise IRValueError(f"{user}: an axis is repeated in {axes}")
    return numbers


def replaced(items: Sequence[Any], position: int, *new: Any) -> tuple[Any, ...]:
    """`items`, with `new` in place of the one at `position`."""
    return (*items[:position], *new, *items[position + 1 :])


def placed(items: Sequence[Any], positions: Iterable[int], new: Iterable[Any]) -> tuple[Any, ...]:
    """`items`, with one of `new` at each of `positions`."""
    result = list(items)
    for position, item in zip(positions, new, strict=True):
        result[position] = item
    return tuple(result)


def per_axis(value: Any, count: int, what: str) -> list[int]:
    """A positive constant for each of `count` axes, from one or from `count`."""
    values = [constant(item, what) for item in as_list(value)]
    if len(values) not in (1, count) or any(item < 1 for item in values):
        raise IRValueError(f"{what} must be one positive integer or {count}, not {value}")
    return values if len(values) == count else values * count


def reduction_over(extents: Iterable[Size], name: str = "k") -> tuple[list[IterVar], list[Size]]:
    """The axes to reduce over, and an index for each extent. An extent of 1 needs no axis."""
    axes: list[IterVar] = []
    indices: list[Size] = []
    for number, extent in enumerate(extents):
        if extent == 1:
            indices.append(0)
        else:
            axes.append(te.reduce_axis((0, extent), f"{name}{number}"))
            indices.append(axes[-1].var)
    return axes, indices


def stretches(extent: Size) -> bool:
    """Whether the axis is broadcast: it is 1, or at most 1, as the slice `[:1]` of any axis is."""
    if isinstance(extent, IntImm):
        return extent.value == 1
    if isinstance(extent, int):
        return extent == 1
    return extent.depth > 1 and bool(simplified(extent <= 1) == 1)


def read_broadcast(tensor: Tensor, indices: Sequence[Size]) -> Expr:
    """The element of `tensor` at `indices` of a shape that it is broadcast to."""
    own = list(indices[len(indices) - len(tensor.shape) :])
    for axis, extent in enumerate(tensor.shape):
        if stretches(extent):
            own[axis] = 0
    return tensor(*own)


class Checks(list[Requirement]):
    """What an operator needs of its extents: refused now if false, else asserted at the call."""

    def __init__(self, user: str) -> None:
        self.user = user

    def require(self, condition: bool | Expr, problem: str, *subjects: object) -> None:
        """`problem` is a format, so that nothing is printed while all is well."""
        holds = condition if isinstance(condition, bool) else simplified(condition)
        if isinstance(holds, int) and holds:
            return
        message = f"{self.user}: {problem.format(*subjects)}"
        if isinstance(holds, int):
            raise IRValueError(message)
        self.append(Requirement(holds, message))

    def positions_fit(self, count: Size, dtype: DataType) -> None:
        """Each of `count` positions is a value of `dtype`, exactly."""
        if dtype.is_float:
            most = 2 ** {"bfloat16": 8, "float16": 11, "float32": 24, "float64": 53}[dtype.element]
        else:
            most = 2 ** (dtype.bits - dtype.is_signed) - 1
        is_evident = isinstance(count, Var) and most >= 2 ** (count.dtype.bits - 1) - 1
        if most < 2**53 and not is_evident:
            self.require(count <= most, "{} positions need a wider dtype than {}", count, dtype)

    def same(self, a: Size, b: Size, what: str) -> Size:
        """The one extent that both must be."""
        if a is not b:
            difference = simplified(a - b)
            holds = difference == 0 if isinstance(difference, int) else a == b
            self.require(holds, "{} must be equal, but are {} and {}", what, a, b)
        return b if isinstance(b, (int, IntImm)) and not isinstance(a, (int, IntImm)) else a

    def same_shape(self, a: Sequence[Size], b: Sequence[Size], what: str) -> list[Size]:
        self.require(len(a) == len(b), "{} must be equal, but are {} and {}", what, a, b)
        return [self.same(x, y, f"the extents of {what}") for x, y in zip(a, b, strict=True)]

    def broadcast_extent(self, a: Size, b: Size) -> Size:
        """A variable never stretches, even if it turns out to be 1: it must equal the other."""
        if a is b or b == 1:
            return a
        if a == 1:
            return b
        for short, long in ((a, b), (b, a)):
            if stretches(short):
                self.require(te.any(short == 1, long == 0), "cannot broadcast an empty axis")
                return long
        return self.same(a, b, "extents that broadcast")

    def broadcast(self, *shapes: Sequence[Size]) -> list[Size]:
        result = list(shapes[0])
        for shape in shapes[1:]:
            result[:0] = shape[: max(len(shape) - len(result), 0)]
            for axis, extent in enumerate(shape, len(result) - len(shape)):
                if extent is not result[axis]:
                    result[axis] = self.broadcast_extent(result[axis], extent)
        return result

    def stretches_to(self, shape: Sequence[Size], target: Sequence[Size]) -> None:
        self.require(len(shape) <= len(target), "cannot broadcast {} to {}", shape, target)
        for extent, wanted in zip(reversed(shape), reversed(target), strict=False):
            self.same(self.broadcast_extent(extent, wanted), wanted, "extents that broadcast")
