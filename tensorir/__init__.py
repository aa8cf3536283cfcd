"""A tensor compiler that is sound, fast without tuning, and instant."""

from importlib import import_module
from typing import Any

from tensorir import ir, tir, transform
from tensorir._core.errors import InternalError, TensorIRError
from tensorir._core.version import __version__ as __version__
from tensorir.ir import IRModule

__all__ = ["IRModule", "InternalError", "TensorIRError", "ir", "tir", "transform"]

_DRIVER_MODULES = {
    "build": "build",
    "jit": "jit",
    "lower": "lower",
    "tune": "tune",
    "Kernel": "kernel",
    "load": "kernel",
}


def __getattr__(name: str) -> Any:
    """The driver, the interpreter and the operators are imported on first use."""
    if name in ("arith", "script", "te", "topi"):
        return import_module(f"tensorir.{name}")
    if name == "interpret":
        return import_module("tensorir.interpreter").interpret
    if name == "autoschedule":
        return import_module("tensorir.autoscheduler").autoschedule
    if name not in _DRIVER_MODULES:
        raise AttributeError(f"module 'tensorir' has no attribute {name!r}")
    return getattr(import_module(f"tensorir.driver.{_DRIVER_MODULES[name]}"), name)
