from typing import Any

from tensorir._core.ir.nodes import Buffer, Expr, IterVar, Range, Var
from tensorir._core.schedule.state import State

def invert_map(
    names: tuple[Var, ...], mapped: tuple[Expr, ...], ranges: list[Range]
) -> tuple[list[IterVar], list[Expr], Expr]: ...
def transform_layout(
    state: State,
    name: str,
    buffer: Buffer,
    names: tuple[Var, ...],
    mapped: tuple[Expr, ...],
    padding: Any,
) -> None: ...
def require_temporary(state: State, name: str, buffer: Buffer) -> State: ...
def set_scope(state: State, name: str, buffer: Buffer, scope: str) -> None: ...
def transform_block_layout(
    state: State, name: str, names: tuple[Var, ...], mapped: tuple[Expr, ...]
) -> None: ...
