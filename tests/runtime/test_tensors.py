"""Tensors of other libraries as arguments."""

import sys
import tracemalloc
from functools import cache

import numpy as np
import pytest

import tensorir
from tensorir import TensorIRError, te


@cache
def doubler(dtype: str = "float32") -> tensorir.Kernel:
    a = te.placeholder((te.var("n"), te.var("m")), dtype, name="A")
    return tensorir.build(
        te.create_prim_func([a, te.compute(a.shape, lambda *i: a[i] + a[i], "B")])
    )


class Foreign:
    """A tensor that has nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class OldForeign(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("wrap", [Foreign, OldForeign])
def test_a_dlpack_tensor_is_read_written_and_given_back(wrap):
    a, b = np.arange(12, dtype="f4").reshape(3, 4), np.zeros((4, 3), "f4").T
    references = sys.getrefcount(a), sys.getrefcount(b)
    doubler()(wrap(a), wrap(b))
    assert (sys.getrefcount(a), sys.getrefcount(b)) == references
    np.testing.assert_array_equal(b, a * 2)
    np.testing.assert_array_equal(doubler()(wrap(a[::-1])), a[::-1] * 2)


def test_a_read_only_dlpack_tensor_is_only_an_input():
    a = np.broadcast_to(np.float32(1), (2, 2))
    assert doubler()(Foreign(a)).sum() == 8
    with pytest.raises(ValueError, match=r"\(B\) .* read-only"):
        doubler()(a, Foreign(a))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16", "int64", "uint8"])
def test_torch_tensors_give_torch_tensors(torch, dtype):
    a = torch.arange(24).reshape(4, 6).to(getattr(torch, dtype))
    for view in (a, a.T, a[1:, 2:], a[:0], a[:1].expand(3, 6)):
        result = doubler(dtype)(view)
        assert type(result) is torch.Tensor
        assert torch.equal(result, view + view)
        assert result.data_ptr() % 64 == 0
    out = torch.zeros_like(a.T.contiguous())
    doubler(dtype)(a, out.T)
    assert torch.equal(out.T, a + a)


def test_torch_views_that_dlpack_misses(torch):
    negated = torch.ones(2, 2, dtype=torch.complex64).mul(1j).conj().imag
    assert negated.is_neg()
    assert doubler()(negated).sum() == -8
    weight = torch.ones(2, 2, requires_grad=True)
    with torch.no_grad():
        assert doubler()(weight).sum() == 8

    with torch._subclasses.FakeTensorMode():
        fake = torch.ones(2, 2)
    plain = torch.ones(2, 2)
    for arguments, message in [
        ([weight], "requires a gradient"),
        ([plain, negated], "negated view"),
        ([plain, torch.ones(2).expand(2, 2)], "must not share memory"),
        ([plain.to("meta")], "CPU"),
        ([plain.to_sparse()], "dense"),
        ([fake], "no memory|dense"),
        ([plain.double()], "float32, not float64"),
        ([plain.to(torch.float8_e5m2)], "a type that kernels lack"),
    ]:
        with pytest.raises(TensorIRError, match=rf"argument \d .*({message})"):
            doubler()(*arguments)


def test_autograd_notices_that_a_kernel_overwrote_a_saved_tensor(torch):
    weight, saved = torch.ones(2, 2, requires_grad=True), torch.ones(2, 2)
    loss = (weight * saved).sum()
    doubler()(torch.ones(2, 2), saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_jax_arrays_are_inputs_only():
    jnp = pytest.importorskip("jax.numpy")
    for dtype in ("float32", "bfloat16"):
        a = jnp.arange(6, dtype=dtype).reshape(2, 3)
        np.testing.assert_array_equal(doubler(dtype)(a), np.asarray(a) + np.asarray(a))
        with pytest.raises(ValueError, match="read-only"):
            doubler(dtype)(a, a)


@pytest.mark.parametrize("library", ["torch", "jax.numpy"])
def test_tensors_are_not_copied(library):
    a, out = pytest.importorskip(library).ones((300, 300)), np.zeros((300, 300), "f4")
    doubler()(a, out)
    tracemalloc.start()
    doubler()(a, out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes / 10
    assert (out == 2).all()
