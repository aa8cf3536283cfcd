"""Small random pipelines for the schedule fuzzer, with arguments on which every order is exact.

Values are integers, also where their type is float, and so few that sums and ties are exact.
"""

from __future__ import annotations

from collections.abc import Callable
from random import Random
from typing import Any

import numpy as np

from tensorir import te, tir
from tensorir.interpreter import evaluate
from tensorir.script import from_source
from tests.support.programs import Program, generate

_SIZES = (1, 2, 3, 4, 4, 5, 6, 6, 8)

argmax = te.comm_reducer(
    lambda x, y: [tir.Select(x[1] >= y[1], a, b) for a, b in zip(x, y, strict=True)],
    lambda index, value: (tir.const(-1, index), tir.min_value(value)),
)
moments = te.comm_reducer(lambda x, y: (x[0] + y[0], x[1] + y[1]), lambda *_: (0, 0))
horner = te.comm_reducer(lambda x, y: y - x, lambda _: 0)  # its order matters


def schedulable(seed: int) -> Program:
    rng = Random(seed)
    kind = rng.random()
    if kind < 0.08:
        return generate(seed, size=2)
    return (_script if kind < 0.35 else _Pipeline(rng).program)(rng, f"schedulable({seed})")


def _array(rng: Random, shape: list[int], dtype: Any) -> np.ndarray:
    return np.array(rng.choices(range(-2, 4), k=int(np.prod(shape))), str(dtype)).reshape(shape)


class _Pipeline:
    """Two-dimensional stages, each made from those before it."""

    def __init__(self, rng: Random) -> None:
        self.rng, self.dtype = rng, rng.choice(("int32", "int32", "int64", "float64"))
        self.index_type = rng.choice(("int32", "int32", "int64"))
        self.sizes: dict[Any, int] = {}
        self.inputs: list[te.Tensor] = []

    def extent(self) -> Any:
        if self.rng.random() < 0.8:
            return tir.const(self.rng.choice(_SIZES), self.index_type)
        var = te.var(f"n{len(self.sizes)}", self.index_type)
        self.sizes[var] = self.rng.choice((0, *_SIZES))
        return var

    def input(self, *shape: Any) -> te.Tensor:
        self.inputs.append(te.placeholder(shape, self.dtype, name=f"X{len(self.inputs)}"))
        return self.inputs[-1]

    def program(self, rng: Random, recipe: str) -> Program:
        stages = [self.input(self.extent(), self.extent())]
        for number in range(rng.choice((1, 2, 2, 3, 3, 4))):
            stages.append(self.stage(stages[-1], stages, f"S{number}"))
        outputs = [stage for stage in stages[1:-1] if rng.random() < 0.15] + stages[-1:]
        func = te.create_prim_func(self.inputs + outputs)
        arguments = [
            _array(rng, [self.value(extent) for extent in tensor.shape], tensor.dtype)
            for tensor in self.inputs + outputs
        ]
        return Program(func, arguments, set(), recipe)

    def value(self, extent: Any) -> int:
        return int(evaluate(extent, self.sizes))

    def stage(self, x: te.Tensor, earlier: list[te.Tensor], name: str) -> te.Tensor:
        rng, (m, n) = self.rng, x.shape
        other = rng.choice([t for t in earlier if t.shape[0] is m and t.shape[1] is n])
        k, window = te.reduce_axis((0, n), "k"), te.reduce_axis((0, 2), "w")
        zero = tir.const(0, self.dtype)

        def make(body: Callable[..., Any], *shape: Any, suffix: str = "") -> Any:
            return te.compute(shape or (m, n), body, name=name + suffix)

        def with_rows(row: Callable[..., Any]) -> te.Tensor:
            rows = make(row, m, suffix="_row")
            first, last = (rows[0], rows[-1]) if isinstance(rows, list | tuple) else (rows, rows)
            return make(lambda i, j: x[i, j] + first[i].astype(self.dtype) + last[i])

        def padded() -> te.Tensor:
            inside = lambda i, j: tir.all(i >= 1, i < m + 1, j >= 1, j < n + 1)  # noqa: E731
            body = lambda i, j: tir.if_then_else(inside(i, j), x[i - 1, j - 1], zero)  # noqa: E731
            return make(body, m + 2, n + 2, suffix="_pad")

        def stencil() -> te.Tensor:
            p = padded()
            return make(lambda i, j: p[i, j + 1] + p[i + 2, j] - p[i + 1, j + 2])

        def convolution() -> te.Tensor:
            p, across = padded(), te.reduce_axis((0, 3), "v")
            return make(lambda i, j: te.sum(p[i + window, j + across], axis=[window, across]))

        def matmul() -> te.Tensor:
            if not isinstance(n, tir.IntImm | tir.Var):
                return stencil()
            w = self.input(n, self.extent())
            return make(lambda i, j: te.sum(x[i, k] * w[k, j], axis=k), m, w.shape[1])

        def reshape() -> te.Tensor:
            flat = make(lambda f: x[f // n, f % n], m * n, suffix="_flat")
            return make(lambda j, i: flat[j * m + i], n, m)

        choices: list[Callable[[], te.Tensor]] = [
            lambda: make(lambda i, j: x[i, j] * 2 + other[i, j]),
            lambda: make(lambda i, j: x[i, j] + 1),
            lambda: make(lambda i, j: x[i, j] - (i * 3 + j).astype(self.dtype)),
            lambda: make(lambda j, i: x[i, j], n, m),
            lambda: make(lambda i, j: x[m - 1 - i, j] + x[i, j]),
            lambda: make(lambda i, j: x[i, j // 2], m, n * 2),
            lambda: make(lambda i, j: x[i, j * 2 + 1], m, n // 2),
            lambda: make(lambda i, j: te.max(x[i, j * 2 + window], axis=window), m, n // 2),
            lambda: make(lambda i, j: x[i, other[i, j].astype("int32") % n]),
            lambda: make(lambda i, j: te.sum(x[i, k], axis=k, where=k <= j)),
            lambda: with_rows(lambda i: te.sum(x[i, k], axis=k)),
            lambda: with_rows(lambda i: horner(x[i, k], axis=k)),
            lambda: with_rows(lambda i: argmax((k, x[i, k]), axis=k)),
            lambda: with_rows(lambda i: moments((x[i, k], x[i, k] * other[i, k]), axis=k)),
            stencil, convolution, matmul, matmul, reshape,
        ]  # fmt: skip
        is_empty = isinstance(n, tir.IntImm) and n.value == 0  # some would divide by it
        return rng.choice(choices[:4] if is_empty else choices)()


# Statements on A, B and the temporary U, all m by n, that te would never make.
_SPATIAL = 'vi, vj = T.axis.remap("SS", [i, j])'
_REDUCING = 'vi, vj = T.axis.remap("SR", [i, j])'
_BLOCKS = [
    (_SPATIAL, "{y}[vi, vj] = {x}[vi, vj] + 1"),
    (_SPATIAL, "{y}[vi, vj] = {x}[vi, vj] * 2 - {z}[vi, vj]"),
    (_SPATIAL, "{y}[vi, vj] = {x}[vi, vj] + vj"),
    (_SPATIAL, "{y}[vi, vj] = {y}[vi, vj] + {x}[vi, vj]"),
    (_SPATIAL, "{y}[vi, vj] = {x}[T.max(vi - 1, 0), T.min(vj + 1, {n} - 1)] + 1"),
    (_SPATIAL, "{y}[vi, vj] = {x}[{m} - 1 - vi, vj]"),
    (_SPATIAL, "{y}[vi, vj // 2] = {x}[vi, vj]"),
    (_SPATIAL, "{y}[vi, {x}[vi, vj] % {n}] = vj"),
    (_SPATIAL, "if {x}[vi, vj] > 0:\n    {y}[vi, vj] = 7"),
    (_SPATIAL, "T.where(j <= i)\n{y}[vi, vj] = {x}[vi, vj] - 1"),
    (
        "vi = T.axis.spatial({m}, i)\nvj = T.axis.spatial({n}, {n} - 1 - j)",
        "{y}[vi, vj] = {x}[vi, T.max(vj - 1, 0)]",
    ),
    (_REDUCING, "with T.init():\n    {y}[vi, 0] = 1\n{y}[vi, 0] = {y}[vi, 0] + {x}[vi, vj]"),
    (_REDUCING, "{y}[vi, 0] = {y}[vi, 0] + {x}[vi, vj]"),
    (_REDUCING, "with T.init():\n    {y}[vi // 2, 0] = 0\n{y}[vi // 2, 0] += {x}[vi, vj]"),
    (_REDUCING, "with T.init():\n    {y}[vi, 0] = {z}[vi, 0]\n{y}[vi, 0] *= {x}[vi, vj]"),
    (
        "vi = T.axis.spatial({m}, i)\nvj = T.axis.reduce({n}, {n} - 1 - j)",
        "with T.init():\n    {y}[vi, 0] = 0\n{y}[vi, 0] += {x}[vi, vj]",
    ),
]


def _indented(text: str) -> str:
    return "".join(f"    {line}\n" for line in text.splitlines())


def _script(rng: Random, recipe: str) -> Program:
    sizes = {"m": rng.choice(_SIZES), "n": rng.choice(_SIZES)}

    def block(number: int, head: str, body: str, **names: str) -> str:
        names = {**dict(zip("xyz", rng.choices("ABU", k=3), strict=True)), **names, **sizes}
        return f'with T.block("b{number}"):\n' + _indented(f"{head}\n{body}".format(**names))

    rows, columns = (
        "for i in range({m}):\n".format(**sizes),
        "for j in range({n}):\n".format(**sizes),
    )
    nests = [[[block(0, *rng.choice(_BLOCKS[:3]), x="A", y="U", z="B")]]]
    for number in range(1, rng.randint(2, 4)):
        new, place = block(number, *rng.choice(_BLOCKS[:3] * 2 + _BLOCKS)), rng.random()
        if place < 0.65 or number == 1:  # U is whole before anything else runs
            nests.append([[new]])
        elif place < 0.85:
            nests[-1].append([new])
        else:
            nests[-1][-1].append(new)
    nests.append([[block(9, *_BLOCKS[1], x="U", y="C", z="B")]])
    texts = [
        rows + _indented("".join(columns + _indented("".join(inner)) for inner in nest))
        for nest in nests
    ]
    if rng.random() < 0.15:
        texts[1:-1] = ["for t in range(2):\n" + _indented("".join(texts[1:-1]))]
    shape = (sizes["m"], sizes["n"])
    parameters = ", ".join(f'{name}: T.Buffer({shape}, "int32")' for name in "ABC")
    body = f'U = T.alloc_buffer({shape}, "int32")\n' + "".join(texts)
    func = from_source(f"@T.prim_func\ndef main({parameters}):\n{_indented(body)}")
    return Program(func, [_array(rng, list(shape), "int32") for _ in "ABC"], set(), recipe)
