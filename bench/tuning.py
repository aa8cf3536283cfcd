"""Tunes one matmul with tensorir and with TVM's MetaSchedule, each in a process of its own."""

import argparse
import functools
import multiprocessing
import os
import statistics
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec

import numpy as np

from bench.__main__ import environment
from bench.compilers import COMPILERS
from bench.peers import te_program
from bench.roofline import aligned
from tensorir._core.runtime.execute import thread_count

M, K, N = 128, 768, 3072


def default(c, func, options):
    return c.build(func)


def tuned(c, func, options):
    import tensorir

    return c.build(tensorir.tune(func, options.seconds))


def meta_schedule(c, func, options):
    import tvm
    from tvm.s_tir import meta_schedule

    cpu = tvm.target.codegen.llvm_get_system_cpu()
    target = tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": thread_count()})
    patient = {  # or a slow start of its worker processes would cost it trials
        "builder": meta_schedule.builder.LocalBuilder(timeout_sec=300),
        "runner": meta_schedule.runner.LocalRunner(timeout_sec=300),
    }
    with tempfile.TemporaryDirectory() as folder:
        database = meta_schedule.tune_tir(func, target, folder, options.trials, **patient)
        schedule = meta_schedule.tir_integration.compile_tir(database, func, target)
    if schedule is None:
        raise RuntimeError("none of MetaSchedule's trials succeeded")
    return c.build(schedule.mod)


def measure(compiler, make_kernel, options):
    """Seconds to make the kernel, and for a call."""
    c, random = COMPILERS[compiler](), np.random.default_rng(0)
    a, b, out = (aligned(random.random(shape, np.float32)) for shape in [(M, K), (K, N), (M, N)])
    func = te_program(c, lambda c, a, b: c.topi.matmul(a, b), [a, b])
    start = time.perf_counter()
    kernel = make_kernel(c, func, options)
    making = time.perf_counter() - start

    tensors = [a, b, out] if compiler == "tensorir" else [c.tensor(x) for x in (a, b, out)]
    seconds = timeit.repeat(functools.partial(kernel, *tensors), number=1, repeat=options.calls)
    np.testing.assert_allclose(np.from_dlpack(tensors[2]), a.astype(float) @ b, rtol=1e-4)
    return making, statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.tuning", description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="for tensorir")
    parser.add_argument("--trials", type=int, default=128, help="for MetaSchedule")
    parser.add_argument("--calls", type=int, default=500, help="to time each kernel")
    options = parser.parse_args()

    entries = {"default": ("tensorir", default), "tuned": ("tensorir", tuned)}
    if find_spec("tvm") and find_spec("xgboost"):
        entries["MetaSchedule"] = ("tvm", meta_schedule)
    else:
        print("Skipping MetaSchedule: it needs TVM and XGBoost.")
    variables = environment()
    os.environ.clear()
    os.environ.update(variables)
    results = {}
    for name, entry in entries.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            results[name] = process.submit(measure, *entry, options).result()

    print(f"\nmatmul {M}x{K}x{N} on {thread_count()} threads. The goal: tuned is the fastest.")
    for name, (making, call) in results.items():
        ratio = call / results["tuned"][1]
        print(f"{name:14}{making:7.1f} s to make {call * 1e3:8.3f} ms a call {ratio:6.2f}x tuned's")


if __name__ == "__main__":
    main()
