"""Replaces each match_buffer by the region that it names."""

from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast
from tensorir._core.ir.ops cimport ADDRESS_OF
from tensorir._core.ir.traverse cimport Mutator, renew_definitions, substitute, uses
from tensorir._core.passes.bounds cimport add_check, wide, wide_strides
from tensorir._core.passes.pointers cimport element_offset
from tensorir._core.passes.readings cimport Readings


cdef bint plainly_fits(Expr index, Expr extent) except -1:
    """A vector's check is a predicate, which would hide from analyses what the access touches."""
    if index.tag != RAMP or not all([
        isinstance(part, IntImm) for part in (index.base, index.stride, extent)
    ]):
        return False
    first = index.base.value
    last = first + index.stride.value * (index.lanes - 1)
    return 0 <= first <= last < extent.value


cdef class MatchRemover(Mutator):
    """Turns the accesses to a match_buffer into accesses to its source."""

    cdef Buffer view, source
    cdef list starts
    cdef bint adds_checks

    cdef bint skips(self, Node node) noexcept:
        return not node.var_bits & self.view.data.var_bits

    cdef Node moved(self, Node node):
        if node.buffer is not self.view:
            return node
        cdef list indices = list(node.indices), moved = list(self.starts)
        cdef Expr index, predicate = node.predicate
        cdef int axis, dropped = len(moved) - len(indices)
        for axis in range(len(indices)):
            if self.adds_checks and not plainly_fits(indices[axis], self.view.shape[axis]):
                message = f"an index is out of bounds on axis {axis} of {self.view.name}"
                predicate = add_check(self.view, indices, axis, predicate, message)
            index = indices[axis]
            if index.tag == RAMP and not index.flags & IS_DATA:
                base = wide(moved[dropped + axis]) + wide(index.base)
                moved[dropped + axis] = ramp(base, wide(index.stride), index.dtype.lanes)
            elif index.flags & IS_DATA or (<Expr>moved[dropped + axis]).flags & IS_DATA:
                moved[dropped + axis] = wide(moved[dropped + axis]) + wide(index)
            else:
                moved[dropped + axis] = moved[dropped + axis] + index
        return node.replace(buffer=self.source, indices=moved, predicate=predicate)

    cdef Expr expr(self, Expr node):
        node = Mutator.expr(self, node)
        return <Expr>self.moved(node) if node.tag == BUFFER_LOAD else node

    cdef Stmt stmt(self, Stmt node):
        if node.tag == BLOCK:
            node = node.replace(declared_reads=None, declared_writes=None)
        node = <Stmt>self.children(node)
        return <Stmt>self.moved(node) if node.tag == BUFFER_STORE else node


cdef Stmt without_match(MatchBufferRegion match, Stmt body, bint adds_checks):
    cdef Readings readings = Readings()
    cdef Buffer view = match.buffer, source = match.source.buffer
    cdef MatchRemover remover = MatchRemover.__new__(MatchRemover)
    remover.view, remover.source, remover.adds_checks = view, source, adds_checks
    remover.starts = [readings.once(axis.min) for axis in match.source.region]
    body = <Stmt>remover.visit(body)

    cdef Py_ssize_t dropped = len(source.shape) - len(view.shape)
    cdef list extents = [readings.once(axis.extent) for axis in match.source.region[dropped:]]
    cdef dict meanings = {}
    for mine, theirs in (
        (view.elem_offset, element_offset(source, tuple(remover.starts))),
        *zip(view.strides, wide_strides(source)[dropped:]), *zip(view.shape, extents),
    ):
        if isinstance(mine, Var) and not uses(match.source, mine):
            meanings.setdefault(mine, cast(mine.dtype, theirs))
    if view.elem_offset in meanings or view.data is source.data:
        meanings[view.data] = source.data
    elif uses(body, view.data):
        first = call(view.data.dtype, ADDRESS_OF, (load(source, tuple(remover.starts)),))
        body = let_stmt(view.data, first, body)
    return readings.before(<Stmt>substitute(body, meanings))


cdef class MatchLowerer(Mutator):
    cdef bint adds_checks

    cdef bint skips(self, Node node) noexcept:
        return not contains(node, MATCH_BUFFER_REGION)

    cdef Stmt stmt(self, Stmt node):
        node = <Stmt>self.children(node)
        if node.tag != BLOCK or not (<Block>node).match_buffers:
            return node
        cdef Stmt body = (<Block>node).body, init = (<Block>node).init
        for match in reversed((<Block>node).match_buffers):
            body = without_match(match, body, self.adds_checks)
            if init is not None:
                init = <Stmt>renew_definitions(without_match(match, init, self.adds_checks))
        return node.replace(
            body=body, init=init, match_buffers=(), declared_reads=None, declared_writes=None
        )


cdef Stmt without_matches(Stmt stmt, bint adds_checks):
    """With `adds_checks`, an access still fails outside the view, where the source would allow."""
    cdef MatchLowerer lowerer = MatchLowerer.__new__(MatchLowerer)
    lowerer.adds_checks = adds_checks
    return <Stmt>lowerer.visit(stmt)
