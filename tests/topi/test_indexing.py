"""Gathers, scatters, sorting and searching."""

import numpy as np
import pytest

from tensorir import te, tir, topi
from tensorir._core.ir.traverse import find
from tests.support.operators import SPECIAL_VALUES, check, check_raises, sample, trace

UFUNCS = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


@pytest.mark.parametrize("axis", [None, 0, -1])
def test_take(axis):
    def define(lib, x, near, far, one):
        modes = [lib.take(x, far, axis, mode=mode) for mode in ("clip", "wrap")]
        return [lib.take(x, near, axis), lib.take(x, one, axis), *modes]

    indices = sample((2, 5), "int8", -3, 3), np.int64([-20, -1, 2, 30]), np.array(2, "uint8")
    check(lambda *x: define(topi, *x), lambda *x: define(np, *x), sample((3, 4)), *indices)


def test_take_by_batch_and_with_nan():
    check(
        lambda x, i: [topi.take(x, i, 1, batch_dims=1), topi.take(x[0], i[0] * 2, mode="nan")],
        lambda x, i: [np.take_along_axis(x, i, 1), np.float32([x[0, -2], np.nan, x[0, 0]])],
        sample((2, 4)),
        np.int32([[-1, 3, 0], [1, 1, -4]]),
    )


def test_a_narrow_negative_index_reaches_the_end_of_a_long_axis():
    check(lambda x, i: x[i], None, sample((300,)), np.int8([-1, -128, 127]))


def test_gathers():
    def define(x, i):
        return [
            topi.gather(x, 1, topi.expand_dims(i, 2)),
            topi.gather_nd(x, i),
            topi.gather_nd(x, i, batch_dims=1),
            topi.adv_index(x, [i, i[:, :1]]),
        ]

    def reference(x, i):
        along = np.take_along_axis(x[:2, :, :1], i[..., None], 1)
        return [along, x[i[0], i[1]], x[np.arange(3), i[0], i[1]], x[i, i[:, :1]]]

    check(define, reference, sample((3, 4, 5)), sample((2, 3), "int32", -3, 3), symbolic=[3, 4, 5])


@pytest.mark.parametrize("index", [np.int32([3]), np.int64([-4]), np.uint64([2**64 - 1])])
@pytest.mark.parametrize(
    "define",
    [
        lambda x, i: topi.take(x[:3], i),  # in bounds of x, which the slice must not expose
        lambda x, i: topi.gather(topi.full((3,), "int8", 0), 0, i),
        lambda x, i: topi.scatter_elements(x[:3], i, x),
    ],
)
def test_an_index_out_of_range_raises(define, index):
    arrays = [sample((8,)), index]
    check_raises(IndexError, "out of range", trace(define, arrays), *arrays)


def scattered(data, places, updates, mode):
    result = data.copy()
    if mode == "update":
        result[places] = updates
    else:
        UFUNCS[mode].at(result, places, updates)
    return result


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_scatter_elements(dtype):
    modes = ["update", *UFUNCS]

    def reference(x, i, u):
        places, used = (np.arange(2)[:, None], i), u[:2, :5]
        results = [scattered(x, places, used, mode) for mode in modes]
        count = scattered(np.ones_like(x), places, 1, "add")
        return [*results, results[1] / count if dtype == "float32" else results[1] // count]

    arrays = sample((3, 4), dtype), sample((2, 5), "int64"), sample((3, 6), dtype)
    check(
        lambda *x: [topi.scatter_elements(*x, 1, m) for m in [*modes, "mean"]], reference, *arrays
    )


@pytest.mark.parametrize("count", [0, 6])
def test_scatter_nd(count):
    modes = ["update", *UFUNCS]
    check(
        lambda *x: [topi.scatter_nd(*x, mode) for mode in modes],
        lambda x, i, u: [scattered(x, tuple(i), u, mode) for mode in modes],
        *(sample((3, 3, 4)), sample((2, count), "int32", -3, 3), sample((count, 4))),
        symbolic=[3, 4, count],
    )


def stable_order(x, axis, ascending):
    if ascending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


@pytest.mark.parametrize(
    ("x", "axis"),
    [
        (np.float32(SPECIAL_VALUES * 2), 0),
        (sample((2, 9, 3), "int8"), 1),
        (sample((2, 4), "bool"), -1),
        (sample((2, 1), "float16"), 1),
        (sample((2, 0)), 1),
    ],
)
def test_sorting(x, axis):
    def define(x):
        return [topi.sort(x, axis), topi.argsort(x, None, axis, False, "int64")]

    check(define, lambda x: [np.sort(x, axis), stable_order(x, axis, False)], x)


@pytest.mark.parametrize(("k", "ascending"), [(1, False), (5, False), (5, True), (20, True)])
def test_topk(k, ascending):
    def reference(x):
        order = stable_order(x, 0, ascending)[:k]
        return [np.take_along_axis(x, order, 0), order]

    x = np.stack([np.float32(SPECIAL_VALUES * 2), sample((22,)).round()], 1)
    check(lambda x: topi.topk(x, k, 0, is_ascend=ascending), reference, x)


def test_large_sorts_share_their_rows_among_threads():
    def parallel_loops(rows):
        x = te.placeholder((1, rows, 64))
        loops = find(te.create_prim_func([x, topi.sort(x)]), tir.For)
        return [loop.extent.value for loop in loops if loop.kind == tir.ForKind.PARALLEL]

    assert (parallel_loops(2), parallel_loops(1000)) == ([], [1000])


@pytest.mark.parametrize("length", [0, 1, 8, 11])
def test_searchsorted(length):
    def define(rows, x):
        return [topi.searchsorted(rows[0], x), topi.searchsorted(rows, x, True, "int32")]

    def reference(rows, x):
        after = [np.searchsorted(*pair, "right") for pair in zip(rows, x, strict=True)]
        return [np.searchsorted(rows[0], x), np.int32(after)]

    rows = np.sort(np.float32([SPECIAL_VALUES[:length], [1] * length]))
    check(define, reference, rows, np.float32([SPECIAL_VALUES] * 2))
