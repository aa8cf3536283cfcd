from typing import Any, NoReturn

from tensorir._core.analysis.access import Access
from tensorir._core.ir.nodes import For, Stmt, Var

class Refusal(Exception): ...

class Nest:
    stmt: Stmt
    paths: dict[str | Var, tuple[Any, ...]]
    used: set[Var | None]
    written: set[Var | None]
    is_plain: bool
    def accesses(self) -> dict[Var, list[Access]]: ...

class Site:
    nest: Nest
    path: tuple[Stmt, ...]
    node: Any  # a For or a BlockRealize
    def loops(self) -> list[For]: ...

def refuse(reason: str, site: Site | None = None) -> NoReturn: ...
