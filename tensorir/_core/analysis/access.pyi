from collections.abc import Iterable

from tensorir._core.ir.nodes import Buffer, Expr, For, Node, Stmt, Var

class Frame:
    parent: Frame | None
    depth: int
    loop: For | None
    var: Var | None
    condition: Expr | None
    truth: bool

class Access:
    data: Var
    buffer: Buffer | None
    indices: tuple[Expr, ...] | None
    is_write: bool
    is_partial: bool
    frame: Frame
    declared_in: Frame | None
    stmt: Stmt
    block: str | None

def accesses(root: Node) -> dict[Var, list[Access]]: ...
def frames_between(outer: Frame | None, inner: Frame) -> list[Frame]: ...
def common_frame(a: Frame, b: Frame) -> Frame: ...
def frame_of(found: list[Access], loop_var: Var) -> Frame | None: ...
def conjuncts(condition: Expr) -> list[Expr]: ...
def conjunction(conditions: Iterable[Expr]) -> Expr: ...
