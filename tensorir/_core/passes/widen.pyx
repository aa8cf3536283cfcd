"""Spells index arithmetic in int64, so that the emitter can let every operation wrap.

This runs last: afterwards the two modes agree, and simplifying could undo that.
"""

from tensorir._core.arith.scoped cimport ScopedMutator
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT64, UINT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast, const
from tensorir._core.ir.ops cimport *
from tensorir._core.ir.traverse cimport variables
from tensorir._core.passes.bounds cimport wide
from tensorir._core.passes.conditions cimport ModeMutator

# On these an operand's high bits can reach the low bits of the result.
cdef tuple SHIFTS = (SHIFT_LEFT, SHIFT_RIGHT)


cdef inline bint is_exact(Expr expr) noexcept:
    """Whether, as an index, it may hold more than its type."""
    return expr.dtype.is_integer and not expr.flags & IS_DATA and (
        expr.dtype.element is not UINT64 and expr.tag != INT_IMM
    )


cdef class Widener(ModeMutator):
    """As an index, an exact expression comes back in int64. All else keeps its type."""

    cdef dict wide_vars, buffers
    cdef set naturals  # the expressions seen so far that, as indices, are never negative

    def __cinit__(self):
        self.wide_vars, self.buffers, self.naturals = {}, {}, set()

    cdef Expr operand(self, Expr expr, bint widens):
        cdef Expr result = <Expr>self.visit(expr)
        if widens and expr.dtype.is_integer:
            return wide(result)
        return result if result.dtype is expr.dtype else cast(expr.dtype, result)

    cdef Expr expr(self, Expr node):
        if node.tag == VAR:
            var = self.wide_vars.get(node, node)
            return wide(var) if self.exact and is_exact(node) else cast_node(node.dtype, var)
        if node.tag <= STRING_IMM:
            return node
        if not self.exact:
            return self.data(ScopedMutator.expr(self, node))
        cdef bint widens = is_exact(node)
        cdef Expr a
        if ADD <= node.tag <= GREATER_EQUAL:
            return self.arithmetic(<Binary>node)
        if node.tag == CAST:
            a = <Expr>self.visit((<Cast>node).value)
            return wide(a) if widens else cast_node(node.dtype, a)
        if node.tag == RAMP:
            a = self.operand((<Ramp>node).base, widens)
            return ramp(a, self.operand((<Ramp>node).stride, widens), node.dtype.lanes)
        if node.tag == BROADCAST:
            return broadcast(self.operand((<Broadcast>node).value, widens), node.dtype.lanes)
        if node.tag == SELECT:
            return select(
                <Expr>self.visit((<Select>node).condition),
                self.operand((<Select>node).true_value, widens),
                self.operand((<Select>node).false_value, widens),
            )
        if node.tag == SHUFFLE:
            return Shuffle([self.operand(part, widens) for part in node.vectors], node.indices)
        if node.tag == LET:
            return Let(node.var, self.in_mode(node.value, False), self.operand(node.body, widens))
        if node.tag == CALL and type(node.op) is Op and node.op.is_elementwise:
            if node.op is not AS_DATA:
                return self.builtin(<Call>node)
        return ScopedMutator.expr(self, node)

    cdef Expr data(self, Expr node):
        """The emitter takes a ramp in a comparison not to wrap, unless it is marked as data."""
        cdef Binary pair = <Binary>node
        if is_comparison(node) and (pair.a.tag == RAMP or pair.b.tag == RAMP):
            return binary(node.tag, call(pair.a.dtype, AS_DATA, (pair.a,)), pair.b)
        return node

    cdef Expr arithmetic(self, Binary node):
        cdef bint widens = is_exact(node) or (
            (is_exact(node.a) or is_exact(node.b)) and node.tag > MUL
        )
        cdef Expr a = self.operand(node.a, widens), b = self.operand(node.b, widens)
        if is_exact(node) and self.gives_natural(node):
            self.naturals.add(node)
        cdef Expr result = binary(self.cheapest(node) if widens else node.tag, a, b)
        return cast_node(node.dtype, result) if node.flags & IS_DATA else result

    cdef bint is_natural(self, Expr index) except -1:
        while (index.tag == CAST or index.tag == BROADCAST) and not index.flags & IS_DATA:
            index = index.value
        if index.tag == RAMP and not index.flags & IS_DATA:
            return self.is_natural((<Ramp>index).base) and self.is_natural((<Ramp>index).stride)
        return (<IntImm>index).number >= 0 if index.tag == INT_IMM else index in self.naturals

    cdef bint gives_natural(self, Binary node) except -1:
        """By signs alone: on long chains of divisions the prover would cost more than all else."""
        cdef bint a = self.is_natural(node.a), b = self.is_natural(node.b)
        if node.tag == MAX:
            return a or b
        return b if node.tag == FLOOR_MOD else a and b and node.tag != SUB

    cdef int cheapest(self, Binary node) except -1:
        """Truncation is floor division where no sign is negative, and needs no correction."""
        if node.tag != FLOOR_DIV and node.tag != FLOOR_MOD:
            return node.tag
        if node.b.tag == INT_IMM and (<IntImm>node.b).number & ((<IntImm>node.b).number - 1) == 0:
            return node.tag  # a shift or a mask
        if not self.is_natural(node.a) or not self.is_natural(node.b):
            return node.tag
        return DIV if node.tag == FLOOR_DIV else MOD

    cdef Expr builtin(self, Call node):
        cdef bint widens = is_exact(node) or (
            node.op in SHIFTS and (is_exact(node.args[0]) or is_exact(node.args[1]))
        )
        cdef tuple args = tuple([self.operand(arg, widens) for arg in node.args])
        if not widens:
            return call(node.dtype, node.op, args)
        dtype = INT64.with_lanes(node.dtype.lanes)
        if node.op is BITWISE_NOT and not node.dtype.is_signed:
            return binary(SUB, const(node.dtype.highest, dtype), args[0])
        cdef Expr result = call(dtype, node.op, args)
        return cast_node(node.dtype, result) if node.flags & IS_DATA else result

    cdef Stmt stmt(self, Stmt node):
        if node.tag == ALLOCATE:
            extents = [wide(extent) for extent in self.indices(node.extents)]
            body = self.visit(node.body)
            return node.replace(extents=extents, condition=self.index(node.condition), body=body)
        if node.tag != FOR:
            return ScopedMutator.stmt(self, node)
        cdef For old = <For>node, new = <For>draft(old)
        if old.loop_var.dtype is not INT64:
            new.loop_var = self.wide_vars[old.loop_var] = new_var(old.loop_var.name, INT64)
        new.min, new.extent = wide(self.index(old.min)), wide(self.index(old.extent))
        if self.is_natural(old.min):
            self.naturals.add(old.loop_var)
        new.body = <Stmt>self.visit(old.body)
        return <Stmt>seal(new)

    cdef Buffer buffer(self, Buffer node):
        """A view's layout may name a loop variable."""
        if node not in self.buffers:
            layout = (*node.shape, *node.strides, node.elem_offset)
            moves = any([var in self.wide_vars for part in layout for var in variables(part)])
            self.buffers[node] = node if not moves else node.replace(
                shape=self.indices(node.shape), strides=self.indices(node.strides),
                elem_offset=self.index(node.elem_offset),
            )
        return self.buffers[node]


cdef Expr spelt_out(Expr index):
    """The index in int64, in a form that has the same value where it is used as data."""
    return wide(Widener().index(index))


def widen_indices(PrimFunc func not None):
    """Expects block-free IR with distinct definitions."""
    cdef Widener widener = Widener()
    widener.naturals.update([
        extent for buffer in func.buffer_map.values() for extent in buffer.shape
    ])
    return widener.apply(func)
