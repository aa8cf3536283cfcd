"""Turns the lane-wise guards of vector code into masks on what they protect.

Afterwards both sides of a vector if_then_else, `and` or `or` can be evaluated in every lane, and
only vector accesses have predicates.
"""

from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport const, fold, logical_not
from tensorir._core.ir.ops cimport *
from tensorir._core.passes.conditions cimport *

from tensorir._core.errors import LimitError, UnsupportedError

cdef enum:
    MAX_MASKS = 20000  # in one statement; what branches share is rewritten under each mask


cdef Expr any_lane(Expr mask):
    if mask.tag == BROADCAST:
        return (<Broadcast>mask).value
    cdef Expr total = FALSE
    for lane in range(mask.dtype.lanes):
        total = fold(OR, total, Shuffle([mask], [lane]))
    return total


cdef bint is_lanewise(Expr node) noexcept:
    """Whether each lane needs only that lane of its vector operands."""
    if node.tag != CALL:
        return node.tag != SHUFFLE
    op = (<Call>node).op
    if op is REINTERPRET:
        return (<Expr>(<Call>node).args[0]).dtype.lanes == node.dtype.lanes
    return type(op) is Op and (<Op>op).is_elementwise


cdef class LaneMasker(ModeMutator):
    cdef Expr mask  # None while all lanes are on
    cdef dict unmasked  # by mode, the memo for that case
    cdef int masks

    cdef bint skips(self, Node node) noexcept:
        return is_expr(node) and is_harmless(<Expr>node)

    cdef Expr under(self, Expr mask, Expr node, list known=None):
        """Visits `node` with another mask. `known` are parts that need only the present one."""
        self.masks += 1
        if self.masks > MAX_MASKS:
            raise LimitError(
                f"a vector expression unfolds into more than {MAX_MASKS} branches: "
                "use T.Select, or name what its branches share with a let"
            )
        cdef dict results = {part: self.visit(part) for part in known or ()}
        saved = self.mask, self.memo, self.other_memo
        self.mask, self.memo, self.other_memo = mask, results, {}
        if mask is None:
            self.memo, self.other_memo = self.unmasked[self.exact], self.unmasked[not self.exact]
        node = <Expr>self.visit(node)
        self.mask, self.memo, self.other_memo = saved
        return node

    cdef Expr narrowed(self, Expr condition):
        if condition.flags & HAS_EFFECT:
            raise UnsupportedError("a vector condition cannot have effects: name it with a let")
        return condition if self.mask is None else binary(AND, self.mask, condition)

    cdef Expr if_any_lane(self, Expr node):
        """An operand that is evaluated whole, or not at all."""
        if self.mask is None or is_harmless(node):
            return <Expr>self.visit(node)
        return choice(any_lane(self.mask), self.under(None, node), const(0, node.dtype))

    cdef Expr expr(self, Expr node):
        cdef int lanes = node.dtype.lanes
        if self.mask is not None and (lanes != self.mask.dtype.lanes or not is_lanewise(node)):
            return self.if_any_lane(node)
        if node.tag == BUFFER_LOAD:
            return self.load(<BufferLoad>node)
        if lanes == 1:
            return ModeMutator.expr(self, node)
        if (node.tag == AND or node.tag == OR) and not is_harmless((<Binary>node).b):
            return self.lane_choice(as_choice(<Binary>node, self.exact))
        if is_call(node, IF_THEN_ELSE_OP) and (<Expr>node.args[0]).dtype.lanes > 1:
            return self.lane_choice(<Call>node)
        if self.mask is None:
            return ModeMutator.expr(self, node)
        if node.tag == LET:
            return Let(node.var, self.if_any_lane(node.value), self.visit(node.body))
        node = ModeMutator.expr(self, node)
        return node if risky_operand(node) is None else safe_where_off(node, self.mask)

    cdef Expr lane_choice(self, Call node):
        cdef Expr test = self.index(node.args[0])
        cdef list shared = needed_either_way(node)
        return select(
            test, self.under(self.narrowed(test), node.args[1], shared),
            self.under(self.narrowed(logical_not(test)), node.args[2], shared),
        )

    cdef Expr load(self, BufferLoad node):
        cdef Expr mask = self.mask, predicate = self.index(node.predicate)
        if predicate is None and mask is None:
            return load(node.buffer, self.indices(node.indices))
        if node.dtype.lanes == 1:
            read = load(node.buffer, self.indices(node.indices))
            return choice(predicate, read, const(0, node.dtype))
        if predicate is not None:
            mask = self.narrowed(predicate)
        scope = self.mask, self.memo, self.other_memo
        self.mask, self.memo, self.other_memo = mask, {}, {}
        cdef tuple indices = self.indices(node.indices)
        self.mask, self.memo, self.other_memo = scope
        return load(node.buffer, indices, mask)

    cdef Stmt stmt(self, Stmt node):
        self.masks = 0
        node = ModeMutator.stmt(self, node)
        cdef BufferStore write = <BufferStore>node
        if node.tag != BUFFER_STORE or write.predicate is None or write.value.dtype.lanes > 1:
            return node
        if not write.value.flags & HAS_EFFECT:
            return branch(write.predicate, store(write.buffer, write.value, write.indices))
        cdef Var value = new_var("value", write.value.dtype)
        node = branch(write.predicate, store(write.buffer, value, write.indices))
        return let_stmt(value, write.value, node)


def mask_lanes(PrimFunc func not None):
    cdef LaneMasker masker = LaneMasker()
    masker.unmasked = {True: masker.memo, False: masker.other_memo}
    return masker.apply(func)
