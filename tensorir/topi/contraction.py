"""Sums of products. One definition, by labelled axes, serves them all."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Collection, Hashable, Sequence
from typing import TYPE_CHECKING

from tensorir import te
from tensorir._core.errors import IRValueError
from tensorir._core.ir.dtype import DataType, as_dtype
from tensorir._core.ir.nodes import Expr
from tensorir._core.ir.operators import common_type
from tensorir.te import Tensor
from tensorir.topi.precision import accumulator_type, converted
from tensorir.topi.shapes import (
    Checks,
    Size,
    as_tensor,
    axis_numbers,
    placed,
    rank_of,
    reduction_over,
    shape_of,
    stretches,
)

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike

__all__ = ["einsum", "matmul", "tensordot"]

# A tensor, and a label for each of its axes. Axes with one label are indexed together.
Factor = tuple[Tensor, Sequence[Hashable]]


def result_type(tensors: Sequence[Tensor], out_dtype: DTypeLike | None = None) -> DataType:
    if out_dtype:
        return as_dtype(out_dtype)
    return functools.reduce(common_type, [as_tensor(tensor).dtype for tensor in tensors])


def contract(
    factors: Sequence[Factor],
    output: Sequence[Hashable],
    dtype: DataType,
    name: str,
    checks: Checks,
    stretching: Collection[Hashable] = (),
) -> Tensor:
    """Sums the factors' product over the labels that are not in `output`.

    The result has the accumulator type of `dtype`. Along the labels in `stretching`, an extent of
    1 is broadcast.
    """
    extents: dict[Hashable, Size] = {}
    for tensor, labels in factors:
        for label, extent in zip(labels, shape_of(tensor), strict=True):
            known = extents.get(label, extent)
            if label in stretching:
                extents[label] = checks.broadcast_extent(known, extent)
            else:
                extents[label] = checks.same(known, extent, "the extents of contracted axes")
    summed = [label for label in extents if label not in output]
    axes, reduced = reduction_over(extents[label] for label in summed)
    # As stages of their own, operands are converted once and not at each use.
    factors = [(converted(tensor, accumulator_type(dtype)), labels) for tensor, labels in factors]

    def element(*i: Expr) -> Expr:
        index = dict(zip([*output, *summed], [*i, *reduced], strict=True))

        def read(tensor: Tensor, labels: Sequence[Hashable]) -> Expr:
            pairs = zip(labels, tensor.shape, strict=True)
            return tensor(*[0 if stretches(size) else index[label] for label, size in pairs])

        term = functools.reduce(operator.mul, [read(*factor) for factor in factors])
        return te.sum(term, axis=axes) if axes else term

    return te.compute([extents[label] for label in output], element, name, requires=checks)


def matrix_product(
    a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool, dtype: DataType, name: str
) -> Tensor:
    """NumPy's matmul, left in the accumulator type."""
    checks = Checks("matmul")
    checks.require(min(rank_of(a), rank_of(b)) > 0, "a 0-d tensor is no matrix: use multiply")
    left = "k" if a.ndim == 1 else "ki" if transpose_a else "ik"
    right = "k" if b.ndim == 1 else "jk" if transpose_b else "kj"
    batch = range(2 - max(a.ndim, b.ndim), 0)
    factors: list[Factor] = [
        (a, [*range(2 - a.ndim, 0), *left]),
        (b, [*range(2 - b.ndim, 0), *right]),
    ]
    return contract(factors, [*batch, *(left + right).replace("k", "")], dtype, name, checks, batch)


def matmul(a: Tensor, b: Tensor, transp_a: bool = False, transp_b: bool = False) -> Tensor:
    """`a @ b`, as in NumPy: vectors work, and leading axes are broadcast."""
    dtype = result_type([a, b])
    return converted(matrix_product(a, b, transp_a, transp_b, dtype, "T_matmul"), dtype)


def tensordot(a: Tensor, b: Tensor, axes: int | Sequence[int | Sequence[int]]) -> Tensor:
    """Contracts the last `axes` of `a` with the first of `b`, or a pair of lists of axes."""
    checks = Checks("tensordot")
    if isinstance(axes, int):
        checks.require(axes >= 0, "the number of axes cannot be negative")
        axes = (range(-axes, 0), range(axes))
    checks.require(len(axes) == 2, "axes is a number, or a pair of lists")
    of_a = axis_numbers(axes[0], rank_of(a), "tensordot")
    of_b = axis_numbers(axes[1], rank_of(b), "tensordot")
    checks.require(len(of_a) == len(of_b), "each tensor needs the same number of axes")
    left, right = range(a.ndim), placed(range(a.ndim, a.ndim + b.ndim), of_b, of_a)
    output = [label for label in (*left, *right) if label not in of_a]
    dtype = result_type([a, b])
    return converted(contract([(a, left), (b, right)], output, dtype, "T_tensordot", checks), dtype)


def einsum(subscripts: str, *operand: Tensor) -> Tensor:
    """NumPy's einsum. More than two operands are contracted in pairs, from the left."""
    factors, output = _parse(subscripts, operand)
    dtype = result_type(operand)
    every = {label for _, labels in factors for label in labels}
    while len(factors) > 2:
        pair, rest = factors[:2], factors[2:]
        wanted = {*output, *(label for _, labels in rest for label in labels)}
        kept = [label for label in dict.fromkeys([*pair[0][1], *pair[1][1]]) if label in wanted]
        factors = [(contract(pair, kept, dtype, "T_einsum", Checks("einsum"), every), kept), *rest]
    return converted(contract(factors, output, dtype, "T_einsum", Checks("einsum"), every), dtype)


_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


def _labels(term: str, rank: int | None, hidden: int = 0) -> list[Hashable]:
    """Letters, and negative numbers for the axes under "...": `hidden`, or what `rank` leaves."""
    match = _TERM.fullmatch(term)
    if match is None:
        raise IRValueError(f"einsum: {term!r} is not made of letters and at most one '...'")
    before, dots, after = match.groups()
    if rank is not None:
        hidden = rank - len(before + after)
    if hidden < 0 or (hidden and not dots):
        raise IRValueError(f"einsum: {term!r} does not name the right number of axes")
    return [*before, *range(-hidden, 0), *after]


def _parse(subscripts: str, tensors: Sequence[Tensor]) -> tuple[list[Factor], list[Hashable]]:
    inputs, arrow, result = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if len(terms) != len(tensors):
        raise IRValueError(f"einsum: {subscripts!r} has {len(terms)} operands, not {len(tensors)}")
    factors: list[Factor] = [
        (tensor, _labels(term, rank_of(tensor)))
        for tensor, term in zip(tensors, terms, strict=True)
    ]
    used = [label for _, labels in factors for label in labels]
    if not arrow:
        once = [label for label in used if isinstance(label, str) and used.count(label) == 1]
        result = "..." + "".join(sorted(once))
    output = _labels(result, None, len({label for label in used if isinstance(label, int)}))
    if len(set(output)) != len(output) or not set(output) <= set(used):
        raise IRValueError(f"einsum: each letter of {result!r} must come once, from an operand")
    return factors, output
