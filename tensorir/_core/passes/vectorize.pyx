"""Turns a vectorised loop of constant extent into vector operations.

Branches that differ between lanes become masks. A body that has no vector form, such as a while
loop, runs as a serial loop with the same variable and bounds.
"""

cimport cython

from tensorir._core.analysis.access cimport conjunction, conjuncts
from tensorir._core.arith.linear cimport Overflow
from tensorir._core.arith.prover cimport Prover
from tensorir._core.arith.scoped cimport ScopedMutator, holds_throughout
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT32, INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast, fold
from tensorir._core.ir.ops cimport *
from tensorir._core.ir.stack cimport needs_deep_stack, run_on_deep_stack
from tensorir._core.ir.traverse cimport substitute, uses_any
from tensorir._core.passes.conditions cimport *

from tensorir._core.ir.dtype import MAX_LANES

cdef enum:
    MAX_MASKS = 512  # what branches share is rewritten under each mask, which could be exponential


class NoVectorForm(Exception):
    pass


cdef inline object key_of(Expr node, bint exact):
    return node if exact else (node,)


@cython.final
cdef class Vectorizer:
    cdef Prover prover
    cdef Var var
    cdef int lanes, budget
    cdef dict vectors  # what each variable that differs between lanes becomes
    cdef set let_vars
    cdef unsigned long long varying_bits
    cdef Expr mask  # None while all lanes are on
    cdef bint some_lane_is_on
    cdef dict memo, masked_memo  # the second is for what the mask matters to

    cdef bint is_uniform(self, Expr expr) except -1:
        """Whether it can stay a scalar."""
        return self.expr(expr, True) is expr and expr.dtype.lanes == 1

    cdef Expr vector(self, Expr expr, bint exact):
        return broadcast(self.expr(expr, exact), self.lanes)

    cpdef Expr expr(self, Expr node, bint exact):
        cdef bint can_fail = not is_harmless(node)
        if node.flags & HAS_EFFECT or node.dtype.lanes > 1:
            raise NoVectorForm()
        if not node.var_bits & self.varying_bits and (self.some_lane_is_on or not can_fail):
            return node
        if node.tag == VAR:
            return self.vectors.get(node, node)
        if needs_deep_stack(node):
            return run_on_deep_stack(self.expr, (node, exact))
        cdef dict memo = self.masked_memo if can_fail else self.memo
        key = key_of(node, exact)
        result = memo.get(key)
        if result is None:
            result = memo[key] = self.rewrite(node, exact)
        return result

    cdef Expr rewrite(self, Expr node, bint exact):
        cdef Expr a, b
        if (node.tag == AND or node.tag == OR) and not is_harmless((<Binary>node).b):
            return self.conditional(as_choice(<Binary>node, exact), exact)
        if ADD <= node.tag <= OR:
            a, b = self.expr((<Binary>node).a, exact), self.expr((<Binary>node).b, exact)
            if a.dtype.lanes == b.dtype.lanes == 1:
                return self.guarded(binary(node.tag, a, b), exact)
            if node.tag <= MUL and is_affine(a, b):
                return ramp_of(node.tag, a, b, self.lanes)
            a, b = broadcast(a, self.lanes), broadcast(b, self.lanes)
            return self.guarded(binary(node.tag, a, b), exact)
        if node.tag == CAST:
            a = self.expr((<Cast>node).value, exact)
            if a.tag == RAMP and exact and not node.flags & IS_DATA:
                a, b = (<Ramp>a).base, (<Ramp>a).stride
                return ramp(cast(node.dtype, a), cast(node.dtype, b), self.lanes)
            return cast_node(node.dtype.with_lanes(a.dtype.lanes), a)
        if node.tag == NOT:
            return not_node(self.expr((<Not>node).a, exact))
        if node.tag == SELECT:
            condition = self.expr(node.condition, True)
            a, b = self.expr(node.true_value, exact), self.expr(node.false_value, exact)
            lanes = max(condition.dtype.lanes, a.dtype.lanes, b.dtype.lanes)
            return select(condition, broadcast(a, lanes), broadcast(b, lanes))
        if node.tag == BUFFER_LOAD:
            return self.load(<BufferLoad>node)
        if node.tag == LET:
            a = self.expr(node.value, False)
            var = self.bind(node.var, a)
            return Let(var, a, self.expr(node.body, exact))
        if node.tag == CALL and (<Op>node.op).is_elementwise:
            return self.call(<Call>node, exact)
        if uses_any(node, self.vectors) or not self.some_lane_is_on:
            raise NoVectorForm()
        return node

    cdef Expr guarded(self, Expr node, bint exact):
        """Keeps a rewritten operation from failing in the lanes that are off."""
        cdef Expr risky = None if self.mask is None else risky_operand(node)
        if risky is None:
            return node
        if self.some_lane_is_on and (risky.dtype.lanes == 1 or risky.tag == BROADCAST):
            return node
        if exact and self.mask.flags & ~node.flags & IS_DATA and node.dtype.bits < 64:
            raise NoVectorForm()  # the mask would make data of it, which wraps
        if node.dtype.lanes == 1 and node.tag == CALL:
            node = self.spread_call(<Call>node, list(node.args), self.lanes)
        elif node.dtype.lanes == 1:
            node = binary(node.tag, broadcast(node.a, self.lanes), broadcast(node.b, self.lanes))
        return safe_where_off(node, self.mask)

    cdef Var bind(self, Var var, Expr value):
        if var in self.let_vars:  # what is remembered may name its last copy
            self.spend()
            self.vectors.pop(var, None)
            self.memo, self.masked_memo = {}, {}
        self.let_vars.add(var)
        if value.dtype is var.dtype:
            return var
        self.vectors[var] = new_var(var.name, value.dtype)
        self.varying_bits |= var.var_bits
        return self.vectors[var]

    cdef tuple access(self, tuple scalar):
        """The indices and the predicate of an access. Checks go where they leave a ramp a ramp."""
        cdef list indices = [], checks = []
        cdef Expr index, predicate = self.mask
        if not scalar:
            return (), predicate
        for index in scalar[:-1]:
            index = self.expr(index, True)
            if index.dtype.lanes > 1:
                raise NoVectorForm()
            indices.append(index)
        cdef Expr last = self.unchecked(scalar[-1], checks)
        index = self.expr(last, True)
        is_gather = index.dtype.lanes > 1 and index.tag != RAMP
        indices.append(self.narrowed(last, index) if is_gather else index)
        for check in checks:
            holds = self.vector(check.args[1], True)
            if self.mask is not None:
                holds = binary(OR, not_node(self.mask), holds)
            lanes = broadcast(TRUE, self.lanes) if predicate is None else predicate
            predicate = call(lanes.dtype, CHECKED, (lanes, holds, *check.args[2:]))
        return tuple(indices), predicate

    cdef Expr unchecked(self, Expr index, list checks, int depth=6):
        """Takes the checks of the exact, varying terms out of a sum."""
        if not index.flags & MAY_FAIL or depth == 0:
            return index
        if is_call(index, CHECKED) and not index.flags & IS_DATA:
            if not self.is_uniform(index.args[0]):
                checks.append(index)
                return self.unchecked(index.args[0], checks, depth - 1)
        elif index.tag == CAST and not index.flags & IS_DATA:
            return cast_node(index.dtype, self.unchecked(index.value, checks, depth - 1))
        elif ADD <= index.tag <= MUL:
            a = self.unchecked(index.a, checks, depth - 1)
            return binary(index.tag, a, self.unchecked(index.b, checks, depth - 1))
        return index

    cdef Expr narrowed(self, Expr scalar, Expr vector):
        """Lanes of int32 where they are proved enough: SIMD has little arithmetic on int64."""
        if scalar.dtype is not INT64 or scalar.flags & (IS_DATA | MAY_FAIL):
            return vector
        try:
            scalar = self.prover.to_expr(self.prover.linear(scalar), INT32)
        except Overflow:
            return vector
        if not self.prover.is_mode_free(scalar):
            return vector
        vector = self.vector(scalar, False)
        return call(vector.dtype, AS_DATA, (vector,))

    cdef Expr load(self, BufferLoad node):
        indices, predicate = self.access(node.indices)
        if not indices or node.predicate is not None:
            if uses_any(node, self.vectors) or not self.some_lane_is_on:
                raise NoVectorForm()
            return node
        cdef Expr last = indices[-1]
        if last.dtype.lanes > 1 or (self.some_lane_is_on and predicate is self.mask):
            return load(node.buffer, indices, predicate if last.dtype.lanes > 1 else None)
        return load(node.buffer, (*indices[:-1], broadcast(last, self.lanes)), predicate)

    cdef Expr call(self, Call node, bint exact):
        if node.op is IF_THEN_ELSE_OP:
            return self.conditional(node, exact)
        cdef list args = [
            self.expr(arg, (exact and node.op is not AS_DATA) or (node.op is CHECKED and at == 1))
            for at, arg in enumerate(node.args)
        ]
        lanes = max([arg.dtype.lanes for arg in args] or [1])
        return self.guarded(self.spread_call(node, args, lanes), exact)

    cdef Expr spread_call(self, Call node, list args, int lanes):
        args = [arg if isinstance(arg, StringImm) else broadcast(arg, lanes) for arg in args]
        return call(node.dtype.with_lanes(lanes), node.op, tuple(args))

    cdef Expr conditional(self, Call node, bint exact):
        cdef Expr uniform, varying, a, b
        uniform, varying = self.split(node.args[0])
        if uniform is not TRUE and varying is not TRUE and (<Expr>node.args[2]).depth > 4:
            uniform, varying = TRUE, node.args[0]  # the other side is too large to have twice
        if varying is TRUE:
            a = self.expr(node.args[1], exact)
        else:
            mask = self.vector(varying, True)
            known = {
                key_of(part, exact): self.expr(part, exact) for part in needed_either_way(node)
            }
            a = self.masked(mask, False, node.args[1], exact, known)
            a = select(mask, a, self.masked(not_node(mask), False, node.args[2], exact, known))
        if uniform is TRUE:
            return a
        b = self.expr(node.args[2], exact)
        lanes = max(a.dtype.lanes, b.dtype.lanes)
        return choice(uniform, broadcast(a, lanes), broadcast(b, lanes))

    cdef tuple split(self, Expr condition):
        """The part of a conjunction that all lanes share, and the rest."""
        cdef list uniform = [], varying = []
        for part in conjuncts(condition):
            may_go_first = is_harmless(part) or not varying
            (uniform if may_go_first and self.is_uniform(part) else varying).append(part)
        return conjunction(uniform), conjunction(varying)

    cdef int spend(self) except -1:
        self.budget -= 1
        if self.budget < 0:
            raise NoVectorForm()
        return 0

    cdef Node masked(
        self, Expr mask, bint some_lane_is_on, Node node, bint exact=False, dict known=None
    ):
        """`known` has the parts that are evaluated anyway, and so need no more masking."""
        if is_expr(node) and is_harmless(<Expr>node):
            return self.vector(<Expr>node, exact)
        saved = self.mask, self.some_lane_is_on, self.masked_memo
        self.mask = mask if self.mask is None else binary(AND, self.mask, mask)
        self.some_lane_is_on, self.masked_memo = some_lane_is_on, dict(known or ())
        self.spend()
        node = self.vector(<Expr>node, exact) if is_expr(node) else self.stmt(<Stmt>node)
        self.mask, self.some_lane_is_on, self.masked_memo = saved
        return node

    cpdef Stmt stmt(self, Stmt node):
        if needs_deep_stack(node):
            return run_on_deep_stack(self.stmt, (node,))
        if node.tag == BUFFER_STORE:
            return self.store(<BufferStore>node)
        if node.tag == SEQ_STMT:
            return sequence([self.stmt(part) for part in (<SeqStmt>node).seq])
        if node.tag == IF_THEN_ELSE:
            return self.branch(<IfThenElse>node)
        if node.tag == LET_STMT:
            value = self.expr(node.value, False)
            var = self.bind(node.var, value)
            return let_stmt(var, value, self.stmt(node.body))
        if node.tag == FOR and self.is_uniform(node.min) and self.is_uniform(node.extent):
            mark = self.prover.mark()
            self.prover.unbind(node.loop_var)
            body = self.stmt(node.body)
            self.prover.restore(mark)
            return with_body(node, body)
        if is_nothing(node):
            return node
        raise NoVectorForm()

    cdef Stmt store(self, BufferStore node):
        indices, predicate = self.access(node.indices)
        if not indices or (<Expr>indices[-1]).dtype.lanes == 1:
            raise NoVectorForm()
        if node.predicate is not None or node.value.dtype.lanes > 1:
            raise NoVectorForm()
        return store(node.buffer, self.vector(node.value, False), indices, predicate)

    cdef Stmt branch(self, IfThenElse node):
        cdef Expr uniform, varying, mask
        uniform, varying = self.split(node.condition)
        if varying is TRUE:
            other = None if node.else_case is None else self.stmt(node.else_case)
            return branch(uniform, self.stmt(node.then_case), other)
        if node.else_case is not None:
            uniform, varying = TRUE, node.condition
        mask = self.vector(varying, True)
        if contains(mask, BUFFER_LOAD):  # the body may change what it was read from
            kept = new_var("mask", mask.dtype)
            if not self.prover.is_mode_free(varying):  # a let's value is data, and a condition not
                mask = select(mask, broadcast(TRUE, self.lanes), broadcast(FALSE, self.lanes))
            return branch(uniform, let_stmt(kept, mask, self.both_sides(kept, node)))
        if self.mask is None and node.else_case is None and is_prefix(mask):
            first = substitute(varying, {self.var: (<Ramp>self.vectors[self.var]).base})
            first = TRUE if self.prover.proves(first) else first
            return branch(fold(AND, uniform, first), self.masked(mask, True, node.then_case))
        return branch(uniform, self.both_sides(mask, node))

    cdef Stmt both_sides(self, Expr mask, IfThenElse node):
        return sequence([
            self.masked(lanes, False, side)
            for lanes, side in ((mask, node.then_case), (not_node(mask), node.else_case))
            if side is not None
        ])


cdef inline bint is_affine(Expr a, Expr b) noexcept:
    return (a.tag == RAMP and b.dtype.lanes == 1) or (b.tag == RAMP and a.dtype.lanes == 1)


cdef Expr ramp_of(int tag, Expr a, Expr b, int lanes):
    cdef Ramp old = <Ramp>(a if a.tag == RAMP else b)
    if old is a:
        stride = fold(MUL, old.stride, b) if tag == MUL else old.stride
        return ramp(fold(tag, old.base, b), stride, lanes)
    stride = fold(MUL, a, old.stride) if tag == MUL else -old.stride if tag == SUB else old.stride
    return ramp(fold(tag, a, old.base), stride, lanes)


cdef bint is_prefix(Expr mask) except -1:
    """Whether the mask is `base + lane < bound`: on in lane 0 if it is on anywhere."""
    cdef Binary test = <Binary>mask
    return mask.tag == LESS and not mask.flags & IS_DATA and test.b.tag == BROADCAST and (
        test.a.tag == RAMP and is_int((<Ramp>test.a).stride, 1)
    )


cdef class LoopVectorizer(ScopedMutator):
    cdef bint skips(self, Node node) noexcept:
        return not node.flags & HAS_VECTORIZED

    cdef Stmt stmt(self, Stmt node):
        node = ScopedMutator.stmt(self, node)
        if node.tag != FOR or (<For>node).kind is not VECTORIZED:
            return node
        cdef For loop = <For>node
        if loop.extent.tag != INT_IMM or not 1 < loop.extent.value <= MAX_LANES:
            return loop.replace(kind=SERIAL)
        cdef Vectorizer vectorizer = Vectorizer.__new__(Vectorizer)
        cdef Var var = loop.loop_var
        vectorizer.prover, vectorizer.var, vectorizer.lanes = self.prover, var, loop.extent.value
        vectorizer.vectors = {var: ramp(loop.min, int_imm(var.dtype, 1), vectorizer.lanes)}
        vectorizer.varying_bits, vectorizer.some_lane_is_on = var.var_bits, True
        vectorizer.memo, vectorizer.masked_memo, vectorizer.budget = {}, {}, MAX_MASKS
        vectorizer.let_vars = set()
        mark = self.prover.mark()
        self.prover.bind(var, loop.min, loop.extent)
        try:
            return vectorizer.stmt(loop.body) if holds_throughout(loop.min, loop) else (
                loop.replace(kind=SERIAL)
            )
        except NoVectorForm:
            return loop.replace(kind=SERIAL)
        finally:
            self.prover.restore(mark)


def vectorize_loops(PrimFunc func not None):
    return LoopVectorizer().apply(func) if func.flags & HAS_VECTORIZED else func
