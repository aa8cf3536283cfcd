"""A tensor compiler that is sound, fast without tuning, and instant."""

from tensorir import ir, tir
from tensorir._core.errors import InternalError, TensorIRError
from tensorir.interpreter import interpret
from tensorir.ir import IRModule

__all__ = ["IRModule", "InternalError", "TensorIRError", "interpret", "ir", "tir"]
