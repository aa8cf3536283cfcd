"""Keeps index arithmetic exact where an int64 parameter, which can hold anything, takes part.

A sum or product that passes int64 still has the right low bits, which is all that an index in
bounds needs. Comparing it needs its size too, and a float64 shadow of the sum gives that.
"""

from tensorir._core.arith.scoped cimport ScopedMutator
from tensorir._core.ir.build cimport binary, ramp, select
from tensorir._core.ir.dtype cimport FLOAT64, INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast, const
from tensorir._core.passes.bounds cimport checked
from tensorir._core.passes.conditions cimport ModeMutator

cdef double FAR_APART = 2.0**61  # nearer than this, the wrapped difference is the true one
cdef double INT64_LIMIT = 0.999 * 2.0**63


cdef class Shadower(ModeMutator):
    cdef set unbounded  # the parameters, and their broadcasts
    cdef dict shadows  # for each index that may have passed int64
    cdef unsigned long long parameter_bits

    cdef bint skips(self, Node node) noexcept:
        return not node.var_bits & self.parameter_bits

    cdef Expr shadow(self, Expr index):
        found = self.shadows.get(index)
        return cast(FLOAT64.with_lanes(index.dtype.lanes), index) if found is None else found

    cdef bint is_unbounded(self, Expr index) except -1:
        return index in self.unbounded or index in self.shadows

    cdef Expr comparison(self, int tag, Expr a, Expr b):
        cdef Expr x = self.shadow(a), y = self.shadow(b)
        near = binary(tag, binary(SUB, a, b), const(0, a.dtype))
        return select(abs(x - y) > FAR_APART, binary(tag, x, y), near)

    cdef Expr expr(self, Expr node):
        cdef bint is_index = self.exact and not node.flags & IS_DATA
        node = ScopedMutator.expr(self, node)
        if not is_index:
            return node
        if node.tag == BROADCAST and node.value in self.unbounded:
            self.unbounded.add(node)
        elif node.tag == BROADCAST and node.value in self.shadows:
            self.shadows[node] = cast(FLOAT64.with_lanes(node.dtype.lanes), self.shadow(node.value))
        elif node.tag == RAMP and (self.is_unbounded(node.base) or self.is_unbounded(node.stride)):
            lanes = ramp(const(0), const(1), node.dtype.lanes)
            self.shadows[node] = self.shadow(node.base) + self.shadow(node.stride) * lanes
        elif ADD <= node.tag <= GREATER_EQUAL and (<Binary>node).a.dtype.element is INT64:
            return self.operation(<Binary>node)
        return node

    cdef Expr operation(self, Binary node):
        cdef Expr a = node.a, b = node.b, result = node
        cdef bint may_have_passed = a in self.shadows or b in self.shadows
        if is_comparison(node):
            if a.tag == RAMP or b.tag == RAMP:  # the emitter would subtract its base
                may_have_passed = self.is_unbounded(a) or self.is_unbounded(b)
            return self.comparison(node.tag, a, b) if may_have_passed else node
        if node.tag <= MUL:
            may_have_passed = self.is_unbounded(a) or self.is_unbounded(b)
        elif may_have_passed and node.tag >= MIN:
            result = select(self.comparison(LESS if node.tag == MIN else GREATER, a, b), a, b)
        else:
            result = binary(node.tag, self.within_int64(a), self.within_int64(b))
            if self.is_unbounded(a) or self.is_unbounded(b):
                self.unbounded.add(result)
            return result
        if may_have_passed:
            self.shadows[result] = binary(node.tag, self.shadow(a), self.shadow(b))
        return result

    cdef Expr within_int64(self, Expr operand):
        if operand not in self.shadows:
            return operand
        fits = abs(self.shadows[operand]) < INT64_LIMIT
        return checked(operand, fits, "ValueError", "an index that is divided is past int64")


def compare_without_overflow(PrimFunc func not None):
    """Runs after the last simplification, which could move terms across a comparison."""
    extents = {size for buffer in func.buffer_map.values() for size in buffer.shape}
    cdef Shadower shadower = Shadower()
    shadower.shadows = {}
    shadower.unbounded = {
        var for var in func.params if (<Expr>var).dtype is INT64 and var not in extents
    }
    for param in shadower.unbounded:
        shadower.parameter_bits |= (<Node>param).var_bits
    return shadower.apply(func) if shadower.unbounded else func
