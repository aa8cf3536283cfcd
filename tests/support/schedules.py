"""Programs and checks that the tests of schedules share."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import tensorir
from tensorir import te, tir
from tensorir.interpreter import evaluate
from tensorir.script import from_source
from tensorir.tir.analysis import verify


def matmul(m: Any = 8, n: Any = 12, depth: Any = 6, relu: bool = False) -> tir.PrimFunc:
    a, b = te.placeholder((m, depth), name="A"), te.placeholder((depth, n), name="B")
    k = te.reduce_axis((0, depth), "k")
    c = te.compute((m, n), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="C")
    out = te.compute((m, n), lambda i, j: te.max(c[i, j], 0), name="D") if relu else c
    return te.create_prim_func([a, b, out])


def chain(m: Any = 6, n: Any = 8) -> tir.PrimFunc:
    """B = A * 2, then C = B + 1."""
    a = te.placeholder((m, n), name="A")
    b = te.compute((m, n), lambda i, j: a[i, j] * 2, name="B")
    return te.create_prim_func([a, te.compute((m, n), lambda i, j: b[i, j] + 1, name="C")])


def blur(n: int = 12) -> tir.PrimFunc:
    """B pads A's rows, and C adds three rows of B."""
    a = te.placeholder((n, 4), name="A")
    b = te.compute(
        (n + 2, 4),
        lambda i, j: tir.if_then_else(tir.all(i >= 1, i <= n), a[i - 1, j], 0.0),
        name="B",
    )
    c = te.compute((n, 4), lambda i, j: b[i, j] + b[i + 1, j] + b[i + 2, j], name="C")
    return te.create_prim_func([a, c])


def script(body: str) -> tir.PrimFunc:
    """A function of three 6 by 6 arrays, A, B and C."""
    parameters = ", ".join(f'{name}: T.Buffer((6, 6), "float32")' for name in "ABC")
    return from_source(f"@T.prim_func\ndef main({parameters}):{body}")


def arguments_for(func: tir.PrimFunc, size: int = 7) -> list[np.ndarray]:
    """Small integers, on which every order of summing is exact. Each symbolic extent is `size`."""
    rng = np.random.default_rng(0)
    sizes = {v: size for b in func.param_buffers for v in b.shape if isinstance(v, tir.Var)}
    return [
        rng.integers(-3, 4, [evaluate(e, sizes) for e in buffer.shape]).astype(buffer.dtype.numpy)
        for buffer in func.param_buffers
    ]


def assert_same(func: tir.PrimFunc, sch: tir.Schedule, size: int = 7) -> None:
    """The interpreter and machine code both give the unscheduled result."""
    verify(sch.mod)
    expected = arguments_for(func, size)
    tensorir.interpret(func, *expected)
    for run in (lambda *arrays: tensorir.interpret(sch.mod, *arrays), tensorir.build(sch)):
        arrays = arguments_for(func, size)
        run(*arrays)
        for got, wanted in zip(arrays, expected, strict=True):
            np.testing.assert_array_equal(got, wanted)


def assert_refused(sch: tir.Schedule, reason: str, step: Callable[..., Any], *args: Any) -> None:
    before, length = sch.mod["main"], len(sch.trace.insts)
    with pytest.raises(tir.ScheduleError, match=f"^{step.__name__}: .*{re.escape(reason)}"):
        step(*args)
    assert sch.mod["main"] is before and len(sch.trace.insts) == length


def extents(sch: tir.Schedule, block: Any) -> list[int]:
    return [int(sch.get(loop).extent) for loop in sch.get_loops(block)]


def names(blocks: list[Any]) -> list[str]:
    return [block.name for block in blocks]
