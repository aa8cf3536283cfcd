"""Reductions along rows, along columns and over everything, and a scan."""

from bench.kernels import loops
from bench.kernels.table import kernel, one

SIZES = [(1024, 1024), (1021, 1031)]


def te_variance(c, x):
    share = 1 / int(x.shape[1])
    centred = x - c.topi.sum(x, 1, keepdims=True) * share
    return c.topi.sum(centred * centred, 1) * share


kernel(
    "row_sum",
    one,
    SIZES,
    drawn=(2000, 2000),
    te=lambda c, x: c.topi.sum(x, 1),
    array=lambda xp, x: x.sum(1),
    numba=loops.row_sum,
)
kernel(
    "column_sum",
    one,
    SIZES,
    te=lambda c, x: c.topi.sum(x, 0),
    array=lambda xp, x: x.sum(0),
    numba=loops.column_sum,
)
kernel(
    "max",
    one,
    [(1 << 22,), (4_000_037,)],
    te=lambda c, x: c.topi.max(x),
    array=lambda xp, x: x.max(),
)
kernel(
    "variance",
    one,
    SIZES,
    te=te_variance,
    array=lambda xp, x: xp.var(x, 1, correction=0),
    numba=loops.variance,
)
kernel(
    "argmax",
    one,
    SIZES,
    te=lambda c, x: c.topi.argmax(x, 1).astype("int64"),
    array=lambda xp, x: x.argmax(1),
)
kernel(
    "cumsum",
    one,
    SIZES,
    te=lambda c, x: c.topi.cumsum(x, 1),
    array=lambda xp, x: x.cumsum(1),
    numba=loops.cumsum,
)
