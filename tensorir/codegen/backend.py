"""Runs LLVM's back end on the emitter's text."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

from tensorir import _llvm
from tensorir._core.errors import InternalError, UnsupportedError
from tensorir._core.ir.stack import run_on_deep_stack
from tensorir.target import Target

# The emitter has vectorised and hoisted already. Level 0 would keep every value in memory.
BACK_END_LEVEL = 1

# LLVM recurses along chains of instructions, so a long text could overflow a small thread's stack.
_SHALLOW_TEXT_LENGTH = 20_000


def object_code(text: str, target: Target, renames: Mapping[str, str] | None = None) -> bytes:
    """A position-independent object file, with new names for some of the functions."""
    return _run(text, target, renames or {}, "emit_object")


def assembly(text: str, target: Target) -> str:
    return _run(text, target, {}, "emit_assembly")


def require_intrinsics(names: Iterable[str], text: str, target: Target) -> None:
    """Tries `text` in a process of its own: LLVM aborts on an intrinsic that it cannot select."""
    import pickle
    import subprocess
    import sys

    trial = subprocess.run(
        [sys.executable, "-c", _TRIAL],
        input=pickle.dumps(sys.path) + pickle.dumps((text, target)),
        capture_output=True,
    )
    if trial.returncode:
        reason = trial.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise UnsupportedError(
            f"LLVM cannot compile one of the program's intrinsics for {target.cpu}: {reason}"
        )
    for name in names:
        if name.encode() + b"\0" in trial.stdout:  # it was taken for an external function
            raise UnsupportedError(f"LLVM has no intrinsic {name}")


_TRIAL = """
import pickle, resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
sys.path = pickle.load(sys.stdin.buffer)
from tensorir.codegen import backend
try:
    sys.stdout.buffer.write(backend.object_code(*pickle.load(sys.stdin.buffer)))
except backend.InternalError as error:
    sys.exit(" ".join(str(error).split()))
"""


def _run(text: str, target: Target, renames: Mapping[str, str], method: str) -> Any:
    if len(text) > _SHALLOW_TEXT_LENGTH:
        return run_on_deep_stack(_compile, (text, target, renames, method))
    return _compile(text, target, renames, method)


def _compile(text: str, target: Target, renames: Mapping[str, str], method: str) -> Any:
    llvm = _llvm.binding()
    machine, preamble = _machine(target)
    # A context never frees its types and constants, so each module gets its own.
    with llvm.create_context() as context, _parse(preamble + text, context) as module:
        for old, new in renames.items():
            module.get_function(old).name = new
        return getattr(machine, method)(module)


def _parse(text: str, context: Any) -> Any:
    module = None
    try:
        module = _llvm.binding().parse_assembly(text, context)
        module.verify()  # the back end crashes on invalid IR
    except RuntimeError as error:
        if module is not None:
            module.close()  # now, since it must not outlive its context
        raise InternalError(f"LLVM rejects the generated code: {error}") from None
    return module


@functools.lru_cache(maxsize=16)
def _machine(target: Target) -> tuple[Any, str]:
    """LLVM's target machine, and the lines that tie a module to it."""
    family = _llvm.binding().Target.from_triple(target.triple)
    machine = family.create_target_machine(
        target.cpu, target.llvm_features, opt=BACK_END_LEVEL, reloc="pic", codemodel="small"
    )
    layout = machine.target_data
    return machine, f'target triple = "{target.triple}"\ntarget datalayout = "{layout}"\n'
