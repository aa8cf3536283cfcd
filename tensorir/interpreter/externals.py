"""What the foreign functions that lowering itself calls do to one lane."""

from __future__ import annotations

import math
import re

import numpy as np

from tensorir._core.errors import UnsupportedError
from tensorir.interpreter.scalars import MATHS, Operation


def _scale(x: float, n: float) -> float:
    if math.isnan(n):
        return n
    return x * 2.0**n if math.isinf(n) else float(np.ldexp(x, math.floor(np.clip(n, -4000, 4000))))


def _exponent(x: float) -> float:
    if x == 0 or not math.isfinite(x):
        return -math.inf if x == 0 else abs(x)
    return math.frexp(x)[1] - 1


def _mantissa(x: float) -> float:
    if x < 0 or math.isnan(x):
        return math.nan
    fraction = math.frexp(x)[0] if 0 < x < math.inf else 1.0
    return fraction if fraction >= 0.75 else 2 * fraction


# With the number of operands. The rest are the controls, as the maths functions set them.
_AVX512: dict[str, tuple[Operation, int]] = {
    "scalef": (_scale, 2),
    "range": (lambda x, limit: math.copysign(np.fmin(abs(x), abs(limit)), x), 2),
    "getexp": (_exponent, 1),
    "getmant": (_mantissa, 1),
}

# C's round takes ties away from zero, and ours does not.
_LIBM = {name: MATHS[name] for name in MATHS if name != "round"}
_LIBM["fmod"] = np.fmod


def float_function(symbol: str, count: int) -> tuple[Operation, int]:
    """The function, and how many of its `count` arguments are operands."""
    vector = re.fullmatch(r"llvm\.x86\.avx512\.mask\.(\w+)\.p[sd]\.512", symbol)
    if vector and vector[1] in _AVX512:
        return _AVX512[vector[1]]
    name = symbol.removeprefix("llvm.").partition(".")[0]
    function = _LIBM.get(name) or _LIBM.get(name.removesuffix("f"))
    if function is None or not count:
        raise UnsupportedError(f"the interpreter cannot call the external function {symbol}")
    return function, count
