"""Moves the expressions of a te stage into a function, where tensors have buffers."""

from tensorir._core.ir.build cimport load
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport Mutator


cdef class ProducerBinder(Mutator):
    """Replaces each tensor by its entry in `buffers`, and the variables in `replacements`.

    The variables that are neither replaced nor defined gather in `free`.
    """

    cdef dict buffers, replacements
    cdef set defined
    cdef readonly dict free

    def __init__(self, dict buffers not None, dict replacements not None):
        self.buffers = buffers
        self.replacements = replacements
        self.defined = set()
        self.free = {}

    cdef Expr expr(self, Expr node):
        if node.tag == PRODUCER_LOAD:
            buffer = self.buffers[(<ProducerLoad>node).producer]
            return load(<Buffer?>buffer, self.visit_all((<ProducerLoad>node).indices))
        if node.tag != VAR:
            return Mutator.expr(self, node)
        replacement = self.replacements.get(node)
        if replacement is not None:
            return <Expr?>replacement
        if node not in self.defined:
            self.free[node] = None
        return node

    cdef Var binder(self, Var node):
        self.defined.add(node)
        return node
