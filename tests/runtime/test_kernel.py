"""`build`, and what a Kernel offers besides calls."""

import numpy as np
import pytest

import tensorir
from tensorir import InternalError, IRModule, TensorIRError, te, tir
from tensorir.codegen import backend
from tensorir.target import Target

HOST = Target.of("llvm")
OTHER = f"llvm -mtriple={'aarch64' if HOST.arch == 'x86_64' else 'x86_64'}-linux-gnu"
ONES = np.ones(100, "f4")


def scale(factor: float) -> tir.PrimFunc:
    a = te.placeholder((100,), name="A")
    return te.create_prim_func([a, te.compute(a.shape, lambda i: a[i] * factor, name="B")])


def test_a_module_has_a_kernel_for_each_function():
    module = IRModule({"double": scale(2), "exp": scale(3), 'a "名" .b': scale(4)})
    kernel = tensorir.build(module)
    assert [kernel[name](ONES)[0] for name in module] == [2, 3, 4]
    with pytest.raises(TensorIRError, match=r"no main: .*'double', 'exp'"):
        kernel(ONES)
    with pytest.raises(KeyError, match=r"no function .*half"):
        kernel["half"]
    module["main"] = scale(5)
    assert tensorir.build(module)(ONES)[0] == 5


def test_a_schedule_is_built_as_it_is():
    schedule = tir.Schedule(scale(2))
    (loop,) = schedule.get_loops(schedule.get_block("B"))
    schedule.vectorize(schedule.split(loop, [None, 4])[1])
    kernel = tensorir.build(schedule)
    assert "fmul <4 x float>" in kernel.get_source("ll").replace(" contract", "")
    assert (kernel(ONES) == 2).all()


def test_code_for_another_machine_can_be_read_but_not_called():
    kernel = tensorir.build(scale(2.5), OTHER)
    assert ("fmul" if HOST.arch == "x86_64" else "mulps") in kernel.get_source("asm")
    with pytest.raises(TensorIRError, match="cannot run here: it is for"):
        kernel(ONES)


def test_a_feature_that_this_cpu_lacks_is_never_executed():
    rare = {"x86_64": ["xop", "avx512fp16"], "aarch64": ["sme2", "sve2p1", "cssc"]}[HOST.arch]
    feature = next(name for name in rare if name not in HOST.features)
    with pytest.raises(TensorIRError, match=f"needs .*{feature}.* lacks"):
        tensorir.build(scale(2), f"llvm -mattr=+{feature}")(ONES)


def test_benchmark_times_calls():
    out = np.zeros(100, "f4")
    timing = tensorir.build(scale(2)).benchmark(ONES, out, seconds=0)
    assert 0 < timing.min <= timing.median <= timing.max
    assert f"{timing.calls} calls" in str(timing)
    assert (out == 2).all()


def test_a_missing_external_function_is_named():
    def calling(name):
        a = te.placeholder((100,))
        b = te.compute(a.shape, lambda i: tir.call_pure_extern("float32", name, a[i] * 8))
        return te.create_prim_func([a, b])

    assert tensorir.build(calling("cbrtf"))(ONES)[0] == 2
    with pytest.raises(ValueError, match="calls no_such_function, which"):
        tensorir.build(calling("no_such_function"))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: tensorir.build([te.placeholder((1,))]), "create_prim_func"),
        (lambda: tensorir.build(IRModule()), "no function"),
        (lambda: tensorir.build(scale(2), schedule="fast"), "'auto' or 'none'"),
        (lambda: tensorir.build(scale(2), "gpu"), "kind 'gpu'"),
        (lambda: tensorir.build(tir.PrimFunc([], tir.Evaluate(tir.Var("x", "int32")))), "x"),
        (lambda: tensorir.build(scale(2)).get_source("c"), "'ll' or 'asm'"),
    ],
)
def test_bad_input_is_the_users_error(action, message):
    with pytest.raises(TensorIRError, match=message) as caught:
        action()
    assert not isinstance(caught.value, InternalError)


@pytest.mark.parametrize("body", ["nonsense", "%a = add i32 %b, 1  %b = add i32 %a, 1  ret i32 %b"])
def test_invalid_llvm_text_is_our_error_and_no_crash(body):
    with pytest.raises(InternalError, match="LLVM rejects"):
        backend.object_code(f"define i32 @f() {{ {body} }}", HOST)
