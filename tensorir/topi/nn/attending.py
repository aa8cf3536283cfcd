"""Attention: a softmax between two matrix products."""

from __future__ import annotations

import math

from tensorir import te
from tensorir._core.ir.nodes import Expr
from tensorir._core.ir.operators import where
from tensorir.te import Tensor
from tensorir.topi.contraction import matrix_product, result_type
from tensorir.topi.nn.softmaxes import softmax
from tensorir.topi.precision import converted, float_type, working_type
from tensorir.topi.shapes import (
    Checks,
    Size,
    exact,
    rank_of,
    read_broadcast,
    require_rank,
    shape_of,
)
from tensorir.topi.transform import repeat, transpose

__all__ = ["attention", "scaled_dot_product_attention"]


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scale: float | None,
    diagonal: Size | None,
) -> Tensor:
    """Query `i` sees the keys up to `i + diagonal`, or all of them for None."""
    checks = Checks("attention")
    checks.require(min(map(rank_of, (query, key, value))) >= 2, "needs two axes or more")
    dtype = float_type(result_type([query, key, value]))
    wide = working_type(dtype)
    products = matrix_product(query, key, False, True, wide, "T_attention_products")
    depth = shape_of(query)[-1]
    if scale is not None:
        factor: float | Expr = scale
    else:
        factor = (
            max(depth, 1) ** -0.5 if isinstance(depth, int) else te.rsqrt(exact(depth).astype(wide))
        )
    if mask is not None:
        checks.stretches_to(shape_of(mask), shape_of(products))

    def score(*i: Expr) -> Expr:
        result = products(*i) * factor
        if mask is not None:
            given = read_broadcast(mask, i)
            is_bool = mask.dtype.is_bool
            result = where(given, result, -math.inf) if is_bool else result + given.astype(wide)
        return result if diagonal is None else where(i[-1] <= i[-2] + diagonal, result, -math.inf)

    scores = te.compute(products.shape, score, "T_attention_scores", requires=checks)
    return converted(
        matrix_product(softmax(scores), value, False, False, wide, "T_attention"), dtype
    )


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    """`softmax(query @ key.T * scale + attn_mask) @ value`, on [..., sequence, depth].

    A bool mask says which keys are seen. A query that sees none gives NaN, as softmax does.
    """
    return _attend(query, key, value, attn_mask, scale, 0 if is_causal else None)


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None = None,
    scale: float | None = None,
    causal_mask: str | None = None,
) -> Tensor:
    """Attention on [batch, sequence, heads, depth], with `bias` on [batch, heads, query, key].

    Query heads may share key and value heads in equal runs. `causal_mask` names the corner of the
    scores that the mask's diagonal passes through: "TopLeft" or "BottomRight".
    """
    for tensor in (query, key, value):
        require_rank(tensor, 4, "attention")
    (_, queries, heads, _), keys = shape_of(query), shape_of(key)[1]
    diagonals = {None: None, "TopLeft": 0, "BottomRight": keys - queries}
    Checks("attention").require(causal_mask in diagonals, "causal_mask is one of {}", [*diagonals])

    def by_head(tensor: Tensor) -> Tensor:
        own = shape_of(tensor)[2]
        is_shared = isinstance(own, int) and isinstance(heads, int) and 1 < own < heads
        return transpose(repeat(tensor, heads // own, 2) if is_shared else tensor, (0, 2, 1, 3))

    result = _attend(
        by_head(query), by_head(key), by_head(value), bias, scale, diagonals[causal_mask]
    )
    return transpose(result, (0, 2, 1, 3))
