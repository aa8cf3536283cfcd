"""Runs a te definition in the interpreter and compiled, and compares both with a reference."""

import zlib

import numpy as np
import pytest

import tensorir
from tensorir import te
from tensorir._core.analysis.verify import verify
from tensorir._core.ir.dtype import as_dtype

FLOATS = ["float16", "bfloat16", "float32", "float64"]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
SPECIAL_VALUES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.5, 100.0]

_TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 2e-5, "float64": 1e-11}


def sample(shape, dtype="float32", low=-4, high=4, seed=0):
    """Seeded values in [low, high), or in the part of that range which the type has."""
    rng = np.random.default_rng([seed, zlib.crc32(repr((shape, dtype)).encode())])
    kind = as_dtype(dtype)
    if kind.is_float:
        return np.asarray(rng.uniform(low, high, shape)).astype(kind.numpy)
    if kind.is_bool:
        return np.asarray(rng.random(shape) < 0.5)
    return np.asarray(rng.integers(low if kind.is_signed else max(low, 0), high, shape), dtype)


def trace(define, arrays, symbolic=()):
    """The function for `define`. Equal extents in `symbolic` become one variable."""
    variables = {extent: te.var(f"n{extent}") for extent in symbolic}
    inputs = [
        te.placeholder([variables.get(n, n) for n in array.shape], array.dtype, f"x{number}")
        for number, array in enumerate(arrays)
    ]
    return te.create_prim_func([*inputs, *_listed(define(*inputs))])


def runners(func):
    """Each way to run `func`, by name."""
    verify(func)
    yield "interpreter", lambda *args: tensorir.interpret(func, *args)
    yield "kernel", tensorir.build(func)


def check_function(func, args, expected):
    """Integers must be equal and floats close, in the types that `expected` has."""
    for name, run in runners(func):
        for got, wanted in zip(_listed(run(*args)), _listed(expected), strict=True):
            wanted = np.asarray(wanted)
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), name
            if tolerance := _TOLERANCES.get(wanted.dtype.name):
                got, wanted = got.astype("float64"), wanted.astype("float64")
                np.testing.assert_allclose(got, wanted, tolerance, tolerance, err_msg=name)
            else:
                np.testing.assert_array_equal(got, wanted, err_msg=name)


def check(define, reference, *arrays, symbolic=True):
    """`define` on tensors agrees with `reference` on arrays. A `reference` of None is `define`.

    It is checked with constant shapes, and again with variables for the extents in `symbolic`,
    which by default are all but 1.
    """
    with np.errstate(all="ignore"):
        expected = (reference or define)(*arrays)
    check_function(trace(define, arrays), arrays, expected)
    if symbolic is True:
        symbolic = {extent for array in arrays for extent in array.shape} - {1}
    if symbolic:
        check_function(trace(define, arrays, symbolic), arrays, expected)


def check_raises(error, match, func, *args):
    for _, run in runners(func):
        with pytest.raises(error, match=match):
            run(*args)


def _listed(results):
    return list(results) if isinstance(results, (list, tuple)) else [results]
