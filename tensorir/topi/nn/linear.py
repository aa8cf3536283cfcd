"""Matrix products as layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tensorir import te
from tensorir._core.ir.nodes import Expr
from tensorir.te import Tensor
from tensorir.topi.contraction import matrix_product, result_type
from tensorir.topi.precision import converted
from tensorir.topi.shapes import (
    Checks,
    Size,
    product,
    rank_of,
    read_broadcast,
    require_rank,
    shape_of,
)
from tensorir.topi.transform import reshape

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike

__all__ = ["batch_matmul", "dense", "flatten", "matmul"]


def matmul(
    tensor_a: Tensor,
    tensor_b: Tensor,
    bias: Tensor | None = None,
    out_dtype: DTypeLike | None = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Tensor:
    """`tensor_a @ tensor_b + bias`, multiplied and summed in `out_dtype`."""
    dtype = result_type([tensor_a, tensor_b], out_dtype)
    name = f"T_matmul_{'NT'[transpose_a]}{'NT'[transpose_b]}"
    result = matrix_product(tensor_a, tensor_b, transpose_a, transpose_b, dtype, name)
    if bias is None:
        return converted(result, dtype)
    checks = Checks("the bias of matmul")
    checks.stretches_to(shape_of(bias), shape_of(result))

    def element(*i: Expr) -> Expr:
        offset = read_broadcast(bias, i)
        return (result(*i) + offset.astype(result.dtype)).astype(dtype)

    return te.compute(result.shape, element, "T_add", requires=checks)


def dense(
    data: Tensor, weight: Tensor, bias: Tensor | None = None, out_dtype: DTypeLike | None = None
) -> Tensor:
    """`data @ weight.T + bias`."""
    require_rank(weight, 2, "dense")
    return matmul(data, weight, bias, out_dtype, transpose_b=True)


def batch_matmul(
    tensor_a: Tensor,
    tensor_b: Tensor,
    oshape: Sequence[Size] | None = None,
    out_dtype: DTypeLike | None = None,
    transpose_a: bool = False,
    transpose_b: bool = True,
) -> Tensor:
    """A product for each position of the first axis. `tensor_b` is transposed by default."""
    for tensor in (tensor_a, tensor_b):
        require_rank(tensor, 3, "batch_matmul")
    dtype = result_type([tensor_a, tensor_b], out_dtype)
    name = f"T_batch_matmul_{'NT'[transpose_a]}{'NT'[transpose_b]}"
    result = matrix_product(tensor_a, tensor_b, transpose_a, transpose_b, dtype, name)
    if oshape is not None:
        Checks("batch_matmul").same_shape(shape_of(result), oshape, "the result's shape and oshape")
    return converted(result, dtype)


def flatten(data: Tensor) -> Tensor:
    """Merges every axis but the first."""
    Checks("flatten").require(rank_of(data) > 0, "needs one axis or more")
    first, *rest = shape_of(data)
    return reshape(data, (first, product(rest)))
