"""Gives loop variables, indices and their comparisons a narrower type, where bounds prove it."""

cimport cython

from tensorir._core.arith.interval cimport *
from tensorir._core.arith.scoped cimport ScopedMutator
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport DataType, as_dtype
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.stack cimport needs_deep_stack, run_on_deep_stack
from tensorir._core.passes.bounds cimport wide


cdef class Narrowed:
    """An index in the narrow type, and a bound on its values."""

    cdef Expr expr
    cdef Interval values


cdef inline Narrowed within(Expr expr, Interval values):
    cdef Narrowed result = Narrowed.__new__(Narrowed)
    result.expr, result.values = expr, values
    return result


cdef Interval rough_bound(int tag, Interval a, Interval b) noexcept:
    """From the bounds of the operands alone. That is nearly always enough, and needs no prover."""
    if tag == ADD or tag == SUB:
        return plus(a, b if tag == ADD else times(b, Interval(-1, -1)))
    if tag == FLOOR_DIV or tag == FLOOR_MOD:
        return floor_quotients(a, b) if tag == FLOOR_DIV else floor_remainders(a, b)
    return times(a, b) if tag == MUL else everything()


@cython.final
cdef class Narrower(ScopedMutator):
    """`visit` keeps an expression's type, and `narrowed` changes it."""

    cdef DataType dtype
    cdef dict variables, buffers
    cdef dict known  # what `narrowed` has found under the present facts
    cdef long long known_epoch

    cdef bint is_wide(self, Expr expr) noexcept:
        return expr.dtype.is_signed and expr.dtype.bits > self.dtype.bits

    cpdef Narrowed narrowed(self, Expr index):
        """None unless every part of the index fits."""
        if not index.dtype.is_signed or index.flags & (IS_DATA | MAY_FAIL):
            return None
        if needs_deep_stack(index):
            return run_on_deep_stack(self.narrowed, (index,))
        if index.tag == CAST or index.tag == BROADCAST:  # exact, so it fits if its operand does
            return self.spread(self.narrowed(<Expr>slots(index)[1]), index.dtype.lanes)
        if index.tag == INT_IMM:
            return self.literal((<IntImm>index).number)
        if index.tag == VAR and index in self.variables:
            return self.variables[index]
        if self.known_epoch != self.prover.epoch:
            self.known, self.known_epoch = {}, self.prover.epoch
        cdef dict known = self.known
        result = known.get(index, index)
        if result is index:
            result = known[index] = self.rebuilt(index)
        return result

    cdef Narrowed spread(self, Narrowed part, int lanes):
        if part is None or part.expr.dtype.lanes == lanes:
            return part
        return within(broadcast(part.expr, lanes), part.values)

    cdef Narrowed literal(self, long long number):
        cdef Interval values = Interval(number, number)
        return within(int_imm(self.dtype, number), values) if fits(values, self.dtype) else None

    cdef Narrowed rebuilt(self, Expr index):
        cdef Narrowed a = None, b = None
        cdef Interval values = everything()
        if index.tag == RAMP or is_arithmetic(index):
            a, b = self.narrowed(<Expr>slots(index)[1]), self.narrowed(<Expr>slots(index)[2])
            if a is None or b is None:
                return None
            values = rough_bound(index.tag, a.values, b.values)
        elif index.tag != VAR:
            return None
        if not fits(values, self.dtype):
            values = self.prover.bound(index)
            if not fits(values, self.dtype):
                return None
        if index.tag == VAR:
            return within(cast_node(self.dtype, index), values)
        if index.tag == RAMP:
            return within(ramp(a.expr, b.expr, index.dtype.lanes), values)
        return within(binary(index.tag, a.expr, b.expr), values)

    cdef Expr narrow_index(self, Expr index):
        cdef Narrowed result = self.narrowed(index) if self.is_wide(index) else None
        return self.index(index) if result is None else result.expr

    cdef tuple indices(self, tuple exprs):
        return tuple([self.narrow_index(<Expr>index) for index in exprs])

    cdef Expr expr(self, Expr node):
        cdef Narrowed a, b
        if node.tag == VAR:
            a = self.variables.get(node)
            return node if a is None else cast_node(node.dtype, a.expr)
        if self.exact and is_comparison(node) and self.is_wide((<Binary>node).a):
            a, b = self.narrowed((<Binary>node).a), self.narrowed((<Binary>node).b)
            if a is not None and b is not None:
                return binary(node.tag, a.expr, b.expr)
        return ScopedMutator.expr(self, node)

    cdef Stmt stmt(self, Stmt node):
        cdef For old = <For>node
        if node.tag != FOR or not self.is_wide(old.loop_var) or old.thread_binding is not None:
            return ScopedMutator.stmt(self, node)
        cdef Narrowed start = self.narrowed(old.min), extent = self.narrowed(old.extent)
        if start is None or extent is None:
            return ScopedMutator.stmt(self, node)
        cdef Interval end = plus(start.values, extent.values)
        if not fits(end, self.dtype):
            end = self.prover.bound(wide(old.min) + wide(old.extent))
            if not fits(end, self.dtype):
                return ScopedMutator.stmt(self, node)
        cdef For new = <For>draft(old)
        new.loop_var = new_var(old.loop_var.name, self.dtype)
        new.min, new.extent = start.expr, extent.expr
        self.variables[old.loop_var] = within(new.loop_var, hull(start.values, end))
        new.body = self.loop_body(old, old.min, old.extent)
        return <Stmt>seal(new)

    cdef Buffer buffer(self, Buffer node):
        """A view's layout may name a loop variable."""
        if node not in self.buffers:
            self.buffers[node] = self.children(node)
        return self.buffers[node]


def narrow_indices(PrimFunc func not None, int bits):
    """Expects block-free IR with distinct definitions."""
    cdef Narrower narrower = Narrower()
    narrower.dtype, narrower.variables, narrower.buffers = as_dtype(f"int{bits}"), {}, {}
    return narrower.apply(func)
