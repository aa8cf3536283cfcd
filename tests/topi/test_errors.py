"""Bad arguments get an error that names the cause."""

import numpy as np
import pytest

from tensorir import TensorIRError, te, topi
from tensorir.topi import nn
from tests.support.operators import check_raises, sample, trace

X = te.placeholder((2, 3), name="X")
INDICES = te.placeholder((3, 3), "int32")
IMAGE = te.placeholder((1, 4, 5, 5), name="image")
KERNEL = te.placeholder((6, 4, 3, 3), name="kernel")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: topi.add(X, np.ones(3)), "not ndarray"),
        (lambda: topi.sum(np.ones(3)), "expected a te.Tensor"),
        (lambda: topi.add(INDICES.astype("uint8"), 300), "does not fit"),
        (lambda: topi.bitwise_and(X, X), "integer or bool"),
        (lambda: topi.broadcast_to(X, (3,)), "cannot broadcast"),
        (lambda: topi.arange(0, 5, 0), "cannot be zero"),
        (lambda: topi.sum(X, 2), "axis 2 is out of range"),
        (lambda: topi.sum(X, (0, -2)), "repeated"),
        (lambda: topi.argmax(X[:0]), "empty axis"),
        (lambda: topi.argmax(te.placeholder((2**16, 2**16))), "wider dtype"),
        (lambda: topi.reshape(X, (4, 2)), "are 6 and 8"),
        (lambda: topi.reshape(X, (4, -1)), "are 6 and 4"),
        (lambda: topi.reshape(X, (-1, -1)), "only one"),
        (lambda: topi.reshape(X, (-2, -3)), "extent -2"),
        (lambda: topi.reshape(X[:0], (0, -1)), "no meaning"),
        (lambda: topi.transpose(X, (0,)), "does not order"),
        (lambda: topi.squeeze(X, 0), "extent 2"),
        (lambda: topi.concatenate([X, X.T]), "are 3 and 2"),
        (lambda: topi.concatenate([]), "one tensor or more"),
        (lambda: topi.stack([X, X[0]]), "shapes"),
        (lambda: topi.split(X, 2, 1), "equal parts"),
        (lambda: topi.take(X, X), "must be integers"),
        (lambda: topi.take(X, INDICES, mode="round"), "mode 'round'"),
        (lambda: topi.gather(X, 1, INDICES), "exceeds 2"),
        (lambda: topi.gather_nd(X, INDICES), "too many"),
        (lambda: topi.scatter_nd(X, INDICES[:1], X), "updates"),
        (lambda: topi.argsort(te.placeholder(2**25)), "wider dtype than float32"),
        (lambda: topi.topk(X, 4), "4 of 3"),
        (lambda: topi.matmul(X[:, :1], X), "are 1 and 2"),
        (lambda: topi.einsum("ij,jk", X), "2 operands"),
        (lambda: topi.einsum("ijk", X), "number of axes"),
        (lambda: topi.einsum("ij->k", X), "from an operand"),
        (lambda: topi.einsum("i1", X), "letters"),
        (lambda: nn.dense(X, X, X[0]), "bias"),
        (lambda: nn.pad(X, (1,)), "each of its 2 axes"),
        (lambda: nn.reflect_pad(X[:0], (1, 0)), "no edge"),
        (lambda: nn.conv2d(IMAGE, KERNEL[:, :3]), "channels"),
        (lambda: nn.conv2d(IMAGE, KERNEL, dilation=3), "wider than"),
        (lambda: nn.conv2d(IMAGE, KERNEL, strides=0), "positive"),
        (lambda: nn.conv2d(IMAGE, KERNEL, padding="FULL"), "padding 'FULL'"),
        (lambda: nn.conv2d(IMAGE, KERNEL, data_layout="NCHH"), "layout 'NCHH'"),
        (lambda: nn.group_conv2d_nchw(IMAGE, KERNEL[:, :1], 1, 0, 1, 4), "do not make 4 groups"),
        (lambda: nn.pool2d(IMAGE, 2, 2, 1, 0, "min"), "pool_type"),
        (lambda: nn.layer_norm(X, X[:, 0], None, [1]), "are 2 and 3"),
        (lambda: nn.group_norm(IMAGE, None, None, 3, 1, [2, 3]), "3 groups"),
        (lambda: topi.image.resize2d(IMAGE, None, (2, 2), method="area"), "method 'area'"),
    ],
)
def test_refused_at_once(build, message):
    with pytest.raises(TensorIRError, match=message):
        build()


@pytest.mark.parametrize(
    ("define", "message"),
    [
        (lambda x: x @ x, "contracted axes"),
        (lambda x: topi.reshape(x, (4, -1)), "numbers of elements"),
        (lambda x: topi.split(x, 2, 1), "equal parts"),
        (lambda x: topi.topk(x, 4), "cannot take 4"),
        (lambda x: topi.argmax(x[2:], 0), "empty axis"),
    ],
)
def test_symbolic_extents_are_refused_when_the_function_runs(define, message):
    x = sample((2, 3))
    check_raises(TensorIRError, message, trace(define, [x], [2, 3]), x)
