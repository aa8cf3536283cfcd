"""Python's operators and indexing on tensors, which mean what they do in NumPy."""

import numpy as np
import pytest

from tensorir import TensorIRError, te, tir
from tests.support.operators import check, check_raises, sample, trace


def test_arithmetic():
    def define(a, b):
        return [a + b, 2 - a, a * b / 3, 1 / b, a // b, a % b, a**2, 2**a, -a, abs(+b)]

    check(define, None, sample((2, 3)), sample((3,)))


def test_integer_operators_and_comparisons():
    def define(a, b):
        bits = [a & b, a | 1, 3 ^ b, a << b, a >> b, ~a, a.astype("float16")]
        return [*bits, a < b, a <= 0, a > b, 1 >= a, a == b, a != b, a == 1]  # noqa: SIM300

    check(define, None, sample((2, 1), "int16"), sample((3,), "int16", low=0))


def test_matrix_products_and_transposes():
    check(lambda a, v: [a @ a.T, a @ v, v @ a.T, v @ v], None, sample((2, 3)), sample((3,)))


def test_numpy_scalars_and_expressions_leave_operators_to_the_tensor():
    def define(a):
        return [np.float32(2) * a, a.shape[0] - a, a[0] * a, a[-1] < a]

    check(define, None, sample((3,)))


def test_a_0d_tensor_is_an_element_inside_a_stage_and_a_tensor_outside():
    def define(x, s):
        inside = te.compute(x.shape, lambda i: s * i + x[i] * -s + te.exp(s) + (s + 1))
        return [inside, s + 1, s / x.shape[0]]

    def reference(x, s):
        return [s * np.arange(3, dtype="float32") + x * -s + np.exp(s) + (s + 1), s + 1, s / 3]

    check(define, reference, sample((3,)), sample(()))


def test_tensors_can_sit_in_containers():
    a, b = te.placeholder(2), te.placeholder(3)
    assert a in [b, a] and a not in [b, None] and a != b and {a: 1}[a] == 1
    assert a.op.output(0) is a


def test_slices():
    def define(x):
        return [x[1], x[-1, ::-1], x[..., 1:-1], x[:, None, -2], x[1:, ::2] - x[:-1, ::2], x[5:]]

    check(define, None, sample((3, 4)))


def test_a_tensor_of_indices():
    check(lambda x, i: [x[i], x[1:, i]], None, sample((3, 4)), np.int32([[0, -1], [2, 1]]))


def test_a_0d_tensor_as_an_index_counts_from_the_end():
    check(lambda x, i: [x[i], x[i, i]], None, sample((3, 4)), np.array(-2))


def test_a_slice_of_one_is_broadcast_whatever_the_extent():
    check(lambda x: x - x[:, :1] * x[-1:], None, sample((3, 4)))


def test_slices_with_constant_bounds_have_plain_indices():
    x = te.placeholder(te.var("n"))
    (load,) = x[1:-1].op.body
    assert isinstance(load.indices[0], tir.Add) and load.indices[0].depth == 2


def test_distinct_variables_are_compared_when_the_function_runs():
    a, b = sample((2,)), sample((3,))
    func = trace(lambda a, b: a + b, [a, b], symbolic=[2, 3])
    check_raises(TensorIRError, "add: extents that broadcast must be equal", func, a, b)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: x + te.placeholder(2), "are 3 and 2"),
        (lambda x: x @ x, "contracted axes"),
        (lambda x: x / 2, "ambiguous"),
        (lambda x: x[2], "outside an axis of 2"),
        (lambda x: x[0, 0, :], "too few"),
        (lambda x: x[[0, 1]], "constant integer"),
        (lambda x: x[::0], "cannot be zero"),
        (lambda x: x[x, x], "adv_index"),
        (lambda x: x[x > 0], "must be integers"),
        (lambda x: bool(x > 0), "no truth value"),
        (list, "cannot be iterated"),
    ],
)
def test_bad_uses(build, message):
    with pytest.raises(TensorIRError, match=message):
        build(te.placeholder((2, 3), "int32"))
