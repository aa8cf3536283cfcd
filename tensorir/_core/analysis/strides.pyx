"""How far an access moves in memory as one variable steps."""

from tensorir._core.arith.linear cimport Linear, Overflow, single
from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.dtype cimport INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast
from tensorir._core.ir.traverse cimport children_of, uses

from tensorir._core.ir.buffers import strides_of


cdef class Strides:
    """Answers for the accesses of one block, within its domain."""

    cdef Prover prover
    cdef Block block

    def __init__(self, Block block not None):
        self.prover, self.block = Prover(), block
        for axis in block.iter_vars:
            if not is_int(axis.dom.extent, 1):
                self.prover.bind(axis.var, axis.dom.min, axis.dom.extent)

    def steps(self, Buffer buffer, tuple indices, variables):
        """For each variable the step in elements: an int, an expression, or None if it is uneven."""
        cdef Linear step, rest, offset = self.prover.linear(cast(INT64, 0))
        cdef dict steps = {var: None for var in variables}
        try:
            for index, stride in zip(indices, strides_of(buffer, INT64)):
                if not index.is_data:
                    offset = offset.plus(self.prover.linear(cast(INT64, index) * stride))
            offset = self.prover.recombine(offset)
            for var in variables:
                atom = self.prover.atom(var, VAR)
                step = self.prover.cofactor(offset, atom)
                rest = offset.minus(self.prover.multiply(step, single(atom)))
                others = [self.prover.to_expr(rest, INT64), *[i for i in indices if i.is_data]]
                if not any([uses(other, var) for other in others]):
                    steps[var] = self.prover.to_expr(step, INT64) if step.size else step.constant
        except Overflow:
            pass
        return steps

    def is_monotone(self, Expr index):
        """Whether nearby points read nearby elements through this index."""
        return not index.flags & IS_DATA and not contains(index, FLOOR_MOD) and not (
            contains(index, MOD) or contains(index, CALL) or contains(index, SELECT)
        )

    def are_tested(self):
        """Whether the block uses its variables other than to index."""
        cdef list pending = [self.block.body]
        cdef set seen = set(), axes = {axis.var for axis in self.block.iter_vars}
        cdef Node node
        while pending:
            node = pending.pop()
            if node in axes:
                return True
            if node not in seen and node.tag != BUFFER_LOAD:
                seen.add(node)
                pending += [node.value] if node.tag == BUFFER_STORE else children_of(node)
        return False

    def equal(self, a, b):
        return self.prover.proves(cast(INT64, a) == cast(INT64, b))
