"""What all IR shares: modules, types, ranges and structural comparison."""

from tensorir._core.ir.dtype import DataType, as_dtype
from tensorir._core.ir.equality import assert_structural_equal, structural_equal, structural_hash
from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import Expr as PrimExpr
from tensorir._core.ir.nodes import GlobalVar, Node, PointerType, PrimType, Range, Type
from tensorir._core.ir.ops import Op

__all__ = [
    "DataType",
    "GlobalVar",
    "IRModule",
    "Node",
    "Op",
    "PointerType",
    "PrimExpr",
    "PrimType",
    "Range",
    "Type",
    "as_dtype",
    "assert_structural_equal",
    "structural_equal",
    "structural_hash",
]
