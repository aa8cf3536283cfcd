"""`jit`: a function of te tensors that is called on arrays."""

from __future__ import annotations

import functools
import os
import sys
import threading
import types
import warnings
from collections.abc import Callable
from typing import Any, overload

from tensorir import te
from tensorir._core.errors import IRTypeError
from tensorir._core.ir.nodes import Expr, PrimFunc
from tensorir._core.runtime.dispatch import Dispatcher, Guards, Plan
from tensorir.driver.build import build
from tensorir.driver.captures import VolatileError, guards_for
from tensorir.driver.files import PathLike
from tensorir.driver.kernel import Kernel
from tensorir.driver.tracing import Call, Trace
from tensorir.target import TargetLike

MAX_KERNELS = 256  # for each function
_BUILDS_BEFORE_WARNING = 16  # in a row, for the same tensors

_building = threading.RLock()  # so that threads which meet a new signature build it once


def _reset_lock() -> None:
    global _building
    _building = threading.RLock()


os.register_at_fork(after_in_child=_reset_lock)


class Jit(Dispatcher):
    """What `jit` returns."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(MAX_KERNELS)
        functools.update_wrapper(self, function, updated=())
        self._options = options
        self._kernel = functools.lru_cache(MAX_KERNELS)(lambda trace: build(trace.func, **options))
        self._last_tensors, self._builds_for_them = "", 0
        self._has_warned_of_tracing = False

    def trace(self, *arguments: Any, **keywords: Any) -> PrimFunc:
        """The program for these arguments: its parameters are their tensors, then the results."""
        return Call(self.__wrapped__, arguments, keywords).trace()[0].func

    def _plan(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        call = Call(self.__wrapped__, arguments, keywords)
        if any(isinstance(value, te.Tensor | Expr) for _, value in call.constants):
            return self.__wrapped__  # it is part of a larger trace
        guards = self._guards(call)  # first, since tracing may itself change what they watch
        trace, arrange = call.trace()
        return Plan(self._build(call, trace), arrange, guards, call.constants)

    def _guards(self, call: Call) -> Guards | None:
        try:
            return guards_for([(call.title, call.function), *call.constants])
        except VolatileError as error:
            if not self._has_warned_of_tracing:
                self._has_warned_of_tracing = True
                _warn(
                    f"{call.title} is traced again at every call, since it uses {error}, which "
                    "may change unseen: pass what it needs of that as an argument"
                )
            return None

    def _build(self, call: Call, trace: Trace) -> Kernel:
        with _building:
            builds = self._kernel.cache_info().misses
            kernel = self._kernel(trace)
            if self._kernel.cache_info().misses > builds:
                self._count_build(call)
        return kernel

    def _count_build(self, call: Call) -> None:
        tensors = repr(call.inputs)
        self._builds_for_them = self._builds_for_them + 1 if tensors == self._last_tensors else 1
        self._last_tensors = tensors
        if self._builds_for_them == _BUILDS_BEFORE_WARNING:
            _warn(
                f"{call.title} has been compiled {_BUILDS_BEFORE_WARNING} times for the same "
                "tensors. Python numbers are compiled in: pass one that keeps changing as a "
                "NumPy scalar, such as np.float32(rate)"
            )

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        name = getattr(self, "__qualname__", "")
        module = sys.modules.get(self.__module__)
        found = functools.reduce(lambda at, part: getattr(at, part, None), name.split("."), module)
        return name if found is self else (Jit, (self.__wrapped__, self._options))

    def __repr__(self) -> str:
        return f"<jit of {self.__wrapped__!r}>"


def _warn(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=_depth_of_caller())


def _depth_of_caller() -> int:
    depth, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals is globals():
        depth, frame = depth + 1, frame.f_back
    return depth


@overload
def jit(
    function: Callable[..., Any], *, target: TargetLike = ..., records: PathLike | None = ...
) -> Jit: ...
@overload
def jit(
    *, target: TargetLike = ..., records: PathLike | None = ...
) -> Callable[[Callable[..., Any]], Jit]: ...
def jit(function: Any = None, *, target: TargetLike = "llvm", records: Any = None) -> Any:
    """Makes a function of te tensors callable on arrays, compiling it once for each signature.

    Arrays, DLPack tensors and NumPy scalars are passed at run time, and their dtypes and shapes
    are the signature. All other arguments, and what the function captures, are compiled in: when
    one changes, the function is traced again. `target` and `records` are as for `build`.
    """
    if function is None:
        return functools.partial(jit, target=target, records=records)
    if not callable(function) or isinstance(function, Kernel):
        raise IRTypeError(
            f"jit takes a Python function of te tensors, not {type(function).__name__}; "
            "build compiles a PrimFunc"
        )
    return Jit(function, {"target": target, "records": records})
