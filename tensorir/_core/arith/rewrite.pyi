from enum import IntEnum

from tensorir._core.arith.rules import Rule
from tensorir._core.ir.nodes import Expr, Var

class Meaning(IntEnum):
    EXACT = 0
    WRAPPING = 1
    EITHER = 2
    MIXED = 3

class Pattern:
    rule: Rule
    before: Expr
    exposed: tuple[Var, ...]
    def apply(self, node: Expr, meaning: Meaning) -> Expr | None: ...

def compile_rule(rule: Rule) -> list[Pattern]: ...
def apply_rules(node: Expr, meaning: Meaning) -> Expr: ...
