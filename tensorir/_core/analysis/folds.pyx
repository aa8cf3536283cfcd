"""Recognises the reductions that may be computed in pieces, of one value or of a tuple."""

from tensorir._core.analysis.reduction cimport as_update
from tensorir._core.ir.build cimport TRUE, load, not_node, statements
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport IF_THEN_ELSE_OP
from tensorir._core.ir.traverse cimport Mutator, substitute, uses_any

from itertools import product

MAX_COMPARED = 2  # the proof of associativity tries 27 ** this many cases


class Fold:
    """A step of a reduction: where `guard` holds, `operands` are folded into `totals`."""

    def __init__(self, guard, totals, operands):
        self.guard, self.totals, self.operands = guard, totals, operands


class Updates(Fold):
    """Each total has its own associative, commutative operator."""

    def __init__(self, guard, totals, updates):
        Fold.__init__(self, guard, totals, [update.operand for update in updates])
        self.updates = updates

    def identities(self):
        return [update.identity() for update in self.updates]

    def combine(self, left, right):
        return [update.combine(a, b) for update, a, b in zip(self.updates, left, right)]


class Selection(Fold):
    """Like argmax, it keeps either all the totals or all the operands. Order may break ties."""

    def __init__(self, guard, totals, operands, condition, sides):
        Fold.__init__(self, guard, totals, operands)
        self.condition, self.sides = condition, sides

    def keeps_left(self, left, right):
        return substitute(self.condition, dict(zip(self.sides, [*left, *right])))


cdef class Abstraction(Mutator):
    cdef dict names

    cdef Expr expr(self, Expr node):
        return self.names[node] if node in self.names else Mutator.expr(self, node)


cdef object outcome(Expr condition, dict values):
    """Its truth, given a (component, rank) for each variable. None if it is not just comparing."""
    if condition.tag == NOT:
        inner = outcome(condition.a, values)
        return None if inner is None else not inner
    if condition.tag == AND or condition.tag == OR:
        parts = outcome(condition.a, values), outcome(condition.b, values)
        return None if None in parts else (all if condition.tag == AND else any)(parts)
    if condition.tag == CALL and getattr(condition.op, "short_name", "") == "isnan":
        return False if condition.args[0] in values else None
    if not is_comparison(condition) or condition.a not in values or condition.b not in values:
        return None
    (component, a), (other, b) = values[condition.a], values[condition.b]
    if component != other:
        return None
    return (a == b, a != b, a < b, a <= b, a > b, a >= b)[condition.tag - <int>EQUAL]


cdef bint is_associative(Expr condition, list lefts, list rights) except -1:
    """Comparisons see only order, so three ranks of each component stand for all numbers."""
    compared = [n for n in range(len(lefts)) if uses_any(condition, (lefts[n], rights[n]))]
    if len(compared) > MAX_COMPARED or condition.depth > 32:
        return False
    points = list(product(range(3), repeat=len(compared)))
    cdef dict keeps = {}, values = {}
    for a, b in product(points, points):
        for side, point in ((lefts, a), (rights, b)):
            values.update({side[n]: (n, rank) for n, rank in zip(compared, point)})
        keeps[a, b] = outcome(condition, values)
    # Both groupings of three choose alike exactly when winning, and losing, are transitive.
    return None not in keeps.values() and all([
        keeps[a, c] == keeps[a, b] for a, b, c in product(points, repeat=3)
        if keeps[a, b] == keeps[b, c]
    ])


cdef object as_selection(Expr guard, list totals, list values):
    cdef list operands = [], conditions = []
    cdef Expr value
    for total, value in zip(totals, values):
        if value.tag == SELECT:
            condition, kept, other = value.condition, value.true_value, value.false_value
        elif is_call(value, IF_THEN_ELSE_OP) and not value.flags & MAY_FAIL:
            condition, kept, other = value.args
        else:
            return None
        if other is total:
            condition, kept, other = not_node(condition), other, kept
        if kept is not total or (conditions and condition is not conditions[0]):
            return None
        conditions.append(condition)
        operands.append(other)
    lefts, rights = [[Var(name, total.dtype) for total in totals] for name in ("left", "right")]
    cdef Abstraction abstraction = Abstraction.__new__(Abstraction)
    abstraction.names = dict(zip(totals + operands, lefts + rights))
    condition = abstraction.visit(conditions[0])
    if not is_associative(condition, lefts, rights):
        return None
    return Selection(guard, totals, operands, condition, lefts + rights)


def as_fold(Stmt body):
    """The body of a reduction block as Updates or as a Selection. None if it is neither."""
    cdef Expr guard = TRUE
    if body.tag == IF_THEN_ELSE and body.else_case is None:
        guard, body = body.condition, body.then_case
    cdef dict held = {}  # a tuple's new values are all computed before the first is stored
    while body.tag == LET_STMT:
        held[body.var], body = body.value, body.body
    stores = statements(body)
    if not all([isinstance(write, BufferStore) and write.predicate is None for write in stores]):
        return None
    totals = [load(write.buffer, write.indices) for write in stores]
    values = [held.get(write.value, write.value) for write in stores]
    updates = [as_update(write.replace(value=value)) for write, value in zip(stores, values)]
    if None not in updates:
        fold = Updates(guard, totals, updates)
    elif len(stores) == 1 or all([write.value in held for write in stores]):
        fold = as_selection(guard, totals, values)
    else:
        return None
    outputs = {write.buffer.data for write in stores}
    if fold is None or len(outputs) < len(stores):
        return None
    changing = {*outputs, *held}
    return None if any([uses_any(part, changing) for part in (guard, *fold.operands)]) else fold
