"""Moves branches and checks out of the loops that they do not depend on, or into their bounds."""

from tensorir._core.analysis.access cimport conjunction, conjuncts
from tensorir._core.arith.linear cimport Linear, Overflow, constant, single
from tensorir._core.arith.prover cimport Prover, compares_integers
from tensorir._core.arith.scoped cimport ScopedMutator, holds_throughout
from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport fold
from tensorir._core.ir.ops cimport AS_DATA, CHECKED, IF_THEN_ELSE_OP
from tensorir._core.ir.traverse cimport Mutator, children_of, find, substitute, uses

cdef enum:
    TILE_LANES = 256  # a vectorised loop up to this long keeps its constant extent, and gets masks


cpdef Expr stop_of(Prover prover, Expr condition, Var var):
    """The bound for which the condition means `var < bound`, or None."""
    if not compares_integers(condition) or condition.tag < LESS or condition.flags & IS_DATA:
        return None
    cdef Linear margin, rest
    try:
        a, b = prover.linear((<Binary>condition).a), prover.linear((<Binary>condition).b)
        margin = prover.margin(condition.tag, a, b)
        step = -margin.scale_of(prover.atom(var, VAR))
        if step <= 0:
            return None
        rest = margin.plus(single(prover.atom(var, VAR)), step)
        stop = prover.to_expr(prover.divide(rest, constant(step)).shifted(1), var.dtype)
    except Overflow:
        return None
    return None if uses(stop, var) or stop.is_data else stop


cpdef bint cannot_fail(Prover prover, Expr expr) except -1:
    """Whether it may be evaluated where the prover stands, even if the program would not have."""
    if not expr.flags & (MAY_FAIL | HAS_EFFECT):
        return not contains(expr, BUFFER_LOAD)
    return not contains(expr, CALL) and not contains(expr, BUFFER_LOAD) and all([
        prover.proves(node.b != 0) for node in find(expr, Binary)
        if DIV <= (<Node>node).tag <= FLOOR_MOD
    ])


cdef list unconditional_loads(Expr value):
    """The loads that evaluating it is sure to make, without those inside their indices."""
    cdef list loads = [], pending = [value]
    cdef set seen = set()
    while pending:
        value = pending.pop()
        if value in seen or not value.flags & MAY_FAIL:
            continue
        seen.add(value)
        if value.tag == BUFFER_LOAD:
            loads += [value] if (<BufferLoad>value).predicate is None else []
        elif value.tag != AND and value.tag != OR and not is_call(value, IF_THEN_ELSE_OP):
            pending += children_of(value)
    return loads


cdef class GuardHoister(ScopedMutator):
    cdef bint skips(self, Node node) noexcept:
        return is_expr(node) or not (contains(node, IF_THEN_ELSE) or node.flags & MAY_FAIL)

    cdef Stmt with_checks_first(self, For loop):
        """Checks once, before the loop, the indices that it reads from memory and never changes."""
        cdef list hoisted = []
        if loop.body.tag != BUFFER_STORE or not loop.flags & MAY_FAIL:
            return loop
        cdef BufferStore write = <BufferStore>loop.body
        if contains(write, LET) or write.value.dtype.lanes > 1:
            return loop
        if write.predicate is not None or not cannot_fail(self.prover, loop.extent):
            return loop
        cdef Mutator swap = Mutator()
        for read in [*unconditional_loads(write.value), write]:
            for index in read.indices:
                if is_call(index, CHECKED) and index.is_data and index not in swap.memo and (
                    not uses(index, loop.loop_var) and holds_throughout(index, loop)
                    and self.prover.is_mode_free(index)
                ):
                    hoisted.append((new_var("index", index.dtype), index))
                    swap.memo[index] = call(index.dtype, AS_DATA, (hoisted[-1][0],))
        if not hoisted:
            return loop
        cdef Stmt result = <Stmt>swap.visit(loop)
        for var, index in reversed(hoisted):
            result = let_stmt(var, index, result)
        return branch(loop.extent > 0, result)

    cdef Stmt stmt(self, Stmt node):
        node = ScopedMutator.stmt(self, node)
        if node.tag != FOR:
            return node
        if (<For>node).body.tag != IF_THEN_ELSE:
            return self.with_checks_first(<For>node)
        cdef For loop = <For>node
        cdef IfThenElse guard = <IfThenElse>loop.body
        if guard.else_case is not None or guard.condition.flags & HAS_EFFECT:
            return node
        cdef bint may_shrink = loop.kind is SERIAL or loop.kind is PARALLEL or (
            loop.kind is VECTORIZED and self.prover.bound(loop.extent).high > TILE_LANES
        )
        cdef list outside = [], inside = []
        cdef Expr extent = loop.extent
        for condition in conjuncts(guard.condition):
            if not cannot_fail(self.prover, condition):
                inside.append(condition)
                continue
            if not uses(condition, loop.loop_var):
                outside.append(condition)
                continue
            stop = stop_of(self.prover, condition, loop.loop_var)
            if stop is None or (loop.min.flags | extent.flags) & IS_DATA:
                inside.append(condition)
            elif may_shrink:
                extent = fold(MIN, stop - loop.min, extent)
            else:  # the tile keeps its guard, but is skipped where not even its start passes
                inside.append(condition)
                outside.append(substitute(condition, {loop.loop_var: loop.min}))
        if not outside and extent is loop.extent:
            return node
        body = branch(conjunction(inside), guard.then_case)
        loop = loop.replace(extent=extent, body=body)
        return branch(conjunction(outside), self.with_checks_first(loop))


def hoist_guards(PrimFunc func not None):
    has_work = contains(func, IF_THEN_ELSE) or func.flags & MAY_FAIL
    return GuardHoister().apply(func) if has_work else func
