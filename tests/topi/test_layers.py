"""Activations, softmax, normalisation and attention."""

import math

import numpy as np
import pytest

from tensorir import topi
from tensorir.topi import nn
from tests.support.operators import FLOATS, SPECIAL_VALUES, check, sample


def in_float64(reference):
    def rounded(*arrays):
        results = reference(*[x if x.dtype == bool else x.astype("float64") for x in arrays])
        return [result.astype(arrays[0].dtype) for result in results]

    return rounded


@pytest.mark.parametrize("dtype", FLOATS)
def test_activations(dtype):
    def define(x):
        gelus = [nn.gelu(x), nn.gelu(x, "tanh")]
        return [nn.relu(x), nn.leaky_relu(x, 0.1), nn.softplus(x, 2), nn.silu(x), *gelus]

    def reference(x):
        return [
            np.maximum(x, 0),
            np.where(x > 0, x, x * 0.1),
            np.logaddexp(0, 2 * x) / 2,
            x / (1 + np.exp(-x)),
            x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
            x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
        ]

    x = np.array(SPECIAL_VALUES).astype(sample((), dtype).dtype)
    check(define, in_float64(reference), x, symbolic=False)


def test_prelu():
    check(
        nn.prelu, lambda x, a: np.where(x > 0, x, x * a[:, None]), sample((2, 3, 4)), sample((3,))
    )


def log_softmax(x, axis=-1):
    shifted = x - x.max(axis, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


@pytest.mark.parametrize(
    ("x", "axis"),
    [
        (sample((2, 3, 4), "float16"), 1),
        (sample((2, 3), "bfloat16"), -1),
        (sample((3, 1), "float64"), (0, 1)),
        (sample((2, 0)), 1),
        (np.float32([[1e4, 1e4 + 1], [-np.inf, 0], [-np.inf] * 2, [np.nan, 0], [np.inf, 0]]), 1),
    ],
)
def test_softmax(x, axis):
    reference = in_float64(lambda x: [np.exp(log_softmax(x, axis)), log_softmax(x, axis)])
    check(lambda x: [nn.softmax(x, axis), nn.log_softmax(x, axis)], reference, x)


def test_softmax_of_a_large_product_is_finite():
    x = np.float32([[3e37, 1e37, -2e37]])
    check(lambda x: nn.softmax(x * 0.1), lambda x: np.float32([[1, 0, 0]]), x)


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


@pytest.mark.parametrize(("dtype", "batch"), [("float32", 2), ("float16", 2), ("float64", 0)])
def test_norms(dtype, batch):
    def define(x, gamma, beta):
        return [
            nn.layer_norm(x, gamma, beta, [1]),
            nn.layer_norm(x, None, None, [-2, -1]),
            nn.rms_norm(x, gamma, [1]),
            nn.instance_norm(x, gamma, beta, 1, [2]),
            nn.group_norm(x, gamma, beta, 2, 1, [2]),
        ]

    def reference(x, gamma, beta):
        gamma, beta = gamma[:, None], beta[:, None]
        return [
            standardized(x, 1) * gamma + beta,
            standardized(x, (1, 2)),
            x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5) * gamma,
            standardized(x, 2) * gamma + beta,
            standardized(x.reshape(batch, 2, 15), 2).reshape(x.shape) * gamma + beta,
        ]

    parameters = sample((6,), dtype), sample((6,), dtype, seed=1)
    check(define, in_float64(reference), sample((batch, 6, 5), dtype), *parameters)


@pytest.mark.parametrize("training", [False, True])
def test_batch_norm(training):
    def reference(x, gamma, beta, mean, variance):
        centre, spread = (x.mean((0, 1)), x.var((0, 1))) if training else (mean, variance)
        result = (x - centre) / np.sqrt(spread + 1e-5) * gamma + beta
        return [result, mean * 0.9 + centre * 0.1, variance * 0.9 + spread * 0.1]

    parameters = [sample((4,), low=1, seed=seed) for seed in range(4)]
    arrays = sample((2, 3, 4)), *parameters
    check(lambda *x: nn.batch_norm(*x, -1, training=training), in_float64(reference), *arrays)


def attended(q, k, v, bias=0, scale=0.5):
    return np.exp(log_softmax(q @ k.swapaxes(-1, -2) * scale + bias)) @ v


def hidden_unless(seen):
    return np.where(seen, 0, -np.inf)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_scaled_dot_product_attention(dtype):
    def define(q, k, v, seen):
        attend = nn.scaled_dot_product_attention
        return [attend(q, k, v, seen, scale=0.1), attend(q, k, v, is_causal=True)]

    def reference(q, k, v, seen):
        causal = hidden_unless(np.tri(3, 5))
        return [attended(q, k, v, hidden_unless(seen), 0.1), attended(q, k, v, causal)]

    arrays = [sample(shape, dtype, -2, 2) for shape in [(2, 3, 4), (2, 5, 4), (2, 5, 6)]]
    check(define, in_float64(reference), *arrays, np.array([False, True, True, False, True]))


def test_attention_with_shared_heads():
    def reference(q, k, v, bias):
        q, k, v = (x.swapaxes(1, 2) for x in (q, k.repeat(3, 2), v.repeat(3, 2)))
        return [attended(q, k, v, bias + hidden_unless(np.tri(3, 5, 2))).swapaxes(1, 2)]

    arrays = [sample(s, high=1) for s in [(1, 3, 6, 4), (1, 5, 2, 4), (1, 5, 2, 1), (6, 1, 5)]]
    check(
        lambda *x: topi.nn.attention(*x, causal_mask="BottomRight"),
        in_float64(reference),
        *arrays,
        symbolic=[3, 5],
    )
