import pytest

from tensorir.target import Target


@pytest.fixture(params=["llvm", "llvm -mcpu=haswell", "llvm -mcpu=x86-64"])
def target(request):
    """This CPU; one with FMA and F16C but no AVX-512; and one with none of them."""
    if request.param != "llvm" and Target.of("llvm").arch != "x86_64":
        pytest.skip("needs an x86 CPU")
    if reason := Target.of(request.param).why_not_runnable():
        pytest.skip(reason)
    return request.param
