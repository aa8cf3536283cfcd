"""Matrix products, and other contractions."""

import numpy as np

from bench.kernels import loops
from bench.kernels.table import extents, kernel


def operands(m, k, n):
    return [(m, k), (k, n)]


def multiply_adds(*size):
    return 2 * int(np.prod(size))


MATMUL = {
    "te": lambda c, a, b: c.topi.matmul(a, b),
    "array": lambda xp, a, b, out=None: xp.matmul(a, b, out=out),
    "xla": lambda jax, a, b: a @ b,
    "numba": loops.matmul,
    "flops": multiply_adds,
}

kernel(
    "matmul",
    operands,
    [(1024, 1024, 1024), (1021, 1019, 1031), (128, 768, 3072), (64, 64, 64), (61, 67, 59)],
    drawn=(700, 700, 700),
    goals={"numpy": 0.9, "torch": 0.9},
    **MATMUL,
)
kernel("matmul_skinny", operands, [(8, 1024, 2048), (4099, 509, 7)], **MATMUL)
kernel("matmul_f64", operands, [(512, 512, 512), (509, 503, 521)], dtypes=["float64"] * 2, **MATMUL)
kernel(
    "matmul_int8",
    operands,
    [(256, 768, 768), (251, 761, 773)],
    dtypes=["int8"] * 2,
    te=lambda c, a, b: c.topi.nn.matmul(a, b, out_dtype="int32"),
    # NumPy's own integer product is far slower than BLAS, which is exact at these sizes.
    numpy=lambda np, a, b: (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int32),
    torch=lambda torch, a, b: torch._int_mm(a, b),
    xla=lambda jax, a, b: jax.numpy.matmul(a, b, preferred_element_type="int32"),
)
kernel(
    "dense_relu",
    lambda m, k, n: [(m, k), (n, k), (n,)],
    [(128, 768, 768), (131, 761, 773)],
    drawn=(256, 1000, 1000),
    flops=multiply_adds,
    te=lambda c, x, w, bias: c.topi.nn.relu(c.topi.nn.dense(x, w, bias)),
    array=lambda xp, x, w, bias: xp.maximum(x @ w.T + bias, 0),
    torch=lambda torch, x, w, bias: torch.nn.functional.linear(x, w, bias).relu_(),
)
kernel(
    "batch_matmul",
    lambda batch, m, k, n: [(batch, m, k), (batch, k, n)],
    [(32, 128, 64, 128), (509, 13, 17, 19)],
    flops=multiply_adds,
    te=lambda c, a, b: c.topi.nn.batch_matmul(a, b, transpose_b=False),
    array=MATMUL["array"],
    xla=MATMUL["xla"],
)


def te_matvec(c, a, x):
    k = c.te.reduce_axis((0, x.shape[0]))
    return c.te.compute((a.shape[0],), lambda i: c.te.sum(a[i, k] * x[k], k))


kernel(
    "matvec",
    lambda m, n: [(m, n), (n,)],
    [(2048, 1024), (2039, 1021)],
    **{**MATMUL, "te": te_matvec},
)


def pairwise(c, a, b, reduce, combine):
    (m, depth), (_, n) = extents(a), extents(b)
    k = c.te.reduce_axis((0, depth))
    return c.te.compute((m, n), lambda i, j: reduce(combine(a[i, k], b[k, j]), k))


kernel(
    "min_plus",
    operands,
    [(256, 256, 256), (251, 241, 263)],
    flops=multiply_adds,
    te=lambda c, a, b: pairwise(c, a, b, c.te.min, lambda x, y: x + y),
    array=lambda xp, a, b: xp.amin(a[:, :, None] + b, 1),
    numba=loops.min_plus,
)
kernel(
    "l1_distance",
    operands,
    [(256, 128, 512), (251, 131, 509)],
    flops=multiply_adds,
    te=lambda c, a, b: pairwise(c, a, b, c.te.sum, lambda x, y: c.te.abs(x - y)),
    array=lambda xp, a, b: abs(a[:, :, None] - b).sum(1),
    torch=lambda torch, a, b: torch.cdist(a, b.T, p=1),
    inductor=lambda torch, a, b: abs(a[:, :, None] - b).sum(1),
    numba=loops.l1_distance,
)
