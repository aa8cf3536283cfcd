"""Elementwise kernels, wider references for them, and the error between the two in ULP."""

import math
from collections.abc import Callable, Sequence

import ml_dtypes
import numpy as np

import tensorir
from tensorir import tir

Formula = Callable[..., tir.PrimExpr]
MAX_ULP = 4

UNARY: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "sinh", "cosh", "tanh")},
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "sin", "cos", "tan")},
    **{name: getattr(np, name) for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
    "exp10": lambda x: 10**x,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": lambda x: np.fromiter(map(math.erf, x.tolist()), float, len(x)),
}
BINARY = {"pow": np.power, "atan2": np.atan2, "hypot": np.hypot}


def operation(name: str) -> Formula:
    return lambda *operands: tir.Call(operands[0].dtype, name, operands)


def elementwise_func(formula: Formula, dtypes: Sequence[str], lanes: int = 1) -> tir.PrimFunc:
    """Applies the formula to matrices that are one vector wide."""
    rows, row, lane = tir.SizeVar("rows"), tir.Var("row"), tir.Var("lane")
    inputs = [tir.decl_buffer((rows, lanes), dtype, f"in{i}") for i, dtype in enumerate(dtypes)]
    value = formula(*(buffer[row, lane] for buffer in inputs))
    output = tir.decl_buffer((rows, lanes), value.dtype, "out")
    kind = tir.ForKind.VECTORIZED if lanes > 1 else tir.ForKind.SERIAL
    vector = tir.For(lane, 0, lanes, kind, tir.BufferStore(output, value, [row, lane]))
    return tir.PrimFunc([*inputs, output], tir.For(row, 0, rows, tir.ForKind.SERIAL, vector))


def compile_elementwise(
    formula: Formula, dtypes: Sequence[str], target: str = "llvm", lanes: int = 16
) -> Callable[..., np.ndarray]:
    """A function of 1-d arrays of any length."""
    kernel = tensorir.build(elementwise_func(formula, dtypes, lanes), target, schedule="none")

    def run(*arrays: np.ndarray) -> np.ndarray:
        count = len(arrays[0])
        if count % lanes:
            arrays = tuple(np.resize(array, count + -count % lanes) for array in arrays)
        return kernel(*(array.reshape(-1, lanes) for array in arrays)).ravel()[:count]

    return run


def evaluate(
    formula: Formula, *arrays: np.ndarray, target: str = "llvm", lanes: int = 16
) -> np.ndarray:
    dtypes = [array.dtype.name for array in arrays]
    return compile_elementwise(formula, dtypes, target, lanes)(*arrays)


def reference(name: str, *arrays: np.ndarray) -> np.ndarray:
    wider = np.longdouble if arrays[0].dtype == np.float64 else np.float64
    with np.errstate(all="ignore"):
        # The product makes a signalling NaN quiet, or libm would treat it apart.
        return (UNARY | BINARY)[name](*(array.astype(wider) * 1 for array in arrays))


def ulp_errors(actual: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """Infinite where the sign, or a NaN or an infinity, is not that of the rounded answer."""
    info = ml_dtypes.finfo(actual.dtype)
    with np.errstate(all="ignore"):
        rounded = exact.astype(actual.dtype)
        exponent = np.frexp(np.maximum(np.abs(exact), float(info.smallest_normal)))[1]
        errors = np.ldexp(np.abs(actual.astype(exact.dtype) - exact), info.nmant + 1 - exponent)
        is_ordinary = np.isfinite(rounded) & np.isfinite(actual)
        is_ordinary &= np.signbit(rounded) == np.signbit(actual)
        return np.where(is_ordinary, errors, np.where(same_values(actual, rounded), 0, np.inf))


def same_values(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Equal bits, or NaN on both sides."""
    with np.errstate(invalid="ignore"):
        return (a.view(f"u{a.itemsize}") == b.view(f"u{b.itemsize}")) | ((a != a) & (b != b))


def assert_same(actual: np.ndarray, expected: np.ndarray, *inputs: np.ndarray) -> None:
    assert actual.dtype == expected.dtype
    wrong = np.flatnonzero(~same_values(actual, expected))[:5]
    assert not len(wrong), f"{[x[wrong] for x in inputs]}: {actual[wrong]}, not {expected[wrong]}"


def special_values(dtype: str) -> np.ndarray:
    info = ml_dtypes.finfo(dtype)
    edges = [info.smallest_subnormal, info.smallest_normal, info.eps, info.max, np.inf]
    ordinary = [0, 0.1, 0.5, 1 - float(info.epsneg), 1, 1 + float(info.eps), 1.5, 2, 3, 10, 255]
    values = np.array([float(value) for value in edges + ordinary])
    return np.array([*values, *-values, np.nan]).astype(dtype)


def all_pairs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.repeat(values, len(values)), np.tile(values, len(values))


def random_bits(dtype: str, count: int, seed: int = 0) -> np.ndarray:
    return np.frombuffer(np.random.default_rng(seed).bytes(count * np.dtype(dtype).itemsize), dtype)
