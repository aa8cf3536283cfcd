"""detect_linear_equation, deduce_bound and detect_iter_map."""

import itertools
import math
import random

import pytest

from tensorir import arith, ir, te, tir
from tensorir._core.errors import IRValueError
from tensorir.interpreter import evaluate
from tests.support.integers import seeds

i, j, k = (tir.Var(name, "int32") for name in "ijk")
n, m = te.size_var("n"), te.size_var("m")
A = tir.decl_buffer((8,), "int32", "A")
FUSED = (i * 6 + j) * 3 + k


def test_linear_equation():
    found = arith.detect_linear_equation((i * 4 + j) * n - i + k // 2, [i, j, m])
    assert list(map(str, found)) == ["n * 4 - 1", "n", "0", "k // 2"]
    assert arith.detect_linear_equation(i + A[0], [j])[1] is i + A[0]


def test_linear_equation_sees_through_widening_casts():
    index = (i * 64 + j * 16).astype("int64") + k.astype("int64") * 2**33
    found = arith.detect_linear_equation(index, [i, j, k])
    assert [part.value for part in found] == [64, 16, 2**33, 0]
    assert all(part.dtype == "int64" for part in found)


@pytest.mark.parametrize(
    "expr", [i * j, i * i, i // 2, tir.min(i, 3), A[i], i + A[0], i.astype("int8")], ids=str
)
def test_what_is_not_linear(expr):
    assert arith.detect_linear_equation(expr, [i, j]) == []


def test_deduce_bound():
    tile = {j: arith.IntervalSet(0, 3)}
    found = arith.deduce_bound(i, tir.all(i * 4 + j < n, i + j >= 2), tile, tile)
    assert found.min_value.value == 2 and found.max_value is n // 4 - 1
    assert arith.deduce_bound(i, i * m <= n, {m: arith.IntervalSet(1, 9)}, {}).max_value is n // m
    assert arith.deduce_bound(i, i // 4 < 3, {}, {}).max_value.value == 11
    for unsolvable in (i * i < n, i * k < n, i % 4 < 2, i != 3, k < 3):
        assert arith.deduce_bound(i, unsolvable, {}, {}).is_nothing()


def test_a_deduced_bound_is_exactly_where_the_condition_always_holds():
    for seed in seeds(40):
        rng = random.Random(seed)
        a, b, c = rng.choice([-3, -1, 1, 2, 4]), rng.randint(-3, 3), rng.randint(-9, 9)
        condition = rng.choice([tir.LT, tir.LE, tir.GT, tir.GE])(i * a + j * b, k + c)
        relaxed = {j: arith.IntervalSet(-1, 2)}
        found = arith.deduce_bound(i, condition, {}, relaxed)
        point = {k: rng.randint(-5, 5)}
        low = -math.inf if found.min_value is arith.neg_inf() else evaluate(found.min_value, point)
        high = math.inf if found.max_value is arith.pos_inf() else evaluate(found.max_value, point)
        edge = high if low == -math.inf else low
        for value in (edge - 1, edge, edge + 1):
            holds = all(evaluate(condition, {**point, i: value, j: x}) for x in range(-1, 3))
            assert holds == (low <= value <= high), (condition, found)


def detect(indices, extents, predicate=True, level="bijective"):
    ranges = {
        var: extent if isinstance(extent, ir.Range) else ir.Range(0, extent)
        for var, extent in zip((i, j, k), extents, strict=False)
    }
    return arith.detect_iter_map(indices, ranges, predicate, level)


@pytest.mark.parametrize(
    "indices, extents, predicate, spans",
    [
        ([j, i * 2 + 1], (3, 4), True, ["4", "3"]),
        ([i * 4 + j], (3, 4), True, ["12"]),
        ([i % 4, i // 4], (12,), True, ["4", "3"]),
        ([11 - i * 4 - j], (3, 4), True, ["12"]),
        ([(i - 5) // 2, (i - 5) % 2], (ir.Range(5, 11),), True, ["3", "2"]),
        ([(i * 6 + j) // 4, (i * 6 + j) % 4], (4, 6), True, ["6", "4"]),
        ([(i * 6 + j) // 12, (i * 6 + j) // 4 % 3, (i * 6 + j) % 4], (4, 6), True, ["2", "3", "4"]),
        ([i * 4 + j], (3, 4), i * 4 + j < 10, ["10"]),
        ([k * 10 + i * 4 + j], (3, 4, 2), i * 4 + j < 10, ["20"]),
        ([i * 4 + j - 1], (3, 4), tir.all(i * 4 + j >= 1, i * 4 + j < 11), ["10"]),
        ([i * 4 + j], ((n + 3) // 4, 4), i * 4 + j < n, ["n"]),
        ([FUSED // 24, FUSED // 4 % 6, FUSED % 4], (4, 6, 3), True, ["3", "6", "4"]),
        ([i * m + j], (n, m), True, ["m * n"]),
        ([i // m, i % m], (n * m,), True, ["n", "m"]),
    ],
    ids=str,
)
def test_bijective_maps(indices, extents, predicate, spans):
    found = detect(indices, extents, predicate)
    assert not found.errors
    counts = [math.prod(split.extent for split in index.args) for index in found.indices]
    assert [str(arith.Analyzer().simplify(count)) for count in counts] == spans


@pytest.mark.parametrize(
    "indices, extents, levels",
    [
        ([i], (3, 4), {"surjective", "nocheck"}),
        ([i // 4, i % 4], (10,), {"surjective", "nocheck"}),
        ([i // 4, i % 2], (8,), {"surjective", "nocheck"}),
        ([i, i % 2], (4,), {"nocheck"}),
        ([i + j], (3, 4), set()),
        ([i * 8 + j], (3, 4), set()),
        ([i * j], (3, 4), set()),
        ([A[i]], (3,), set()),
    ],
    ids=lambda value: str(sorted(value) if isinstance(value, set) else value),
)
def test_levels(indices, extents, levels):
    for level in ("bijective", "surjective", "nocheck"):
        found = detect(indices, extents, level=level)
        assert bool(found.indices) == (level in levels) != bool(found.errors)


def test_padding():
    assert detect([i // 4, i % 4], (10,), level="surjective").padding_predicate is (i >= 10)
    with pytest.raises(IRValueError, match="bijective, surjective"):
        detect([i], (3,), level="injective")


def random_map(rng):
    """Splits, fusions and reversals, of which some are spoilt."""
    extents = [rng.choice([1, 2, 3, 4, 6]) for _ in range(rng.randint(1, 3))]
    axes, predicate = list(zip((i, j, k), extents, strict=False)), tir.const(True)
    for _ in range(rng.randint(1, 4)):
        rng.shuffle(axes)
        (index, extent), step, error = axes.pop(), rng.random(), rng.choice([0] * 12 + [1, -1])
        if step < 0.4 and axes:
            inner, width = axes.pop()
            axes.append((index * (width + error) + inner, extent * width))
        elif step < 0.75:
            by = rng.choice([f for f in (2, 3, 4, 6) if extent % f == 0] or [2])
            axes += [(index // by, -(-extent // by)), (index % (by + error), by)]
        elif step < 0.85:
            axes.append((extent - 1 + error - index, extent))
        else:
            predicate &= index < max(extent - 1, 1)
            axes.append((index, max(extent - 1 + error, 1)))
    return [index for index, _ in axes], extents, predicate


def test_random_maps_against_enumeration():
    detected = 0
    for seed in seeds(120):
        indices, extents, predicate = random_map(random.Random(seed))
        found = detect(indices, extents, predicate)
        if found.errors:
            continue
        detected += 1
        points = itertools.product(*map(range, extents))
        points = [dict(zip((i, j, k), point, strict=False)) for point in points]
        points = [point for point in points if evaluate(predicate, point)]
        image = [tuple(evaluate(index, point) for index in indices) for point in points]
        rebuilt = list(map(arith.normalize_iter_map_to_expr, found.indices))
        assert [tuple(evaluate(x, point) for x in rebuilt) for point in points] == image, seed
        box = math.prod(split.extent.value for index in found.indices for split in index.args)
        assert len(set(image)) == len(image) == box or not points, seed
    assert detected > len(seeds(120)) / 2
