"""The stages that are not one formula."""

import numpy as np
import pytest

from tensorir import TensorIRError, te, tir
from tests.support.operators import check, sample


@pytest.mark.parametrize("steps", [0, 1, 4])
def test_a_running_sum(steps):
    def define(x):
        state = te.placeholder(x.shape)
        step = te.compute(x.shape, lambda t, i: state[t - 1, i] + x[t, i])
        return te.scan(x[:1], step, state) * 2

    check(define, lambda x: x.cumsum(0) * 2, sample((steps, 3)))


def test_two_states_with_a_reduction_between_them():
    def define(x, w):
        h, c = te.placeholder(x.shape), te.placeholder(x.shape)
        k = te.reduce_axis((0, w.shape[0]))
        mixed = te.compute(x.shape, lambda t, i: te.sum(h[t - 1, k] * w[k, i], axis=k))
        gate = x * 0.5
        next_c = te.compute(x.shape, lambda t, i: c[t - 2, i] * gate[t, i] + mixed[t, i])
        next_h = te.compute(x.shape, lambda t, i: te.tanh(next_c[t, i]))
        first = te.compute((2, x.shape[1]), lambda t, i: x[t, i])
        return te.scan([first, first], [next_h, next_c], [h, c])

    def reference(x, w):
        h, c = x.copy(), x.copy()
        for t in range(2, len(x)):
            c[t] = c[t - 2] * x[t] * 0.5 + h[t - 1] @ w
            h[t] = np.tanh(c[t])
        return h, c

    check(define, reference, sample((5, 3), low=-1, high=1), sample((3, 3), low=-1, high=1))


def reverse(ins, outs):
    (n,), i = ins[0].shape, tir.Var("i")
    stores = [tir.BufferStore(out, ins[0][n - 1 - i].astype(out.dtype), [i]) for out in outs]
    body = tir.SeqStmt(stores) if len(stores) > 1 else stores[0]
    return tir.For(i, 0, n, tir.ForKind.SERIAL, body)


def test_extern_between_other_stages():
    def define(x):
        same, wide = te.extern([x.shape] * 2, [x + 1], reverse, dtype=["float32", "float64"])
        return [te.extern(x.shape, [same], reverse) * 2, wide]

    check(define, lambda x: [(x + 1) * 2, (x + 1)[::-1].astype("float64")], sample((4,)))


def test_extern_with_buffers_of_the_users_own():
    def define(x):
        own = tir.decl_buffer([te.var("m")], strides=[te.var("s")], offset_factor=1)
        return te.extern(
            x.shape, [x], reverse, in_buffers=own, out_buffers=tir.decl_buffer(x.shape)
        )

    check(define, lambda x: x[::-1], sample((4,)))


X, STATE = te.placeholder(4, name="X"), te.placeholder(4, name="state")
STEP = te.compute(4, lambda t: STATE[t - 1], "step")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: te.scan(X[:1], te.compute(4, lambda t: STATE[t]), STATE), "steps back"),
        (lambda: te.scan(X[:1], te.compute(4, lambda t: STEP[t - 1]), STATE), "its own step"),
        (lambda: te.scan(X[:1], te.compute(3, lambda t: X[t]), STATE), "needs the shape"),
        (lambda: te.scan(X[:1].astype("int32"), STEP, STATE), "its init is int32"),
        (lambda: te.scan(X[:1], STEP, X + 1), "must be a placeholder"),
        (lambda: te.scan([X, X], STEP, STATE), "one init"),
        (lambda: te.create_prim_func([X, te.scan(X[:1], STEP, STATE), STEP]), "state, which is"),
        (lambda: te.extern(4, [X], lambda ins, outs: reverse(outs, ins)), "writes to its input"),
        (lambda: te.extern(4, [X], lambda ins, outs: None), "must return a statement"),
        (lambda: te.extern(4, [], reverse), "give a dtype"),
        (lambda: te.extern(4, X, reverse), "list of tensors"),
        (lambda: te.extern(4, [X], reverse, in_buffers=tir.decl_buffer(5)), "does not describe"),
    ],
)
def test_bad_definitions(build, message):
    with pytest.raises(TensorIRError, match=message):
        build()
