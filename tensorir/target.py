"""The machine that code is compiled for: its vectors, registers, caches and cores."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from tensorir import _llvm
from tensorir._core.errors import IRTypeError, IRValueError, UnsupportedError
from tensorir._llvm import features as isa

TargetLike: TypeAlias = "Target | str | Mapping[str, Any]"

_OPTIONS = ("mcpu", "mtriple", "mattr", "num-cores")
_LABELS = ("keys", "tag", "model", "device")  # TVM's names for a target, which change no code
_GENERIC_CPU = {"x86_64": "x86-64", "aarch64": "generic"}
_TRIPLE = re.compile(
    r"(?P<arch>x86_64|aarch64|arm64)(-(unknown|pc|none|apple|conda|redhat|suse|alpine))?"
    r"-(?P<system>linux|darwin|macos|freebsd)(x?[\d.]*|-gnu|-musl|-android\d*)"
)


@dataclass(frozen=True)
class Target:
    """A CPU. `Target.of` makes one from a description."""

    triple: str
    cpu: str
    features: frozenset[str]  # by LLVM's names, with all that they imply
    l1_bytes: int  # data cache of one core
    l2_bytes: int
    l3_bytes: int  # shared by the cores
    cores: int

    @staticmethod
    def of(spec: TargetLike = "llvm") -> Target:
        """The target that `spec` names. What it leaves out is taken from this machine.

        "llvm" is this CPU with all its features. `-mcpu`, `-mtriple`, `-mattr` and `-num-cores`
        name another, as in "llvm -mcpu=haswell" or {"kind": "llvm", "mcpu": "haswell"}.
        """
        if isinstance(spec, Target):
            return spec
        if isinstance(spec, str):
            return _from_text(spec)
        if isinstance(spec, Mapping):
            return _from_text(_as_text(spec))
        raise IRTypeError(f"a target is a string such as 'llvm' or a dict, not {spec!r}")

    @property
    def arch(self) -> str:
        """Either "x86_64" or "aarch64"."""
        return _platform(self.triple)[0]

    @property
    def vector_bits(self) -> int:
        return 512 if "avx512f" in self.features else 256 if "avx" in self.features else 128

    @property
    def vector_registers(self) -> int:
        return 32 if "avx512f" in self.features or "neon" in self.features else 16

    @property
    def has_fma(self) -> bool:
        return not self.features.isdisjoint(("fma", "fma4", "neon"))

    @property
    def llvm_features(self) -> str:
        """The features as LLVM takes them, with those that the CPU's name wrongly implies off."""
        return isa.feature_string(self.arch, self._switches())

    def why_not_runnable(self) -> str | None:
        """What keeps this machine from running the target's code, or None if nothing does."""
        host = Target.of("llvm")
        if _platform(self.triple) != _platform(host.triple):
            return f"it is for {self.triple}, and this machine is {host.triple}"
        if missing := self.features - host.features:
            return f"it needs {', '.join(sorted(missing))}, which this CPU ({host.cpu}) lacks"
        return None

    def _switches(self) -> list[str]:
        absent = isa.KNOWN[self.arch] - self.features
        return [f"-{name}" for name in sorted(absent)] + [f"+{f}" for f in sorted(self.features)]

    def __str__(self) -> str:
        return f"llvm -mtriple={self.triple} -mcpu={self.cpu} -num-cores={self.cores}"


def _as_text(spec: Mapping[str, Any]) -> str:
    words = [str(spec.get("kind", ""))]
    for key, value in spec.items():
        if key != "kind" and key not in _LABELS:
            items = value if isinstance(value, list | tuple) else [value]
            words.append(f"-{key}={','.join(map(str, items))}")
    return " ".join(words)


@functools.lru_cache(maxsize=256)
def _from_text(text: str) -> Target:
    options = _parse(text)
    llvm = _llvm.binding()
    host_triple, host_cpu = llvm.get_process_triple(), llvm.get_host_cpu_name()
    triple = options.get("mtriple", host_triple)
    arch = _platform(triple)[0]
    cpu = options.get("mcpu", _GENERIC_CPU[arch] if "mtriple" in options else "native")
    switches = _parse_switches(options.get("mattr", ""), arch)

    if cpu == "native":
        if arch != _platform(host_triple)[0]:
            raise IRValueError(f"-mcpu=native is not a CPU for {triple}: name one")
        cpu, reported, caches = host_cpu, isa.host_switches(arch), _host_caches()
        if arch == "x86_64" and reported and not switches:  # CPUID leaves nothing to be implied
            features = frozenset(switch[1:] for switch in reported if switch[0] == "+")
        else:
            features = _features(arch, triple, cpu, reported + switches)
    else:
        features, caches = _features(arch, triple, cpu, switches), {}

    # For a CPU that is only named, assume the smallest caches that its kind comes with.
    l2_bytes = 1 << 20 if "avx512f" in features else 256 << 10
    return Target(
        triple,
        cpu,
        features,
        l1_bytes=caches.get(1, 32 << 10),
        l2_bytes=caches.get(2, l2_bytes),
        l3_bytes=caches.get(3, 8 << 20),
        # Not the threads in use: a schedule, and so a result's bits, must not depend on those.
        cores=_parse_cores(options.get("num-cores", str(os.cpu_count() or 1))),
    )


def _parse(text: str) -> dict[str, str]:
    kind, *words = text.split() or [""]
    if kind != "llvm":
        error = UnsupportedError if kind == "cuda" else IRValueError
        raise error(f"there is no target of kind {kind!r}: use 'llvm', which is this CPU")
    options = {}
    for word in words:
        key, equals, value = word.lstrip("-").partition("=")
        if not equals or key not in _OPTIONS + _LABELS:
            known = ", ".join(f"-{option}=" for option in _OPTIONS)
            raise IRValueError(f"{word!r} is not an option of a target: use {known}")
        options[key] = value
    return options


def _parse_switches(text: str, arch: str) -> list[str]:
    switches = [item if item[0] in "+-" else f"+{item}" for item in text.split(",") if item]
    for switch in switches:
        if switch[1:] not in isa.KNOWN[arch]:
            raise IRValueError(
                f"{switch[1:]!r} is not a feature of {arch} that kernels use: "
                f"choose from {', '.join(sorted(isa.KNOWN[arch]))}"
            )
    return switches


def _parse_cores(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,5}", text):
        raise IRValueError(f"-num-cores must be a positive number of cores, not {text!r}")
    return int(text)


@functools.lru_cache(maxsize=64)
def _platform(triple: str) -> tuple[str, str]:
    """The architecture and the operating system."""
    match = _TRIPLE.fullmatch(triple)
    if match is None:
        raise UnsupportedError(
            f"cannot compile for {triple!r}: use a triple for x86_64 or aarch64, "
            "such as 'x86_64-unknown-linux-gnu' or 'aarch64-linux-gnu'"
        )
    return match["arch"].replace("arm64", "aarch64"), match["system"].replace("macos", "darwin")


def _features(arch: str, triple: str, cpu: str, switches: list[str]) -> frozenset[str]:
    baseline = isa.BASELINE[arch]
    # LLVM takes a name that it does not know for a CPU with no features at all.
    is_name = re.fullmatch(r"[\w.-]+", cpu, re.ASCII) and cpu != "help"
    if not is_name or isa.enabled(arch, triple, cpu, [], baseline) != baseline:
        example = "haswell, znver4 or x86-64-v3" if arch == "x86_64" else "neoverse-v1 or apple-m1"
        raise IRValueError(f"LLVM knows no {arch} CPU named {cpu!r}: use a name such as {example}")
    features = isa.enabled(arch, triple, cpu, switches, isa.KNOWN[arch])
    if missing := baseline - features:
        raise IRValueError(f"-mattr turns off {', '.join(sorted(missing))}, which {arch} needs")
    return features


def _host_caches() -> dict[int, int]:
    """The bytes of data cache at each level that the operating system describes."""
    sizes = {}
    for cache in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        try:
            kind, level, size = ((cache / f).read_text().strip() for f in ("type", "level", "size"))
            if kind != "Instruction" and (kibibytes := int(size.removesuffix("K"))):
                sizes[int(level)] = kibibytes << 10
        except (OSError, ValueError):
            continue
    return sizes
