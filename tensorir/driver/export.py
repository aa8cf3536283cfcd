"""Writes a kernel as a library that needs neither Python nor tensorir."""

import os
import shlex
import subprocess
import tempfile
from importlib import resources
from pathlib import Path

from tensorir._core.errors import IRValueError, UnsupportedError
from tensorir.codegen import backend
from tensorir.driver.c_interface import BANNER, CInterface
from tensorir.driver.files import write_atomically
from tensorir.driver.library import Library

RUNTIME_FILE = "tensorir_runtime.c"


def export(library: Library, path: Path, cc: str | None) -> None:
    if path.suffix not in (".so", ".o"):
        raise IRValueError(
            f"cannot export to {str(path)!r}: end the name in .so for a shared library, "
            "or in .o for an object file"
        )
    target = library.code.target
    interface = CInterface(path.stem, library.code.signatures)
    emitted = library.program.emit(target)
    # Entries get names of their own, so that one program can link several kernels.
    renames = {emitted.symbols[name]: entry for name, entry in interface.entries.items()}
    binary = backend.object_code(emitted.text, target, renames)
    runtime = resources.files("tensorir._core.runtime").joinpath("runtime.c").read_text()
    sources = {
        f"{path.stem}.entry.c": interface.source(emitted.failures),
        RUNTIME_FILE: BANNER + runtime,
    }
    texts = {f"{path.stem}.h": interface.header(f"{target.cpu} ({target.triple})")}
    if path.suffix == ".o":
        texts.update(sources)
    for name in texts:
        _refuse_to_replace_foreign(path.parent / name)

    if path.suffix == ".so":
        compiler = cc or os.environ.get("CC") or "cc"
        binary = _link(binary, list(sources.values()), interface.exports, compiler)
    write_atomically(path, binary, 0o777 if path.suffix == ".so" else 0o666)
    for name, text in texts.items():
        write_atomically(path.parent / name, text.encode())


def _refuse_to_replace_foreign(path: Path) -> None:
    """The user named only the library, so what lies beside it may be their own work."""
    if path.exists() and not path.read_bytes().startswith(BANNER.encode()):
        raise IRValueError(
            f"exporting would replace {str(path)!r}, which tensorir did not write: "
            "move that file, or export under another name"
        )


def _link(object_code: bytes, sources: list[str], exports: list[str], compiler: str) -> bytes:
    inputs = {f"source{number}.c": text.encode() for number, text in enumerate(sources)}
    inputs["kernel.o"] = object_code
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, content in inputs.items():
            (folder / file).write_bytes(content)
        (folder / "exports").write_text(f"{{ global: {'; '.join(exports)}; local: *; }};")
        command = [
            *shlex.split(compiler),
            *("-O2", "-shared", "-fPIC", "-pthread", "-o", str(folder / "kernel.so")),
            *(str(folder / file) for file in inputs),
            *("-lm", "-Xlinker", f"--version-script={folder / 'exports'}"),
            "-Wl,-z,nodelete",  # the pool's threads outlive dlclose
        ]
        advice = "name a C compiler for the target with cc=, or export a .o, which needs none"
        try:
            result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        except OSError as error:
            raise UnsupportedError(f"cannot run {compiler!r} ({error}): {advice}") from None
        if result.returncode != 0:
            raise UnsupportedError(f"{compiler!r} could not link: {advice}\n{result.stderr}")
        return (folder / "kernel.so").read_bytes()
