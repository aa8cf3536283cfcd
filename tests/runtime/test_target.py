import dataclasses
import pickle

import pytest

from tensorir import TensorIRError
from tensorir.target import Target

X86 = "llvm -mtriple=x86_64-unknown-linux-gnu"
ARM = "llvm -mtriple=aarch64-linux-gnu"


@pytest.mark.parametrize(
    ("spec", "bits", "registers", "has_fma", "has", "lacks"),
    [
        (X86, 128, 16, False, "sse2", "sse4.1"),
        (f"{X86} -mcpu=haswell", 256, 16, True, "f16c", "avx512f"),
        (f"{X86} -mcpu=skylake-avx512", 512, 32, True, "avx512bw", "avx512bf16"),
        (f"{X86} -mattr=+avx2", 256, 16, False, "sse4.2", "fma"),
        (f"{X86} -mcpu=znver4 -mattr=-avx512f", 256, 16, True, "avx2", "avx512vl"),
        (ARM, 128, 32, True, "neon", "fullfp16"),
        (f"{ARM} -mcpu=neoverse-v1", 128, 32, True, "bf16", "sve2"),
        ("llvm -mtriple=arm64-apple-macosx14.0 -mcpu=apple-m1", 128, 32, True, "dotprod", "sve"),
    ],
)
def test_describes_a_named_cpu(spec, bits, registers, has_fma, has, lacks):
    target = Target.of(spec)
    assert (target.vector_bits, target.vector_registers) == (bits, registers)
    assert target.has_fma == has_fma
    assert has in target.features
    assert lacks not in target.features


def test_the_dict_form_names_the_same_target():
    spec = {"kind": "llvm", "mtriple": "aarch64-linux-gnu", "mattr": ["+dotprod"], "num-cores": 6}
    target = Target.of({**spec, "keys": ["arm_cpu", "cpu"]})
    assert target is Target.of(f"{ARM} -mattr=+dotprod -num-cores=6")
    assert (target.arch, target.cores) == ("aarch64", 6)
    assert pickle.loads(pickle.dumps(target)) == Target.of(target)


def test_this_cpu_has_what_llvm_derives_from_its_report():
    host = Target.of("llvm")
    assert host.why_not_runnable() is None
    assert Target.of(f"llvm -mattr=+{min(host.features)}") == host
    assert 0 < host.l1_bytes < host.l2_bytes


def test_says_why_code_cannot_run_here():
    host = Target.of("llvm")
    other = Target.of(ARM if host.arch == "x86_64" else X86)
    assert other.triple in other.why_not_runnable()
    newer = dataclasses.replace(host, features=host.features | {"avx1024"})
    assert "avx1024" in newer.why_not_runnable()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("", "kind"),
        ("opencl", "'opencl'"),
        ({"mcpu": "haswell"}, "kind"),
        (None, "a target is"),
        ("llvm -O3", "'-O3' is not an option"),
        (f"{X86} -mcpu=haswel", "no x86_64 CPU named 'haswel'"),
        (f"{X86} -mcpu=apple-m1 -mattr=+cx8", "no x86_64 CPU"),
        (f"{ARM} -mcpu=haswell", "no aarch64 CPU"),
        ("llvm -mcpu=help", "'help'"),
        ("llvm -mcpu=", "named ''"),
        (f"{X86} -mattr=+avx3", "'avx3' is not a feature"),
        (f"{X86} -mattr=-sse", "turns off sse2"),
        (f"{ARM} -mattr=-fp-armv8", "turns off neon"),
        ("llvm -mtriple=wasm32-unknown-unknown", "cannot compile for"),
        ("llvm -mtriple=x86_64-unknown-linux-gnux32", "cannot compile for"),
        ("llvm -num-cores=0", "positive"),
    ],
)
def test_refuses_a_bad_target(spec, message):
    with pytest.raises(TensorIRError, match=message):
        Target.of(spec)
