"""Spells index arithmetic in int64, so that the emitter can let every operation wrap.

This runs last: afterwards the two modes agree, and simplifying could undo that.
"""

from tensorir._core.arith.scoped cimport ScopedMutator
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT64, UINT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast
from tensorir._core.ir.ops cimport *
from tensorir._core.ir.traverse cimport uses_any


cdef inline bint is_exact(Expr expr) noexcept:
    """Whether, as an index, it may hold more than its type."""
    return expr.dtype.is_integer and not expr.flags & IS_DATA and (
        expr.dtype.element is not UINT64 and expr.tag != INT_IMM
    )


cdef inline Expr as_wide(Expr expr):
    return cast(INT64.with_lanes(expr.dtype.lanes), expr)


cdef class Widener(ScopedMutator):
    """As an index, an exact expression comes back in int64. All else keeps its type."""

    cdef dict wide_vars, buffers

    cdef Expr kept(self, Expr expr):
        return cast(expr.dtype, self.visit(expr))

    cdef Expr wide(self, Expr expr):
        return as_wide(<Expr>self.visit(expr))

    cdef Expr expr(self, Expr node):
        if node.tag == VAR:
            var = self.wide_vars.get(node, node)
            return as_wide(var) if self.exact and is_exact(node) else cast_node(node.dtype, var)
        if node.tag <= STRING_IMM or node.tag == BUFFER_LOAD or not self.exact:
            return ScopedMutator.expr(self, node)
        cdef Binary pair = <Binary>node
        cdef Expr a
        if ADD <= node.tag <= GREATER_EQUAL and (is_exact(pair.a) or is_exact(pair.b) or is_exact(node)):
            if node.flags & IS_DATA and node.tag <= MUL:
                return binary(node.tag, self.kept(pair.a), self.kept(pair.b))
            a = binary(self.cheapest(pair), self.wide(pair.a), self.wide(pair.b))
            return cast(node.dtype, a) if node.flags & IS_DATA else a
        if node.tag == CAST:
            a = <Expr>self.visit((<Cast>node).value)
            return as_wide(a) if is_exact(node) else cast_node(node.dtype, a)
        if node.tag == RAMP and is_exact(node):
            return ramp(self.wide(node.base), self.wide(node.stride), node.dtype.lanes)
        if node.tag == BROADCAST and is_exact(node):
            return broadcast(self.wide(node.value), node.dtype.lanes)
        return self.operation(node)

    cdef int cheapest(self, Binary node) except -1:
        """Truncation is floor division where no sign is negative, and needs no correction."""
        if node.tag != FLOOR_DIV and node.tag != FLOOR_MOD:
            return node.tag
        if self.prover.bound(node.a).low < 0 or self.prover.bound(node.b).low < 0:
            return node.tag
        if node.b.tag == INT_IMM and node.b.value & (node.b.value - 1) == 0:
            return node.tag  # a shift or a mask
        return DIV if node.tag == FLOOR_DIV else MOD

    cdef Expr operation(self, Expr node):
        """Any other node in an index: its value operands all go wide, or all keep their types."""
        cdef bint widens = is_exact(node)
        if node.tag == CALL and (node.op is AS_DATA or type(node.op) is not Op or (
            not (<Op>node.op).is_elementwise
        )):
            return ScopedMutator.expr(self, node)
        changes = {}
        for field in fields_of(node):
            old = getattr(node, field.name)
            if field.role == CHILD and field.cls is Expr and field.name != "indices":
                new = [
                    self.wide(item) if widens and item.dtype.is_integer else self.kept(item)
                    for item in (old if field.is_list else (old,))
                ]
                changes[field.name] = new if field.is_list else new[0]
        if widens and node.tag == CALL:
            changes["dtype"] = INT64.with_lanes(node.dtype.lanes)
        return node.replace(**changes)

    cdef Stmt stmt(self, Stmt node):
        if node.tag == ALLOCATE:
            extents = [as_wide(extent) for extent in self.indices(node.extents)]
            body = self.visit(node.body)
            return node.replace(extents=extents, condition=self.index(node.condition), body=body)
        if node.tag == ATTR_STMT:
            return with_body(node, <Stmt>self.visit(node.body))
        if node.tag != FOR:
            return ScopedMutator.stmt(self, node)
        cdef For old = <For>node
        cdef Var var = old.loop_var
        if var.dtype is not INT64:
            var = self.wide_vars[old.loop_var] = new_var(var.name, INT64)
        start, extent = as_wide(self.index(old.min)), as_wide(self.index(old.extent))
        body = self.loop_body(old, old.min, old.extent)
        return old.replace(loop_var=var, min=start, extent=extent, body=body)

    cdef Node assuming(self, Expr condition, bint truth, Node node):
        return None if node is None else self.visit(node)

    cdef Stmt let_body(self, Var var, Expr value, Stmt body):
        return <Stmt>self.visit(body)

    cdef Buffer buffer(self, Buffer node):
        """A temporary's shape may name a loop variable."""
        if node not in self.buffers:
            moves = any([uses_any(extent, self.wide_vars) for extent in node.shape])
            self.buffers[node] = node.replace(shape=self.indices(node.shape)) if moves else node
        return self.buffers[node]


def widen_indices(PrimFunc func not None):
    cdef Widener widener = Widener()
    widener.wide_vars, widener.buffers = {}, {}
    return widener.apply(func)
