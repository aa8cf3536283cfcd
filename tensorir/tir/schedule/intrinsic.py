"""TensorIntrin: a small computation, and a faster way to do it that `tensorize` puts in."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.equality import structural_equal
from tensorir._core.ir.nodes import PrimFunc


@dataclass(frozen=True, eq=False)
class TensorIntrin:
    """`impl` is trusted to do what `desc` does."""

    desc: PrimFunc
    impl: PrimFunc
    _registry: ClassVar[dict[str, TensorIntrin]] = {}

    def __post_init__(self) -> None:
        if not isinstance(self.desc, PrimFunc) or not isinstance(self.impl, PrimFunc):
            raise IRTypeError("an intrinsic's description and implementation are PrimFuncs")
        described, implemented = (
            [buffer and (str(buffer.dtype), buffer.shape) for buffer in func.param_buffers]
            for func in (self.desc, self.impl)
        )
        if None in described or not structural_equal(described, implemented):
            raise IRValueError(
                "an intrinsic's description and implementation must take only buffers, "
                "of the same types and constant shapes"
            )

    @classmethod
    def register(cls, name: str, desc: PrimFunc, impl: PrimFunc, override: bool = False) -> None:
        if name in cls._registry and not override:
            raise IRValueError(f"there is already an intrinsic {name!r}: pass override=True")
        cls._registry[name] = cls(desc, impl)

    @classmethod
    def get(cls, name: str, allow_missing: bool = False) -> TensorIntrin | None:
        if name not in cls._registry and not allow_missing:
            raise IRValueError(
                f"there is no intrinsic {name!r}, only {sorted(cls._registry)}; "
                "importing tensorir.tir.tensor_intrin registers the dot products"
            )
        return cls._registry.get(name)
