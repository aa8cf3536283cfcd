from collections.abc import Callable
from typing import TypeVar

from tensorir._core.ir.nodes import Expr, Node

_N = TypeVar("_N", bound=Node)

def needs_formula(node: Expr) -> bool: ...
def expand(root: _N, formula: Callable[[Expr, list[Expr]], Expr]) -> _N: ...
