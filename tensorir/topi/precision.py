"""The types that operators work in: float16 and bfloat16 are computed as float32."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tensorir import te
from tensorir._core.ir.dtype import DataType, as_dtype
from tensorir.te import Tensor

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike

FLOAT32 = as_dtype("float32")


def accumulator_type(dtype: DTypeLike) -> DataType:
    given = as_dtype(dtype)
    return FLOAT32 if given.is_float and given.bits < 32 else given


def float_type(dtype: DataType) -> DataType:
    """The type of a result that cannot be an integer."""
    return dtype if dtype.is_float else FLOAT32


def working_type(dtype: DataType) -> DataType:
    """The type in which such a result is computed."""
    return accumulator_type(float_type(dtype))


def total_type(dtype: DataType) -> DataType:
    """The type of a sum or product. Bools are counted, as in NumPy."""
    return as_dtype("int64") if dtype.is_bool else dtype


def converted(x: Tensor, dtype: DTypeLike) -> Tensor:
    """`x` itself if it has that type, and else a stage that casts it."""
    if x.dtype is as_dtype(dtype):
        return x
    return te.compute(x.shape, lambda *i: x(*i).astype(dtype), f"{x.name}_cast")
