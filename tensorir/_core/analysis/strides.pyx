"""How far an access moves in memory as one variable steps."""

from tensorir._core.arith.linear cimport Atom, Linear, Overflow, single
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
        """Each variable's step in elements: an int, an expression, or None if it is uneven."""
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

    def pace(self, Expr index, Var var):
        """By how much the index follows `var`, rounded up. None unless it does so steadily."""
        cdef Linear form = self.prover.linear(index)
        cdef Atom quotient = form.lone_atom()
        cdef long long divisor = 1
        if quotient is not None and quotient.tag == FLOOR_DIV and quotient.b.size == 0:
            form, divisor = quotient.a, quotient.b.constant
        cdef long long scale = form.scale_of(self.prover.atom(var, VAR))
        if scale == 0 or index.flags & IS_DATA:
            return None
        rest = self.prover.to_expr(form.plus(single(self.prover.atom(var, VAR)), -scale), INT64)
        return None if uses(rest, var) else (abs(scale) + divisor - 1) // divisor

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
