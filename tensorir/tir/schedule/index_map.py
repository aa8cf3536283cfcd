"""IndexMap: where each element of a buffer, or each point of a block, goes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tensorir._core.arith.simplify import simplify
from tensorir._core.errors import IRValueError
from tensorir._core.ir.nodes import Expr, IntImm, Range, Var
from tensorir._core.ir.operators import as_expr, cast, logical_not
from tensorir._core.ir.traverse import substitute
from tensorir._core.schedule.layout import invert_map
from tensorir._core.schedule.nest import Refusal

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike


@dataclass(frozen=True, eq=False)
class IndexMap:
    initial_indices: tuple[Var, ...]
    final_indices: tuple[Expr, ...]

    @staticmethod
    def from_func(
        mapping: Callable[..., Any], ndim: int | None = None, index_dtype: DTypeLike = "int32"
    ) -> IndexMap:
        """`ndim` is needed only for a function that takes `*indices`."""
        signature = inspect.signature(mapping)
        count = len(signature.parameters) if ndim is None else ndim
        indices = tuple(Var(f"i{axis}", index_dtype) for axis in range(count))
        try:
            signature.bind(*indices)
        except TypeError:
            raise IRValueError(f"the index map must take {count} indices") from None
        mapped = mapping(*indices)
        final = mapped if isinstance(mapped, list | tuple) else [mapped]
        return IndexMap(indices, tuple(map(as_expr, final)))

    def __call__(self, *indices: Any) -> list[Expr]:
        return self.map_indices(indices)

    def map_indices(self, indices: Sequence[Any]) -> list[Expr]:
        if len(indices) != len(self.initial_indices):
            raise IRValueError(f"the index map takes {len(self.initial_indices)} indices")
        point = {v: cast(v.dtype, i) for v, i in zip(self.initial_indices, indices, strict=True)}
        mapped = [substitute(index, point) for index in self.final_indices]
        is_constant = all(isinstance(index, IntImm) for index in point.values())
        return [simplify(index) for index in mapped] if is_constant else mapped

    def map_shape(self, shape: Sequence[Any]) -> list[Expr]:
        """The least shape that holds the image of this one."""
        return [axis.dom.extent for axis in self._inverted(shape)[0]]

    def non_surjective_inverse(self, shape: Sequence[Any]) -> tuple[IndexMap, Expr]:
        """The inverse, and the condition on its indices under which they are padding."""
        axes, point, is_reached = self._inverted(shape)
        return IndexMap(tuple(axis.var for axis in axes), tuple(point)), logical_not(is_reached)

    def inverse(self, shape: Sequence[Any]) -> IndexMap:
        inverse, is_padding = self.non_surjective_inverse(shape)
        if not isinstance(is_padding, IntImm) or is_padding.value:
            raise IRValueError("the index map leaves padding: use non_surjective_inverse")
        return inverse

    def _inverted(self, shape: Sequence[Any]) -> tuple[list[Any], list[Expr], Expr]:
        if len(shape) != len(self.initial_indices):
            raise IRValueError(f"the index map takes {len(self.initial_indices)} indices")
        ranges = [size if isinstance(size, Range) else Range(size) for size in shape]
        try:
            return invert_map(tuple(self.initial_indices), tuple(self.final_indices), ranges)
        except Refusal as refusal:
            raise IRValueError(refusal.args[0]) from None

    def __repr__(self) -> str:
        names = ", ".join(var.name for var in self.initial_indices)
        return f"lambda {names}: {list(self.final_indices)!r}"
