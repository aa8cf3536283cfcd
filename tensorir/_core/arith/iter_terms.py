"""The terms in which `detect_iter_map` describes an index."""

from __future__ import annotations

from typing import NamedTuple

from tensorir._core.ir.nodes import Expr


class IterMark(NamedTuple):
    """An iterator from 0 to `extent`: a variable less its start, or several fused."""

    source: Expr | IterSumExpr
    extent: Expr


class IterSplitExpr(NamedTuple):
    """source // lower_factor % extent * scale"""

    source: IterMark
    lower_factor: Expr
    extent: Expr
    scale: Expr


class IterSumExpr(NamedTuple):
    """sum(args) + base, with the most significant split first."""

    args: tuple[IterSplitExpr, ...]
    base: Expr


class IterMapResult(NamedTuple):
    """`indices` is empty if `errors` is not.

    `padding_predicate` holds where the splits, which round up, go past an iterator's end.
    """

    indices: tuple[IterSumExpr, ...]
    errors: tuple[str, ...]
    padding_predicate: Expr
