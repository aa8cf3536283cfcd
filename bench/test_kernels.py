"""Checks and times the rows of bench/kernels."""

import time

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from bench import kernels, roofline
from bench.peers import PEERS

TITLE = "Kernels"
ROWS = kernels.ROWS

WARM_UP_SECONDS, TIMED_SECONDS, ROUND_SECONDS = 0.1, 0.25, 2e-4


def make_inputs(row):
    """Integers are small enough for int8, and to index 128 rows."""
    random = np.random.default_rng(0)
    arrays = [
        random.standard_normal(shape) if "float" in dtype else random.integers(0, 128, shape)
        for shape, dtype in zip(row.shapes, row.dtypes, strict=True)
    ]
    return [roofline.aligned(x.astype(dtype)) for x, dtype in zip(arrays, row.dtypes, strict=True)]


def reference(row, inputs):
    wide = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in inputs]
    with threadpool_limits(1, "blas"):  # or its threads would spin on, into the timing
        return np.asarray(row.peers["numpy"](np, *wide))


def time_briefly(benchmark, run):
    """pytest-benchmark's own calibration would take minutes on peers that need seconds a call."""
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < WARM_UP_SECONDS or not calls:
        run()
        calls += 1
    iterations = max(int(ROUND_SECONDS * calls / elapsed), 1)
    rounds = int(TIMED_SECONDS * calls / elapsed / iterations)
    benchmark.pedantic(run, iterations=iterations, rounds=max(rounds, 5 if calls > 1 else 1))


def test_kernel(benchmark, row, peer):
    inputs = make_inputs(row)
    expected = reference(row, inputs)
    is_float = expected.dtype.kind == "f"
    blank = (
        np.full_like(expected, np.nan, row.dtypes[0]) if is_float else np.full_like(expected, -1)
    )
    run, result = PEERS[peer].prepare(row.peers[peer], inputs, roofline.aligned(blank))
    if is_float:
        np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-5 * abs(expected).max())
    else:
        np.testing.assert_array_equal(result, expected)
    if benchmark.disabled:
        return

    time_briefly(benchmark, run)
    if peer == "tensorir":
        benchmark.extra_info["roofline"] = roofline.least_seconds(row.flops, inputs, blank)
        benchmark.extra_info["note"] = (
            f"Peak: {roofline.peak_flops() / 1e9:.0f} GFLOP/s. "
            f"BENCH_SEED={kernels.SEED} draws these shapes again."
        )
    if peer == "numpy":
        benchmark.extra_info["note"] = "NumPy's BLAS: " + ", ".join(
            f"{pool['internal_api']} {pool['version']} for {pool.get('architecture')}"
            for pool in threadpool_info()
            if pool["user_api"] == "blas"
        )
