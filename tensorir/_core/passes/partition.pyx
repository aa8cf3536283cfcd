"""Gives the tiles that lie wholly inside their guards a copy of the loop body without the guards.

A tile is a nest of unrolled and vectorised loops. The loop that steps from tile to tile is cut in
two where it can be, and otherwise picks between the two bodies at each step.
"""

from tensorir._core.analysis.access cimport conjunction, conjuncts
from tensorir._core.arith.linear cimport Linear, Overflow
from tensorir._core.arith.prover cimport Prover, compares_integers
from tensorir._core.arith.relax cimport extreme
from tensorir._core.arith.simplify cimport Simplifier
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport fold
from tensorir._core.ir.ops cimport IF_THEN_ELSE_OP
from tensorir._core.ir.traverse cimport Visitor, renew_definitions, uses, uses_any
from tensorir._core.passes.guards cimport cannot_fail, stop_of

from tensorir._core.analysis.signature import call_variables

cdef enum:
    MAX_NESTED_COPIES = 2  # each doubles the code

cdef unsigned long long GUARD_KINDS = (
    1ULL << IF_THEN_ELSE | 1ULL << CALL | 1ULL << MIN | 1ULL << MAX
)


cdef class SteadyFinder(Visitor):
    """Finds the conditions on `var` under which each guard inside holds for its whole tile."""

    cdef Prover prover
    cdef Var var
    cdef set tile, inner  # the variables of the tile loops inside, and all others defined inside
    cdef dict found
    cdef bint has_inner_edge  # whether a loop further in has guards of its own to lose

    cdef int enter(self, Node node) except -1:
        if not node.kinds & GUARD_KINDS or not node.var_bits & self.var.var_bits:
            return 0
        cdef Py_ssize_t mark
        cdef For loop = <For>node
        if node.tag == FOR and loop.kind in (UNROLLED, VECTORIZED) and loop.extent.tag == INT_IMM:
            mark = self.prover.mark()
            self.prover.bind(loop.loop_var, loop.min, loop.extent)
            self.tile.add(loop.loop_var)
            self.visit(loop.body)
            return self.prover.restore(mark)
        if node.tag == FOR or node.tag == LET_STMT:
            self.inner.add(<object>slots(node)[1])
        elif node.tag == IF_THEN_ELSE or is_call(node, IF_THEN_ELSE_OP):
            for condition in conjuncts(node.args[0] if node.tag == CALL else node.condition):
                self.consider(condition)
        elif (node.tag == MIN or node.tag == MAX) and node.dtype.is_integer:  # a clamped index
            moving, edge = (node.a, node.b) if uses_any(node.a, self.tile) else (node.b, node.a)
            self.consider(binary(LESS_EQUAL if node.tag == MIN else GREATER_EQUAL, moving, edge))
        return self.visit_children(node)

    cdef int consider(self, Expr condition) except -1:
        if not compares_integers(condition) or condition.tag < LESS:
            return 0
        if not cannot_fail(self.prover, condition):
            return 0
        if not uses_any(condition, self.tile):
            return 0
        if uses_any(condition, self.inner):
            self.has_inner_edge = True
            return 0
        cdef Prover prover = self.prover
        cdef Linear worst, a = prover.linear(condition.a), b = prover.linear(condition.b)
        try:
            worst = extreme(prover, prover.margin(condition.tag, a, b), self.tile, False)
            if worst is not None and prover.bound_of(worst).high >= 0:
                self.found[prover.to_expr(worst, INT64) >= 0] = None
        except Overflow:
            pass
        return 0


cdef class Partitioner(Simplifier):
    """Simplifies as it goes, which is what takes the guards out of the steady copy."""

    cdef int copies
    cdef set sizes

    cdef bint skips(self, Node node) noexcept:
        cdef bint has_tiles = node.flags & (HAS_VECTORIZED | HAS_UNROLLED)
        return is_stmt(node) and not has_tiles and not self.copies

    cdef list steady_conditions(self, For node):
        cdef SteadyFinder finder = SteadyFinder.__new__(SteadyFinder)
        finder.prover, finder.var = self.prover, node.loop_var
        finder.tile, finder.inner, finder.found = set(), set(), {}
        scope = self.open_scope()
        self.prover.bind(node.loop_var, node.min, node.extent)
        finder.visit(node.body)
        conditions = [
            condition for condition in finder.found
            if not self.prover.proves(condition, True) and not self.prover.proves(condition, False)
        ]
        self.close_scope(scope)
        own = [condition for condition in conditions if uses(condition, node.loop_var)]
        # A symbolic edge has no simpler form, so a copy for each pair of edges would gain little.
        # The inner loop makes the one steady copy, for both.
        if finder.has_inner_edge and any([uses_any(condition, self.sizes) for condition in own]):
            return []
        return conditions if own else []

    cdef Stmt loop(self, For node):
        if node.kind not in (SERIAL, PARALLEL) or not node.flags & (HAS_VECTORIZED | HAS_UNROLLED):
            return Simplifier.loop(self, node)
        if self.copies == MAX_NESTED_COPIES or contains(node.extent, BUFFER_LOAD) or (
            contains(node.min, BUFFER_LOAD) or self.prover.bound(node.extent).high <= 1
        ):
            return Simplifier.loop(self, node)
        cdef list conditions = self.steady_conditions(node)
        if not conditions:
            return Simplifier.loop(self, node)
        self.copies += 1
        cdef Stmt result
        stops = [stop_of(self.prover, condition, node.loop_var) for condition in conditions]
        if node.kind is SERIAL and all([stop is not None for stop in stops]):
            count = node.extent
            for stop in stops:
                count = fold(MIN, stop - node.min, count)
            count = self.index(fold(MAX, count, int_imm(count.dtype, 0)))
            steady = Simplifier.loop(self, node.replace(extent=count))
            rest = node.replace(min=node.min + count, extent=node.extent - count)
            result = sequence((steady, Simplifier.loop(self, renew_definitions(rest))))
        else:
            general = <Stmt>renew_definitions(node.body)
            result = Simplifier.loop(
                self, with_body(node, branch(conjunction(conditions), node.body, general))
            )
        self.copies -= 1
        return result


def partition_loops(PrimFunc func not None):
    cdef Partitioner partitioner = Partitioner()
    partitioner.sizes = call_variables(func)
    return partitioner.apply(func)
