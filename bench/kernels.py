"""Kernels, as each peer writes them best. To add one, add an entry at the end.

tensorir's definition is a function of te tensors, built with no schedule. NumPy's, run in float64,
is also the reference. PyTorch's gets the `torch` module first. One with an `out` parameter gets
its output allocated beforehand, as tensorir's does.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tensorir import te, topi

Shapes = list[tuple[int, ...]]


@dataclass(frozen=True)
class Row:
    name: str
    shapes: Shapes  # of the float32 inputs
    peers: dict[str, Callable]
    goals: dict[str, float]  # how many times as fast as a peer tensorir must be


ROWS: list[Row] = []


def kernel(name: str, sizes: dict[str, Shapes], goals: dict[str, float], **peers: Callable) -> None:
    ROWS.extend(Row(f"{name}-{size}", shapes, peers, goals) for size, shapes in sizes.items())


def products(*sizes: tuple[int, int, int]) -> dict[str, Shapes]:
    return {f"{m}x{k}x{n}": [(m, k), (k, n)] for m, k, n in sizes}


def matrices(*sizes: tuple[int, int], vectors: int = 0) -> dict[str, Shapes]:
    return {f"{m}x{n}": [(m, n)] + [(n,)] * vectors for m, n in sizes}


def numpy_softmax(x):
    e = x - x.max(-1, keepdims=True)
    np.exp(e, out=e)
    e /= e.sum(-1, keepdims=True)
    return e


def numpy_layer_norm(x, gamma, beta):
    centred = x - x.mean(-1, keepdims=True)
    centred /= np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)
    centred *= gamma
    centred += beta
    return centred


def numpy_gelu(x):
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def te_blur(x):
    height, width = x.shape
    across = te.compute((height, width - 2), lambda i, j: x[i, j] + x[i, j + 1] + x[i, j + 2])
    return te.compute(
        (height - 2, width - 2),
        lambda i, j: (across[i, j] + across[i + 1, j] + across[i + 2, j]) * (1 / 9),
    )


def sliced_blur(x):
    across = x[:, :-2] + x[:, 1:-1]
    across += x[:, 2:]
    total = across[:-2] + across[1:-1]
    total += across[2:]
    total *= 1 / 9
    return total


def numpy_conv_relu(x, weight):
    padded = np.pad(x[0], ((0, 0), (1, 1), (1, 1)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    columns = windows.transpose(0, 3, 4, 1, 2).reshape(weight[0].size, -1)
    product = weight.reshape(len(weight), -1) @ columns
    return np.maximum(product, 0, out=product).reshape(1, -1, *x.shape[2:])


def te_attention(q, k, v):
    scores = topi.nn.batch_matmul(q, k) * (1 / math.sqrt(int(q.shape[-1])))
    return topi.nn.batch_matmul(topi.nn.softmax(scores), v, transpose_b=False)


def torch_attention(torch, q, k, v):
    return torch.nn.functional.scaled_dot_product_attention(q[None], k[None], v[None])[0]


NEAR_BEST = {"numpy": 0.85, "torch": 0.85}
FUSED = {"numpy": 3, "torch": 1}

kernel(
    "matmul",
    products((1024, 1024, 1024), (1021, 1019, 1031), (128, 768, 3072), (64, 64, 64), (61, 67, 59)),
    {"numpy": 0.9, "torch": 0.9},
    tensorir=topi.matmul,
    numpy=lambda a, b, out=None: np.matmul(a, b, out=out),
    torch=lambda torch, a, b, out: torch.mm(a, b, out=out),
)
kernel(
    "softmax",
    matrices((512, 1024), (509, 1021)),
    FUSED,
    tensorir=topi.nn.softmax,
    numpy=numpy_softmax,
    torch=lambda torch, x, out: torch.softmax(x, -1, out=out),
)
kernel(
    "layer_norm",
    matrices((512, 768), (509, 773), vectors=2),
    NEAR_BEST,
    tensorir=lambda x, gamma, beta: topi.nn.layer_norm(x, gamma, beta, [1]),
    numpy=numpy_layer_norm,
    torch=lambda torch, x, gamma, beta: torch.layer_norm(x, gamma.shape, gamma, beta),
)
kernel(
    "bias_gelu",
    matrices((512, 3072), (509, 3067), vectors=1),
    FUSED,
    tensorir=lambda x, bias: topi.nn.gelu_tanh(x + bias),
    numpy=lambda x, bias: numpy_gelu(x + bias),
    torch=lambda torch, x, bias, out: torch.ops.aten.gelu_(
        torch.add(x, bias, out=out), approximate="tanh"
    ),
)
kernel(
    "blur",
    matrices((2048, 2048), (2039, 2053)),
    FUSED,
    tensorir=te_blur,
    numpy=sliced_blur,
    torch=lambda torch, x: sliced_blur(x),
)
kernel(
    "transpose",
    matrices((2048, 2048), (2039, 2053)),
    NEAR_BEST,
    tensorir=topi.transpose,
    numpy=lambda x: np.ascontiguousarray(x.T),
    torch=lambda torch, x, out: out.copy_(x.T),
)
kernel(
    "conv_relu",
    {
        "64x56x56": [(1, 64, 56, 56), (64, 64, 3, 3)],
        "61x53x59": [(1, 61, 53, 59), (67, 61, 3, 3)],
    },
    NEAR_BEST,
    tensorir=lambda x, weight: topi.nn.relu(topi.nn.conv2d(x, weight, padding=1)),
    numpy=numpy_conv_relu,
    torch=lambda torch, x, weight: torch.conv2d(x, weight, padding=1).relu_(),
)
kernel(
    "attention",
    {"12x256x64": [(12, 256, 64)] * 3, "11x251x61": [(11, 251, 61)] * 3},
    NEAR_BEST,
    tensorir=te_attention,
    numpy=lambda q, k, v: numpy_softmax(q @ k.mT * (1 / math.sqrt(q.shape[-1]))) @ v,
    torch=torch_attention,
)
