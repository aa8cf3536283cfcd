"""The call that kernels are checked and timed on."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from tensorir._core.errors import IRTypeError, IRValueError, TensorIRError, UnsupportedError
from tensorir._core.ir.dtype import as_dtype
from tensorir._core.runtime import tensors
from tensorir._core.runtime.signature import Array, Signature
from tensorir.driver.kernel import Kernel

_SAMPLE_SECONDS = 1e-3  # long enough for the clock, and short enough to fall between disturbances
_ALIGNMENT = 64

# Made-up integers may be indices or divisors, so ever tamer ones are tried until a call succeeds.
_INTEGER_RANGES = ((0, 100), (1, 4), (1, 2), (0, 1))


class Workload:
    """Private copies of the arguments, and what the default build makes of them."""

    _given: list[Any]

    def __init__(self, default: Kernel, arguments: Sequence[Any] | None) -> None:
        self._parameters = default.signature.parameters
        if arguments is None:
            self._adopt_made_up(default)
        elif isinstance(arguments, list | tuple):
            self._adopt(default, arguments)
        else:
            raise IRTypeError(f"arguments must be a list or tuple, not {type(arguments).__name__}")

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._given = list(map(_copy, self._given))  # unpickled arrays are not aligned

    def _adopt(self, default: Kernel, arguments: Sequence[Any]) -> None:
        self._given = [_copy(value) for value in arguments]
        self._expected = self._outcome(default)
        written = sum(map(_is_written, self._parameters[: len(arguments)]))
        self._left_out = self._expected[written:][: len(self._parameters) - len(arguments)]

    def _adopt_made_up(self, default: Kernel) -> None:
        for integers in _INTEGER_RANGES:
            arguments = _made_up(default.signature, integers)
            try:
                return self._adopt(default, arguments)
            except (UnsupportedError, MemoryError):
                raise
            except TensorIRError as error:
                failure = error
        raise IRValueError(
            f"{default.signature.name} fails on made-up data ({failure}): give tune the "
            "`arguments` of a typical call"
        ) from failure

    def _fresh_arguments(self) -> list[Any]:
        pairs = zip(self._given, self._parameters, strict=False)
        written = [_copy(value) if _is_written(parameter) else value for value, parameter in pairs]
        return written + self._given[len(written) :]  # too many, which the kernel will report

    def _outcome(self, kernel: Kernel) -> list[np.ndarray]:
        """The arguments that a call wrote, then all that it returned."""
        arguments = self._fresh_arguments()
        returned = kernel(*arguments)
        pairs = zip(arguments, self._parameters, strict=False)
        results = [value for value, parameter in pairs if _is_written(parameter)]
        if returned is not None:
            results += returned if isinstance(returned, tuple) else [returned]
        return [np.asarray(result) for result in results]

    def check(self, kernel: Kernel) -> None:
        """Raises unless the kernel's results are the default's, but for the order of rounding."""
        if not all(map(_agree, self._outcome(kernel), self._expected)):
            raise IRValueError("its results differ from those of the automatic schedule")

    def stopwatch(self) -> Callable[[Kernel], float]:
        """A function that gives one sample of a kernel's seconds for a call.

        All kernels work on the same memory, since its placement can matter more than they do.
        """
        arguments = self._fresh_arguments() + [_copy(array) for array in self._left_out]
        updated = [
            (argument, original)
            for argument, original, parameter in zip(
                arguments, self._given, self._parameters, strict=False
            )
            if isinstance(parameter, Array) and parameter.is_written and parameter.needs_input
        ]

        def time_calls(kernel: Kernel, count: int) -> float:
            for argument, original in updated:
                argument[...] = original
            start = time.perf_counter()
            for _ in range(count):
                kernel(*arguments)
            return time.perf_counter() - start

        def sample(kernel: Kernel) -> float:
            # What is updated in place is put back before every call: it may be an index.
            seconds, calls, count = 0.0, 0, 1
            while seconds < _SAMPLE_SECONDS:
                seconds += time_calls(kernel, count)
                calls += count
                count = 1 if updated else calls
            return seconds / calls

        return sample


def _is_written(parameter: Any) -> bool:
    return isinstance(parameter, Array) and parameter.is_written


def _copy(value: Any) -> Any:
    """An array's copy starts on a cache line. Anything else is left for the kernel to judge."""
    if not hasattr(type(value), "__dlpack__"):
        return value
    try:
        array = value if isinstance(value, np.ndarray) else tensors.as_array(value, False)
    except TensorIRError as error:
        raise type(error)(f"each array in `arguments` {error}") from error.__cause__
    if array.dtype.hasobject:
        return value
    memory = np.empty(array.nbytes + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    copy = np.ndarray(array.shape, array.dtype.newbyteorder("="), memory, start)
    copy[...] = array
    return copy


def _made_up(signature: Signature, integers: tuple[int, int]) -> list[np.ndarray]:
    random, arrays = np.random.default_rng(0), []
    for parameter in signature.parameters:
        extents = list(map(signature.formula, getattr(parameter, "shape", ())))
        if not isinstance(parameter, Array) or not all(map(str.isdecimal, extents)):
            raise IRValueError(
                f"{signature} has symbolic shapes or scalar parameters: give tune the "
                "`arguments` of a typical call"
            )
        shape, dtype = tuple(map(int, extents)), as_dtype(parameter.dtype)
        # Positive floats, so that roots and logarithms do not hide a difference behind NaN.
        values = (
            random.uniform(0.1, 1, shape) if dtype.is_float else random.integers(*integers, shape)
        )
        arrays.append(np.asarray(values % 2 if dtype.is_bool else values).astype(dtype.numpy))
    return arrays


def _agree(result: np.ndarray, expected: np.ndarray) -> bool:
    if expected.dtype.kind in "biu":
        return np.array_equal(result, expected)
    # Schedules reorder sums, whose terms may cancel: so half the digits, of a typical element.
    tolerance = math.sqrt(ml_dtypes.finfo(expected.dtype).eps)
    wide = np.promote_types(np.float32, f"f{expected.itemsize}")
    with np.errstate(all="ignore"):
        result, expected = result.astype(wide), expected.astype(wide)
        sizes = np.abs(expected[np.isfinite(expected)])
        typical = (sizes / max(sizes.size, 1)).sum()
        return np.allclose(result, expected, tolerance, tolerance * typical, equal_nan=True)
