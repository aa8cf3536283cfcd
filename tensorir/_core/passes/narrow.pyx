"""Gives loop variables, indices and their comparisons a narrower type, where bounds prove it."""

from tensorir._core.arith.interval cimport fits
from tensorir._core.arith.scoped cimport ScopedMutator
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport DataType, as_dtype
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.stack cimport needs_deep_stack, run_on_deep_stack
from tensorir._core.passes.bounds cimport wide


cdef class Narrower(ScopedMutator):
    """`visit` keeps an expression's type, and `narrowed` changes it."""

    cdef DataType dtype
    cdef dict variables, buffers

    cdef bint is_wide(self, Expr expr) noexcept:
        return expr.dtype.is_signed and expr.dtype.bits > self.dtype.bits

    cpdef Expr narrowed(self, Expr index):
        """None unless every part of the index fits."""
        cdef long long number = (<IntImm>index).number if index.tag == INT_IMM else 0
        if index.tag == INT_IMM and index.dtype.is_signed:
            return int_imm(self.dtype, number) if self.dtype.wrap(number) == number else None
        if index in self.variables:
            return self.variables[index]
        if needs_deep_stack(index):
            return run_on_deep_stack(self.narrowed, (index,))
        key = (index,)
        result = self.memo.get(key, key)
        if result is key:
            is_exact = index.dtype.is_signed and not index.flags & (IS_DATA | MAY_FAIL)
            is_proved = is_exact and (  # an exact cast fits if its operand does
                index.tag == CAST or fits(self.prover.bound(index), self.dtype)
            )
            result = self.memo[key] = self.rebuilt(index) if is_proved else None
        return result

    cdef Expr rebuilt(self, Expr index):
        cdef Expr a, b
        if index.tag == VAR:
            return cast_node(self.dtype, index)
        if index.tag == CAST or index.tag == BROADCAST:
            a = self.narrowed(index.value)
            return None if a is None else broadcast(a, index.dtype.lanes)
        if index.tag == RAMP:
            a, b = self.narrowed(index.base), self.narrowed(index.stride)
            return None if a is None or b is None else ramp(a, b, index.dtype.lanes)
        if is_arithmetic(index):
            a, b = self.narrowed((<Binary>index).a), self.narrowed((<Binary>index).b)
            return None if a is None or b is None else binary(index.tag, a, b)
        return None

    cdef tuple indices(self, tuple exprs):
        cdef list results = [self.narrowed(expr) if self.is_wide(expr) else None for expr in exprs]
        return tuple([self.index(old) if new is None else new for old, new in zip(exprs, results)])

    cdef Expr expr(self, Expr node):
        cdef Expr a, b
        if node.tag == VAR:
            return cast_node(node.dtype, self.variables.get(node, node))
        if self.exact and is_comparison(node) and self.is_wide((<Binary>node).a):
            a, b = self.narrowed((<Binary>node).a), self.narrowed((<Binary>node).b)
            if a is not None and b is not None:
                return binary(node.tag, a, b)
        return ScopedMutator.expr(self, node)

    cdef Stmt stmt(self, Stmt node):
        cdef For old = <For>node
        if node.tag != FOR or not self.is_wide(old.loop_var) or old.thread_binding is not None:
            return ScopedMutator.stmt(self, node)
        start, extent = self.narrowed(old.min), self.narrowed(old.extent)
        if start is None or extent is None or (
            not fits(self.prover.bound(wide(old.min) + wide(old.extent)), self.dtype)
        ):
            return ScopedMutator.stmt(self, node)
        var = self.variables[old.loop_var] = new_var(old.loop_var.name, self.dtype)
        body = self.loop_body(old, old.min, old.extent)
        return old.replace(loop_var=var, min=start, extent=extent, body=body)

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
