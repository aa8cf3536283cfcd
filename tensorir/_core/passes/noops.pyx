"""Removes the statements that change nothing, and the definitions that nothing uses."""

from tensorir._core.analysis.access cimport Access, accesses
from tensorir._core.arith.scoped cimport ScopedMutator
from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport logical_not
from tensorir._core.ir.traverse cimport Visitor, children_of, find


cdef class UseRecorder(Visitor):
    cdef set used

    cdef int enter(self, Node node) except -1:
        if is_stmt(node):
            return 0  # it has been recorded, or removed
        if node.tag == VAR:
            self.used.add(node)
        elif node.tag == BUFFER and node not in self.used:
            self.used.add(node)
            for part in children_of(node):
                self.visit(part)
        return self.visit_children(node)


cdef set never_read(PrimFunc func):
    """The temporaries that are only written."""
    if not contains(func, ALLOCATE):
        return set()
    if contains(func, BLOCK) or any([contains(b, BUFFER_LOAD) for b in find(func, Buffer)]):
        return set()  # `accesses` does not see all that such IR reads
    return {
        data for data, found in accesses(func.body).items()
        if all([(<Access>access).is_write and access.declared_in is not None for access in found])
    }


cdef class Pruner(ScopedMutator):
    cdef UseRecorder recorder
    cdef set unread

    cdef bint skips(self, Node node) noexcept:
        return not is_stmt(node)

    cdef Stmt stmt(self, Stmt node):
        cdef IfThenElse test = <IfThenElse>node
        if node.tag == IF_THEN_ELSE:
            for side, truth in ((test.then_case, True), (test.else_case, False)):
                if self.prover.proves(test.condition, truth):
                    return NOTHING if side is None else <Stmt>self.visit(side)
        elif node.tag == FOR and not contains(node, BLOCK) and not node.flags & HAS_EFFECT:
            if self.prover.bound((<For>node).extent).high <= 0:
                return NOTHING
        node = ScopedMutator.stmt(self, node)
        cdef Stmt pruned = self.pruned(node)
        if pruned is not None:
            return pruned
        self.recorder.visit_children(node)
        return node

    cdef Stmt pruned(self, Stmt node):
        """What can take the place of a statement whose parts are pruned. None if it must stay."""
        if node.tag == SEQ_STMT:
            return sequence(node.seq) if any([is_nothing(part) for part in node.seq]) else None
        if node.flags & HAS_EFFECT and any([
            (<Node>part).flags & HAS_EFFECT for part in children_of(node) if is_expr(part)
        ]):
            return None
        if node.tag == EVALUATE:
            return None if node.flags & MAY_FAIL or is_nothing(node) else NOTHING
        if node.tag == BUFFER_STORE:
            return NOTHING if self.is_idle(<BufferStore>node) else None
        if node.tag == IF_THEN_ELSE:
            return self.pruned_branch(<IfThenElse>node)
        if node.tag == ASSERT_STMT:
            return node.body if self.prover.proves(node.condition) else None
        if node.tag == FOR or node.tag == ATTR_STMT:
            return NOTHING if is_nothing(node.body) else None
        if node.tag == LET_STMT or node.tag == ALLOCATE or node.tag == DECL_BUFFER:
            return None if <object>slots(node)[1] in self.recorder.used else node.body
        return None

    cdef bint is_idle(self, BufferStore node) except -1:
        if node.buffer.data in self.unread:
            return True
        return node.value.tag == BUFFER_LOAD and (
            node.value is load(node.buffer, node.indices, node.predicate)
        )

    cdef Stmt pruned_branch(self, IfThenElse node):
        cdef bint has_else = node.else_case is not None and not is_nothing(node.else_case)
        if is_nothing(node.then_case) and not has_else:
            return NOTHING
        self.recorder.visit(node.condition)
        if is_nothing(node.then_case):
            return branch(logical_not(node.condition), node.else_case)
        if node.else_case is not None and not has_else:
            return branch(node.condition, node.then_case)
        return None


def remove_no_ops(PrimFunc func not None):
    cdef Pruner pruner = Pruner()
    pruner.recorder = UseRecorder.__new__(UseRecorder)
    pruner.recorder.used, pruner.unread = set(), never_read(func)
    return pruner.apply(func)
