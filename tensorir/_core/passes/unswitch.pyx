"""Moves each branch out of the loops that it does not depend on, with a copy for each side."""

from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport logical_not
from tensorir._core.ir.traverse cimport Mutator, Visitor, children_of, renew_definitions, uses_any
from tensorir._core.passes.conditions cimport is_harmless

cdef enum:
    MAX_COPIES = 16  # of one nest


cdef class InvariantFinder(Visitor):
    """Finds the first condition that depends on nothing defined inside."""

    cdef set inner
    cdef Expr found

    cdef int enter(self, Node node) except -1:
        if self.found is not None or not contains(node, IF_THEN_ELSE):
            return 0
        if node.tag == FOR or node.tag == LET_STMT or node.tag == ALLOCATE:
            self.inner.add(<object>slots(node)[1])
        elif node.tag == ATTR_STMT and isinstance(node.node, IterVar):
            self.inner.add(node.node.var)
        elif node.tag == BLOCK:
            if (<Block>node).match_buffers or (<Block>node).alloc_buffers:
                return 0
            self.inner.update([axis.var for axis in (<Block>node).iter_vars])
        elif node.tag == IF_THEN_ELSE and is_harmless(node.condition):
            if not uses_any(node.condition, self.inner):
                self.found = node.condition
        return self.visit_children(node)


cdef class Specializer(Mutator):
    """Keeps one side of each branch on `condition`."""

    cdef Expr condition
    cdef bint truth

    def __init__(self, Expr condition, bint truth):
        self.condition, self.truth = condition, truth

    cdef bint skips(self, Node node) noexcept:
        return not contains(node, IF_THEN_ELSE)

    cdef Stmt stmt(self, Stmt node):
        if node.tag == IF_THEN_ELSE and (<IfThenElse>node).condition is self.condition:
            side = node.then_case if self.truth else node.else_case
            return NOTHING if side is None else <Stmt>self.visit(side)
        node = <Stmt>self.children(node)
        if (node.tag == FOR or node.tag == IF_THEN_ELSE) and not node.flags & HAS_EFFECT:
            if all([is_nothing(part) for part in children_of(node) if is_stmt(part)]):
                return NOTHING
        return sequence((<SeqStmt>node).seq) if node.tag == SEQ_STMT else node


cdef class Unswitcher(Mutator):
    cdef int copies, loops

    cdef bint skips(self, Node node) noexcept:
        return not contains(node, IF_THEN_ELSE)

    cdef Stmt stmt(self, Stmt node):
        if node.tag != FOR:
            return <Stmt>self.children(node)
        if self.loops == 0:
            self.copies = 1
        self.loops += 1
        node = self.loop(<For>node)
        self.loops -= 1
        return node

    cdef Stmt loop(self, For node):
        cdef InvariantFinder finder = InvariantFinder.__new__(InvariantFinder)
        finder.inner = set()
        if self.copies < MAX_COPIES:
            finder.visit(node)
        if finder.found is None:
            return <Stmt>self.children(node)
        taken, other = Specializer(finder.found, True)(node), Specializer(finder.found, False)(node)
        self.copies += 1
        if is_nothing(other):
            return branch(finder.found, <Stmt>self.visit(taken))
        if is_nothing(taken):
            return branch(logical_not(finder.found), <Stmt>self.visit(other))
        other = self.visit(renew_definitions(other))
        return branch(finder.found, <Stmt>self.visit(taken), other)


def unswitch_loops(PrimFunc func not None):
    return Unswitcher()(func)
