"""A tensor compiler that is sound, fast without tuning, and instant."""

from tensorir import ir, tir
from tensorir._core.errors import InternalError, TensorIRError
from tensorir.ir import IRModule

__all__ = ["IRModule", "InternalError", "TensorIRError", "ir", "tir"]
