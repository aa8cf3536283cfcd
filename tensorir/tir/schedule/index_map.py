"""IndexMap: where each element of a buffer goes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tensorir._core.errors import IRValueError
from tensorir._core.ir.nodes import Expr, Var
from tensorir._core.ir.operators import as_expr, cast
from tensorir._core.ir.traverse import substitute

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
        return [substitute(index, point) for index in self.final_indices]

    def __repr__(self) -> str:
        names = ", ".join(var.name for var in self.initial_indices)
        return f"lambda {names}: {list(self.final_indices)!r}"
