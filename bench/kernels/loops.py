"""Kernels as loops for Numba, which compiles them with `parallel` and `fastmath`."""

import math

import numpy as np

prange = range  # Numba's process puts its own here, so that no other has to import it
f32 = np.float32


def matmul(a, b, out):
    np.dot(a, b, out)  # which is SciPy's BLAS


def min_plus(a, b, out):
    for i in prange(a.shape[0]):
        out[i] = np.finfo(f32).max
        for k in range(a.shape[1]):
            left = a[i, k]
            for j in range(b.shape[1]):
                out[i, j] = min(out[i, j], left + b[k, j])


def l1_distance(a, b, out):
    for i in prange(a.shape[0]):
        out[i] = 0
        for k in range(a.shape[1]):
            left = a[i, k]
            for j in range(b.shape[1]):
                out[i, j] += abs(left - b[k, j])


def softmax(x, out):
    for i in prange(x.shape[0]):
        top, total = x[i, 0], f32(0)
        for j in range(x.shape[1]):
            top = max(top, x[i, j])
        for j in range(x.shape[1]):
            out[i, j] = math.exp(x[i, j] - top)
            total += out[i, j]
        for j in range(x.shape[1]):
            out[i, j] /= total


def layer_norm(x, gamma, beta, out):
    n = x.shape[1]
    for i in prange(x.shape[0]):
        total, squares = f32(0), f32(0)
        for j in range(n):
            total += x[i, j]
        mean = total / f32(n)
        for j in range(n):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        scale = f32(1 / math.sqrt(squares / n + 1e-5))
        for j in range(n):
            out[i, j] = (x[i, j] - mean) * scale * gamma[j] + beta[j]


def rms_norm(x, gamma, out):
    n = x.shape[1]
    for i in prange(x.shape[0]):
        squares = f32(0)
        for j in range(n):
            squares += x[i, j] * x[i, j]
        scale = f32(1 / math.sqrt(squares / n + 1e-5))
        for j in range(n):
            out[i, j] = x[i, j] * scale * gamma[j]


def row_sum(x, out):
    for i in prange(x.shape[0]):
        total = f32(0)
        for j in range(x.shape[1]):
            total += x[i, j]
        out[i] = total


def column_sum(x, out):
    out[:] = 0
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            out[j] += x[i, j]


def variance(x, out):
    n = x.shape[1]
    for i in prange(x.shape[0]):
        total, squares = f32(0), f32(0)
        for j in range(n):
            total += x[i, j]
        mean = total / f32(n)
        for j in range(n):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        out[i] = squares / n


def cumsum(x, out):
    for i in prange(x.shape[0]):
        total = f32(0)
        for j in range(x.shape[1]):
            total += x[i, j]
            out[i, j] = total


def add(a, b, out):
    for i in prange(len(a)):
        out[i] = a[i] + b[i]


def bias_gelu(x, bias, out):
    for i in prange(x.shape[0]):
        for j in range(x.shape[1]):
            y = x[i, j] + bias[j]
            inner = f32(math.sqrt(2 / math.pi)) * (y + f32(0.044715) * y * y * y)
            out[i, j] = y / (f32(1) + math.exp(f32(-2) * inner))


def swiglu(gate, x, out):
    for i in prange(x.shape[0]):
        for j in range(x.shape[1]):
            out[i, j] = gate[i, j] / (f32(1) + math.exp(-gate[i, j])) * x[i, j]


def rotate(x, y, angle, out):
    for i in prange(len(x)):
        out[i] = x[i] * math.cos(angle[i]) - y[i] * math.sin(angle[i])


def transpose(x, out):
    rows, columns = out.shape
    for band in prange((rows + 15) // 16):
        for start in range(0, columns, 16):
            for i in range(band * 16, min(band * 16 + 16, rows)):
                for j in range(start, min(start + 16, columns)):
                    out[i, j] = x[j, i]


def blur(x, out):
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            total = f32(0)
            for dy in range(3):
                total += x[i + dy, j] + x[i + dy, j + 1] + x[i + dy, j + 2]
            out[i, j] = total * f32(1 / 9)
