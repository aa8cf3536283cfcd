"""Short ways to write IR by hand, for the tests of the layers below TVMScript."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tensorir import tir
from tensorir._core.ir.nodes import Range
from tensorir._core.ir.ops import get_op

NOTHING = tir.Evaluate(0)


def buffer(name: str, shape: Any = (8,), dtype: str = "int32", **options: Any) -> tir.Buffer:
    return tir.decl_buffer(shape, dtype, name, **options)


def store(target: tir.Buffer, indices: Any, value: Any, predicate: Any = None) -> tir.Stmt:
    indices = indices if isinstance(indices, tuple) else (indices,)
    return tir.BufferStore(target, value, indices, predicate)


def loop(var: tir.Var, extent: Any, *body: tir.Stmt, kind: int = tir.ForKind.SERIAL) -> tir.For:
    return tir.For(var, 0, extent, kind, seq(*body))


def seq(*stmts: tir.Stmt) -> tir.Stmt:
    return stmts[0] if len(stmts) == 1 else tir.SeqStmt(stmts)


def call(name: str, *args: Any, dtype: str | None = None) -> tir.Call:
    """A built-in op, by default of its first argument's type."""
    return tir.Call(dtype or args[0].dtype, get_op(name), args)


def allocate(temporary: tir.Buffer, *body: tir.Stmt) -> tir.Stmt:
    declared = tir.DeclBuffer(temporary, seq(*body))
    return tir.Allocate(temporary.data, temporary.dtype, temporary.shape, True, declared)


def spatial(var: tir.Var, extent: Any, value: Any) -> tuple[tir.IterVar, Any]:
    return tir.IterVar(Range(extent), var, tir.IterVar.DataPar), value


def reducing(var: tir.Var, extent: Any, value: Any) -> tuple[tir.IterVar, Any]:
    return tir.IterVar(Range(extent), var, tir.IterVar.CommReduce), value


def block(
    axes: list, body: tir.Stmt, where: Any = True, name: str = "block", **fields: Any
) -> tir.BlockRealize:
    made = tir.Block([axis for axis, _ in axes], None, None, name, body, **fields)
    return tir.BlockRealize([value for _, value in axes], where, made)


def on_small_stack(function: Callable[[], Any]) -> Any:
    """Runs `function` in a thread with a 1 MB stack."""
    before = threading.stack_size(1 << 20)
    try:
        with ThreadPoolExecutor(1) as pool:
            result = pool.submit(function)
            threading.stack_size(before)
            return result.result()
    finally:
        threading.stack_size(before)
