"""Runs one kernel on every block of a Dask array, in worker processes.

A kernel pickles with its machine code, so the workers compile nothing. Its shape is symbolic, so
it also takes the smaller block at the end.
"""

import dask.array as da
import numpy as np

import tensorir
from tensorir import te, topi


def main() -> None:
    x = te.placeholder((te.var("rows"), 100), name="x")
    softmax = tensorir.build(te.create_prim_func([x, topi.nn.softmax(x)]))

    scores = np.random.default_rng(0).standard_normal((10_000, 100), np.float32)
    blocks = da.from_array(scores, chunks=(3000, 100))
    probabilities = da.map_blocks(softmax, blocks, dtype=np.float32)
    result = probabilities.compute(scheduler="processes", num_workers=2)

    exponentials = np.exp(scores)
    np.testing.assert_allclose(result, exponentials / exponentials.sum(1, keepdims=True), rtol=1e-5)
    print(f"softmax of {probabilities.npartitions} blocks matches NumPy")


if __name__ == "__main__":
    main()
