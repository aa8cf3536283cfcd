"""Elementwise chains, and operators that only move data."""

import math

from bench.kernels import loops
from bench.kernels.table import FUSED, kernel, matrix_and_rows, one


def gelu(tanh, x):
    return 0.5 * x * (1 + tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


kernel(
    "add",
    lambda n: [(n,)] * 2,
    [(4096,), (4099,), (1 << 22,), (4_000_037,)],
    te=lambda c, a, b: a + b,
    array=lambda xp, a, b, out=None: xp.add(a, b, out=out),
    xla=lambda jax, a, b: a + b,
    numba=loops.add,
)
kernel(
    "bias_gelu",
    matrix_and_rows(1),
    [(512, 3072), (509, 3067)],
    drawn=(700, 3000),
    goals=FUSED,
    te=lambda c, x, bias: c.topi.nn.gelu_tanh(x + bias),
    tvm=lambda c, x, bias: gelu(c.topi.tanh, x + bias),
    array=lambda xp, x, bias: gelu(xp.tanh, x + bias),
    torch=lambda torch, x, bias, out=None: torch.ops.aten.gelu_(
        torch.add(x, bias, out=out), approximate="tanh"
    ),
    numba=loops.bias_gelu,
)
kernel(
    "swiglu",
    lambda *size: [size] * 2,
    [(256, 4096), (251, 4093)],
    te=lambda c, gate, x: gate * c.topi.sigmoid(gate) * x,
    array=lambda xp, gate, x: gate / (1 + xp.exp(-gate)) * x,
    torch=lambda torch, gate, x: torch.nn.functional.silu(gate).mul_(x),
    numba=loops.swiglu,
)
kernel(
    "rotate",
    lambda n: [(n,)] * 3,
    [(1 << 18,), (250_007,)],
    te=lambda c, x, y, angle: x * c.topi.cos(angle) - y * c.topi.sin(angle),
    array=lambda xp, x, y, angle: x * xp.cos(angle) - y * xp.sin(angle),
    numba=loops.rotate,
)
kernel(
    "transpose",
    one,
    [(2048, 2048), (2039, 2053)],
    drawn=(2000, 2000),
    te=lambda c, x: c.topi.transpose(x),
    numpy=lambda np, x: np.ascontiguousarray(x.T),
    torch=lambda torch, x, out: out.copy_(x.T),
    inductor=lambda torch, x: x.T.contiguous(),
    xla=lambda jax, x: x.T,
    numba=loops.transpose,
)
kernel(
    "concatenate",
    lambda m, n: [(m, n), (m, n // 2), (m, n // 4)],
    [(1024, 512), (1021, 509)],
    te=lambda c, *parts: c.topi.concatenate(parts, 1),
    array=lambda xp, *parts: xp.concatenate(parts, 1),
)
kernel(
    "embedding",
    lambda words, depth, count: [(words, depth), (count,)],
    [(128, 768, 2048), (131, 301, 4099)],
    dtypes=["float32", "int32"],
    te=lambda c, table, indices: c.topi.take(table, indices, 0),
    array=lambda xp, table, indices: xp.take(table, indices, 0),
    torch=lambda torch, table, indices: torch.index_select(table, 0, indices),
)
