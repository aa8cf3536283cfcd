"""A tensor compiler that is sound, fast without tuning, and instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tensorir import arith, ir, tir, transform
from tensorir._core.errors import InternalError, TensorIRError
from tensorir._core.version import __version__ as __version__
from tensorir.ir import IRModule

if TYPE_CHECKING:
    from tensorir import script, te, topi
    from tensorir.autoscheduler import autoschedule
    from tensorir.driver.build import build
    from tensorir.driver.jit import jit
    from tensorir.driver.kernel import Kernel, load
    from tensorir.driver.lower import lower
    from tensorir.driver.tune import tune
    from tensorir.interpreter import interpret

__all__ = [
    "IRModule",
    "InternalError",
    "Kernel",
    "TensorIRError",
    "arith",
    "autoschedule",
    "build",
    "interpret",
    "ir",
    "jit",
    "load",
    "lower",
    "script",
    "te",
    "tir",
    "topi",
    "transform",
    "tune",
]

# The modules that hold the names which are imported on first use, to keep `import` quick.
_HOMES = {
    "Kernel": "driver.kernel",
    "autoschedule": "autoscheduler",
    "build": "driver.build",
    "interpret": "interpreter",
    "jit": "driver.jit",
    "load": "driver.kernel",
    "lower": "driver.lower",
    "tune": "driver.tune",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'tensorir' has no attribute {name!r}")
    if name not in _HOMES:
        return import_module(f"tensorir.{name}")
    globals()[name] = getattr(import_module(f"tensorir.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
