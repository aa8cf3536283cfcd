"""Which instruction set extensions a CPU has, by LLVM's names."""

from collections.abc import Collection, Sequence

from tensorir._llvm import binding, run_passes

# The extensions that can appear in a kernel. System features (xsave, pku, ...) are left out:
# hypervisors hide them freely, and a kernel does not need them.
_X86_64 = """
    cx8 cmov sse sse2 sse3 ssse3 sse4.1 sse4.2 sse4a popcnt lzcnt bmi bmi2 tbm adx movbe prfchw
    crc32 aes pclmul gfni vaes vpclmulqdq avx avx2 f16c fma fma4 xop
    avxvnni avxvnniint8 avxvnniint16 avxifma avxneconvert avx10.1 avx10.2
    avx512f avx512cd avx512dq avx512bw avx512vl avx512ifma avx512vbmi avx512vbmi2 avx512vnni
    avx512bitalg avx512vpopcntdq avx512vp2intersect avx512bf16 avx512fp16
    amx-tile amx-int8 amx-bf16 amx-fp16 egpr push2pop2 ppx ndd ccmp nf cf zu
"""
_AARCH64 = """
    fp-armv8 neon crc aes sha2 sha3 lse rdm rcpc complxnum fullfp16 fp16fml dotprod i8mm bf16
    fptoint cssc mops sve sve2 sve2p1 sme sme2 v8.1a v8.2a v8.3a v8.4a v8.5a v8.6a v8.7a v9a
"""
KNOWN = {"x86_64": frozenset(_X86_64.split()), "aarch64": frozenset(_AARCH64.split())}

# Every real CPU has these. LLVM cannot pass a float without them, and aborts if it has to.
BASELINE = {"x86_64": frozenset({"cx8", "sse2"}), "aarch64": frozenset({"neon"})}


def feature_string(arch: str, switches: Sequence[str]) -> str:
    """LLVM's form of "+name" and "-name" switches, which it applies from left to right."""
    # Without "+64bit", a CPU name that LLVM does not know ends the process.
    return ",".join(["+64bit", *switches] if arch == "x86_64" else switches)


def host_switches(arch: str) -> list[str]:
    """What this CPU has and lacks, as far as the operating system tells."""
    try:
        reported = binding().get_host_cpu_features()
    except RuntimeError:
        return []
    return [("+" if on else "-") + name for name, on in reported.items() if name in KNOWN[arch]]


def enabled(
    arch: str, triple: str, cpu: str, switches: Sequence[str], candidates: Collection[str]
) -> frozenset[str]:
    """The candidates that LLVM turns on for this CPU and these switches.

    llvmlite has no call for that, but the inliner knows: it inlines a function only into one
    that has all its features. So call one function for each candidate, and see which are left.
    """
    llvm = binding()
    features = feature_string(arch, switches)
    lines = ["@effect = external global i8"]
    for name in candidates:
        needs = feature_string(arch, [*switches, f"+{name}"])
        lines.append(
            f'define internal void @"{name}"() "target-features"="{needs}" '
            "{ store volatile i8 0, ptr @effect  ret void }"
        )
    calls = " ".join(f'call void @"{name}"()' for name in candidates)
    lines.append(f"define void @caller() {{ {calls} ret void }}")
    with (
        llvm.Target.from_triple(triple).create_target_machine(cpu, features) as machine,
        llvm.create_context() as context,
        llvm.parse_assembly("\n".join(lines), context) as module,
    ):
        module.triple = triple
        run_passes(module, machine, lambda builder: builder.getModulePassManager())
        return frozenset(candidates) - {function.name for function in module.functions}
