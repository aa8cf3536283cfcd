"""Reasoning about integer expressions: simplifying, bounding, proving and matching them."""

from tensorir._core.arith.iter_terms import IterMapResult, IterMark, IterSplitExpr, IterSumExpr
from tensorir.arith.analyzer import Analyzer
from tensorir.arith.detect import (
    IterMapLevel,
    deduce_bound,
    detect_iter_map,
    detect_linear_equation,
    normalize_iter_map_to_expr,
)
from tensorir.arith.sets import ConstIntBound, IntervalSet, IntSet, ModularSet, neg_inf, pos_inf

__all__ = [
    "Analyzer",
    "ConstIntBound",
    "IntSet",
    "IntervalSet",
    "IterMapLevel",
    "IterMapResult",
    "IterMark",
    "IterSplitExpr",
    "IterSumExpr",
    "ModularSet",
    "deduce_bound",
    "detect_iter_map",
    "detect_linear_equation",
    "neg_inf",
    "normalize_iter_map_to_expr",
    "pos_inf",
]
