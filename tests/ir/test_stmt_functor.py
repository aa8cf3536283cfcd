"""Walking and rewriting from Python."""

import numpy as np
import pytest

from tensorir import TensorIRError, interpret, ir, tir
from tensorir._core.ir import traverse
from tensorir.tir.stmt_functor import (
    ir_transform,
    post_order_visit,
    pre_order_visit,
    renew_defs,
    substitute,
)
from tests.support.builders import allocate, block, buffer, loop, spatial, store

i, vi, n = map(tir.Var, ["i", "vi", "n"])
A = buffer("A", (n,))
square = i * i
nest = loop(i, n, store(A, i, square + square))


def names(walk, root, answer=lambda node: True):
    seen = []
    walk(root, lambda node: (seen.append(type(node).__name__), answer(node))[1])
    return " ".join(seen)


def test_visits_come_in_order_and_once():
    assert names(post_order_visit, nest) == "IntImm Var Var Mul Add BufferStore For"
    assert names(pre_order_visit, nest) == "For IntImm Var BufferStore Add Mul Var"


def test_pre_order_can_prune():
    assert (
        names(pre_order_visit, nest.body, lambda node: node is nest.body) == "BufferStore Add Var"
    )


def test_a_variable_that_is_only_defined_is_not_visited():
    assert "Var" not in names(
        post_order_visit, block([spatial(vi, 1, 0)], loop(i, 1, tir.Evaluate(0)))
    )


def test_no_change_gives_the_same_object():
    assert ir_transform(nest, lambda node: None, lambda node: node) is nest
    assert substitute(nest, {vi: 3}) is nest
    assert substitute(nest, {i: i}) is nest


def test_postorder_sees_rewritten_children():
    result = ir_transform(nest, None, lambda node: node.a - node.b, ["tir.Add", "tir.Mul"])
    assert result.body.value is (i - i) - (i - i)


def test_what_preorder_returns_is_final():
    result = ir_transform(nest, lambda node: node + 1, lambda node: 1 / 0, ["tir.Mul"])
    assert result.body.value is (square + 1) + (square + 1)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: ir_transform(nest, None, lambda node: i, ["tir.For"]), "only Stmt can replace"),
        (lambda: ir_transform(nest, lambda node: n * 1.0, None, ["tir.Mul"]), "cannot store"),
        (lambda: ir_transform(nest, None, None, ["tir.Loop"]), "no kind of node"),
        (lambda: post_order_visit(None, print), "not NoneType"),
        (lambda: substitute(nest, {i: tir.Var("wide", "int64")}), "int32, by int64"),
        (lambda: substitute(nest, {A: i}), "only a buffer"),
        (lambda: substitute(nest, {None: i}), "not NoneType"),
    ],
)
def test_misuse_is_an_error(action, message):
    with pytest.raises(TensorIRError, match=message):
        action()


def test_substitution_is_simultaneous():
    assert substitute(i - n, {i: n, n: i}) is n - i


def test_a_number_takes_the_variables_type():
    wide = tir.Var("wide", "int64")
    assert substitute(wide, {wide: 3}) is tir.IntImm("int64", 3)


def test_substitution_reaches_into_buffers_and_keeps_them_shared():
    fixed = substitute(tir.PrimFunc([A], nest), {n: 3})
    assert fixed.param_buffers[0] is fixed.body.body.buffer
    assert interpret(fixed).tolist() == [0, 2, 8]


def test_renew_defs_shares_nothing():
    T = buffer("T", (n + 1,))
    body = allocate(T, store(T, 0, tir.Let(vi, 2, vi)), loop(i, n, store(A, i, T[0])))
    func = tir.PrimFunc([A], body)
    renewed = renew_defs(func)
    ir.assert_structural_equal(func, renewed)
    assert not traverse.uses_any(renewed, {i, vi, n, A.data, T.data, *func.params})
    data = np.zeros(2, "int32")
    interpret(renewed, data)
    assert data.tolist() == [2, 2]
