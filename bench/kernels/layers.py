"""Softmax, normalisation and attention."""

import math

from bench.kernels import loops
from bench.kernels.table import FUSED, kernel, matrix_and_rows, one

EPSILON = 1e-5


def numpy_softmax(np, x):
    e = x - x.max(-1, keepdims=True)
    np.exp(e, out=e)
    e /= e.sum(-1, keepdims=True)
    return e


def array_log_softmax(xp, x):
    shifted = x - x.max(-1, keepdims=True)
    shifted -= xp.log(xp.exp(shifted).sum(-1, keepdims=True))
    return shifted


def array_layer_norm(xp, x, gamma, beta):
    centred = x - x.mean(-1, keepdims=True)
    centred /= xp.sqrt((centred * centred).mean(-1, keepdims=True) + EPSILON)
    centred *= gamma
    centred += beta
    return centred


def array_rms_norm(xp, x, gamma):
    scaled = x * gamma
    scaled /= xp.sqrt(xp.vecdot(x, x)[:, None] / x.shape[1] + EPSILON)
    return scaled


def te_attention(c, q, k, v):
    scores = c.topi.nn.batch_matmul(q, k) * (1 / math.sqrt(int(q.shape[-1])))
    return c.topi.nn.batch_matmul(c.topi.nn.softmax(scores), v, transpose_b=False)


def torch_attention(torch, q, k, v):
    return torch.nn.functional.scaled_dot_product_attention(q[None], k[None], v[None])[0]


SOFTMAX = {
    "te": lambda c, x: c.topi.nn.softmax(x),
    "numpy": numpy_softmax,
    "torch": lambda torch, x, out=None: torch.softmax(x, -1, out=out),
    "inductor": lambda torch, x: torch.softmax(x, -1),
    "xla": lambda jax, x: jax.nn.softmax(x),
    "numba": loops.softmax,
    "goals": FUSED,
}

kernel("softmax", one, [(512, 1024), (509, 1021)], drawn=(1000, 1000), **SOFTMAX)
kernel("softmax_short", one, [(16384, 16), (20011, 10)], **SOFTMAX)
kernel(
    "log_softmax",
    one,
    [(32, 32768), (31, 30011)],
    te=lambda c, x: c.topi.nn.log_softmax(x),
    array=array_log_softmax,
    torch=lambda torch, x: torch.log_softmax(x, -1),
)
kernel(
    "layer_norm",
    matrix_and_rows(2),
    [(512, 768), (509, 773)],
    drawn=(1000, 1000),
    te=lambda c, x, gamma, beta: c.topi.nn.layer_norm(x, gamma, beta, [1]),
    array=array_layer_norm,
    torch=lambda torch, x, gamma, beta: torch.layer_norm(x, gamma.shape, gamma, beta),
    numba=loops.layer_norm,
)
kernel(
    "rms_norm",
    matrix_and_rows(1),
    [(128, 4096), (127, 4093)],
    te=lambda c, x, gamma: c.topi.nn.rms_norm(x, gamma, [1]),
    array=array_rms_norm,
    torch=lambda torch, x, gamma: torch.rms_norm(x, gamma.shape, gamma, EPSILON),
    numba=loops.rms_norm,
)
kernel(
    "attention",
    lambda *size: [size] * 3,
    [(12, 256, 64), (11, 251, 61)],
    flops=lambda heads, length, depth: 4 * heads * length * length * depth,
    te=te_attention,
    numpy=lambda np, q, k, v: numpy_softmax(np, q @ k.mT * (1 / math.sqrt(q.shape[-1]))) @ v,
    torch=torch_attention,
    xla=lambda jax, q, k, v: jax.nn.softmax(q @ k.mT * (1 / math.sqrt(q.shape[-1]))) @ v,
)
