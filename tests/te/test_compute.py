"""compute and create_prim_func."""

import functools
import weakref

import numpy as np
import pytest

import tensorir
from tensorir import TensorIRError, te, tir
from tensorir._core.ir.traverse import find
from tests.support.operators import check, check_function, sample, trace


def test_a_stage_is_one_nest_around_one_block():
    A, B = te.placeholder((2, 3), name="A"), te.placeholder((3, 4), name="B")
    k = te.reduce_axis((0, 3), "k")
    C = te.compute((2, 4), lambda i, j: te.sum(A[i, k] * B[k][j], axis=k), "C")
    D = te.compute((2, 4), lambda i, j: C[i, j] + 1, "C", attrs={"hint": 1})
    func = te.create_prim_func([A, B, D])

    root = func.body.block
    assert (root.name_hint, len(root.alloc_buffers)) == ("root", 1)
    first, second = (find(nest, tir.Block)[0] for nest in root.body.seq)
    assert (first.name_hint, second.name_hint, second.annotations["hint"]) == ("C", "C_1", 1)
    assert [loop.loop_var.name for loop in find(root.body[0], tir.For)] == ["k", "j", "i"]
    assert [axis.iter_type for axis in first.iter_vars] == [0, 0, tir.IterVar.CommReduce]
    assert first.init is not None and second.init is None
    a, b = sample((2, 3)), sample((3, 4))
    check_function(func, [a, b], a @ b + 1)


def test_several_outputs_and_only_those_needed():
    def define(x):
        return te.compute(x.shape, lambda i: (x[i] + 1, x[i] > 0))

    check(define, lambda x: (x + 1, x > 0), sample((5,)))
    X = te.placeholder(5)
    assert len(find(te.create_prim_func([X, define(X)[1]]), tir.BufferStore)) == 1


def test_the_forms_of_a_stages_function():
    def define(x):
        return [
            te.compute(x.shape, x),
            te.compute(x.shape, lambda i, *rest: x(i, *rest), varargs_names=["j"]),
            te.compute(x.shape, functools.partial(lambda gain, i, j: x[i, j] * gain, 2)),
            te.compute(x.shape, lambda i, j, gain=3: x[i, j] * gain),
            te.compute(x.shape, lambda i: x[i, 0]),
        ]

    check(define, lambda x: [x, x, x * 2, x * 3, x[:, [0, 0, 0]]], sample((2, 3)))


ARGMAX = te.comm_reducer(
    lambda x, y: (tir.Select(x[1] >= y[1], x[0], y[0]), te.max(x[1], y[1])),
    lambda index, value: (-1, te.min_value(value)),
)


@pytest.mark.parametrize("wanted", [[0, 1], [1, 0], [0], [0, 0]])
def test_tuple_reducers(wanted):
    def define(x):
        k = te.reduce_axis((0, x.shape[1]))
        return te.compute(x.shape[:1], lambda i: [ARGMAX((k, x[i, k]), k)[n] for n in wanted])

    def reference(x):
        return [(x.argmax(1).astype("int32"), x.max(1))[n] for n in wanted]

    check(define, reference, sample((3, 5)))


def test_reductions_with_offsets_conditions_and_starts():
    def define(x):
        k = te.reduce_axis((1, x.shape[1]))  # shared by the stages
        return [
            te.compute(x.shape[:1], lambda i: te.sum(x[i, k], axis=k)),
            te.compute(x.shape[:1], lambda i: te.max(x[i, k + 1], k, where=k + 1 < x.shape[1])),
            te.compute(x.shape[:1], lambda i: te.sum(x[i, k], axis=k, init=x[i, 0])),
            te.compute(x.shape[:1], lambda i: te.sum(x[i, 0], axis=[], init=1)),
        ]

    def reference(x):
        return [x[:, 1:].sum(1), x[:, 2:].max(1), x.sum(1), x[:, 0] + 1]

    check(define, reference, sample((3, 5)))


def test_ragged_reductions():
    def between(x, begin, end):
        k = te.reduce_axis((begin, end))
        return te.sum(x[k], axis=k)

    def define(x, cuts):
        return [
            te.compute(x.shape, lambda i: between(x, 0, i)),
            te.compute(3, lambda i: between(x, cuts[i], cuts[i + 1])),
        ]

    def reference(x, cuts):
        return [x.cumsum() - x, np.float32([x[:2].sum(), 0, x[2:].sum()])]

    check(define, reference, sample((6,)), np.int32([0, 2, 2, 6]))


def test_a_sliding_window_of_constant_width_is_a_box():
    def define(x):
        def window(i):
            k = te.reduce_axis((i, i + 3))
            return te.sum(x[k], axis=k)

        return te.compute(x.shape[0] - 2, window)

    x = sample((6,))
    check(define, lambda x: x[:-2] + x[1:-1] + x[2:], x)
    assert len(find(trace(define, [x]), tir.Block)[0].iter_vars) == 2


def test_stored_and_reduced_integers_wrap():
    greater = te.comm_reducer(lambda x, y: tir.Select(x > y, x, y), te.min_value)

    def define(x):
        k = te.reduce_axis((0, 5))
        hashed = te.compute(5, lambda i: i * 1103515245)
        looked_up = te.compute(5, lambda i: x[hashed[i] % 7])
        return [looked_up, te.compute((), lambda: greater(k * 1103515245, k))]

    hashes = np.arange(5, dtype="int32") * np.int32(1103515245)
    check(define, lambda x: [x[hashes % 7], hashes.max()], sample((7,)))


def test_scalar_arguments():
    n, gain = te.size_var("n"), te.var("gain", "float32")
    X = te.placeholder(6)
    func = te.create_prim_func([X, n, gain, te.compute(n * 2, lambda i: X[i] * gain)])
    x = sample((6,))
    check_function(func, [x, 2, 1.5], x[:4] * np.float32(1.5))


def test_a_long_chain_needs_no_recursion_and_is_freed_at_once():
    X = last = te.placeholder(1)
    for _ in range(1200):
        last = te.compute(1, lambda i, before=last: before[i] + 1)
    assert tensorir.interpret(te.create_prim_func([X, last]), np.float32([0])) == [1200]
    first = weakref.ref(X)
    del X, last
    assert first() is None


def test_deep_and_heavily_shared_bodies():
    X = te.placeholder(2, "int32")
    deep = te.compute(2, lambda i: functools.reduce(lambda e, _: e + i, range(5000), X[i]))
    shared = te.compute(2, lambda i: functools.reduce(lambda e, _: e * e + i, range(60), X[i]))
    func = te.create_prim_func([X, deep, shared], "int64")
    got, _ = tensorir.interpret(func, np.int32([1, 1]))
    assert list(got) == [1, 5001]


A = te.placeholder((4, 4), name="A")
K = te.reduce_axis((0, 4), "k")
N = te.var("n")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: te.create_prim_func([A + 1]), "placeholder A, which is missing"),
        (lambda: te.create_prim_func([A, A]), "A is an argument .* twice"),
        (lambda: te.create_prim_func([A, 3]), "argument 1 .* not int"),
        (lambda: te.create_prim_func(A), "takes a list"),
        (lambda: te.create_prim_func([A, te.compute(4, lambda i: A[i, K])]), "variable k"),
        (lambda: te.create_prim_func([A, A + N]), "variable n"),
        (lambda: te.create_prim_func([te.placeholder(N + 1, name="B")]), "shape of B uses"),
        (lambda: te.compute(4, lambda i: te.sum(A[i, K], axis=K) + 1), "whole body"),
        (lambda: te.compute((), lambda: te.sum(te.sum(A[0, K], K), K)), "whole body"),
        (lambda: te.compute(4, lambda i, j: A[i, j]), "takes 2 indices"),
        (lambda: te.compute(4, lambda i: A[i]), "2 axes, but 1 indices"),
        (lambda: te.compute(4, lambda i: A[i] + 1), "2 axes, but 1 indices"),
        (lambda: te.compute(4, lambda i: A[i, i, i]), "2 axes, but 3 indices"),
        (lambda: te.compute(4, lambda i: A[i, 0.5]), "scalar integer"),
        (lambda: te.compute(4, lambda i: A), "a scalar is needed"),
        (lambda: te.compute(4, lambda i: None), "must return a value"),
        (lambda: te.compute(4, 0), "needs a function"),
        (lambda: te.placeholder((-1,)), "extent -1"),
        (lambda: te.placeholder((2.0,)), "must be an integer"),
        (lambda: te.placeholder((1 << 63,)), "past int64"),
        (lambda: te.placeholder((A[0, 0].astype("int32"),)), "cannot depend"),
        (lambda: te.placeholder(4, "complex64"), "not a type"),
        (lambda: te.reduce_axis(4), "a pair"),
    ],
)
def test_bad_definitions(build, message):
    with pytest.raises(TensorIRError, match=message):
        build()
