"""The identities that the canonical form does not give. The tests prove each one with z3.

A rule is `before, after` and perhaps a guard, which can only compare constants. Commutative
operands match in either order. Every rule makes an expression smaller, so rewriting ends.
"""

from typing import NamedTuple

from tensorir._core.ir.nodes import Broadcast, Expr, IntImm, Ramp, Var
from tensorir._core.ir.operators import if_then_else
from tensorir._core.ir.operators import maximum as max
from tensorir._core.ir.operators import minimum as min
from tensorir._core.ir.operators import where as select


class Rule(NamedTuple):
    needs_index: bool
    before: Expr
    after: Expr
    guard: Expr | None = None


def always(before: Expr, after: Expr, guard: Expr | None = None) -> Rule:
    """Holds for exact integers, and for wrapping ones of every width and sign."""
    return Rule(False, before, after, guard)


def in_index(before: Expr, after: Expr, guard: Expr | None = None) -> Rule:
    """Holds for exact integers only, or takes a test, which is an index, out of a select."""
    return Rule(True, before, after, guard)


def ramp(base: Expr, stride: Expr) -> Expr:
    return Ramp(base, stride, 2)  # matches any number of lanes


def splat(value: Expr) -> Expr:
    return Broadcast(value, 2)


# The wildcards. All but the constants match vectors too.
INTEGERS = x, y, z, w = tuple(Var(name, "int32") for name in "xyzw")
CONSTANTS = c, d = tuple(Var(name, "int32") for name in "cd")
CONDITIONS = p, q, r = tuple(Var(name, "bool") for name in "pqr")
VALUES = a, b, e = tuple(Var(name, "int32") for name in "abe")  # of any type
zero, true, false = IntImm("int32", 0), IntImm("bool", 1), IntImm("bool", 0)

RULES = [
    # Sums and products that may wrap, and so have no canonical form
    always(x - x, zero),
    always(x + y - y, x),
    always(x - y + y, x),
    always(x - (x + y), zero - y),
    always(x - (x - y), y),
    always(x - y - x, zero - y),
    always(x + y - (x + z), y - z),
    always(x + c + d, x + (c + d)),
    always(x + c - d, x + (c - d), c >= d),
    always(x + c - d, x - (d - c), c < d),
    always(x - c - d, x - (c + d)),
    always(x * c * d, x * (c * d)),
    always(x * c + x * d, x * (c + d)),
    always(x * c + x, x * (c + 1)),
    always(x * c - x, x * (c - 1), c > 0),
    always(x * c - x * d, x * (c - d), c >= d),
    always(x * c, zero, c == 0),
    always(x % c, zero, c == 1),
    always(x % y % y, x % y),
    always(x // c * c + x % c, x, c > 0),
    # Minimum and maximum
    always(min(x, x), x),
    always(max(x, x), x),
    always(min(min(x, y), x), min(x, y)),
    always(max(max(x, y), x), max(x, y)),
    always(min(max(x, y), x), x),
    always(max(min(x, y), x), x),
    always(min(min(x, c), d), min(x, min(c, d))),
    always(max(max(x, c), d), max(x, max(c, d))),
    always(min(max(x, y), max(x, z)), max(min(y, z), x)),
    always(max(min(x, y), min(x, z)), min(max(y, z), x)),
    always(min(min(x, y), min(x, z)), min(min(x, y), z)),
    always(max(max(x, y), max(x, z)), max(max(x, y), z)),
    always(min(x, y) + max(x, y), x + y),
    in_index(min(x * c, y * c), min(x, y) * c, c > 0),
    in_index(max(x * c, y * c), max(x, y) * c, c > 0),
    in_index(min(x // c, y // c), min(x, y) // c, c > 0),
    in_index(max(x // c, y // c), max(x, y) // c, c > 0),
    # Comparisons
    always(x == x, true),
    always(x != x, false),
    always(x < x, false),
    always(x <= x, true),
    always(~(x == y), x != y),
    always(~(x != y), x == y),
    always(~(x < y), y <= x),
    always(~(x <= y), y < x),
    always(~(x > y), x <= y),
    always(~(x >= y), x < y),
    always((x < y) | (x == y), x <= y),
    always((x < y) | (y < x), x != y),
    always((x <= y) & (x != y), x < y),
    always((x <= y) & (y <= x), x == y),
    in_index(x // c < d, x < c * d, c > 0),
    in_index(d <= x // c, c * d <= x, c > 0),
    in_index((c <= x) & (x < d), x == c, d == c + 1),
    in_index((x < c) | (d <= x), x != c, d == c + 1),
    # Logic
    always(p & p, p),
    always(p | p, p),
    always(p & ~p, false),
    always(p | ~p, true),
    always(p & (p | q), p),
    always(p | (p & q), p),
    always((p & q) | (p & r), p & (q | r)),
    always((p | q) & (p | r), p | (q & r)),
    always(~p & ~q, ~(p | q)),
    always(~p | ~q, ~(p & q)),
    always(p == true, p),
    always(p != false, p),
    always(p == false, ~p),
    always(p != true, ~p),
    # Choices
    always(select(~p, a, b), select(p, b, a)),
    always(select(p, select(p, a, b), e), select(p, a, e)),
    always(select(p, a, select(p, b, e)), select(p, a, e)),
    always(select(p, x, y) + select(p, z, w), select(p, x + z, y + w)),
    always(select(p, x, y) - select(p, z, w), select(p, x - z, y - w)),
    always(if_then_else(~p, a, b), if_then_else(p, b, a)),
    always(if_then_else(p, if_then_else(q, a, b), b), if_then_else(p & q, a, b)),
    in_index(select(p, q, false), p & q),
    in_index(select(p, true, q), p | q),
    in_index(select(x < y, x, y), min(x, y)),
    in_index(select(x < y, y, x), max(x, y)),
    in_index(select(x <= y, x, y), min(x, y)),
    in_index(select(x <= y, y, x), max(x, y)),
    # Vectors
    always(ramp(x, zero), splat(x)),
    always(ramp(x, y) + splat(z), ramp(x + z, y)),
    always(ramp(x, y) - splat(z), ramp(x - z, y)),
    always(ramp(x, y) + ramp(z, w), ramp(x + z, y + w)),
    always(ramp(x, y) - ramp(z, w), ramp(x - z, y - w)),
    always(ramp(x, c) * splat(d), ramp(x * d, c * d)),
]
