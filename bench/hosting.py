"""What a kernel costs the process that hosts it, against fixed limits: python -m bench.hosting"""

import gc
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import tensorir
from bench import programs
from bench.compilers import COMPILERS
from tensorir import te, tir, topi
from tensorir._core.runtime.execute import thread_count
from tensorir.transform import PassContext

COMPILER = COMPILERS["tensorir"]()


def softmax_and_arguments() -> tuple[tensorir.Kernel, np.ndarray, np.ndarray]:
    x = np.random.default_rng(0).random((512, 1024), np.float32)
    kernel = tensorir.build(programs.softmax(COMPILER))
    return kernel, x, kernel(x)


def load_ms() -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "softmax.kernel"
        softmax_and_arguments()[0].save(path)
        return 1e3 * statistics.median(timeit.repeat(lambda: tensorir.load(path), number=1))


def print_mean_seconds() -> None:
    kernel, x, out = softmax_and_arguments()
    print(timeit.timeit(lambda: kernel(x, out), number=5000) / 5000)  # a median would hide stalls


def slowdown_beside_a_busy_process() -> float:
    def mean_seconds(threads: int) -> float:
        code = "from bench import hosting; hosting.print_mean_seconds()"
        variables = {**os.environ, "TENSORIR_NUM_THREADS": str(threads)}
        return float(subprocess.check_output([sys.executable, "-c", code], env=variables))

    alone = mean_seconds(1)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            return mean_seconds(thread_count()) / alone
        finally:
            busy.kill()


def idle_cpu_percent() -> float:
    softmax_and_arguments()
    time.sleep(0.5)
    start = time.process_time()
    time.sleep(1)
    return 100 * (time.process_time() - start)


def growth_mb(action: Callable[[int], object], times: int) -> float:
    def resident_mb_after(steps: range) -> float:
        for step in steps:
            action(step)
        gc.collect()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    warm = resident_mb_after(range(times, times + times // 20))
    return resident_mb_after(range(times)) - warm


def growth_over_builds() -> float:
    return growth_mb(lambda step: tensorir.build(programs.add(COMPILER, (step + 1,))), 10_000)


def growth_over_calls() -> float:
    kernel, a = tensorir.build(programs.add(COMPILER, (8,))), np.ones(16, np.float32)
    return growth_mb(lambda _: kernel(a[:8], a[::2]), 1_000_000)


def jit_overhead_us() -> float:
    layer = tensorir.jit(lambda x, w, b: tensorir.topi.nn.relu(x @ w + b))
    x = np.ones((4, 4), np.float32)
    timers = [
        timeit.Timer(partial(f, x, x, x)) for f in (layer, tensorir.build(layer.trace(x, x, x)))
    ]
    rounds = [[timer.timeit(1000) * 1e3 for timer in timers] for _ in range(200)]
    return statistics.median(through_jit - direct for through_jit, direct in rounds)


def checks_cost_percent() -> float:
    """On the kernel benchmark's embedding. Its other rows are proved in bounds, and have none."""

    def unchecked(call):
        return call.args[0] if call.op.name == "tir.checked" else None

    @tir.transform.prim_func_pass(opt_level=0)
    def drop_checks(func, module, context):
        return tir.stmt_functor.ir_transform(func, None, unchecked, ["tir.Call"])

    table, picks = te.placeholder((131, 301)), te.placeholder((4099,), "int32")
    func = te.create_prim_func([table, picks, topi.take(table, picks, 0)])
    kernels = [tensorir.build(func)]
    with PassContext(config={"tir.add_lower_pass": [("InsertChecks", drop_checks)]}):
        kernels.append(tensorir.build(func))
    assert len(kernels[1].get_source("ll")) < len(kernels[0].get_source("ll"))
    arrays = np.ones((131, 301), np.float32), np.arange(4099, dtype=np.int32) * 37 % 131
    out = kernels[0](*arrays)
    timers = [timeit.Timer(partial(kernel, *arrays, out)) for kernel in kernels]
    rounds = [[timer.timeit(20) for timer in timers] for _ in range(200)]
    return 100 * statistics.median(checked / bare - 1 for checked, bare in rounds)


# What is measured, and the most that it may be.
ROWS = [
    ("load a saved kernel, ms", load_ms, 5),
    ("what jit adds to a call, us", jit_overhead_us, 1),
    ("what run-time checks add to a gather, %", checks_cost_percent, 3),
    ("all threads beside a busy process / one thread alone", slowdown_beside_a_busy_process, 2),
    ("an idle pool's use of a CPU, %", idle_cpu_percent, 0.1),
    ("memory growth over a million calls, MB", growth_over_calls, 1),
    ("memory growth over 10,000 builds, MB", growth_over_builds, 10),
]

if __name__ == "__main__":
    for title, measure, limit in ROWS:
        value = measure()
        print(f"{title:<55}{value:8.2f}  {'meets' if value <= limit else 'MISSES'} {limit}")
