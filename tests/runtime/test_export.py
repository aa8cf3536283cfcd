"""Exported libraries, used from C."""

import ctypes
import subprocess

import numpy as np
import pytest

import tensorir
from tensorir import IRModule, TensorIRError, te, tir
from tensorir._core.runtime.signature import NOTATION
from tensorir.script import from_source
from tensorir.target import Target

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]

MODULE = """
@I.ir_module
class Module:
    @T.prim_func
    def gather(a: T.handle, p: T.handle, scale: T.float32, b: T.handle):
        n, m = T.int32(), T.int32()
        A = T.match_buffer(a, (n + 1,))
        P = T.match_buffer(p, (m, n), "int32")
        B = T.match_buffer(b, (m, n))
        for i in T.parallel(m):
            for j in range(n):
                B[i, j] = T.exp(A[P[i, j]]) * scale

    @T.prim_func
    def negate(x: T.int8) -> T.int8:
        T.ret(-x)
"""

PROGRAM = r"""
#include <math.h>
#include <stdio.h>
#include "k.h"

enum { M = 500, N = 3 };
static int32_t places[M][N];
static float out[M][N];

int main(void) {
  float table[N + 1] = {0, 1, 2, 3};
  int8_t negated;
  for (int i = 0; i < M * N; i++) places[i / N][i % N] = i % 4;
  puts(k_error(k_gather(table, places[0], 0.5f, out[0], M, N)));
  for (int i = 0; i < M * N; i++)
    if (fabs(out[i / N][i % N] - exp(i % 4) / 2) > 1e-5) return 1;
  if (k_negate(5, &negated) || negated != -5) return 2;
  puts(k_error(k_gather(NULL, places[0], 1, out[0], M, N)));
  puts(k_error(k_gather(table, places[0], 1, out[0], -1, N)));
  puts(k_error(k_gather(out[1], places[0], 1, out[0], M, N)));
  places[M - 1][1] = 4;
  puts(k_error(k_gather(table, places[0], 1, out[0], M, N)));
  return 0;
}
"""


@pytest.fixture(scope="module")
def kernel():
    return tensorir.build(from_source(MODULE))


@pytest.mark.parametrize("files", [["./k.so"], ["k.o", "k.entry.c", "tensorir_runtime.c"]])
def test_a_c_program_calls_the_kernel(kernel, tmp_path, files):
    kernel.export_library(tmp_path / files[0])
    (tmp_path / "k.c").write_text(PROGRAM)
    subprocess.run(["cc", *STRICT, "k.c", *files, "-pthread", "-lm"], cwd=tmp_path, check=True)
    lines = subprocess.check_output("./a.out", cwd=tmp_path, text=True, env={}).splitlines()
    assert lines[:4] == [
        "success",
        "ValueError: gather: A is NULL",
        "ValueError: gather: m must be from 0 to 2147483647",
        "ValueError: gather: B overlaps A",
    ]
    assert lines[4].startswith("IndexError")


def test_any_name_stays_text(tmp_path):
    hostile = '*/ "\\\n#error ??/ 名 /*/'
    a = te.placeholder((te.var(hostile),), name=hostile)
    places = te.placeholder((1,), "int32", name="int")
    func = te.create_prim_func([a, places, te.compute((1,), lambda i: a[places[i]], name="int")])
    kernel = tensorir.build(IRModule({hostile: func, "error": func, "a b": func, "a.b": func}))
    kernel.export_library(tmp_path / "2 ké.so")
    subprocess.run(["cc", *STRICT, "-std=c11", "-fsyntax-only", tmp_path / "2 ké.h"], check=True)

    library = ctypes.CDLL(str(tmp_path / "2 ké.so"))
    library.kernel_2_k__error.restype = ctypes.c_char_p
    status = library.kernel_2_k__a_b(None, None, None, ctypes.c_int64(1))
    assert library.kernel_2_k__error(status).decode().endswith(f"{hostile} is NULL")


def test_c_computes_sizes_as_python_does(tmp_path):
    x, y = te.var("x", "int64"), te.var("y", "int64")
    formulas = [x + y, x - y, x * y, x // y, x % y, tir.truncdiv(x, y), tir.truncmod(x, y)]
    formulas += [tir.min(x, y), tir.max(x, y), x << y, x >> y, x & y, x | y, x ^ y]
    formulas += [tir.Select(x < y, x, y + 1), (x == y).astype("int64")]
    buffers = [tir.decl_buffer([formula + 50], "int8") for formula in formulas]
    funcs = [
        tir.PrimFunc([x, y, b], tir.BufferStore(b, tir.const(1, "int8"), [0])) for b in buffers
    ]
    kernel = tensorir.build(IRModule({f"f{i}": func for i, func in enumerate(funcs)}))
    kernels = [kernel[f"f{i}"] for i in range(len(funcs))]
    assert {step.operation for k in kernels for step in k.signature.steps} >= set(NOTATION)

    # The size that C takes a buffer to have shows in where a second buffer begins to overlap it.
    probe = tir.decl_buffer([1], "int8")
    funcs = [tir.PrimFunc([x, y, *f.param_buffers[2:], probe], f.body) for f in funcs]
    tensorir.build(IRModule({f"f{i}": f for i, f in enumerate(funcs)})).export_library(
        tmp_path / "sizes.so"
    )
    library, memory = ctypes.CDLL(str(tmp_path / "sizes.so")), np.zeros(1000, "i1")
    for number, in_python in enumerate(kernels):
        in_c = library[f"sizes_f{number}"]
        in_c.argtypes = [ctypes.c_int64] * 2 + [ctypes.c_void_p] * 2
        for pair in [(7, 2), (-7, 2), (7, -2), (3, 3), (5, 0)]:
            start = memory.ctypes.data
            try:
                size = len(in_python(*pair))
            except ValueError:
                assert in_c(*pair, start, start + 999) != 0
            else:
                assert in_c(*pair, start, start + size) == 0
                assert in_c(*pair, start, start + size - 1) != 0


def test_an_object_file_for_another_architecture(tmp_path):
    arch, machine = ("aarch64", 183) if Target.of("llvm").arch == "x86_64" else ("x86_64", 62)
    kernel = tensorir.build(from_source(MODULE), f"llvm -mtriple={arch}-linux-gnu")
    kernel.export_library(tmp_path / "k.o")
    elf = (tmp_path / "k.o").read_bytes()
    assert (elf[:4], elf[18]) == (b"\x7fELF", machine)
    with pytest.raises(TensorIRError, match=r"could not link: .* for the target"):
        kernel.export_library(tmp_path / "k.so")


def test_a_refused_export_changes_nothing(kernel, tmp_path):
    (tmp_path / "mine.h").write_text("my own header")
    for name, cc, message in [
        ("mine.so", None, r"would replace .*mine\.h"),
        ("k.dll", None, r"end the name in \.so"),
        ("k.so", str(tmp_path / "absent-cc"), "cannot run .*absent-cc"),
    ]:
        with pytest.raises(TensorIRError, match=message):
            kernel.export_library(tmp_path / name, cc)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "mine.h": "my own header"
    }
