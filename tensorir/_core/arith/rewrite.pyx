"""Compiles the table in rules.py into patterns, and runs them."""

cimport cython
from cpython.object cimport PyObject

from tensorir._core.arith.canonical cimport is_total
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport UINT64, DataType
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport const, fold, logical_not
from tensorir._core.ir.ops cimport IF_THEN_ELSE_OP
from tensorir._core.ir.traverse cimport children_of, variables

from itertools import product

from tensorir._core.arith import rules
from tensorir._core.errors import InternalError

cdef enum:
    MAX_WILDCARDS = 12

cdef enum Sort:
    INTEGER, CONSTANT, CONDITION, ANYTHING

cdef tuple COMMUTATIVE = (ADD, MUL, MIN, MAX, EQUAL, NOT_EQUAL, AND, OR)
cdef unsigned long long ARITHMETIC_KINDS = (1ULL << MAX + 1) - (1ULL << ADD) | 1ULL << RAMP
cdef (PyObject*)[MAX_WILDCARDS] wildcards
cdef Sort[MAX_WILDCARDS] sorts


cdef inline int place_of(Expr wildcard) except -1:
    cdef int place
    for place in range(MAX_WILDCARDS):
        if wildcards[place] == <PyObject*>wildcard:
            return place
    raise InternalError(f"{wildcard} is not one of the wildcards of rules.py")


@cython.final
cdef class Pattern:
    """A rule, with its commutative operands in one of their orders."""

    cdef readonly object rule
    cdef readonly Expr before
    cdef readonly tuple exposed  # wildcards that `after` may evaluate where `before` did not
    cdef Expr after, guard
    cdef unsigned long long kinds
    cdef bint computes, needs_index

    def __init__(self, rule, Expr before not None):
        self.rule, self.before, self.after, self.guard = rule, before, rule.after, rule.guard
        self.kinds = before.kinds & ~(1ULL << VAR)
        self.computes = (before.kinds | self.after.kinds) & ARITHMETIC_KINDS != 0
        self.needs_index = rule.needs_index
        evaluated = always_evaluated(before)
        self.exposed = tuple([var for var in variables(self.after) if var not in evaluated])

    cpdef Expr apply(self, Expr node, Meaning meaning):
        """What the rule makes of `node`, or None."""
        if self.needs_index and meaning == WRAPPING:
            return None
        if self.computes and (meaning == MIXED or (self.needs_index and meaning != EXACT)):
            return None
        cdef (PyObject*)[MAX_WILDCARDS] bound
        cdef int index
        for index in range(MAX_WILDCARDS):
            bound[index] = NULL
        if not matches(self.before, node, bound):
            return None
        for wildcard in self.exposed:
            if not is_total(<Expr>bound[place_of(wildcard)]):
                return None
        cdef DataType dtype = node.dtype
        for index in range(MAX_WILDCARDS):
            if bound[index] != NULL and sorts[index] <= CONSTANT:
                dtype = (<Expr>bound[index]).dtype
        if self.needs_index and self.computes and dtype.element is UINT64:
            return None  # it has no wider type to be exact in
        if self.guard is not None and build(self.guard, bound, dtype, 1) is not TRUE:
            return None
        return build(self.after, bound, dtype, node.dtype.lanes)


cdef list orders(Expr pattern):
    """The pattern with its commutative operands in every order."""
    if ADD <= pattern.tag <= OR:
        pairs = list(product(orders((<Binary>pattern).a), orders((<Binary>pattern).b)))
        if pattern.tag in COMMUTATIVE:
            pairs += [(b, a) for a, b in pairs]
        return list(dict.fromkeys([binary(pattern.tag, a, b) for a, b in pairs]))
    if pattern.tag == NOT:
        return [not_node(a) for a in orders((<Not>pattern).a)]
    return [pattern]


cdef set always_evaluated(Expr pattern):
    if pattern.tag == VAR:
        return {pattern}
    cdef bint is_lazy = pattern.tag == AND or pattern.tag == OR or is_call(pattern, IF_THEN_ELSE_OP)
    cdef set found = set()
    for operand in children_of(pattern)[:1 if is_lazy else None]:
        found |= always_evaluated(operand)
    return found


cdef bint matches(Expr pattern, Expr node, PyObject** bound) except -1:
    cdef int index
    if pattern.tag == VAR:
        index = place_of(pattern)
        if bound[index] != NULL:
            return bound[index] == <PyObject*>node
        bound[index] = <PyObject*>node
        if sorts[index] == CONDITION:
            return node.dtype.is_bool
        return sorts[index] == ANYTHING or (
            node.dtype.is_integer and (sorts[index] == INTEGER or node.tag == INT_IMM)
        )
    if pattern.tag == INT_IMM:
        if node.tag == BROADCAST:
            node = (<Broadcast>node).value
        return is_int(node, (<IntImm>pattern).number) and (
            node.dtype.is_bool == pattern.dtype.is_bool
        )
    if pattern.tag != node.tag:
        return False
    if ADD <= node.tag <= OR:
        return matches((<Binary>pattern).a, (<Binary>node).a, bound) and (
            matches((<Binary>pattern).b, (<Binary>node).b, bound)
        )
    if node.tag == CALL and (<Call>node).op is not (<Call>pattern).op:
        return False
    cdef list parts = children_of(pattern), operands = children_of(node)
    if node.tag == SELECT or node.tag == CALL:
        if (<Expr>operands[0]).dtype.lanes != node.dtype.lanes:
            return False  # one test for all lanes cannot stand in for a lane
    for index in range(len(parts)):
        if not matches(parts[index], operands[index], bound):
            return False
    return True


cdef Expr build(Expr template, PyObject** bound, DataType dtype, int lanes):
    """`dtype` is that of the rule's integers, and `lanes` those of the result."""
    if template.tag == VAR:
        return <Expr>bound[place_of(template)]
    if template.tag == INT_IMM:
        if template.dtype.is_bool:
            return broadcast(template, lanes)
        return const((<IntImm>template).number, dtype.with_lanes(lanes))
    cdef int inner = 1 if template.tag == RAMP or template.tag == BROADCAST else lanes
    cdef list operands = [build(part, bound, dtype, inner) for part in children_of(template)]
    if ADD <= template.tag <= OR:
        return fold(template.tag, operands[0], operands[1])
    if template.tag == NOT:
        return logical_not(operands[0])
    if template.tag == RAMP:
        return ramp(operands[0], operands[1], lanes)
    if template.tag == BROADCAST:
        return broadcast(operands[0], lanes)
    if template.tag == SELECT:
        return select(operands[0], operands[1], operands[2])
    return call((<Expr>operands[1]).dtype, (<Call>template).op, tuple(operands))


def compile_rule(rule):
    """The patterns of one rule."""
    return [Pattern(rule, before) for before in orders(rule.before)]


cdef list compile_table():
    groups = (rules.INTEGERS, rules.CONSTANTS, rules.CONDITIONS, rules.VALUES)
    listed = [(wildcard, sort) for sort, group in enumerate(groups) for wildcard in group]
    for place, (wildcard, sort) in enumerate(listed[:MAX_WILDCARDS]):
        wildcards[place], sorts[place] = <PyObject*>wildcard, sort
    cdef list table = [[] for _ in range(<int>TAG_COUNT)]
    for rule in rules.RULES:
        table[(<Expr>rule.before).tag] += compile_rule(rule)
    return table


cdef list patterns_by_tag = compile_table()


cpdef Expr apply_rules(Expr node, Meaning meaning):
    """What the first rule that fits makes of `node`, or else `node`."""
    if node.flags & HAS_EFFECT:
        return node
    cdef Pattern pattern
    for pattern in <list>patterns_by_tag[node.tag]:
        if not pattern.kinds & ~node.kinds:
            result = pattern.apply(node, meaning)
            if result is not None:
                return result
    return node
