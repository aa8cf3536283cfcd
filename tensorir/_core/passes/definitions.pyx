"""Makes it safe to put the definition of a loop or block variable in the variable's place.

A definition is an index, so it is exact. Substituted into a stored value it would be data, and
`f * 3 // 4` would wrap halfway. Where bounds cannot rule that out, the variable becomes int64.
"""

from tensorir._core.arith.scoped cimport ScopedMutator
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT32, INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport Visitor, substitute
from tensorir._core.passes.bounds cimport wide
from tensorir._core.passes.widen cimport spelt_out

cdef unsigned long long RING_KINDS = (
    1ULL << VAR | 1ULL << INT_IMM | 1ULL << ADD | 1ULL << SUB | 1ULL << MUL
)


cdef class RiskFinder(Visitor):
    """Sums and products give the same low bits however often they wrap. Finds anything else."""

    cdef bint found

    cdef int visit(self, Node node) except -1:
        if self.found or not is_stmt(node) or not (contains(node, FOR) or contains(node, BLOCK)):
            return 0
        return Visitor.visit(self, node)

    cdef int enter(self, Node node) except -1:
        if node.tag == FOR:
            self.found |= (<For>node).min.kinds & ~RING_KINDS != 0
        elif node.tag == BLOCK_REALIZE:
            for value in (<BlockRealize>node).iter_values:
                self.found |= (<Expr>value).kinds & ~RING_KINDS != 0
        return self.visit_children(node)


cdef class DefinitionWidener(ScopedMutator):
    cdef bint skips(self, Node node) noexcept:
        return not contains(node, FOR) and not contains(node, BLOCK)

    cdef bint is_risky(self, Expr value) except -1:
        return value.dtype.is_signed and value.dtype.bits >= 32 and (
            not self.prover.is_mode_free(value)
        )

    cdef Stmt stmt(self, Stmt node):
        if node.tag == FOR:
            node = self.widened_loop(<For>node)
        elif node.tag == BLOCK_REALIZE:
            node = self.widened_block(<BlockRealize>node)
        return ScopedMutator.stmt(self, node)

    cdef Stmt widened_loop(self, For node):
        cdef Var var = node.loop_var
        cdef bint overflows = var.dtype is INT32 and INT32.highest < self.prover.bound(
            wide(node.min) + wide(node.extent) - 1
        ).high
        if not overflows and not self.is_risky(node.min):
            return node
        cdef Var held = new_var(var.name, INT64)
        return node.replace(
            loop_var=held, min=spelt_out(node.min), extent=spelt_out(node.extent),
            body=substitute(node.body, {var: cast_node(var.dtype, held)}),
        )

    cdef Stmt widened_block(self, BlockRealize node):
        cdef list axes = list(node.block.iter_vars), values = list(node.iter_values)
        cdef dict replacements = {}
        cdef IterVar axis
        for position, axis in enumerate(node.block.iter_vars):
            if self.is_risky(values[position]):
                held = new_var(axis.var.name, INT64)
                replacements[axis.var] = cast_node(axis.var.dtype, held)
                domain = span_of(wide(axis.dom.min), wide(axis.dom.extent))
                axes[position] = axis.replace(var=held, dom=domain)
                values[position] = spelt_out(values[position])
        if not replacements:
            return node
        block = substitute(node.block.replace(iter_vars=axes), replacements)
        return node.replace(iter_values=values, block=block)


def widen_definitions(PrimFunc func not None):
    cdef RiskFinder finder = RiskFinder.__new__(RiskFinder)
    finder.visit(func.body)
    return DefinitionWidener().apply(func) if finder.found else func
