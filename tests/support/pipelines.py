"""Random te pipelines, each with NumPy's result. All values are small integers, so any order of
summing gives the same bits."""

import random
from dataclasses import dataclass, field

import numpy as np

from tensorir import te, tir, topi

EXTENTS = (1, 2, 3, 4, 5, 7, 8, 13, 16, 17, 24, 31, 32, 33, 48, 64, 65, 70, 100, 129)
EXACT_UP_TO = 1 << 22


@dataclass
class Value:
    tensor: te.Tensor
    array: np.ndarray


@dataclass
class Pipeline:
    rng: random.Random
    dtype: str
    most_elements: int
    is_symbolic: bool
    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)

    @property
    def func(self):
        return te.create_prim_func([value.tensor for value in self.inputs + self.outputs])

    def extent(self, beside=1):
        size = self.rng.choice([n for n in EXTENTS if n * beside <= self.most_elements] or [1])
        symbolic = self.is_symbolic and self.rng.random() < 0.6
        return (te.var(f"n{self.rng.randrange(1000)}") if symbolic else size), size

    def input(self, *extents, dtype=None, low=-2, high=3):
        sizes = [size for _, size in extents]
        values = np.random.default_rng(self.rng.getrandbits(32)).integers(low, high, sizes)
        tensor = te.placeholder(
            [e for e, _ in extents], dtype or self.dtype, f"x{len(self.inputs)}"
        )
        self.inputs.append(Value(tensor, np.asarray(values).astype(tensor.dtype)))
        return self.inputs[-1]


def _axes(x):
    return list(zip(x.tensor.shape, x.array.shape, strict=True))


def _shifted(indices, axis, by):
    return tuple(index + by if number == axis else index for number, index in enumerate(indices))


def _elementwise(p, x):
    return Value(topi.maximum(x.tensor * 2, 1) + x.tensor, np.maximum(x.array * 2, 1) + x.array)


def _broadcast(p, x):
    other = p.input(*[axis if p.rng.random() < 0.5 else (1, 1) for axis in _axes(x)])
    return Value(x.tensor * other.tensor, x.array * other.array)


def _reduce(p, x):
    axes = tuple(p.rng.sample(range(x.array.ndim), p.rng.randint(1, x.array.ndim)))
    name, keep = p.rng.choice(["sum", "max", "min"]), p.rng.random() < 0.5
    array = getattr(np, name)(x.array, axes, keepdims=keep)
    return Value(getattr(topi, name)(x.tensor, axes, keep), np.asarray(array).astype(p.dtype))


def _normalise(p, x):
    axis = p.rng.randrange(x.array.ndim)
    shifted = Value(
        topi.max(x.tensor, axis, True) - x.tensor, x.array.max(axis, keepdims=True) - x.array
    )
    return Value(
        shifted.tensor + topi.sum(shifted.tensor, axis, True),
        shifted.array + shifted.array.sum(axis, keepdims=True, dtype=p.dtype),
    )


def _transpose(p, x):
    order = p.rng.sample(range(x.array.ndim), x.array.ndim)
    return Value(topi.transpose(x.tensor, order), x.array.transpose(order))


def _flatten(p, x):
    if x.array.ndim < 2:
        return x
    *outer, rows, columns = x.tensor.shape
    array = x.array.reshape(*x.array.shape[:-2], -1)
    return Value(topi.reshape(x.tensor, [*outer, rows * columns]), array)


def _pad(p, x):
    before, after = ([p.rng.randrange(3) for _ in x.array.shape] for _ in range(2))
    array = np.pad(x.array, list(zip(before, after, strict=True)))
    return Value(topi.nn.pad(x.tensor, before, after), array)


def _stencil(p, x):
    axis, taps = p.rng.randrange(x.array.ndim), p.rng.choice([2, 3, 5])
    stride = p.rng.choice([1, 1, 2])
    if x.array.shape[axis] < taps:
        return x
    shape = list(x.tensor.shape)
    shape[axis] = (shape[axis] - taps) // stride + 1
    tap = te.reduce_axis((0, taps), "tap")

    def at(indices, offset):
        return x.tensor[_shifted(indices, axis, indices[axis] * (stride - 1) + offset)]

    if p.rng.random() < 0.5:
        tensor = te.compute(shape, lambda *i: te.sum(at(i, tap), axis=tap))
    else:
        tensor = te.compute(shape, lambda *i: sum(at(i, offset) for offset in range(taps)))
    windows = np.lib.stride_tricks.sliding_window_view(x.array, taps, axis).sum(-1, dtype=p.dtype)
    return Value(tensor, windows.take(range(0, windows.shape[axis], stride), axis))


def _clamped(p, x):
    axis = p.rng.randrange(x.array.ndim)
    last = x.tensor.shape[axis] - 1

    def at(indices, offset):
        position = tir.min(tir.max(indices[axis] + offset, 0), last)
        return x.tensor[(*indices[:axis], position, *indices[axis + 1 :])]

    places = np.arange(x.array.shape[axis])
    array = x.array.take(places + 1, axis, mode="clip") + x.array.take(
        places - 1, axis, mode="clip"
    )
    return Value(te.compute(x.tensor.shape, lambda *i: at(i, 1) + at(i, -1)), array)


def _contract(p, x):
    if x.array.ndim < 2:
        return x
    depth = _axes(x)[-1]
    columns = p.extent(max(x.array.size // depth[1], depth[1]))
    if p.rng.random() < 0.5:
        other = p.input(depth, columns)
    else:
        other = p.input(columns, depth)
        other = Value(other.tensor.T, other.array.T)
    if p.rng.random() < 0.3:
        other = _elementwise(p, other)
    return Value(x.tensor @ other.tensor, x.array @ other.array)


def _concatenate(p, x):
    axis = p.rng.randrange(x.array.ndim)
    other = _elementwise(p, x)
    array = np.concatenate([x.array, other.array], axis)
    return Value(topi.concatenate([x.tensor, other.tensor], axis), array)


def _gather(p, x):
    axis = p.rng.randrange(x.array.ndim)
    count = p.extent(x.array.size // x.array.shape[axis])
    picks = p.input(count, dtype="int32", low=0, high=x.array.shape[axis])
    return Value(topi.take(x.tensor, picks.tensor, axis), x.array.take(picks.array, axis))


_STAGES = (
    *[_elementwise, _stencil, _contract] * 2,
    *(_broadcast, _reduce, _normalise, _transpose, _flatten, _pad, _clamped, _concatenate, _gather),
)


def generate(seed, most_elements=20_000):
    rng = random.Random(seed)
    dtype = rng.choice(["float32", "float32", "float32", "float64", "int32", "int64", "uint8"])
    p = Pipeline(rng, dtype, most_elements, rng.random() < 0.25)
    extents, elements = [], 1
    for _ in range(rng.choice([1, 2, 2, 2, 3, 3, 4])):
        extents.append(p.extent(elements))
        elements *= extents[-1][1]
    rng.shuffle(extents)
    values = [p.input(*extents, low=0 if dtype == "uint8" else -2)]
    values.append(_elementwise(p, values[0]) if rng.random() < 0.3 else values[0])
    for _ in range(rng.randint(1, 5)):
        x = values[-1]
        if x.array.ndim == 0 or x.array.size > 4 * most_elements:
            break
        if x.array.dtype.kind == "f" and np.abs(x.array).max() * 8 * x.array.size > EXACT_UP_TO:
            if np.abs(x.array).max() * 8 * max(x.array.shape) > EXACT_UP_TO:
                break
            values.append(rng.choice([s for s in _STAGES if s is not _reduce])(p, x))
        else:
            values.append(rng.choice(_STAGES)(p, x))
    made = [value for value in values if not any(value.tensor is x.tensor for x in p.inputs)]
    made = list({id(value.tensor): value for value in made}.values()) or [
        _elementwise(p, values[0])
    ]
    p.outputs = [value for value in made[:-1] if rng.random() < 0.1] + made[-1:]
    return p
