"""The compiler's own speed. To add a row, add a function with `@row`.

The function is the untimed set-up, and returns the work to time. It runs anew for each round, so
the work is always on fresh programs, and no cache can answer.
"""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bench import programs
from bench.compilers import COMPILERS

TITLE = "Compiler"


@dataclass(frozen=True)
class Row:
    name: str
    prepare: Callable
    goals: dict[str, float]
    rounds: int
    peers = COMPILERS


ROWS: list[Row] = []


def row(goal: float, rounds: int) -> Callable:
    return lambda prepare: ROWS.append(Row(prepare.__name__, prepare, {"tvm": goal}, rounds))


@row(goal=10, rounds=200)
def operators_x1000(c):
    variables = [(c.Var("i", "int32"), c.Var("j", "int32")) for _ in range(100)]
    return lambda: [((i * 8 + j) // 4 + (i - j) % 3) * (j + 2) - i * j for i, j in variables]


@row(goal=5, rounds=500)
def simplify_fused_index(c):
    analyzer, fused, inner = c.Analyzer(), c.Var("fused", "int32"), c.Var("inner", "int32")
    analyzer.bind(fused, c.Range(0, 4096))
    analyzer.bind(inner, c.Range(0, 16))
    flat = fused * 16 + inner
    index = flat // 1024 * 1024 + flat % 1024 // 32 * 32 + flat % 32
    return lambda: analyzer.simplify(index)


@row(goal=3, rounds=30)
def te_five(c):
    return lambda: programs.five(c)


@row(goal=3, rounds=20)
def print_six(c):
    funcs = programs.six(c)
    return lambda: [func.script() for func in funcs]


@row(goal=10, rounds=7)
def parse_six(c):
    texts = [func.script() for func in programs.six(c)]
    return lambda: [c.parse(text) for text in texts]


@row(goal=3, rounds=50)
def schedule_matmul(c):
    func = programs.matmul(c)
    return lambda: programs.tile_by_hand(c, func)


@row(goal=5, rounds=10)
def lower_six(c):
    funcs = programs.six(c)
    return lambda: [c.lower(func) for func in funcs]


@row(goal=3, rounds=20)
def build_small_add(c):
    func = programs.add(c, (1024,))
    return lambda: c.build(func)


@row(goal=3, rounds=5)
def build_six_as_written(c):
    funcs = programs.six(c)
    return lambda: [c.build_as_written(func) for func in funcs]


@row(goal=3, rounds=5)
def build_five_by_default(c):
    funcs = programs.five(c)
    return lambda: [c.build(func) for func in funcs]


def checked_call(c, kernel, shape, reference):
    """The arguments of a call of `kernel` on two inputs, which has given the right result."""
    a, b = np.random.default_rng(0).random((2, *shape), np.float32)
    arguments = [c.tensor(array) for array in (a, b, np.zeros_like(a))]
    kernel(*arguments)
    expected = reference(a.astype(np.float64), b.astype(np.float64))
    np.testing.assert_allclose(np.from_dlpack(arguments[-1]), expected, rtol=1e-4)
    return arguments


@row(goal=1, rounds=7)
def run_hand_tiled_matmul_x10(c):
    kernel = c.build_as_written(programs.tile_by_hand(c, programs.matmul(c, 512)))
    arguments = checked_call(c, kernel, (512, 512), lambda a, b: np.einsum("ik,kj->ij", a, b))
    return lambda: [kernel(*arguments) for _ in range(10)]


@row(goal=1, rounds=15)
def call_x10000(c):
    kernel = c.build(programs.add(c, (8,)))
    a, b, out = checked_call(c, kernel, (8,), np.add)

    def call():
        for _ in range(10_000):
            kernel(a, b, out)

    return call


@row(goal=5, rounds=5)
def import_after_numpy(c):
    code = f"import os, sys, numpy; input('?'); {c.import_statement}; os.write(1, b'!')"
    child = subprocess.Popen(
        [sys.executable, "-c", f"{code}; os._exit(0)"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    assert child.stdout.read(1) == b"?"

    def start():
        assert child.communicate(b"\n")[0] == b"!"

    return start


def test_compiler(benchmark, row, peer):
    compiler = COMPILERS[peer]()
    benchmark.pedantic(
        lambda work: work(),
        setup=lambda: ([row.prepare(compiler)], {}),
        rounds=row.rounds,
        warmup_rounds=1,
    )
