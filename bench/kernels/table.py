"""The table of kernels, and how an entry is written."""

import functools
import os
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType

import numpy as np

Shape = tuple[int, ...]

# Peers run in processes of their own, and must draw the same shapes.
SEED = int(os.environ.setdefault("BENCH_SEED", str(random.randrange(10**6))))

NEAR_BEST = 0.85  # the goal against a peer, unless an entry has a higher one
FUSED = {"numpy": 3, "torch": 1}


@dataclass(frozen=True)
class Row:
    name: str
    shapes: list[Shape]  # of the inputs
    dtypes: Sequence[str]
    flops: int  # that no implementation can avoid, for the roofline
    peers: dict[str, Callable]
    goals: dict[str, float]  # how many times as fast as a peer tensorir must be


ROWS: list[Row] = []


def kernel(
    name: str,
    inputs: Callable[..., list[Shape]],
    sizes: list[Shape],
    *,
    te: Callable,
    array: Callable | None = None,
    drawn: Shape | None = None,
    dtypes: Sequence[str] | None = None,
    flops: Callable[..., int] = lambda *size: 0,
    goals: dict[str, float] | None = None,
    **own: Callable | None,
) -> None:
    """Adds a row for each size, and one whose extents are drawn from half of `drawn` up to it.

    `inputs` and `flops` take a size. The definitions take a library, then the inputs: `te` gets an
    entry of COMPILERS, and serves tensorir and TVM; `array` gets numpy, torch or jax.numpy. A peer
    with a better way has its `own`, or None to stay out. Inductor compiles PyTorch's. One with an
    `out` parameter gets its output allocated beforehand. NumPy's, in float64, is the reference.
    """
    ways = {"tensorir": te, "tvm": te, "numpy": array, "torch": array}
    ways["xla"] = array and functools.partial(_with_jax_numpy, array)
    ways |= own
    ways.setdefault("inductor", ways["torch"])
    peers = {peer: way for peer, way in ways.items() if way}
    goals = dict.fromkeys(peers, NEAR_BEST) | (goals or {})

    labelled = [(name, size) for size in sizes]
    if drawn:
        draw = random.Random(f"{SEED} {name}").randint
        labelled.append((f"{name}-drawn", tuple(draw(-(-most // 2), most) for most in drawn)))
    for label, size in labelled:
        shapes = inputs(*size)
        title = f"{label}-{'x'.join(map(str, size))}"
        types = dtypes or ["float32"] * len(shapes)
        ROWS.append(Row(title, shapes, types, flops(*size), peers, goals))


def _with_jax_numpy(array: Callable, jax: ModuleType, *inputs: np.ndarray) -> np.ndarray:
    return array(jax.numpy, *inputs)


def one(*size: int) -> list[Shape]:
    return [size]


def matrix_and_rows(count: int) -> Callable[[int, int], list[Shape]]:
    return lambda m, n: [(m, n)] + [(n,)] * count


def extents(tensor) -> list[int]:
    return [int(extent) for extent in tensor.shape]
