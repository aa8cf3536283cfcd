"""Times the rows of kernels.py. To add a peer, add a function to PEERS and a keyword to rows."""

import functools
import inspect

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import tensorir
from bench import kernels
from tensorir import te

TITLE = "Kernels"
ROWS = kernels.ROWS


def with_output(function, inputs, output):
    takes_output = "out" in inspect.signature(function).parameters
    return functools.partial(function, *inputs, **({"out": output} if takes_output else {}))


def prepare_tensorir(function, inputs, output):
    tensors = [te.placeholder(array.shape) for array in inputs]
    kernel = tensorir.build(te.create_prim_func([*tensors, function(*tensors)]))
    kernel(*inputs, output)
    return functools.partial(kernel, *inputs, output), output


def prepare_numpy(function, inputs, output):
    run = with_output(function, inputs, output)
    return run, run()


def prepare_torch(function, inputs, output):
    import torch

    torch.set_grad_enabled(False)
    run = with_output(function, [torch, *map(torch.tensor, inputs)], torch.tensor(output))
    return run, run().numpy()


# Each gives the call to time, and its result.
PEERS = {"tensorir": prepare_tensorir, "numpy": prepare_numpy, "torch": prepare_torch}


def aligned(values):
    """float32 on a cache line, as PyTorch allocates. NumPy's own placement varies by run."""
    memory = np.empty(values.size + 16, np.float32)
    array = memory[-memory.ctypes.data % 64 // 4 :][: values.size].reshape(values.shape)
    array[...] = values
    return array


def test_kernel(benchmark, row, peer):
    random = np.random.default_rng(0)
    inputs = [aligned(random.standard_normal(shape)) for shape in row.shapes]
    with threadpool_limits(1, "blas"):  # or its threads would spin on, into the timing
        expected = row.peers["numpy"](*(array.astype(np.float64) for array in inputs))
    run, result = PEERS[peer](row.peers[peer], inputs, aligned(np.full(expected.shape, np.nan)))
    np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-5 * abs(expected).max())

    if peer == "numpy":
        benchmark.extra_info["note"] = "NumPy's BLAS: " + ", ".join(
            f"{pool['internal_api']} {pool['version']} for {pool.get('architecture')}"
            for pool in threadpool_info()
            if pool["user_api"] == "blas"
        )
    benchmark(run)
