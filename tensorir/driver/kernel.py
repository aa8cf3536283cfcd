"""Kernel: a compiled function."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.module import UnknownFunctionError
from tensorir._core.runtime.call import Function
from tensorir._core.runtime.signature import Signature
from tensorir.codegen import backend
from tensorir.driver import archive
from tensorir.driver.files import PathLike, as_path, write_atomically
from tensorir.driver.library import Library
from tensorir.target import Target


class Timing(NamedTuple):
    """Seconds for one call."""

    median: float
    min: float
    max: float
    calls: int  # how many were timed

    def __str__(self) -> str:
        scale, unit = (1e3, "ms") if self.median >= 1e-3 else (1e6, "us")
        median, low, high = (f"{seconds * scale:.4g}" for seconds in self[:3])
        return f"{median} {unit} (from {low} to {high}, over {self.calls} calls)"


class Kernel(Function):
    """A compiled function. Call it on NumPy arrays, DLPack tensors and numbers.

    Trailing outputs that a call leaves out are allocated and returned, followed by the value of
    `T.ret` if there is one. A module's kernel calls its only function, or the one named "main";
    `kernel["name"]` is the kernel of any other.
    """

    def __init__(self, library: Library, name: str | None = None) -> None:
        code = library.code
        if name is None and len(code.signatures) == 1:
            (name,) = code.signatures
        elif name is None and "main" in code.signatures:
            name = "main"
        self._library, self._name = library, name

        if name is None:
            refusal = f"the module has no main: call kernel[name], with one of {[*code.signatures]}"
            super().__init__(Signature("module", (), (), None, (), None), (), refusal=refusal)
        elif library.loaded is None:
            refusal = f"this kernel cannot run here: {library.why_not_runnable}"
            super().__init__(code.signatures[name], code.failures, refusal=refusal)
        else:
            address = library.loaded.address_of(code.symbols[name])
            super().__init__(code.signatures[name], code.failures, address, library.loaded)

    @property
    def target(self) -> Target:
        return self._library.code.target

    def __getitem__(self, name: str) -> Kernel:
        names = list(self._library.code.signatures)
        if name not in names:
            raise UnknownFunctionError(f"the kernel has no function {name!r}, only {names}")
        return Kernel(self._library, name)

    def get_source(self, format: str = "ll") -> str:
        """The generated code, as LLVM IR ("ll") or as assembly ("asm")."""
        if format not in ("ll", "asm"):
            raise IRValueError(f"a CPU kernel's source is 'll' or 'asm', not {format!r}")
        text = self._library.llvm_text
        return text if format == "ll" else backend.assembly(text, self.target)

    def benchmark(self, *arguments: Any, seconds: float = 0.2) -> Timing:
        """Times calls with these arguments, for about so many seconds after a warm-up."""
        if not isinstance(seconds, int | float) or not 0 <= seconds < float("inf"):
            raise IRTypeError(f"seconds must be a finite number, at least 0, not {seconds!r}")

        def time_batch(calls: int) -> float:
            start = time.perf_counter()
            for _ in range(calls):
                self(*arguments)
            return (time.perf_counter() - start) / calls

        self(*arguments)
        batch = 1
        while time_batch(batch) * batch < 2e-4:  # so that reading the clock does not count
            batch *= 4
        deadline = time.perf_counter() + seconds
        samples: list[float] = []
        while len(samples) < 3 or time.perf_counter() < deadline:
            samples.append(time_batch(batch))
        samples.sort()
        return Timing(samples[len(samples) // 2], samples[0], samples[-1], batch * len(samples))

    def save(self, path: PathLike) -> None:
        """Writes a file that `tensorir.load` opens on any CPU, in this release or a later one."""
        self._library.program.check_text()
        write_atomically(as_path(path), archive.pack(self._library, self._name))

    def export_library(self, path: PathLike, cc: str | None = None) -> None:
        """Writes code that needs neither Python nor tensorir, and a C header beside it.

        "k.so" is a shared library, linked by the C compiler `cc` (by default $CC, or else cc).
        "k.o" is an object file for any target; it comes with two C files to compile and link.
        """
        from tensorir.driver.export import export  # whose imports would slow everyone's start

        export(self._library, as_path(path), cc)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (archive.pack(self._library, self._name),)

    def __copy__(self) -> Kernel:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Kernel:
        return self

    def __repr__(self) -> str:
        signatures = [self.signature] if self._name else self._library.code.signatures.values()
        return f"<Kernel {'; '.join(map(str, signatures))} for {self.target.cpu}>"


def load(path: PathLike) -> Kernel:
    """The kernel that `Kernel.save` wrote. It holds machine code: load only files that you trust.

    It is rebuilt for this CPU if another release wrote it, or if this CPU cannot run its code.
    """
    return Kernel(*archive.unpack(as_path(path).read_bytes(), repr(str(path))))


def _unpickle(data: bytes) -> Kernel:  # pickles refer to this by name
    return Kernel(*archive.unpack(data, "the pickle"))
