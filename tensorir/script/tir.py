"""`T`: what scripts write functions with. Every dtype and every `tir` function is here too."""

from typing import Any

from tensorir._core.errors import TensorIRError
from tensorir._core.ir.dtype import as_dtype
from tensorir.script.constructs import expressions, types
from tensorir.script.constructs.blocks import axis, block, block_attr, init, reads, where, writes
from tensorir.script.constructs.buffers import (
    Buffer,
    alloc_buffer,
    alloc_local,
    alloc_shared,
    allocate,
    decl_buffer,
    match_buffer,
)
from tensorir.script.constructs.loops import (
    env_thread,
    grid,
    launch_thread,
    parallel,
    serial,
    thread_binding,
    unroll,
    vectorized,
)
from tensorir.script.constructs.statements import (
    Assert,
    LetStmt,
    attr,
    evaluate,
    func_attr,
    let,
    meta_var,
    target,
)
from tensorir.script.constructs.types import Ptr, handle, var
from tensorir.script.decorators import macro, prim_func

__all__ = [
    "Assert", "Buffer", "LetStmt", "Ptr", "alloc_buffer", "alloc_local", "alloc_shared",
    "allocate", "attr", "axis", "block", "block_attr", "decl_buffer", "env_thread", "evaluate",
    "func_attr", "grid", "handle", "init", "launch_thread", "let", "macro", "match_buffer",
    "meta_var", "parallel", "prim_func", "reads", "serial", "target", "thread_binding", "unroll",
    "var", "vectorized", "where", "writes",
]  # fmt: skip

_BY_NAME: dict[str, Any] = {
    **expressions.FUNCTIONS,
    # The spellings of 2023.
    "buffer_decl": Buffer,
    "buffer_var": handle,
    # Those of TVM 0.27.
    "inline": macro,
    "sblock": block,
    "sblock_alloc_buffer": alloc_buffer,
    "sblock_attr": block_attr,
}


def __getattr__(name: str) -> Any:
    if name not in _BY_NAME:
        try:
            _BY_NAME[name] = types.ValueType(as_dtype(name))
        except TensorIRError:
            raise AttributeError(f"T has no {name!r}") from None
    return _BY_NAME[name]


def __dir__() -> list[str]:
    return [*__all__, *_BY_NAME]
