"""Tensor expressions: define each tensor by a formula, then call `create_prim_func`."""

from tensorir.te.extern import ExternOp, extern
from tensorir.te.operation import (
    ComputeOp,
    PlaceholderOp,
    compute,
    placeholder,
    reduce_axis,
    size_var,
    var,
)
from tensorir.te.prim_func import create_prim_func
from tensorir.te.scan import ScanOp, scan
from tensorir.te.tensor import Operation, Requirement, Tensor, TensorSlice
from tensorir.tir import op as _functions
from tensorir.tir.op import *  # noqa: F403

__all__ = [
    "ComputeOp",
    "ExternOp",
    "Operation",
    "PlaceholderOp",
    "Requirement",
    "ScanOp",
    "Tensor",
    "TensorSlice",
    "compute",
    "create_prim_func",
    "extern",
    "placeholder",
    "reduce_axis",
    "scan",
    "size_var",
    "var",
]
__all__ += _functions.__all__
